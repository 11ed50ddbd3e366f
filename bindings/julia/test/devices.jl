@test fails(() -> product(x, y, b, 1; devices="cuda:99"), :device, "")
@test fails(() -> DeviceArray(x, "gpu"), ArgumentError, "cuda:0")
@test agree(product(x, y, b, 1; devices=["cpu"], threads=1), dense_product(x, y, b, 1.0))

const gpus = KReduce.gpus()
haskey(ENV, "SIMULATED_GPU_COUNT") && @test length(gpus) == parse(Int, ENV["SIMULATED_GPU_COUNT"])
isempty(gpus) && @info "There is no GPU, so device arrays are not tested"

isempty(gpus) || @testset "arrays on a GPU" begin
    wanted = dense_product(x, y, b, 0.5)
    @test agree(product(x, y, b, 0.5; devices=gpus, memory_budget=1e6)::Matrix, wanted)

    y_gpu = DeviceArray(y, last(gpus))
    result = product(x, y_gpu, b, 0.5)
    @test repr(result) == "2×7 DeviceArray{Float64} on $(last(gpus))"
    @test agree(Array(result), wanted)
    @test Array(deepcopy(y_gpu)) == y && Array(copyto!(result, ones(2, M))) == ones(2, M)

    # Another package's array, by pointer: x is the last rows of a matrix with one point in each row.
    owner = DeviceArray([zeros(2, 3); x'], first(gpus))
    x_gpu = unsafe_wrap(DeviceArray{Float64}, UInt(pointer(owner)) + 2 * 8, (3, M); device=first(gpus),
                        strides=(M + 2, 1), owner)
    @test agree(evaluate!(zeros(2, M), product, x_gpu, y_gpu, b, 0.5; stream=0), wanted)
    gradient = vjp(product, :y)
    @test gradient(x_gpu, y_gpu, b, 0.5, result).gpu == y_gpu.gpu
    @test agree(Array(gradient(x_gpu, y_gpu, b, 0.5, result)), gradient(x, y, b, 0.5, ones(2, M)))

    matrix, v = KernelMatrix(Kernel(:gaussian; scale=0.4), x_gpu, y_gpu), rand(N)
    @test agree(Array(matrix * DeviceArray(v)), gaussian(x, y, 0.4) * v)
    @test agree(matrix * v, gaussian(x, y, 0.4) * v)
    @test agree(matrix[2:3, :], gaussian(x, y, 0.4)[2:3, :])

    @test fails(() -> product(DeviceArray(Float32.(x)), y, b, 1), ArgumentError, "float32")
    @test fails(() -> product(DeviceArray(Float32.(x)), Float32.(y), fill(20_000_001, 2, N), 1), ArgumentError,
                "b would lose digits")
    @test fails(() -> product(x, reloaded(y_gpu), b, 1), ArgumentError, "")
end

# Another package's array, which cannot be indexed from the host.
struct Foreign{T,N} <: DenseArray{T,N}
    device::DeviceArray{T,N}
end

Base.size(array::Foreign) = size(array.device)
Base.similar(::Foreign, T::Type, size::Dims) = Foreign(DeviceArray{T}(undef, size))
KReduce.borrow(array::Foreign) = array.device

isempty(gpus) || @testset "a package that extends borrow gets its own arrays back" begin
    lent, host = array -> Foreign(DeviceArray(array)), array -> Array((array::Foreign).device)
    wanted = dense_product(x, y, b, 0.5)
    @test agree(host(product(lent(x), y, lent(Matrix(b'))', 0.5)), wanted)
    @test agree(host(evaluate!(lent(zeros(2, M)), product, x, eachcol(lent(y)), b, 0.5)), wanted)
    _, back = KReduce.pullback(product, lent(x), y, b, 0.5)
    in_x, in_y, _, in_g = back(lent(wanted))
    @test all((host(in_x), in_y::Matrix, in_g::Float64) .≈ vjp(product, :x, :y, :g)(x, y, b, 0.5, wanted))
    @test all(array -> array isa Foreign, Reduction("SqDist(x, y) < 0.5", POINTS, :Where)(lent(x), y))

    points, v = lent(x), rand(M)
    matrix, dense = KernelMatrix(Kernel(:gaussian; scale=0.4), points), gaussian(x, x, 0.4)
    copyto!(points.device, zeros(3, M))
    @test agree(host(matrix * lent(v)), dense * v) && agree(host((matrix + I) \ lent(v)), (dense + I) \ v, 1e-7)
    @test maximum(matrix + matrix') ≈ 2
    model = NystromRidge(Kernel(:gaussian; scale=0.4), x, v; centers=x)
    @test agree(host(predict(model, lent(y))), predict(model, y), 1e-9)
end
