# The reverse derivative of a solve.

# KR_INPUT_ALPHA, which stands for alpha among the positions of inputs.
const INPUT_ALPHA = -1

"""
    solve_vjp(op::Reduction, inputs...; unknown, solution, cotangent, wrt, alpha=nothing, options...)

The gradients of `sum(cotangent .* solution)`, where [`solve`](@ref) gave the `solution` for the same
`op`, `inputs`, `unknown`, `alpha` and `ranges`. They take one more solve, with the given options.

`wrt` is a variable or a collection of them, by default all. The unknown stands for the right-hand side.
The result is a named tuple with the `gradient` in each by name, the gradient in `alpha`, and the report
of that solve. Each gradient is shaped like its input. Stopping short gives a warning.
"""
function solve_vjp(op::Reduction, arguments...; unknown::VariableKey, solution, cotangent, wrt=nothing,
                   alpha=nothing, keywords...)
    @nospecialize
    plan, given = plan_of(op), Any[arguments...]
    values = arrays_of(plan, given)
    T = float_type(plan, values)
    inputs, position = input_views(plan, values, T), position_of(plan, unknown)
    places = wrt === nothing ? findall(takes_floats, plan.inputs) :
             Int[position_of(plan, variable) for variable in (wrt isa VariableKey ? (wrt,) : wrt)]
    given_alpha = something(alpha, 0)
    ridge = input_view(given_alpha, T, "alpha")
    solved = unknown_view(plan, position, solution, T, "the solution")
    weights = unknown_view(plan, position, cotangent, T, "the cotangent")
    layouts = View[is_half(view.eltype) ? view : retyped(view, T) for view in inputs]
    outputs = push!(View[new_output(layouts[n], values[n]) for n in places], new_output(ridge, given_alpha))
    wanted, options = push!(Int64[n - 1 for n in places], INPUT_ALPHA), solver_options(keywords)
    ranges = take_ranges!(options)
    report = reported(options) do pointer, report
        @call kr_solve_vjp(plan.handle::Ptr{Cvoid}, inputs::Ptr{Buffer}, length(inputs)::Int64,
                           (position - 1)::Int64, ridge::Ptr{Buffer}, ranges::Ptr{Cvoid}, solved::Ptr{Buffer},
                           weights::Ptr{Buffer}, wanted::Ptr{Int64}, outputs::Ptr{Buffer},
                           length(outputs)::Int64, pointer::Ptr{Cvoid}, report::Ref{Ptr{Cvoid}})
    end
    gradients = Pair{Symbol,Any}[julia_name(plan.inputs[n].name) =>
                                 shaped_like(output.owner, given[n], n in plan.complex_inputs)
                                 for (n, output) in zip(places, outputs)]
    result = (; gradient=(; gradients...), alpha=shaped_like(outputs[end].owner, given_alpha), report...)
    return warn_if_short(result, "solve for a derivative")
end
