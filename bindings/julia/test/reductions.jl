reduced(name; keywords...) = Reduction("SqDist(x, y)", POINTS, name; keywords...)(x, y)

@testset "sums over either index" begin
    @test agree(product(x, y, b, 0.5), dense_product(x, y, b, 0.5))
    @test agree(reduced(:Sum), sum(S; dims=2)')
    @test agree(reduced(:Sum; over=:i), sum(S; dims=1))
    @test agree(Reduction("Sum_Reduction(SqDist(x, y), 0)", ["x=Vi(3)", "y=Vj(3)"])(x, y), sum(S; dims=1))
    @test product(x, y[:, 1:0], b[:, 1:0], 1) == zeros(2, M)
    @test size(product(x[:, 1:0], y, b, 1)) == (2, 0)
end

@testset "selections give indices from 1" begin
    order = reduce(hcat, [sortperm(S[i, :]) for i in 1:M])
    for (family, ranks, k) in (("Min", 1:1, nothing), ("Max", N:-1:N, nothing), ("KMin", 1:4, 4), ("KMax", N:-1:N-3, 4))
        indices = order[collect(ranks), :]
        values = [S[i, indices[r, i]] for r in axes(indices, 1), i in 1:M]
        @test agree(reduced(family; k), values)
        @test reduced("Arg$family"; k)::Matrix{Int64} == indices
        both = reduced("$(family)_Arg$family"; k)
        @test agree(both[1], values) && both[2] == indices
    end
    values, indices = reduced(:KMin_ArgKMin; k=N + 1)
    @test values[end, :] == fill(Inf, M) && indices[end, :] == zeros(M)
    @test agree(Reduction("x - y", POINTS, :KMin; k=2)(x, y)[3, :, 5], sort(x[3, 5] .- y[3, :])[1:2])
end

@testset "exponential reductions" begin
    weighted(name) = Reduction("SqDist(x, y)", "$POINTS, b=Vj(2)", name; formula2="b")(x, y, b)
    totals, sums, largest = Matrix(sum(exp.(S); dims=2)'), dense_product(x, y, b, -1.0), Matrix(maximum(S; dims=2)')
    @test agree(reduced(:LogSumExp), log.(totals))
    @test agree(weighted(:LogSumExpWeight), log.(sums))
    @test agree(weighted(:SumSoftMaxWeight), sums ./ totals)
    @test agree(weighted(:Max_SumShiftExpWeight), [largest; sums ./ exp.(largest)])
end

@testset "dense blocks" begin
    @test agree(reduced(:Dense)[1, :, :], S')
    @test agree(Reduction("x - y", POINTS, :Diagonal)(x, y[:, 1:M]), x - y[:, 1:M])
end

@testset "batches come last, and broadcast" begin
    xs, gs = rand(3, M, 4, 1), rand(1, 1, 5)
    result = product(xs, y, b, gs)
    @test size(result) == (2, M, 4, 5)
    @test agree(result[:, :, 3, 2], dense_product(xs[:, :, 3, 1], y, b, gs[2]))
end

@testset "the far field" begin
    points, weights = rand(3, 8000), rand(2, 8000)
    exact = product(points, points, weights, 1)
    found = product(points, points, weights, 1; accuracy=1e-3, prune="always")
    @test 1e-24 < sum(abs2, found - exact) / sum(abs2, exact) <= 1e-6
    @test fails(() -> product(x, y, b, 1; accuracy=-1), ArgumentError, "accuracy")
end

@testset "pruning" begin
    near, weights = rand(3, 3000), rand(2, 3000)
    exact = product(near, near, weights, 5000; prune=false)
    @test agree(product(near, near, weights, 5000), exact)
    @test all(abs.(product(near, near, weights, 5000; tolerance=1e-3) - exact) .<= 1e-3 * exact)
    @test fails(() -> product(x, y, b, 1; tolerance=-1), ArgumentError, "tolerance")
    @test fails(() -> product(x, y, b, 1; prune=7), ArgumentError, "prune")
end

@testset "errors carry the library's message" begin
    @test fails(() -> Reduction("Exp(x - z)", POINTS), :formula, "z")
    @test fails(() -> Reduction("x", POINTS, :Summ), ArgumentError, "Summ")
    @test fails(() -> Reduction("x\0", POINTS), ArgumentError, "NUL")
    @test fails(() -> Reduction("x", POINTS; over=:k), ArgumentError, "over must be")
    @test fails(() -> Reduction("x", Set(["x=Vi(3)"])), ArgumentError, "order")
    @test fails(() -> product(x, y, b), ArgumentError, "(x, y, b, g), but 3")
    @test fails(() -> product(Matrix(x'), y, b, 1), DimensionMismatch, "x has shape (7, 3)")
    @test fails(() -> product(x, y, b, 1; thread=2), ArgumentError, "thread")
    @test fails(() -> product(x, y, b, 1; index_base=0), ArgumentError, "always 1")
    @test fails(() -> product(x, y, b, 1; memory_budget=8), :memory, "budget")
    @test sprint(showerror, KReduceError(:limit, "too deep")) == "KReduceError(:limit): too deep"
end

@testset "a reduction outlives its pointer" begin
    expected = dense_product(x, y, b, 0.5)
    original = KReduce.from_text(KReduce.to_text(product))
    copies = Any[reloaded(original), reloaded(reloaded(original)), deepcopy(original)]
    finalize(original.plan.handle)
    for copy in copies
        @test agree(copy(x, y, b, 0.5), expected)
    end
    @test fails(() -> KReduce.from_text(replace(KReduce.to_text(product), "Exp" => "Sin")), :format, "")
end

@testset "a reduction describes itself" begin
    @test KReduce.variables(product)[3] == (name=:b, category=:Vj, dim=2)
    @test occursin("SqDist(x, y)", repr(product))
    @test occursin("Exp", KReduce.explain(product, Float32; part=:formula))
    @test 0 < KReduce.memory_needed(product, x, y, b, 1; memory_budget=1e6) <= 10^6
end
