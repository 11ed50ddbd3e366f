# Linear systems, and what all the solvers share: their options and their reports.

# A solver's `tolerance` is its own, and that of pruning is `prune_tolerance`.
const RENAMED = Dict(:tolerance => :solve_tolerance, :prune_tolerance => :tolerance)
const SOLVER_NAMES = "solve_tolerance=tolerance,tolerance=prune_tolerance,sample_weight=weights,the noise=noise"

function solver_options(@nospecialize(keywords), options::Options=Options())
    for (name, value) in to_options(keywords)
        options[get(RENAMED, name, name)] = value
    end
    return options
end

const COUNTS = (:iterations, :preconditioner_rank)

# Frees a kr_report, and gives its figures and its message. A figure that the call lacks is NaN.
function take_report(report::Ptr{Cvoid})
    try
        figures = Pair{Symbol,Any}[]
        for (name, _) in catalogue(:report_values)
            value = @result kr_report_value(report::Ptr{Cvoid}, name::Cstring)::Float64
            figure = name === :converged ? value != 0 : name in COUNTS && isfinite(value) ? Int(value) : value
            push!(figures, name => figure)
        end
        message = unsafe_string(@ccall library.kr_report_message(report::Ptr{Cvoid})::Cstring)
        return (; figures..., message)
    finally
        @ccall library.kr_report_destroy(report::Ptr{Cvoid})::Cvoid
    end
end

# Gives the report of `call(kr_options, kr_report**)`.
function reported(@nospecialize(call), options::Options)
    return task_local_storage(:kreduce_names, SOLVER_NAMES) do
        with_options(options) do pointer
            report = Ref(C_NULL)
            call(pointer, report)
            take_report(report[])
        end
    end::NamedTuple
end

function warn_if_short(report::NamedTuple, what::String)
    report.converged || @warn "The $what did not converge: $(report.message)"
    return report
end

optional_view(@nospecialize(value), T::DataType, name::String) =
    value === nothing ? C_NULL : input_view(value, T, name)

function run_solver(plan::Plan, inputs::Vector{View}, unknown::Int, solution::View,
                    @nospecialize(alpha), start::Union{View,Ptr{Cvoid}}, options::Options)
    ranges, ridge = take_ranges!(options), optional_view(alpha, solution.eltype, "alpha")
    return reported(options) do pointer, report
        @call kr_solve(plan.handle::Ptr{Cvoid}, inputs::Ptr{Buffer}, length(inputs)::Int64,
                       (unknown - 1)::Int64, ridge::Ptr{Buffer}, start::Ptr{Buffer}, ranges::Ptr{Cvoid},
                       solution::Ptr{Buffer}, pointer::Ptr{Cvoid}, report::Ref{Ptr{Cvoid}})
    end
end

"""
    solve(K::KernelMatrix, y; start=nothing, options...)
    solve(op::Reduction, inputs...; unknown, alpha=nothing, start=nothing, options...)

Solves a symmetric system by a preconditioned iteration. The result is a named tuple with the
`solution`, `converged`, `iterations`, the relative `residual` and a `message`. Stopping short of the
tolerance gives a warning here, and an error in `K \\ y`.

The first form solves `K * b = y`, for a vector or a matrix. A complex `K` must be Hermitian.
Write `K + α*I` for a ridge. The second solves
`op(b) + alpha .* b = y`, for a `:Sum` that is linear in the variable `unknown`, whose place among
the inputs holds `y`. `alpha` is a number, or has one entry for each point.

`start` is a first guess. The options are `tolerance`, `max_iterations`, `preconditioner`,
`preconditioner_rank` and those of a [`Reduction`](@ref), whose `tolerance` is `prune_tolerance` here.
"""
function solve(op::Reduction, inputs...; unknown::VariableKey, alpha=nothing, start=nothing, options...)
    @nospecialize
    result = solve_plan(plan_of(op), Any[inputs...], unknown, alpha, start, solver_options(options))
    return warn_if_short(result, "solve")
end

