# What every installation must do: a reduction, and a fit of a Gaussian process.
using KReduce

x = collect(0:199) * 0.03
y = sin.(x) + repeat([0.1, -0.1], 100)
op = Reduction("Exp(-SqDist(x,y)) * b", "x=Vi(1), y=Vj(1), b=Vj(1)")
maximum(abs, vec(op(x, x, y)) - exp.(-(x .- x') .^ 2) * y) < 1e-10 || error("a sum is wrong")

model = GaussianProcess(reshape(x, 1, :), y)
inner = x[11:190]
maximum(abs, predict(model, reshape(inner, 1, :)) - sin.(inner)) < 0.03 || error("a prediction is wrong")

println("kreduce $(pkgversion(KReduce)) works in Julia $VERSION\nlibrary: $(KReduce.library)")
