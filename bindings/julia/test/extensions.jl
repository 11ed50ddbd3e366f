# The extensions need packages that the tests do not install. Where those are in the load path, this runs them.

function is_loaded(package::Symbol)
    Base.find_package(String(package)) === nothing || (@eval import $package; return true)
    @info "$package is not installed, so its extension is not tested"
    @test_skip Base.get_extension(KReduce, Symbol(:KReduce, package, :Ext)) !== nothing
    return false
end

const has_chain_rules, has_cuda = is_loaded(:ChainRulesCore), is_loaded(:CUDA)

has_chain_rules && @testset "ChainRulesCore" begin
    (; rrule, frule, NoTangent, ZeroTangent, Tangent) = ChainRulesCore
    inputs, seed = (x, y, b, 0.5), rand(2, M)
    result, back = rrule(product, inputs...; threads=1)
    @test result == product(inputs...) && back(seed) == (NoTangent(), vjp(product, :x, :y, :b, :g)(inputs..., seed)...)
    @test all(==(NoTangent()), back(ZeroTangent()))
    @test frule((NoTangent(), ZeroTangent(), y, ZeroTangent(), NoTangent()), product, inputs...)[2] == jvp(product, :y)(inputs..., y)
    @test Tuple(rrule(product, Tuple.(eachcol(x)), y, b, 0.5)[2](seed)[2][3]) == Tuple(back(seed)[2][:, 3])

    found, back = rrule(Reduction("SqDist(x, y)", POINTS, :Min_ArgMin), x, y)
    @test back(Tangent{typeof(found)}(ones(1, M), NoTangent()))[2] ≈ 2 * (x - y[:, vec(found[2])])

    arguments = (product, 0.1, y, y, b, 2.0)
    @test rrule(KReduce.solution, arguments...; unknown=:b)[2](b)[3:end] ==
          KReduce.pullback(KReduce.solution, arguments...; unknown=:b)[2](b)
end

has_cuda && CUDA.functional() && @testset "CUDA" begin
    result = product(CUDA.CuArray(x), view(CUDA.CuArray([y; y]), 4:6, :), b, 0.5)
    @test result isa CUDA.CuArray && agree(Array(result), dense_product(x, y, b, 0.5))
end
