# Reductions with some of their inputs bound.

# The copies, and the precision that the library holds them in.
struct SavedBinding
    plan::Plan
    values::Vector{Any}  # one for each input, with `nothing` for those that are free
    precision::DataType
    options::Options
end

function restore(saved::SavedBinding)
    positions = findall(!isnothing, saved.values)
    values = Any[something(value, ()) for value in saved.values]
    views, inputs = input_views(saved.plan, values, saved.precision)[positions], positions .- 1
    return with_options(saved.options) do pointer
        @result kr_plan_bind(saved.plan.handle::Ptr{Cvoid}, inputs::Ptr{Int64}, views::Ptr{Buffer},
                             length(views)::Int64, pointer::Ptr{Cvoid})::Ptr{Cvoid}
    end::Ptr{Cvoid}
end
destroy(::Type{SavedBinding}, plan::Ptr{Cvoid}) = destroy(SavedPlan, plan)

struct Binding
    plan::Plan
    # The free inputs have a say in the precision, so there is a plan for each, made on first use.
    single::Handle{SavedBinding}
    double::Handle{SavedBinding}
    forms::Vector{Any}  # the bound inputs as they were given, if a gradient is shaped like them
    stand_ins::Vector{Any}  # for the bound inputs: as small as can be, with the same say
    sizes::Vector{Vector{Int64}}
    options::Options
end

"""
    BoundReduction

What [`bind`](@ref) returns. Tasks and threads may share it, and it can be serialised.
"""
struct BoundReduction{Inputs,Outputs,Bound}  # Bound has the type of each input, or Nothing if it is free
    binding::Binding
end

"""
    bind(op::Reduction; name=value..., options...) -> BoundReduction

Fixes some inputs, by name. The result is called with the others, in order, and gives what `op` would.
It takes a copy, and keeps what depends only on that, such as a tree of the points or a copy on a GPU.
Keywords that name no input are options, and hold for each call that does not give its own.

```julia-repl
julia> index = bind(Reduction("SqDist(x, y)", "x=Vi(1), y=Vj(1)", :ArgMin); y=[0, 10, 20]);

julia> index([12])
1×1 Matrix{Int64}:
 2
```
"""
function Base.bind(op::TypedReduction{Inputs,Outputs}; keywords...) where {Inputs,Outputs}
    options = to_options(keywords)
    given = take_inputs!(options, op.plan)
    return BoundReduction{Inputs,Outputs,typeof(Tuple(given))}(Binding(op.plan, given, options))
end

function take_inputs!(options::Options, plan::Plan)
    names = Symbol[julia_name(input.name) for input in plan.inputs]
    for (name, value) in options
        name in names || name in (:ranges, :progress) || name in first.(catalogue(:options)) ||
            throw(ArgumentError("there is no variable or option $name: the variables are $(input_names(plan))"))
        name in names && value === nothing && throw(ArgumentError("a bound input cannot be nothing"))
    end
    given = Any[pop!(options, name, nothing) for name in names]
    all(isnothing, given) && throw(ArgumentError("bind needs an input by its name: there are $(input_names(plan))"))
    return given
end

function Binding(plan::Plan, given::Vector{Any}, options::Options)
    copies = Any[given[n] === nothing ? nothing : own_copy(real_array(given[n], input, n in plan.complex_inputs))
                 for (n, input) in enumerate(plan.inputs)]
    filled = Any[something(value, ()) for value in copies]
    T = float_type(plan, filled)
    copying = filter(option -> !(first(option) in (:ranges, :progress, :stream)), options)
    single, double = (Handle(SavedBinding(plan, copies, each, copying)) for each in (Float32, Float64))
    forms = Any[n in plan.gradients ? deepcopy(given[n]) : nothing for n in eachindex(given)]
    stand_ins = Any[stand_in(input, value) for (input, value) in zip(plan.inputs, copies)]
    sizes = Vector{Int64}[view.size for view in input_views(plan, filled, T)]
    binding = Binding(plan, single, double, forms, stand_ins, sizes, options)
    Base.unsafe_convert(Ptr{Cvoid}, handle_for(binding, T))  # so that a bad array is refused now
    return binding
