"""
Reductions over all pairs of points, `out[:, i] = Reduce_j F(x[:, i], y[:, j])`, without storing the
matrix. Start with [`Reduction`](@ref), [`KernelMatrix`](@ref) or [`GaussianProcess`](@ref).
"""
module KReduce

using Libdl: Libdl
using LinearAlgebra: LinearAlgebra, Adjoint, Diagonal, Transpose, UniformScaling, mul!
using Random: AbstractRNG, default_rng

export Reduction, BoundReduction, evaluate!, vjp, jvp, KReduceError, DeviceArray, PairList
export Formula, Vi, Vj, Pm, sqdist
export Ranges, group_ranges, mask_ranges, grid_ranges
export Kernel, KernelMatrix, kernel_formula, solve, solve_vjp
export GaussianProcess, NystromRidge, gp_likelihood, predict, mean_and_variance

# Part of the interface too, but with names that are too common to export.
const PUBLIC = (:variables, :compile, :explain, :memory_needed, :to_text, :from_text, :range_arrays,
                :parameters, :coefficients, :intercept, :model_arrays, :configure, :settings,
                :statistics, :clear_cache, :release_memory, :diagnostics, :gpus, :catalogue,
                :memory_held)
VERSION >= v"1.11" && eval(Expr(:public, PUBLIC...))

# The work happens in the library, so what counts here is the time that Julia takes to compile. These
# cut it, as does @nospecialize, which spares a compilation for each kind of array or set of keywords.
Base.Experimental.@optlevel 1
Base.Experimental.@max_methods 1

include("find_library.jl")
include("library.jl")
include("handle.jl")
include("options.jl")
include("process.jl")
include("buffers.jl")
include("device_array.jl")
include("precision.jl")
include("formula.jl")
include("formula_text.jl")
include("ranges.jl")
include("reduction.jl")
include("evaluate.jl")
include("bound.jl")
include("where.jl")
include("kernel.jl")
include("kernel_matrix.jl")
include("kernel_entries.jl")
include("solve.jl")
include("solve_derivative.jl")
include("models.jl")
include("fits.jl")

# Without these, the first call of each session would wait for seconds.
precompile(Reduction, (String, String))
precompile(evaluate, (Reduction, Vector{Any}, Options))
precompile(evaluate_into, (Matrix{Float64}, Reduction, Vector{Any}, Options))
precompile(KernelMatrix, (Kernel, Matrix{Float64}, Matrix{Float64}))
precompile(*, (KernelMatrix{Float64}, Vector{Float64}))

function __init__()
    load_library()
    atexit(() -> EXITING[] = true)
end

end
