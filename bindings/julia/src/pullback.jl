# Derivatives at given inputs, in the form that packages for automatic differentiation ask for.

has_derivative(input::Input, @nospecialize(value)) = takes_floats(input) && eltype(value) !== Bool

zero_like(@nospecialize(value)) = value isa Number ? zero(value) : is_point_list(value) ? map(zero_like, value) :
                                  value isa Tuple ? map(zero, value) : fill!(similar(value), 0)

"""
    KReduce.pullback(op::Reduction, inputs...; options...) -> (result, back)

The result of the call, and a function that takes a cotangent shaped like it. That gives a tuple with the
gradient in each input, or `nothing` for one that has none. They share their passes. In a cotangent,
`nothing` stands for zeros, and what stands for indices is not read.
"""
function pullback(op::Reduction, inputs...; keywords...)
    result = op(inputs...; keywords...)
    plan, given, options = plan_of(op), Any[inputs...], to_options(keywords)
    return result, cotangent -> gradients_at(plan, given, result, cotangent, copy(options))
end

function gradients_at(plan::Plan, given::Vector{Any}, result, cotangent, options::Options)
    @nospecialize
    gradients = Vector{Any}(nothing, length(given))
    positions = Int[n for n in eachindex(given) if has_derivative(plan.inputs[n], given[n])]
    count = max(1, length(plan.gradients))
    cotangents = result isa Tuple && cotangent !== nothing ? Any[cotangent[n] for n in 1:count] : Any[cotangent]
    (isempty(positions) || eltype(result) <: Integer || all(isnothing, cotangents)) && return Tuple(gradients)
    filled = Any[cotangents[n] === nothing ? zero_like(result[n]) : cotangents[n] for n in 1:count]
    saved = saves_results(plan) && isempty(plan.gradients) && result isa Tuple ? Any[result[2:end]...] : Any[]
    found = evaluate(reverse_derivative(plan, positions), Any[given..., saved..., filled...], options)
    gradients[positions] = length(positions) == 1 ? Any[found] : Any[found...]
    return Tuple(gradients)
end

"""
    KReduce.pushforward(op::Reduction, inputs::Tuple, tangents::Tuple; options...)

The change in the values of `op(inputs...)` along a tangent for each input, where `nothing` stands for
zeros. It is `nothing` if they all are.
"""
function pushforward(op::Reduction, inputs::Tuple, tangents::Tuple; keywords...)
    @nospecialize
    length(inputs) == length(tangents) ||
        throw(ArgumentError("there are $(length(inputs)) inputs, but $(length(tangents)) tangents"))
    plan, total = plan_of(op), nothing
    for (position, tangent) in enumerate(Any[tangents...])
        tangent === nothing && continue
        change = evaluate(forward_derivative(plan, position), Any[inputs..., tangent], to_options(keywords))
        total = total === nothing ? change : added(total, change)
    end
    return total
end

added(@nospecialize(a), @nospecialize(b)) = a isa Tuple || is_point_list(a) ? map(added, a, b) : a + b

"""
    KReduce.solution(op::Reduction, alpha, inputs...; unknown, options...)

The solution that [`solve`](@ref) finds, or an error if it does not converge. Automatic differentiation
does not follow keywords, so here `alpha` is not one.
"""
function solution(op::Reduction, alpha, inputs...; unknown::VariableKey, start=nothing, options...)
    @nospecialize
    return converged(solve_plan(plan_of(op), Any[inputs...], unknown, alpha, start, solver_options(options)))
end

"""
    KReduce.pullback(KReduce.solution, op, alpha, inputs...; unknown, options...) -> (solution, back)

The same for a solve. `back` gives the gradient in `alpha`, and then those in the inputs.
"""
function pullback(::typeof(solution), op::Reduction, alpha, inputs...; start=nothing, options...)
    result = solution(op, alpha, inputs...; start, options...)
    function back(cotangent)
        plan = plan_of(op)
        wrt = Int[n for n in eachindex(inputs) if has_derivative(plan.inputs[n], inputs[n])]
        gradients = Vector{Any}(nothing, length(inputs))
        cotangent === nothing && return (nothing, gradients...)
        found = solve_vjp(op, inputs...; alpha, solution=result, cotangent, wrt, options...)
        gradients[wrt] = Any[found.gradient...]
        return (found.alpha, gradients...)
    end
    return result, back
end
