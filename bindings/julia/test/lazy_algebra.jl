let # so that the other files keep their globals
    smooth = Kernel(:gaussian; scale=0.4)
    points, v, d = y[:, 1:M], rand(M), rand(M)
    ranges = Ranges([1:2 => [1:3, 3:5], 4:7 => 6:7])
    plain = KernelMatrix(smooth, x, points)
    # One of each kind: with indices, a pair input and a variable without a name, with ranges, and with a diagonal.
    indexed = KernelMatrix("r = x | y; r * A - IndexI() / 7 * Vj(3, 1)", "$POINTS, A=Vij(1)", x, points, rand(1, M, M), d)
    kinds = KernelMatrix[plain, indexed', KernelMatrix(smooth, x, points; ranges)', 2plain - Diagonal(d)]

    @testset "a matrix does not change when its arrays do" begin
        moving, scale = copy(x), [0.4, 0.4, 0.4]
        kernel = Kernel(:gaussian; scale)
        matrices = Any[KernelMatrix(kernel, moving), KernelMatrix(kernel, eachcol(moving), view(moving, :, 1:M)),
                       KernelMatrix("Exp(-SqDist(x / s, y / s) / 2)", "$POINTS, s=Pm(3)", moving, moving, scale)]
        moving .= 0
        scale .= 1
        @test all(K -> agree(K * v, gaussian(x, x, 0.4) * v), [matrices; [KernelMatrix(kernel, x)]])
    end

    @testset "sums stay lazy" begin
        for (A, B) in zip(kinds[[1, 2, 3, 3, 4]], kinds[[1, 4, 3, 2, 3]])
            total, wanted = (A - 3B')::KernelMatrix, Matrix(A) - 3 * permutedims(B)
            @test agree(total * v, wanted * v) && agree(Matrix(total), wanted)
        end
        @test agree((kinds[3] + kinds[3]) * v, 2 * (kinds[3] * v))
        single = KernelMatrix(smooth, Float32.(x), Float32.(points))
        @test agree(Matrix((single + plain)::KernelMatrix{Float64}), 2 * Matrix(plain), 1e-6)
        @test fails(() -> plain + KernelMatrix(smooth, x, y), DimensionMismatch, "size (7, 11)")
    end

    @testset "Symmetric reads one triangle, in one call" begin
        for (K, uplo) in zip([kinds; [KernelMatrix(smooth, x)]], (:U, :L, :U, :L, :U))
            A, wanted = Symmetric(K, uplo), Symmetric(Matrix(K), uplo)
            @test agree(A * v, wanted * v) && agree(Matrix(A), wanted)
        end
        A, wanted = Hermitian(plain), Symmetric(Matrix(plain))
        @test calls_of(() -> A * v) == calls_of(() -> x * A) == calls_of(() -> dot(v, A, v)) == 1
        @test agree(x * A, x * wanted) && dot(v, A, v) ≈ dot(v, wanted, v) && sum(A) ≈ sum(wanted)
        @test agree((2A + A + I)::Hermitian{Float64,<:KernelMatrix} * v, (3wanted + I) * v)
        @test issymmetric(KernelMatrix(smooth, x, copy(x))) && !issymmetric(plain) && !issymmetric(KernelMatrix(smooth, x; ranges))
    end

    @testset "mul! may write over its factor" begin
        for factor in Any[identity, u -> view(u, collect(1:M))]
            u = copy(v)
            @test agree(mul!(u, kinds[4], factor(u)), Matrix(kinds[4]) * v)
        end
    end

    @testset "many blocks take memory in proportion to the points" begin
        n = 600
        line, u = rand(n), rand(n)
        own = KernelMatrix("x - 2 * y", "x=Vi(1), y=Vj(1)", line, line; ranges=group_ranges(cld.(1:n, 2)))
        band = KernelMatrix(smooth, line; ranges=Ranges([i:i => [i:min(i + 2, n), max(i - 1, 1):i] for i in 2:n]))
        total, wanted = own + band', Matrix(own) + Matrix(band)'
        @test agree(total * u, wanted * u) && agree(view(total', 9:-1:1, 1:5), wanted'[9:-1:1, 1:5])
        @test Base.summarysize(total) < 200n
        @test agree(Symmetric(own, :L) * u, Symmetric(Matrix(own), :L) * u)
        @test KReduce.ranges_of(KReduce.lazy(Symmetric(own))) !== nothing
        @test fails(() -> KernelMatrix(smooth, x; ranges=Ranges([1:M+1 => 1:2])), :ranges, "")
        @test fails(() -> KernelMatrix(smooth, x; ranges=Ranges([1:3 => 1:2, 3:4 => 1:2])), :ranges, "overlap")
    end

    @testset "views stay lazy" begin
        for K in kinds, (i, j) in Any[(2:6, [5, 1, 3, 3]), ([4, 2], [4, 2]), (1:2, 3:M)]
            part, wanted = view(K, i, j)::KernelMatrix, Matrix(K)[i, j]
            @test agree(part * v[j], wanted * v[j]) && agree(view(part, :, 2:-1:1), wanted[:, 2:-1:1])
        end
        @test view(plain, :, 2) == Matrix(plain)[:, 2] && sum.(eachrow(plain)) ≈ plain * ones(M)
        @test size(view(plain, 1:0, :)) == (0, M) && view(KernelMatrix("y", "y=Vj(1)", d), [1, 1], :) == [d'; d']
        @test_throws BoundsError view(plain, 1:M+1, :)
    end

    @testset "reductions agree with those of the stored matrix" begin
        for K in kinds
            dense = Matrix(K)
            for f in Any[maximum, K -> minimum(abs, K; dims=2), K -> sum(abs2, K; dims=1), norm, tr, K -> diag(K, -2), K -> opnorm(K, 1)]
                @test f(K) ≈ f(dense)
            end
            @test argmax(K) == argmax(dense) && argmin(K; dims=2) == argmin(dense; dims=2) && dot(K, plain) ≈ dot(dense, Matrix(plain))
        end
        for f in Any[sum, maximum, argmin, norm, tr, K -> sum(abs2, K; dims=2), K -> dot(K, K), K -> sum(view(K, 2:3, :))]
            @test calls_of(() -> f(kinds[4])) == 1
        end
        @test maximum(plain; init=5.0) == 5 && all(extrema(plain) .≈ extrema(Matrix(plain))) && norm(1e-200plain) ≈ 1e-200norm(plain)
        odd = KernelMatrix("x * y", "x=Vi(1), y=Vj(1)", [-Inf, -Inf], [1, NaN, 2])
        @test isnan(maximum(odd)) && all(dims -> isequal(findmax(odd; dims), findmax(Matrix(odd); dims)), (:, 1, 2))
        @test agree(Diagonal(d) * plain * Diagonal(v), d .* Matrix(plain) .* v')
    end

    @testset "generic code takes a few calls, not one for each entry" begin
        cloud = rand(3, 400)
        dense = gaussian(cloud, cloud, 0.4)
        for f in Any[K -> count(>(0.5), K), K -> sum(K[i, j] for i in 400:-1:1 for j in 1:400), K -> sum(UpperTriangular(K) * cloud[1, :])]
            K = KernelMatrix(smooth, cloud)
            @test calls_of(() -> @test f(K) ≈ f(dense)) < 100
        end
        K = KernelMatrix(smooth, cloud)
        @test all(isapprox(sum(sqrt, dense)), fetch.([Threads.@spawn sum(sqrt, K) for _ in 1:4]))
        @test Base.summarysize(K) < 5 * 2^20 && sizeof(sprint(serialize, K)) < 2sizeof(cloud)
    end
end