end

function stand_in(input::Input, @nospecialize(value))
    value isa AbstractArray && !(input.category in (:Pm, :Table)) || return value
    has_no_more_say = eltype(value) <: AbstractFloat || !takes_floats(input) || fits_float32(value, true)
    return has_no_more_say ? empty(vec(value)) : Float64[]
end

handle_for(binding::Binding, T::DataType) = T === Float32 ? binding.single : binding.double

free_inputs(binding::Binding) = findall(isnothing, binding.stand_ins)
bound_inputs(binding::Binding) = findall(!isnothing, binding.stand_ins)

variables(index::BoundReduction) = index.binding.plan.inputs[free_inputs(index.binding)]

# The values and the views of all the inputs. Those that are bound have only their shapes.
function all_inputs(binding::Binding, given::Vector{Any}, options::Options)
    plan, free, bound = binding.plan, free_inputs(binding), bound_inputs(binding)
    length(given) == length(free) ||
        throw(ArgumentError("with $(input_names(plan, bound)) bound, the inputs are " *
                            "($(input_names(plan, free))), but $(length(given)) were given"))
    for n in bound
        name = julia_name(plan.inputs[n].name)
        haskey(options, name) && throw(ArgumentError("$name is bound, so it cannot be passed too: bind it anew"))
    end
    values = copy(binding.stand_ins)
    for (n, value) in zip(free, given)
        values[n] = real_array(value, plan.inputs[n], n in plan.complex_inputs)
    end
    T = float_type(plan, values)
    views = input_views(plan, values, T)
    for n in bound
        views[n] = View(nothing, C_NULL, nothing, views[n].eltype, binding.sizes[n], packed_strides(binding.sizes[n]))
    end
    return values, views, handle_for(binding, T)
end

function evaluate(binding::Binding, given::Vector{Any}, own::Options)
    values, views, handle = all_inputs(binding, given, own)
    plan, free, options = binding.plan, free_inputs(binding), merge(binding.options, own)
    deciding = deciding_views(plan, views, values)
    lists_pairs(plan) && return list_pairs(plan, handle, views[free], deciding, options)
    outputs = new_outputs(plan, deciding, setindex!(copy(handle.saved.values), values[free], free))
    run_plan(handle, views[free], outputs, options)
    return results(plan, outputs, setindex!(copy(binding.forms), given, free))
end

function (index::BoundReduction{Inputs,Outputs,Bound})(inputs::Vararg{Any,N}; options...) where {Inputs,Outputs,Bound,N}
    R = bound_result_type(Inputs, Outputs, Bound, typeof(inputs))
    return as_result(R, evaluate(index.binding, Any[inputs...], to_options(options)))::R
end

function evaluate!(out, index::BoundReduction, inputs...; keywords...)
    @nospecialize
    binding, options = index.binding::Binding, to_options(keywords)
    values, views, handle = all_inputs(binding, Any[inputs...], options)
    outputs = given_outputs(out, binding.plan, values, views)
    run_plan(handle, views[free_inputs(binding)], outputs, merge(binding.options, options))
    return out
end

"""
    KReduce.memory_held(index::BoundReduction) -> (; host, gpu)

The bytes that the library's copies take now, with all that calls have kept about them.
"""
function memory_held(index::BoundReduction)
    host, gpu = 0, 0
    for plan in (index.binding.single, index.binding.double)
        (@atomic plan.pointer) == C_NULL && continue
        on_host, on_gpus = Ref{Int64}(), Ref{Int64}()
        @call kr_plan_bound_memory(plan::Ptr{Cvoid}, on_host::Ref{Int64}, on_gpus::Ref{Int64})
        host, gpu = host + on_host[], gpu + on_gpus[]
    end
    return (; host, gpu)
end

Base.broadcastable(index::BoundReduction) = Ref(index)

function Base.show(io::IO, index::BoundReduction)
    plan = index.binding.plan
    print(io, "bind(", sprint(show_plan, plan), "; ", input_names(plan, bound_inputs(index.binding)), ")")
end
