const X, Y, σ = Vi(:x, 3), Vj(:y, 3), Pm(:σ)

# Works alike on vectors and on formulas, so Julia itself is the reference.
function every_operator(@nospecialize(u), @nospecialize(v), @nospecialize(s))
    p, q = u[1], v[3]
    terms = Any[f(p) for f in Any[+, -, inv, abs2, sqrt, exp, exp2, expm1, log, log1p, sin, cos, tan, asin,
                                  acos, atan, sinh, cosh, tanh, log2, log10, sinc]]
    append!(terms, Any[f(9p - 5) for f in Any[abs, sign, floor, ceil]])
    for f in Any[+, -, *, /, ^, atan, min, max, <, <=, >, >=, ==, !=]
        push!(terms, f(p, q), f(p, p), f(0.5, q), f(p, 2))
    end
    append!(terms, Any[f(u - v) for f in Any[sum, minimum, maximum, argmin, argmax, norm]])
    append!(terms, Any[norm(u - v, power) for power in Any[1, 3, Inf]])
    push!(terms, p - (q - s), p / (q * s), (p + q) * s, -p^2, (p - q)^3, p^-2, p - -1, (-2)^2 * p, π * p,
          1 // 3 * p, 1e-7 * p, min(p, Inf), max(p, -Inf), ifelse(p < q, s, 1), ifelse(p < 2, s, NaN),
          mod(p - 3, q), clamp(p, 0.3, 0.6), dot(u, v), sum(abs2, u - v), sum(exp.(u .* v) ./ s),
          (p < q) | (p > 0.5), (p < q) & (p > 0.2), !(p < q), xor(p < q, q < 0.5), true & (p < q),
          (p < 0) * inv(p - p), log(p - p) * (p < 0), (p < 2) * (q < 0) * Inf, (p < 2) * q, false * (p / 0),
          normalize(u)[2], sum(u[2:3]), vcat(u, v)[5], cross(u, v)[1], p^-1.5, p^0.5)
    return terms
end

@testset "operators mean what they do in Julia" begin
    result = Reduction(reduce(vcat, every_operator(X, Y, σ)), (X, Y, σ), :Dense)(x, y, 0.7)
    for (i, j) in ((2, 9), (6, 1), (7, 11))
        @test isapprox(result[:, j, i], Vector{Float64}(every_operator(x[:, i], y[:, j], 0.7)); rtol=1e-13)
    end
end

@testset "any operator, a weight, and a name that is not ASCII" begin
    op = Reduction(-sqdist(X, Y) / σ, [X, Y, σ], :SumSoftMaxWeight; formula2=Formula(:Gather, Y, [3], (2, -1)))
    softmax(s) = dense_product(x, y, y[[3, 2, 1], :], 1 / s) ./ dense_product(x, y, ones(1, N), 1 / s)
    @test agree(op(x, y, 2), softmax(2.0))
    @test agree(jvp(op, :σ)(x, y, 2, 1), (softmax(2 + 1e-5) - softmax(2 - 1e-5)) / 2e-5, 1e-7)
    @test repr(exp(-sqdist(X, Y) / 2)) == "Exp((Minus(SqDist(x, y)) / 2))"
    @test length(Set([X, Y, X])) == 2
end

@testset "deep and widely shared formulas stay small" begin
    doubled, deep = X, X
    for _ in 1:60
        doubled = (doubled + doubled) / 2
    end
    for _ in 1:5000
        deep = -deep
    end
    @test length(repr(doubled)) < 20_000
    @test agree(Reduction(doubled + deep + Y, (X, Y))(x, zeros(3, 1)), 2x)
end

VERSION >= v"1.12" && @testset "a formula that release 0.1.0 serialised" begin
    saved = deserialize(joinpath(@__DIR__, "formula-0.1.0.jls"))
    @test repr(saved) == "Minimum(((-2.5) * Gather(x, [3], [2,-1])), (1/0))"
    @test agree(Reduction(saved, (X,))(x), -2.5x[[3, 2, 1], :])
end

@test contains(repr(X + Y[1:2]), "x has dimension 3")
@test isnan(only(Reduction(sign(σ), (σ,))(NaN)))
@test fails(() -> X | Y, ArgumentError, "dot(f, g)")
@test fails(() -> Reduction(X + Y, (X, Vi(:y, 3))), ArgumentError, "uses y=Vj(3)")
@test fails(() -> Reduction(X + Y, (X, 2Y)), ArgumentError, "must be a string or a variable")
@test fails(() -> Reduction(X + Y[1:2], (X, Y)), :formula, "dimension 2")
@test fails(() -> X[0], :formula, "components 1:3 has no [0]") && fails(() -> (X - Y)[2:4], :formula, "no [2:4]")
@test Reduction((2X)[end], (X,))(x) == 2x[3:3, :]
@test fails(() -> Vi(Symbol("a, b")), ArgumentError, "not a name")
