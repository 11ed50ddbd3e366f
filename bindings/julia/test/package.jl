# The checks that stand in for a linter.

@testset "every public name is defined and documented" begin
    for name in [names(KReduce); collect(KReduce.PUBLIC)]
        @test isdefined(KReduce, name) && haskey(Docs.meta(KReduce), Docs.Binding(KReduce, name))
    end
end

@test isempty(detect_unbound_args(KReduce))

# Older releases of LinearAlgebra have a `mul!` for each pair of special matrices.
VERSION >= v"1.12" && @test isempty(detect_ambiguities(KReduce))

@testset "the package and the library have one version" begin
    @test unsafe_string(ccall((:kr_version, KReduce.library), Cstring, ())) == string(pkgversion(KReduce))
end
