@testset "plans and models go through files" begin
    mktemp() do path, _
        write(path, vjp(product, :g))
        @test read(path, String) == KReduce.to_text(vjp(product, :g))
        @test read(path, Reduction)(x, y, b, 1.0, ones(2, M)) == vjp(product, :g)(x, y, b, 1.0, ones(2, M))
        @test fails(() -> read(path, KReduce.Model), :format, "")
        model = NystromRidge(Kernel(:gaussian; scale=0.4), y, b)
        write(path, model)
        @test predict(read(path, KReduce.Model)::NystromRidge, x) == predict(model, x)
        @test fails(() -> read(path, Reduction), :format, "not a saved reduction")
    end
end

# Julia 1.12 wrote the file, and earlier releases cannot read its streams.
VERSION >= v"1.12" && @testset "objects that release 0.1.0 serialised" begin
    old = (; deserialize(joinpath(@__DIR__, "objects-0.1.0.jls"))...)
    squares, points = squared_distances(old.x, old.x), (old.x, old.x)
    @test vec(old.op(points..., old.y)) ≈ squares * old.y ≈ old.gradient(points..., old.y, old.y)
    @test old.op(points..., old.y; ranges=old.ranges)[1:3] ≈ [squares[1:2, 2:4] * old.y[2:4]; 0]
    @test old.kernel(old.x) ≈ gaussian(points..., 0.5) && old.text(old.x) ≈ 2squares
    @test old.polynomial(old.x) ≈ (old.x' * (old.x ./ [1, 4]) .+ 1) .^ 2
    @test Matrix(old.matrix) ≈ 2gaussian(points..., 0.5) + I
    @test predict(old.gp::GaussianProcess, old.x) ≈ old.means && predict(old.ridge::NystromRidge, old.x) ≈ old.fits
end
