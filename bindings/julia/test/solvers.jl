const points = rand(3, 60)
const gram, lazy_gram = gaussian(points, points, 0.3), KernelMatrix(Kernel(:gaussian; scale=0.3), points)

@testset "backslash and solve on a kernel matrix" begin
    v, B, ridge = rand(60), rand(60, 2), 0.1 .+ rand(60)
    @test agree((lazy_gram + 0.1I) \ v, (gram + 0.1I) \ v, 1e-4)
    result = solve(2lazy_gram' + Diagonal(ridge), B; tolerance=1e-12, prune=false, prune_tolerance=0)
    @test agree(result.solution, (2gram + diagm(ridge)) \ B, 1e-9)
    @test result.converged === true && result.residual <= 1e-12 && result.iterations isa Int
    @test solve(2lazy_gram + Diagonal(ridge), B; tolerance=1e-8, start=result.solution).iterations == 0
    @test fails(() -> lazy_gram \ ones(3), DimensionMismatch, "right-hand side")
    @test fails(() -> KernelMatrix(Kernel(:gaussian; scale=1), x, y) \ ones(M), DimensionMismatch, "square")
    @test fails(() -> (lazy_gram + I) \ fill(NaN, 60), :not_finite, "")
    @test agree((lazy_gram - 1.5I) \ v, (gram - 1.5I) \ v, 1e-5)  # indefinite
end

@testset "stopping short is a warning from solve, and thrown by backslash" begin
    hurried = KernelMatrix(Kernel(:gaussian; scale=0.3), points; max_iterations=2, preconditioner=:none) + 1e-6I
    result = @test_logs (:warn, r"did not converge") solve(hurried, ones(60))
    @test !result.converged && result.iterations == 2
    @test_logs @test fails(() -> hurried \ ones(60), :not_converged, result.message)
    short = (; max_iterations=2, preconditioner=:none)
    @test_logs (:warn, r"did not converge") solve(product, points, points, rand(2, 60), 5; unknown=:b, short...)
    kernel = Kernel(:gaussian; scale=0.3)
    @test_logs (:warn, r"did not converge") gp_likelihood(kernel, points, rand(60); noise=1e-4, method=:cg, short...)
end

@testset "solve on a reduction" begin
    targets = rand(2, 60)
    result = solve(product, points, points, targets, 1 / 0.18; unknown=:b, alpha=0.1, tolerance=1e-12)
    @test agree(result.solution', (gram + 0.1I) \ Matrix(targets'), 1e-9)
    scalar = Reduction("Exp(-SqDist(x, y) / 0.18) * b", "$POINTS, b=Vj(1)")
    @test agree(solve(scalar, points, points, targets[1, :]; unknown=3, alpha=0.1, tolerance=1e-12).solution,
                result.solution[1, :], 1e-9)
    @test fails(() -> solve(Reduction("(x | y) * b * b", "$POINTS, b=Vj(2)"), points, points, targets; unknown=:b), :nonlinear, "")
end

@testset "the derivative of a solve" begin
    sites, targets, cotangent, ridge = rand(3, 8), rand(2, 8), rand(2, 8), 0.5 .+ rand(8)
    function loss(; y=sites, b=targets, g=2.0, alpha=ridge)
        matrix = gaussian(sites, y, sqrt(0.5 / g)) + Diagonal(alpha .* ones(8))
        return dot(cotangent', matrix \ Matrix(b'))
    end
    function derivative(alpha; keywords...)
        arguments, shared = (product, sites, sites, targets, 2.0), (; unknown=:b, alpha, tolerance=1e-12)
        return solve_vjp(arguments...; solve(arguments...; shared...).solution, cotangent, shared..., keywords...)
    end
    found = derivative(ridge)
    @test found.converged && length(found.gradient) == 4
    @test agree(found.gradient.y, numeric_gradient(y -> loss(; y), sites), 1e-6)
    @test agree(found.gradient.b, numeric_gradient(b -> loss(; b), targets), 1e-6)
    @test agree([found.gradient[4]::Float64], numeric_gradient(g -> loss(; g=g[1]), [2.0]), 1e-6)
    @test agree(found.alpha, numeric_gradient(alpha -> loss(; alpha), ridge), 1e-6)
    indefinite = derivative(-20.0; wrt=:b)
    @test keys(indefinite.gradient) == (:b,)
    @test agree([indefinite.alpha::Float64], numeric_gradient(a -> loss(; alpha=a[1]), [-20.0]), 1e-6)
    @test fails(() -> derivative(ridge; wrt=(:b, :z)), ArgumentError, "no variable z")
    @test fails(() -> derivative(ridge; cotangent=rand(2, 7)), DimensionMismatch, "the cotangent")
end

@testset "ldiv!, and a solve through Symmetric" begin
    v, A = rand(60), lazy_gram + 0.1I
    wanted = (gram + 0.1I) \ v
    @test agree(ldiv!(A, copy(v)), wanted, 1e-6) && agree(ldiv!(zeros(60, 1), Symmetric(A), v[:, :]), wanted[:, :], 1e-6)
    @test agree((Symmetric(lazy_gram) + 0.1I) \ v, wanted, 1e-6) && agree(v' / A, wanted', 1e-6)
    @test agree((lazy_gram + A) \ v, (2gram + 0.1I) \ v, 1e-6)
    @test fails(() -> ldiv!(zeros(3), A, v), DimensionMismatch, "destination")
end

@testset "the pullback of a solution" begin
    arguments, cotangent = (points, points, rand(2, 60), 5.0), rand(2, 60)
    solution, back = KReduce.pullback(KReduce.solution, product, 0.1, arguments...; unknown=:b)
    found = solve_vjp(product, arguments...; unknown=:b, alpha=0.1, solution, cotangent)
    @test solution == solve(product, arguments...; unknown=:b, alpha=0.1).solution
    @test back(cotangent) == (found.alpha, found.gradient...)
end

@testset "an error names a solver's options as Julia does" begin
    @test_throws r"[^_]tolerance" solve(lazy_gram, ones(60); tolerance=-1)
    @test_throws "prune_tolerance" solve(lazy_gram, ones(60); prune_tolerance=-1)
end
