# Julia's part of the suite. check.py describes it.
using KReduce

numbers(file) = read!(file, Vector{Float64}(undef, filesize(file) ÷ 8))
const x = reshape(numbers("x.bin"), 2, :)
const y = numbers("y.bin")
const new = reshape(numbers("new.bin"), 2, :)

function write_all()
    kernel = Kernel(:matern; nu=1.5, coordinates=1) +
             Kernel(:gaussian; coordinates=2) * Kernel(:periodic; period=3, coordinates=2)
    write("julia.composite", GaussianProcess(kernel, x, y; trend=:linear, seed=1))
    write("julia.default", GaussianProcess(x, y; seed=1))
    write("julia.ridge", NystromRidge(x, y; centers=40, seed=1))
    write("julia.plan", Reduction("Exp(-g * SqDist(x, y)) * b", "x=Vi(2), y=Vj(2), b=Vj(1), g=Pm(1)"))
end

function read_all(writer)
    open("julia-$writer.bin", "w") do results
        for name in ("composite", "default")
            mean, variance = mean_and_variance(read("$writer.$name", GaussianProcess), new)
            write(results, mean, map(sqrt, variance))
        end
        write(results, predict(read("$writer.ridge", NystromRidge), new))
        write(results, read("$writer.plan", Reduction)(new, x, y, 0.5))
    end
end

for job in ARGS
    job == "write" ? write_all() : read_all(job)
end
