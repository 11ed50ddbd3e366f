const expected = dense_product(x, y, b, 0.5)

@testset "strided arrays are read in place" begin
    padded = zeros(6, 2M)
    padded[1:2:6, 2M:-2:1] = x
    rows = Matrix(x')
    for array in Any[view(padded, 1:2:6, 2M:-2:1), rows', transpose(rows), PermutedDimsArray(rows, (2, 1)),
                     view(rows', :, 1:M), reshape(view(vec(x), 1:3M), 3, M)]
        @test KReduce.input_view(array, Float64, "x").owner === array
        @test agree(product(array, y, b, 0.5), expected)
    end
end

@testset "other arrays are converted" begin
    @test agree(product(view(x, :, [3, 1]), y, b, 1 // 2), expected[:, [3, 1]])
    @test agree(product(x, y, Matrix{Any}(b), (0.5,)), expected)
    @test agree(product(x, y, trues(2, N), [0.5]), dense_product(x, y, ones(2, N), 0.5))
    @test Reduction("x * y", "x=Vi(1), y=Vj(1)")(1:2, [1, 2, 3]) == [6.0 12.0]
    @test Reduction("Var(2, 1, 0) + Var(0, 1, 1)")([1, 2], nothing, [10]) == [23.0;;]
    @test fails(() -> product(complex(x), y, b, 1), DimensionMismatch, "x is complex")
    @test fails(() -> product(x, y, b, missing), ArgumentError, "g must hold real numbers")
    @test fails(() -> product(Matrix{BigFloat}(undef, 3, M), y, b, 1), ArgumentError, "BigFloat")
end

@testset "points may be tuples, vectors or slices" begin
    tuples, vectors = Tuple.(eachcol(x)), Vector.(eachcol(x))
    for points in Any[tuples, vectors, Any[tuples...], eachcol(x), eachrow(Matrix(x')), view(tuples, 1:M)]
        @test agree(product(points, eachcol(y), Tuple.(eachcol(b)), 0.5), expected)
    end
    @test pointer(KReduce.as_array(tuples, "x")) == Ptr{Float64}(pointer(tuples))
    @test KReduce.as_array(eachcol(x), "x") === x
    @test agree(product([(1, 0.5, 2)], y, b, 0.5), product([1; 0.5; 2;;], y, b, 0.5))
    @test size(product(Vector{Float64}[], y, b, 0.5)) == size(product(empty(tuples), y, b, 0.5)) == (2, 0)
    @test bind(product; y=Tuple.(eachcol(y)))(vectors, b, 0.5) == product(x, y, b, 0.5)
    @test grid_ranges(tuples; cell_size=0.5, radius=0.5).order_x == grid_ranges(x; cell_size=0.5, radius=0.5).order_x

    gradient, seed = vjp(product, :x), ones(2, M)
    columns = eachcol(gradient(x, y, b, 0.5, seed))
    @test gradient(tuples, y, b, 0.5, seed)::Vector{NTuple{3,Float64}} == Tuple.(columns)
    for points in Any[vectors, eachcol(x), eachrow(Matrix(x'))]
        @test gradient(points, y, b, 0.5, seed) == columns
    end
    @test fails(() -> product([[1, 2, 3], [1, 2]], y, b, 1), DimensionMismatch, "x[2] has 2 coordinates, but x[1] has 3")
    @test fails(() -> product(Any[(1, 2, 3), 4], y, b, 1), ArgumentError, "x[2] must be a tuple or a vector")
end

@testset "points choose the precision, and parameters follow" begin
    single = Matrix{Float32}[x, y, b]
    @test agree(product(single..., [0.5])::Matrix{Float32}, expected, 1e-6)
    @test agree(product(single[1], y, b, 0.5f0)::Matrix{Float64}, expected, 1e-6)
end

@testset "evaluate! writes in place" begin
    table = fill(NaN, M, 4)
    out = view(table, :, 1:2:4)'
    @test evaluate!(out, product, x, y, b, 0.5) === out
    @test agree(table[:, [1, 3]]', expected) && all(isnan, table[:, [2, 4]])

    nearest = Reduction("SqDist(x, y)", POINTS, :Min_ArgMin)
    values, indices = evaluate!((zeros(M), zeros(Int, M)), nearest, x, y)
    @test indices == [argmin(S[i, :]) for i in 1:M] && agree(values, vec(minimum(S; dims=2)))

    out = zeros(M, 2)
    @test fails(() -> evaluate!(out, product, x, y, b, 1), DimensionMismatch, "") && iszero(out)
    @test fails(() -> evaluate!(values, nearest, x, y), ArgumentError, "tuple of two")
    @test fails(() -> evaluate!(zeros(Float32, 2, M), product, x, y, b, 1), ArgumentError, "float32")
    @test fails(() -> evaluate!(view(table, [1, 2], :), product, x, y, b, 1), ArgumentError, "strided")
    @test fails(() -> evaluate!(view(b, :, 1:M), product, x, y, b, 1), DimensionMismatch, "overlap")
end
