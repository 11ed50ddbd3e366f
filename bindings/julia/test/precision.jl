const same = Reduction("(i == j) * w", "i=Vi(1), j=Vj(1), w=Vj(1)")
const ids, ones32 = [20_000_000, 20_000_001], Float32[1, 2]

@testset "ids and times keep their digits beside Float32" begin
    seconds = [1_700_000_000, 1_700_000_001]
    for keys in Any[ids, Int32.(ids), UInt64.(seconds), ids[1]:ids[2], Any[ids...], Tuple(ids), Float64.(seconds),
                    Union{Missing,Float64}[1, 1+1e-9], Real[1, 1+1e-9], [1, 1 + 1 // 10^9]]
        @test same(keys, keys, ones32) == [1 2]
    end
    @test same(1:2, 1:2, ones32)::Matrix{Float32} == [1 2]

    since = Reduction("x - t", "x=Vi(1), t=Pm(1)")
    for start in Any[1_700_000_001, 1_700_000_001.0, [1_700_000_001], (1_700_000_001,)]
        @test since(Float32[1.7e9], start) == [-1;;]
    end
    scaled = Reduction("x * p", "x=Vi(1), p=Pm(1)")
    @test scaled(Float32[1e30], 1e-50) ≈ [1e-20;;] rtol = 1e-6
    @test scaled(Float32[1e-30], 1e50) ≈ [1e20;;] rtol = 1e-6
    for ordinary in Any[0.1, π, 1 // 3, 1e-12, 1e12, 10^12, 1e30, Inf, [0.1]]
        @test scaled(Float32[2], ordinary)::Matrix{Float32} ≈ [2ordinary[1];;]
    end

    K = KernelMatrix("(i == j) * w", "i=Vi(1), j=Vj(1), w=Vj(1)", ids, ids, ones32)
    @test Matrix(K) == [1 0; 0 2]
    signs = KernelMatrix("x * y", "x=Vi(1), y=Vj(1)", Float32[1], Float32[1, -1])
    @test signs * ids == [-1]
    @test only(1e50 * signs * Float32[1, 0]) == 1e50
    @test grid_ranges(reverse(ids), Float32[2e7]; cell_size=0.5, radius=0.1).order_x == [2, 1]
end

@testset "where no precision will do, the error says why" begin
    @test fails(() -> evaluate!(zeros(Float32, 2), same, ids, ids, ones32), ArgumentError, "i would lose digits")
    @test fails(() -> same([2^53, 2^53 + 1], [2^53], [1.0]), ArgumentError, "beyond 2^53")
    @test fails(() -> same([1.0], 2^53 + 1, [1.0]), ArgumentError, "beyond 2^53")
    @test fails(() -> same([Date(2020)], [DateTime(2020)], [1.0]), ArgumentError, "real numbers")
end

const bump = Reduction("Exp(-s * SqDist(x, y)) * b", "x=Vi(3), y=Vj(3), b=Vj(1), s=Pm(1)")

@testset "halves and small integers are read in place" begin
    x, y, b = rand(Float16, 3, 20), rand(Float16, 3, 30), rand(UInt8, 30)
    single = Float32.(x), Float32.(y), Float32.(b)
    expected = bump(single..., 0.3)
    @test [view.owner for view in KReduce.input_views(bump.plan, Any[x, y, b, 0.3])][1:3] .|> pointer == pointer.([x, y, b])
    @test bump(x, y, b, 0.3)::Matrix{Float16} == Float16.(expected)
    @test bump(x, y, Int.(b), [0.3])::Matrix{Float16} == Float16.(expected)
    @test bump(x, single[2], b, 0.3)::Matrix{Float32} == expected
    @test evaluate!(zeros(Float32, 1, 20), bump, x, y, b, 0.3) == expected
    @test bump(x, Float64.(y), b, 0.3)::Matrix{Float64} == bump(Float64.(x), Float64.(y), b, 0.3)
    grid = rand(Int16(-2):Int16(2), 3, 30)
    @test bump(grid, grid, b .> 99, 0.3)::Matrix{Float64} == bump(1.0grid, 1.0grid, 1.0(b .> 99), 0.3)

    cotangent = ones(Float16, 1, 20)
    @test vjp(bump, :x)(x, y, b, 0.3, cotangent)::Matrix{Float16} == Float16.(vjp(bump, :x)(single..., 0.3, cotangent))
    solved(y, b) = solve(bump, y, y, b, 0.3; unknown=:b, alpha=1).solution
    @test solved(y, b)::Vector{Float32} == solved(single[2:3]...)
    @test Matrix(KernelMatrix("(x | y)", "x=Vi(3), y=Vj(3)", x, y))::Matrix{Float32} ≈ single[1]' * single[2]
end

primitive type BFloat16 <: AbstractFloat 16 end

@testset "a BFloat16 is known by its name" begin
    truncated(array) = collect(reinterpret(BFloat16, UInt16.(reinterpret(UInt32, Float32.(array)) .>> 16)))
    found = Reduction("x * y", "x=Vi(1), y=Vj(1)")(truncated([1.5, -2]), truncated([1, 3]))
    @test reinterpret(UInt16, found::Matrix{BFloat16}) == reinterpret(UInt16, truncated([6 -8]))
end

@testset "integers, indices, tables and pair inputs" begin
    hashes = 2^60 .+ [0, 1]
    exact = Reduction("(i == j) * w", "i=Vi(1):int, j=Vj(1):int, w=Vj(1)")
    @test exact(hashes, UInt64.(hashes), ones32)::Matrix{Float32} == [1 2]
    @test_throws r"\bj\b.*Float32"i exact(hashes, ones32, ones32)

    op = Reduction("Lookup(T, 2*a + c) * A * (IndexI() != IndexJ()) + IndexJ()",
                   "a=Vi(1):int, c=Vj(1):int, T=Table(1), A=Vij(1)")
    @test [input.category for input in KReduce.variables(op)] == [:IntVi, :IntVj, :Table, :Vij]
    a, c, T, A = Int8[0, 1], [true, false, true], rand(4), rand(1, 3, 2)
    dense = [T[2a[i]+c[j]+1] * A[1, j, i] * (i != j) + j for i in 1:2, j in 1:3]
    @test op(a, c, T, A) ≈ sum(dense; dims=2)'
    @test vec(vjp(op, :T)(a, c, T, A, ones(2))) ≈ [A[1, 2, 1], A[1, 3, 1], 0, A[1, 1, 2] + A[1, 3, 2]]
    @test vjp(op, :A)(a, c, T, A, ones(2))[1, :, :] ≈ [0 T[4]; T[1] 0; T[2] T[4]]

    K = KernelMatrix("(Lookup(T, 2*a + c) * A * (IndexI() != IndexJ()) + IndexJ())",
                     "a=Vi(1):int, c=Vj(1):int, T=Table(1), A=Vij(1)", a, c, T, A)
    @test Matrix(K) ≈ dense
    @test K[2, 3] ≈ dense[2, 3]
    @test K' * [1, 2] ≈ dense' * [1, 2]

    built = Formula(:Lookup, KReduce.Table(:T), Vi(:a; integer=true) - (2^60 + 1))
    @test Reduction(built, "a=Vi(1):int, T=Table(1)")(hashes .+ 1, T) == T[1:2]'
    table = KReduce.Table(:T)
    @test Reduction(table[KReduce.IndexI()+1] + 0 * Vi(:a), (Vi(:a), table))(a, T) == T[2:3]'
end
