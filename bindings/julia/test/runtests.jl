# Arguments choose files, as in `julia runtests.jl ranges solvers`, or one of the two groups below.
using Dates, KReduce, LinearAlgebra, Random, Serialization, Test

include("support.jl")
using .Support

# A test runs once, so compiling it would only take time.
Base.Experimental.@compiler_options compile = min optimize = 0 infer = false

const FILES = ["package", "reductions", "arrays", "precision", "derivatives", "formulas", "complex", "ranges",
               "bound", "where", "kernels", "kernel_matrix", "lazy_algebra", "solvers", "models", "posterior",
               "inference", "saving", "process", "devices", "extensions"]

# These have many types and little data, so they are several times as quick under `julia --compile=min`.
const INTERPRETED = ["package", "arrays", "precision", "formulas", "complex", "kernels", "kernel_matrix", "saving",
                     "devices", "extensions"]
const CHOSEN = isempty(ARGS) ? FILES : ARGS == ["interpreted"] ? INTERPRETED :
               ARGS == ["compiled"] ? setdiff(FILES, INTERPRETED) : ARGS

@testset verbose = true "KReduce" begin
    @testset "$file" for file in CHOSEN
        Random.seed!(1)
        include("$file.jl")
    end
end
