let # so that the other files keep their globals
    smooth, cauchy = Kernel(:gaussian; scale=0.4), Kernel("1 / (1 + SqDist(x, y) / s)"; s=2)
    G, C = gaussian(x, y, 0.4), 1 ./ (1 .+ S / 2)

    @testset "a kernel is a function of two points, or of two sets" begin
        @test smooth(x[:, 2], y[:, 5]) ≈ smooth(Tuple(x[:, 2]), view(y, :, 5)) ≈ G[2, 5]
        @test smooth(0, 1) ≈ exp(-1 / 0.32) && smooth(0f0, 0.1f0) isa Float32
        @test agree(smooth(x, y), G) && agree(cauchy(eachcol(x), Tuple.(eachcol(y))), C) && agree(smooth(x), gaussian(x, x, 0.4))
        @test agree(smooth.(eachcol(x), Ref(y[:, 1])), G[:, 1])
    end

    @testset "kernels add, multiply and scale" begin
        wave = Kernel(:periodic; scale=1, period=2, coordinates=3, label=:κ)
        W = exp.(-2 * sinpi.((x[3, :] .- y[3, :]') / 2) .^ 2)
        @test agree((smooth + 3 * wave * smooth + 1)(x, y), G + 3 * W .* G .+ 1)
        @test agree((sum([smooth, wave])^2 / 4)(x, y), (G + W) .^ 2 / 4)
        @test agree((2cauchy + smooth * Kernel(Pm(:ℓ) * sqdist(Vj(:v, 3), Vi(:u, 3)); ℓ=3))(x, y), 2C + 3 * G .* S)
        @test agree(Kernel(:gaussian; scale=[0.3, 0.6], coordinates=[3, 1])(x, y), gaussian(x[[3, 1], :], y[[3, 1], :], [0.3, 0.6]))
        @test agree(Kernel(:matern; nu=0.5, scale=2)(x, y), exp.(-sqrt.(S) / 2))
        @test repr((smooth + wave) * 2) == "(Kernel(:gaussian; scale=0.4) + Kernel(:periodic; scale=1, period=2, " *
                                           "coordinates=[3], label=:κ)) * Kernel(:constant; variance=2)"
        @test reloaded(smooth + cauchy)(x, y) == (smooth + cauchy)(x, y)
    end

    @testset "a bad kernel is refused in Julia's terms" begin
        @test fails(() -> Kernel(:gaussian; scale=1, coordinates=4)(x), DimensionMismatch, "coordinate 4, but the points have 3")
        @test fails(() -> Kernel(:gaussian; coordinates=0), ArgumentError, "from 1 up")
        @test fails(() -> Kernel(:gaussian; nu=1), ArgumentError, "only :matern")
        @test fails(() -> Kernel(:gaussian; fixed=:scale), ArgumentError, "no value to fix scale")
        @test fails(() -> (smooth + Kernel(:linear; label=:σ))(x), ArgumentError, "needs a value for σ_scale")
        @test fails(() -> -1 * smooth, ArgumentError, "variance")
        @test fails(() -> GaussianProcess(Kernel(:gaussian; scale=-1), x, x[1, :]), ArgumentError, "scale must be above 0")
    end
end
