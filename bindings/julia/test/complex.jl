let # so that the other files keep their globals
    X, Y, B, C = Vi(:x, 3), Vj(:y, 3), Vj(:b; complex=true), Pm(:c; complex=true)
    waves, weights = cis.(Matrix(x') * y), rand(ComplexF64, N)
    transform = Reduction(C * cis(dot(X, Y)) * B, (X, Y, B, C))

    @testset "complex arrays go in and come out" begin
        wanted = transpose(2im * waves * weights)
        @test transform(x, y, weights, 2im)::Matrix{ComplexF64} ≈ wanted
        @test transform(x, y, real(weights), 2) ≈ transpose(2 * waves * real(weights))
        @test transform(Float32.(x), Float32.(y), view(ComplexF32.(weights), 1:N), 2im)::Matrix{ComplexF32} ≈ wanted
        @test evaluate!(view(zeros(ComplexF64, 2M), 1:2:2M), transform, x, y, weights, 2im) ≈ vec(wanted)
        @test bind(transform; b=weights, c=2im)(x, y) ≈ reloaded(transform)(x, y, weights, 2im) ≈ wanted
        @test KReduce.from_text(KReduce.to_text(transform); complex=true)(x, y, weights, 2im) ≈ wanted

        text = ("ComplexMult(ComplexExp1j(x | y), b)", "$POINTS, b=Vj(2)")
        @test Reduction(text...; complex=true)(x, y, weights) ≈ transpose(waves * weights)
        @test Reduction(text...)(x, y, weights) ≈ permutedims([real(waves * weights) imag(waves * weights)])
        softmax = Reduction(-sqdist(X, Y), (X, Y, B), :SumSoftMaxWeight; formula2=B)
        @test vec(softmax(x, y, weights)) ≈ exp.(-S) * weights ./ vec(sum(exp.(-S); dims=2))

        @test fails(() -> Reduction(B, (B,), :Min), ArgumentError, "Min takes real values")
        @test fails(() -> Reduction("x", POINTS; complex=true), DimensionMismatch, "even dimension")
        @test fails(() -> transform(x, y, b, 1), DimensionMismatch, "b has 2 components, but is declared with 1")
    end

    @testset "complex operators mean what they do in Julia" begin
        function every_operator(z, w, r)
            p, q, s = z[1], w[end], r[2]
            terms = Any[f(p) for f in Any[+, -, inv, exp, conj, real, imag, abs, abs2, angle]]
            for f in Any[+, -, *, /], (u, v) in Any[(p, q), (p, s), (s, q), (p, 2), (1 + 2im, q), (s, 3im), (im, s)]
                push!(terms, f(u, v))
            end
            return push!(terms, p^5, p^-2, p^0, cis(s), cispi(s), complex(s, 2s), dot(z, w), dot(r, w), norm(z), sum(abs2, z),
                         sum(z .* r), sum(z ./ r), ifelse(s > 0.5, p, 1), vcat(z, r)[3])
        end
        Z, W, R = Vi(:z, 2; complex=true), Vj(:w, 2; complex=true), Pm(:r, 2)
        z, w, r = rand(ComplexF64, 2, 3), rand(ComplexF64, 2, 4), [0.3, 0.7]
        found = Reduction(foldl(vcat, map(complex, every_operator(Z, W, R))), (Z, W, R), :Dense)(z, eachcol(w), r)
        @test all(isapprox.(found[:, 4, 2], every_operator(z[:, 2], w[:, 4], r); rtol=1e-12))
    end

    @testset "a gradient is the derivative in the real part, plus im times that in the imaginary part" begin
        seed = rand(ComplexF64, 1, M)
        in_b, in_c = vjp(transform, B, :c)(x, y, weights, 2im, seed)
        @test in_b ≈ (2im * waves)' * vec(seed) && in_c ≈ dot(waves * weights, seed)
        @test vjp(transform, :b)(x, y, real(weights), 2im, ones(M)) ≈ real((2im * waves)' * ones(M))
        @test jvp(transform, :c)(x, y, weights, 2im, 1) ≈ transform(x, y, weights, 1)
    end

    @testset "complex multiples, shifts and conjugates stay lazy" begin
        R = KernelMatrix(Kernel(:gaussian; scale=1), x, y[:, 1:M]; ranges=Ranges([2:5 => 1:4]))
        K, v = KernelMatrix(cis(dot(X, Y)), (X, Y), x, y[:, 1:M]), rand(ComplexF64, M)
        for (A, f) in Any[(R, A -> A / 2im), (R, A -> im * Symmetric(A + I)), (R, A -> (2 + im) * I - Hermitian(A)),
                          (R, A -> Diagonal(real(v)) - Symmetric(A)), (K, A -> A - Diagonal(v)),
                          (K, A -> Symmetric(A, :L)'), (K, A -> transpose(Hermitian(A))),
                          (K, A -> Symmetric(A) - Hermitian(A, :L))]
            @test (f(A)::KReduce.Lazy) * v ≈ f(Matrix(A)) * v
        end
        for f in Any[A -> dot(v, Hermitian(A, :L), v), A -> dot(Symmetric(A), Hermitian(A))]
            wanted = f(Matrix(K))
            @test calls_of(() -> @test f(K) ≈ wanted) == 1
        end
        single = KernelMatrix(Kernel(:gaussian; scale=1), Float32.(x))
        @test eltype(2im * single) === ComplexF32 && (1e-60im * single)[1, 1] ≈ 1e-60im
    end

    @testset "a complex kernel matrix" begin
        K, v = KernelMatrix(cis(dot(X, Y)), (X, Y), x, y), rand(ComplexF64, M, 2)
        @test K * weights ≈ waves * weights && K' * v ≈ waves' * v && transpose(v) * K ≈ transpose(v) * waves
        @test Matrix(K) ≈ waves && K'[2, 5] ≈ conj(waves[5, 2]) && diag(K) ≈ diag(waves) && K * real(weights) ≈ waves * real(weights)
        @test sum(K) ≈ sum(waves) && norm(K) ≈ norm(waves) && dot(K, (2im * K)::KernelMatrix) ≈ dot(waves, 2im * waves)

        H = KernelMatrix(exp(-sqdist(X, Y)) * cis(sum(X - Y)), (X, Y), x, x) + 0.1I
        @test H \ v ≈ Matrix(H) \ v rtol = 1e-6
        square = view(K, :, 1:M) + KernelMatrix(Kernel(:gaussian; scale=1), x)
        @test Hermitian(square, :L) * v ≈ Hermitian(Matrix(square), :L) * v
        A = KernelMatrix(Kernel(:gaussian; scale=1), x) + I
        @test solve(A, v[:, 1]; tolerance=1e-12).solution ≈ Matrix(A) \ v[:, 1]
        system = Reduction(exp(-sqdist(X, Y) / 2) * B, (X, Y, B))
        @test solve(system, x, x, v[:, 1]; unknown=B, alpha=1, tolerance=1e-12).solution ≈ Matrix(A) \ v[:, 1]
    end
end
