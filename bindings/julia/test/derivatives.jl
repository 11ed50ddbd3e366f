const cotangent = rand(2, M)

@testset "vjp matches finite differences in every input" begin
    inputs = Array{Float64}[x, y, b, [0.5]]
    for (position, name) in enumerate([:x, :y, :b, :g])
        function loss(value)
            moved = copy(inputs)
            moved[position] = value
            return dot(cotangent, dense_product(moved[1], moved[2], moved[3], only(moved[4])))
        end
        @test agree(vjp(product, name)(inputs..., cotangent), numeric_gradient(loss, inputs[position]), 1e-8)
    end
end

@testset "jvp, and derivatives of derivatives" begin
    tangent = rand(3, N)
    along(f) = (f(y + 1e-5 * tangent) - f(y - 1e-5 * tangent)) / 2e-5
    @test agree(jvp(product, 2)(x, y, b, 0.5, tangent), along(y -> dense_product(x, y, b, 0.5)), 1e-8)
    gradient = vjp(product, "x")
    second = reloaded(jvp(gradient, Vj(:y, 3)))
    @test agree(second(x, y, b, 0.5, cotangent, tangent), along(y -> gradient(x, y, b, 0.5, cotangent)), 1e-8)
end

@testset "a gradient has the form of its input" begin
    op = Reduction("g * SqDist(x, y) * b", "$POINTS, b=Vj(1), g=Pm(1)")
    weights, seed = rand(N), rand(M)
    @test agree(vjp(op, :b)(x, y, weights, 2, seed), 2 * (seed'S)')
    @test size(vjp(op, :b)(x, y, weights', 2, seed)) == (1, N)
    @test vjp(op, :g)(x, y, weights, 2, seed)::Float64 ≈ dot(seed, S * weights)
end

@testset "gradients in several inputs are those in each, in the order asked for" begin
    inputs, names = (x, y, b, 0.5, cotangent), (:g, :y, :x, :b)
    several = reloaded(vjp(product, names...))
    for (gradient, name) in zip(several(inputs...), names)
        alone = vjp(product, name)(inputs...)
        @test typeof(gradient) === typeof(alone) && gradient ≈ alone
    end
    out = evaluate!((similar(x), similar(y)), vjp(product, :x, :y), inputs...)
    @test out[2] ≈ vjp(product, :y)(inputs...)
    @test vjp(vjp(product, :x, :y), :g)(inputs..., x, y) ≈
          vjp(vjp(product, :x), :g)(inputs..., x) + vjp(vjp(product, :y), :g)(inputs..., y)
    @test fails(() -> vjp(product, :x, :y, :x), ArgumentError, "gradient in x is asked for twice")
    @test fails(() -> vjp(product, :x, :z), ArgumentError, "no variable z")
end

@test fails(() -> vjp(product, :z), ArgumentError, "the variables are x, y, b, g")
@test fails(() -> vjp(product, 0), ArgumentError, "no variable 0")
@test fails(() -> vjp(Reduction("SqDist(x, y)", POINTS, :ArgMin), :x), :unsupported, "")

@testset "a pullback gives every gradient, and a pushforward sums the changes" begin
    inputs = (x, y, b, 0.5)
    result, back = KReduce.pullback(product, inputs...)
    @test result == product(inputs...) && back(cotangent) == vjp(product, :x, :y, :b, :g)(inputs..., cotangent)
    @test back(nothing) === (nothing, nothing, nothing, nothing)
    @test KReduce.pushforward(product, inputs, (nothing, y, nothing, 2.0)) ≈
          jvp(product, :y)(inputs..., y) + jvp(product, :g)(inputs..., 2.0)

    _, back = KReduce.pullback(vjp(product, :x, :y), inputs..., cotangent)
    @test back((nothing, y))[4] ≈ vjp(vjp(product, :y), :g)(inputs..., cotangent, y)

    nearest = Reduction("SqDist(x, y) + n", "$POINTS, n=Vj(1):int", :Min_ArgMin)
    (_, indices), back = KReduce.pullback(nearest, x, y, zeros(Int, N))
    in_x, _, in_n = back((ones(1, M), nothing))
    @test in_x ≈ 2 * (x - y[:, vec(indices)]) && in_n === nothing
    @test KReduce.pullback(Reduction("SqDist(x, y)", POINTS, :ArgMin), x, y)[2](ones(1, M)) === (nothing, nothing)
end

@testset "saved results give the same derivatives" begin
    for name in (:LogSumExp, :Min), T in (Float64, Float32)
        op = Reduction("SqDist(x, y)", POINTS, name)
        inputs, seed, forward = (T.(x), T.(y)), ones(T, 1, M), KReduce.saving(op)
        (values, saved...), back = KReduce.pullback(forward, inputs...)
        wanted = vjp(op, :x)(inputs..., seed)
        @test values ≈ op(inputs...) && vjp(forward, :x)(inputs..., saved..., seed)::Matrix{T} ≈ wanted
        @test back((seed,))[1] ≈ wanted
    end
end
