"""
Reductions over all pairs of points, `out[:, i] = Reduce_j F(x[:, i], y[:, j])`, without storing the
matrix. Start with [`Reduction`](@ref), [`KernelMatrix`](@ref) or [`GaussianProcess`](@ref).
"""
module KReduce

using Libdl: Libdl
using LinearAlgebra: LinearAlgebra, Adjoint, Diagonal, Hermitian, Symmetric, Transpose, UniformScaling, mul!
using Random: AbstractRNG, default_rng
using Serialization: Serialization, AbstractSerializer, deserialize, serialize

export Reduction, BoundReduction, evaluate!, vjp, jvp, KReduceError, DeviceArray, PairList
export Formula, ComplexFormula, Vi, Vj, Pm, sqdist
export Ranges, group_ranges, mask_ranges, grid_ranges
export Kernel, KernelMatrix, kernel_formula, solve, solve_vjp
export GaussianProcess, NystromRidge, gp_likelihood, predict, mean_and_variance, mean_and_covariance

# Part of the interface too, but with names that are too common to export.
const PUBLIC = (:Vij, :Table, :IndexI, :IndexJ, :variables, :compile, :explain, :memory_needed, :memory_held,
                :to_text, :from_text, :range_arrays, :saving, :pullback, :pushforward, :solution, :borrow,
                :Model, :parameters, :coefficients, :intercept, :trend, :model_arrays, :configure, :with_defaults,
                :settings, :statistics, :clear_cache, :release_memory, :diagnostics, :gpus, :catalogue)
VERSION >= v"1.11" && eval(Expr(:public, PUBLIC...))

# The work happens in the library, so what counts here is the time that Julia takes to compile. These
# cut it, as does @nospecialize, which spares a compilation for each kind of array or set of keywords.
Base.Experimental.@optlevel 1
Base.Experimental.@max_methods 1

include("find_library.jl")
include("library.jl")
include("handle.jl")
include("progress.jl")
include("options.jl")
include("process.jl")
include("buffers.jl")
include("device_array.jl")
include("precision.jl")
include("formula.jl")
include("complex_formula.jl")
include("formula_text.jl")
include("ranges.jl")
include("plan.jl")
include("points.jl")
include("result_type.jl")
include("reduction.jl")
include("evaluate.jl")
include("bound.jl")
include("where.jl")
include("kernel.jl")
include("kernel_recipe.jl")
include("kernel_panels.jl")
include("kernel_matrix.jl")
include("kernel_algebra.jl")
include("kernel_ranges.jl")
include("kernel_entries.jl")
include("kernel_products.jl")
include("kernel_reductions.jl")
include("solve.jl")
include("solve_derivative.jl")
include("pullback.jl")
include("models.jl")
include("fits.jl")
include("predictions.jl")
include("serialization.jl")

# Without these, the first call of each session would wait for seconds.
precompile(Reduction, (String, String))
precompile(evaluate, (Plan, Vector{Any}, Options))
precompile(evaluate_into, (Matrix{Float64}, Plan, Vector{Any}, Options))
precompile(result_type, (Tuple, Tuple, DataType))
precompile(KernelMatrix, (NamedKernel, Matrix{Float64}, Matrix{Float64}))
precompile(*, (KernelMatrix{Float64}, Vector{Float64}))

function __init__()
    load_library()
    atexit(() -> EXITING[] = true)
end

end
