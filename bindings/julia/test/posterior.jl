let # so that the other files keep their globals
    sites, queries = rand(2, 40), rand(2, 6)
    targets = [sin.(5 * sites[1:1, :]); cos.(4 * sites[2:2, :])] + 0.05 * randn(2, 40)
    known = 0.05 .+ rand(40) / 10
    kernel = Kernel(:gaussian; scale=0.3, variance=1.5, fixed=true)
    cross = 1.5 * gaussian(sites, queries, 0.3)
    solved = (1.5 * gaussian(sites, sites, 0.3) + Diagonal(known)) \ cross
    covariance = 1.5 * gaussian(queries, queries, 0.3) - cross' * solved
    fit(targets) = GaussianProcess(kernel, Tuple.(eachcol(sites)), targets; noise=known, fixed=:noise, standardize=false)

    @testset "the joint posterior, with a known noise" begin
        one, both = fit(targets[1, :]), fit(targets)
        @test all(agree.(mean_and_covariance(one, eachcol(queries)), ((targets*solved)[1, :], covariance), 1e-8))
        @test all(agree.(mean_and_covariance(both, queries), (targets * solved, cat(covariance, covariance; dims=3)), 1e-8))
        @test mean_and_variance(one, queries; include_noise=true)[2] ≈ diag(covariance) .+ sum(known) / 40

        draws = rand(Xoshiro(1), both, queries, 4000)
        deviations = draws[2, :, :] .- (targets*solved)[2, :]
        @test size(draws) == (2, 6, 4000) && agree(deviations * deviations' / 4000, covariance, 0.1)
        @test size(rand(one, queries, 1)) == (6, 1) && size(rand(both, queries)) == (2, 6) && size(rand(one, queries)) == (6,)
        @test rand(Xoshiro(1), one, queries) == rand(Xoshiro(1), one, queries) != rand(Xoshiro(2), one, queries)
    end

    @testset "a linear trend" begin
        gp = GaussianProcess(sites, 3 .+ sites' * [2, -5] + 0.01randn(40); trend=:linear)
        (; level, slopes, origin, slope_errors) = KReduce.trend(gp)
        @test agree(slopes, [2, -5], 0.01) && all(0 .< slope_errors .< 0.05) && abs(level - dot(slopes, origin) - 3) < 0.05
        @test fails(() -> KReduce.trend(fit(targets)), ArgumentError, "trend=")
    end

    @testset "a composite is fitted within its bounds, and its kernel can be used again" begin
        composite = Kernel(:gaussian; coordinates=1, bounds=(; scale=(nothing, 0.1)), label=:σ) +
                    Kernel("v * Exp(-SqDist(x, y) / s)"; s=0.5, v=nothing)
        gp = @test_logs (:warn, r"σ_scale on its bound of 0.1") GaussianProcess(composite, sites, targets[1, :];
                                                                                fixed=:formula_s, bounds=Dict(:noise => (1e-4, 10)))
        found = KReduce.parameters(gp)
        @test keys(found) == (:σ_scale, :σ_variance, :formula_s, :formula_v, :noise) && found.σ_scale ≈ 0.1 && found.formula_s == 0.5
        @test KReduce.intercept(gp) .+ Kernel(gp)(queries, sites) * KReduce.coefficients(gp) ≈ predict(gp, queries)
        @test fails(() -> GaussianProcess(sites, targets; bounds=(; scale=1)), ArgumentError, "(lowest, highest)")
        @test_throws "scal" GaussianProcess(sites, targets; bounds=(; scal=(1, 2)))
    end

    @testset "a weight repeats a point" begin
        ridge(x, y; options...) = predict(NystromRidge(Kernel(:gaussian; scale=0.3), x, y; centers=eachcol(sites[:, 1:8]),
                                                       penalty=1e-3, tolerance=1e-12, options...), queries)
        twice = [1:40; 1:10]
        @test agree(ridge(sites, targets; weights=1 .+ (1:40 .<= 10)), ridge(sites[:, twice], targets[:, twice]), 1e-8)
        @test_throws r"\bweights\b" ridge(sites, targets; weights=ones(3))
    end

    @testset "an error gives a place as Julia counts it" begin
        spoilt = copy(sites)
        spoilt[1, 5] = NaN
        @test fails(() -> GaussianProcess(spoilt, targets), :not_finite, "[1, 5]")
    end

    @testset "a fit reports its progress, and stops where that throws" begin
        shares = Float64[]
        GaussianProcess(sites, targets; progress=share -> push!(shares, share))
        @test last(shares) == 1
        @test_throws InterruptException GaussianProcess(rand(2, 3000), rand(3000); progress=share -> share < 1 && throw(InterruptException()))
    end
end
