const total = Reduction("SqDist(x, y)", POINTS)
restricts(ranges, kept) = agree(total(x, y; ranges), sum(S .* kept; dims=2)')

@testset "blocks and intervals count from 1 and include their ends" begin
    kept = zeros(M, N)
    kept[1:2, [1, 2, 10, 11]] .= 1
    kept[4:7, 2:4] .= 1
    ranges = Ranges([1:2 => [1:2, 10:11], 3:3 => [], 4:7 => 2:4])
    @test restricts(ranges, kept)
    @test restricts(Ranges([1:2, 4:7], [2, 4], [1:2, 10:11, 2:4, 9:8]), kept)
    @test restricts(Ranges(Int32[1 4; 2 7], [2, 3], [1 10 2; 2 11 4]), kept)
    @test restricts(reloaded(ranges), kept)
    @test agree(Reduction("SqDist(x, y)", POINTS; over=:i)(x, y; ranges), sum(S .* kept; dims=1))
    @test agree(vjp(total, :y)(x, y, ones(M); ranges), 2 * (y .* sum(kept; dims=1) - x * kept))
    @test Reduction("SqDist(x, y)", POINTS, :ArgMin)(x, y; ranges)[3:4] == [0, 1 + argmin(S[4, 2:4])]
    @test repr(ranges) == "Ranges(3 blocks, 3 intervals)"

    arrays = KReduce.range_arrays(ranges)
    @test arrays[1:3] == ([1 3 4; 2 3 7], [2, 2, 3], [1 10 2; 2 11 4])
    unlike = (arrays[1:3]..., [1; 1;;], [1], [2; 2;;])
    @test KReduce.range_arrays(reloaded(Ranges(unlike...))) == unlike
end

@testset "groups and masks" begin
    rows, columns = [1, 1, 2, 2, 2, 5, 5], [1, 1, 1, 1, 3, 3, 5, 5, 5, 5, 5]
    @test restricts(group_ranges(rows, columns), rows .== columns')
    mask = [true false true; false true true]
    kept = mask[[1, 1, 1, 2, 2, 2, 2], [1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3]]
    @test restricts(mask_ranges([1:3, 4:7], [1:2, 3:7, 8:11], mask), kept)
    @test fails(() -> mask_ranges([1:3, 4:7], [1:11], mask), DimensionMismatch, "(2, 1)")
    @test fails(() -> group_ranges([2, 1]), :ranges, "")
    @test fails(() -> group_ranges([1.5]), ArgumentError, "integers")
end

@testset "a grid keeps every near pair, and drops others" begin
    u, v = rand(3, 150), rand(3, 200)
    (; ranges, order_x, order_y) = grid_ranges(u, v; cell_size=0.2, radius=0.25)
    @test isperm(order_x) && isperm(order_y)
    near, met = eachrow(Reduction("Concat(SqDist(x, y) < 0.0625, 1)", POINTS)(u[:, order_x], v[:, order_y]; ranges))
    @test near == vec(sum(squared_distances(u, v) .< 0.0625; dims=2))[order_x]
    @test sum(met) < 150 * 200 / 2
end

@test fails(() -> total(x, y; ranges=Ranges([1:2 => 1:12])), :ranges, "[1, 12]")
@test fails(() -> Ranges([0:2 => 1:3]), :ranges, "")
@test fails(() -> Ranges([1:2:5 => 1:3]), ArgumentError, "such as 1:4")
@test fails(() -> total(x, y; ranges=(1:2, 1:2)), ArgumentError, "must be a Ranges")
