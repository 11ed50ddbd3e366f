# Arguments choose files, as in `julia runtests.jl ranges solvers`.
using Dates, KReduce, LinearAlgebra, Random, Serialization, Test

include("support.jl")
using .Support

# A test runs once, so compiling it would only take time.
Base.Experimental.@compiler_options compile = min optimize = 0 infer = false

const FILES = ["package", "reductions", "arrays", "precision", "derivatives", "formulas", "complex", "ranges",
               "bound", "where", "kernels", "kernel_matrix", "lazy_algebra", "solvers", "models", "posterior",
               "inference", "saving", "process", "devices", "extensions"]

@testset verbose = true "KReduce" begin
    @testset "$file" for file in (isempty(ARGS) ? FILES : ARGS)
        Random.seed!(1)
        include("$file.jl")
    end
end
