# Each result is also checked against the type that the call asserts, so these show that it is the right one.
let # so that the other files keep their globals
    distances(name; keywords...) = Reduction("SqDist(x, y)", POINTS, name; keywords...)
    single = Float32.(x), Float32.(y), Float32.(b)

    @testset "calls" begin
        @test @inferred(product(x, y, b, 0.5)) isa Matrix{Float64}
        @test @inferred(product(single..., 0.5; threads=1)) isa Matrix{Float32}
        @test @inferred(product(map(a -> Float16.(a), single)..., [0.5])) isa Matrix{Float16}
        @test @inferred(product(Tuple.(eachcol(x)), eachcol(y), b, rand(1, 4))) isa Array{Float64,3}
        @test @inferred(distances(:KMin_ArgKMin; k=2)(x, y)) isa Tuple{Matrix{Float64},Matrix{Int64}}
        @test @inferred(distances(:Dense)(x, y)) isa Array{Float64,3}
        @test @inferred(distances(:Where; formula2="x - y")(x, y)).values isa Matrix{Float64}
        @test @inferred(vjp(product, :x, :g)(single..., 0.5, ones(Float32, 2, M))) isa Tuple{Matrix{Float32},Float32}
        @test @inferred(bind(product; y=single[2], g=1)(single[1], single[3])) isa Matrix{Float32}
        @test @inferred(Reduction(cis(Vi(:x)), (Vi(:x),))(1:3)) isa Matrix{ComplexF64}
        @test @inferred(evaluate!(zeros(2, M), product, x, y, b, 1)) isa Matrix{Float64}
    end

    @testset "kernels and their matrices" begin
        kernel = Kernel(:gaussian; scale=0.4)
        @test @inferred(kernel((1, 2), [0.5, 1])) isa Float64 && @inferred(kernel(single[1])) isa Matrix{Float32}
        K = @inferred KernelMatrix(kernel, x)
        A = @inferred +(@inferred(K + K), I)
        @test @inferred(A \ x[1, :]) isa Vector{Float64} && @inferred(Symmetric(A) \ complex(x')) isa Matrix{ComplexF64}
        @test @inferred((KernelMatrix(kernel, single[1]) + I) \ single[1][1, :]) isa Vector{Float32}
        @test @inferred(K[1, 2]) isa Float64 && @inferred(maximum(K)) isa Float64 && @inferred(view(K, 1:2, :)) isa KernelMatrix
    end

    @testset "predictions" begin
        kernel = Kernel(:gaussian; scale=0.4, variance=1, fixed=true)
        gp, ridge = GaussianProcess(kernel, y, b[1, :]; noise=0.1, fixed=:noise), NystromRidge(kernel, single[2], single[3])
        @test @inferred(predict(gp, x)) isa Vector{Float64} && @inferred(predict(ridge, eachcol(x))) isa Matrix{Float32}
        @test @inferred(mean_and_variance(gp, x)) isa NTuple{2,Vector{Float64}}
        @test @inferred(mean_and_covariance(gp, x))[2] isa Matrix{Float64} && @inferred(rand(gp, x, 2)) isa Matrix{Float64}
    end
end
