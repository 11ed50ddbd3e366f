# Rules for Zygote and the other packages that read those of ChainRulesCore.
module KReduceChainRulesCoreExt

using ChainRulesCore: ChainRulesCore, AbstractZero, NoTangent, ProjectTo, Tangent, ZeroTangent, unthunk
using KReduce: KReduce, Reduction

# A tangent of `primal` in plain arrays and tuples, with `nothing` for a zero.
function plain(tangent, primal)
    found = unthunk(tangent)
    found isa AbstractZero && return nothing
    primal isa Tuple && return ntuple(n -> entry(plain(found[n], primal[n]), primal[n]), length(primal))
    primal isa AbstractArray && !(eltype(found) <: Number) || return found
    return map((each, point) -> something(plain(each, point), zero.(point)), found, primal)
end

entry(tangent, primal) = tangent === nothing && primal isa Number ? zero(primal) : tangent

# The gradient in a tuple is a Tangent, and any other has the precision of its input.
projected(::Nothing, input) = NoTangent()
function projected(gradient, input)
    input isa Tuple && return Tangent{typeof(input)}(gradient...)
    input isa AbstractArray && !(eltype(input) <: Number) && return map(projected, gradient, input)
    return input isa Union{Number,AbstractArray} ? ProjectTo(input)(gradient) : NoTangent()
end

function ChainRulesCore.rrule(op::Reduction, inputs...; options...)
    result, back = KReduce.pullback(op, inputs...; options...)
    reduction_pullback(cotangent) = (NoTangent(), map(projected, back(plain(cotangent, result)), inputs)...)
    return result, reduction_pullback
end

function ChainRulesCore.rrule(::typeof(KReduce.solution), op::Reduction, arguments...; options...)
    result, back = KReduce.pullback(KReduce.solution, op, arguments...; options...)
    solution_pullback(cotangent) =
        (NoTangent(), NoTangent(), map(projected, back(plain(cotangent, result)), arguments)...)
    return result, solution_pullback
end

function ChainRulesCore.frule(tangents::Tuple, op::Reduction, inputs...; options...)
    result = op(inputs...; options...)
    eltype(result) <: Integer && return result, NoTangent()
    change = KReduce.pushforward(op, inputs, map(plain, Base.tail(tangents), inputs); options...)
    change === nothing && return result, ZeroTangent()
    result isa Tuple || return result, change
    return result, Tangent{typeof(result)}((change isa Tuple ? change : (change, NoTangent()))...)
end

end