# What is shaped like the unknown, such as a first guess.
function unknown_view(plan::Plan, position::Int, @nospecialize(value), T::DataType, name::String)
    input = merge(plan.inputs[position], (; name=Symbol(name)))
    return as_points(input_view(real_array(value, input, position in plan.complex_inputs), T, name))
end

as_complex(@nospecialize(value)) = is_point_list(value) ? map(as_complex, value) : complex.(value)

function solve_plan(plan::Plan, given::Vector{Any}, unknown::VariableKey, alpha, start, options::Options)
    @nospecialize
    values, position = arrays_of(plan, given), position_of(plan, unknown)
    T = float_type(plan, values)  # A solution in a half type would not solve the system.
    inputs = input_views(plan, values, T)
    solution = new_output(retyped(inputs[position], T), values[position])
    guess = start === nothing ? C_NULL : unknown_view(plan, position, start, T, "start")
    report = run_solver(plan, inputs, position, solution, alpha, guess, options)
    like = position in plan.complex_inputs ? as_complex(given[position]) : given[position]
    return (; solution=shaped_like(solution.owner, like), report...)
end

function solve(A::Lazy, y::Union{AbstractVecOrMat,DeviceArray}; start=nothing, options...)
    @nospecialize
    K = lazy(A)
    return warn_if_short(solve_matrix(K, y, start, solver_options(options, copy(K.options))), "solve")
end

function solve_matrix(K::KernelMatrix, y, start, options::Options)
    @nospecialize
    LinearAlgebra.checksquare(K) == size(y, 1) && ndims(y) <= 2 || mismatch(K, "the right-hand side", y)
    is_complex = is_complex_product(K, y)
    columns(B) = is_complex ? split_columns(borrowed(B)) : B isa Lazy ? Matrix(B) : borrowed(B)
    given = columns(y)
    T = product_type(K, given)
    target = input_view(given, T, "the right-hand side")
    solution = output_view(allocate(target.eltype, target.size, target), "the solution")
    guess = start === nothing ? C_NULL : by_point(input_view(columns(start), T, "start"))
    plan, inputs = product_plan(K, by_point(target))
    report = run_solver(plan, inputs, length(inputs), by_point(solution), K.diagonal, guess, options)
    return (; solution=is_complex ? joined_columns(solution.owner, y) : solution.owner, report...)
end

function converged(@nospecialize(result::NamedTuple))
    advice = "`solve` gives the best solution that was found, and takes a tolerance."
    result.converged || throw(KReduceError(:not_converged, "$(result.message)\n$advice"))
    return result.solution
end

converged_solution(@nospecialize(K::KernelMatrix), @nospecialize(y)) =
    converged(solve_matrix(K, y, nothing, copy(K.options)))

# Integers beside Float32 may need Float64.
Base.@assume_effects :foldable function solution_type(T::DataType, Y::DataType)
    S = eltype(Y)
    is_on_host(Y) && isconcretetype(S) || return Any
    array(R) = Array{T <: Complex || S <: Complex ? Complex{R} : R,ndims(Y)}
    Float64 in (real(T), real(S)) && return array(Float64)
    return real(S) <: Union{AbstractFloat,SmallInteger} ? array(Float32) : Union{array(Float32),array(Float64)}
end

for A in (:(KernelMatrix{T}), :(Mirrored{T})), Y in (AbstractVector, AbstractMatrix, DeviceArray)
    @eval Base.:\(A::$A, y::$Y) where {T} = converged_solution(lazy(A), y)::solution_type(T, typeof(y))
end

function LinearAlgebra.ldiv!(x::Union{AbstractVecOrMat,DeviceArray}, A::Lazy, y::Union{AbstractVecOrMat,DeviceArray})
    size(x) == size(y) ||
        throw(DimensionMismatch("the solution has size $(size(y)), but its destination has size $(size(x))"))
    return copyto!(x, A \ y)
end

LinearAlgebra.ldiv!(A::Lazy, y::Union{AbstractVecOrMat,DeviceArray}) = LinearAlgebra.ldiv!(y, A, y)
