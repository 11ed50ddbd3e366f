# Running a plan on Julia's arrays.

# The inputs as numbers, tuples and arrays of reals.
function arrays_of(plan::Plan, given::Vector{Any}, complex_inputs::Vector{Int}=plan.complex_inputs)
    length(given) == length(plan.inputs) ||
        throw(ArgumentError("the inputs are ($(input_names(plan))), but $(length(given)) were given"))
    return Any[real_array(given[n], plan.inputs[n], n in complex_inputs) for n in eachindex(given)]
end

# The position of an input that Float32 cannot hold, if there is one.
function too_fine(plan::Plan, values::Vector{Any})
    for (position, input) in enumerate(plan.inputs)
        is_data = !(input.category in (:Pm, :Table))
        !takes_floats(input) || fits_float32(values[position], is_data) || return position
    end
    return nothing
end

# Parameters follow the points, so that a literal [0.1, 0.2] does not copy Float32 data.
function declared_type(plan::Plan, values::Vector{Any})
    of(categories) = Any[value for (input, value) in zip(plan.inputs, values) if input.category in categories]
    return declared_type(of((:Vi, :Vj, :Vij, :pair)), declared_type(of((:Pm, :Table))))
end

function float_type(plan::Plan, values::Vector{Any})
    declared_type(plan, values) === Float64 && return Float64
    position = too_fine(plan, values)
    position === nothing && return Float32
    any(value -> value isa DeviceArray{Float32}, values) &&
        lost_digits(julia_name(plan.inputs[position].name), "a DeviceArray")
    return Float64
end

function input_views(plan::Plan, values::Vector{Any}, T::DataType=float_type(plan, values))
    views = View[]
    for (input, value) in zip(plan.inputs, values)
        name, category = String(julia_name(input.name)), input.category
        view = holds_integers(category) ? integer_view(value, name) :
               category === :Table ? input_view(value, T, name) :
               stored_view(category === :unused ? () : value, T, name)
        push!(views, has_points(category) && input.dim == 1 ? as_points(view) : view)
    end
    return views
end

# Describes the packed array that an output needs, with no memory behind it. It belongs beside its owner.
function output_layout(plan::Plan, inputs::Vector{View}, output::Int)
    code, bits, ndim, shape = Ref{Int32}(), Ref{Int32}(), Ref{Int32}(), zeros(Int64, MAX_NDIM)
    @call kr_plan_output(plan.handle::Ptr{Cvoid}, inputs::Ptr{Buffer}, length(inputs)::Int64,
                         (output - 1)::Int64, code::Ref{Int32}, bits::Ref{Int32}, ndim::Ref{Int32},
                         shape::Ptr{Int64})
    size = shape[ndim[]:-1:1]
    place = isempty(plan.gradients) ? findfirst(view -> view.gpu !== nothing, inputs) : plan.gradients[output]
    home = place === nothing ? HOST : inputs[place]
    T = bits[] == 16 ? first(v.eltype for v in inputs if is_half(v.eltype) && dtype_code(v.eltype) == code[]) :
        element_type(code[], bits[])
    return View(home.owner, C_NULL, home.gpu, T, size, packed_strides(size))
end

# Beside halves, parameters and what was converted have no say in the type of a result. Nor has a
# Bool, so the library is asked about those in their place.
function deciding_views(plan::Plan, inputs::Vector{View}, values::Vector{Any})
    has_say(input, view, value) = is_half(view.eltype) ||
        input.category !== :Pm && value isa Union{AbstractArray,DeviceArray} && eltype(value) === view.eltype
    any(n -> plan.inputs[n].category !== :Pm && is_half(inputs[n].eltype), eachindex(inputs)) || return inputs
    return View[has_say(plan.inputs[n], view, values[n]) ? view : retyped(view, Bool)
                for (n, view) in enumerate(inputs)]
end

output_layouts(plan::Plan, inputs::Vector{View}) =
    View[output_layout(plan, inputs, n) for n in 1:plan.output_count]

function run_plan(plan::Handle, inputs::Vector{View}, outputs::Vector{View}, options::Options)
    ranges = take_ranges!(options)
    with_options(options) do pointer
        @call kr_plan_run(plan::Ptr{Cvoid}, inputs::Ptr{Buffer}, length(inputs)::Int64,
                          ranges::Ptr{Cvoid}, outputs::Ptr{Buffer}, length(outputs)::Int64,
                          pointer::Ptr{Cvoid})
    end
    return nothing
end

# New memory with the layout's shape, but a vector if `like` is one that stands for that shape.
function new_output(layout::View, @nospecialize(like))
    flat = is_vector(like) && length(layout.size) == 2
    view = output_view(allocate(layout.eltype, flat ? layout.size[2:2] : layout.size, layout), "out")
    return flat ? as_points(view) : view
end

# A gradient is shaped like one of the `values`.
function new_outputs(plan::Plan, deciding::Vector{View}, values::Vector{Any})
    like(n) = isempty(plan.gradients) ? nothing : values[plan.gradients[n]]
    return View[new_output(output_layout(plan, deciding, n), like(n)) for n in 1:plan.output_count]
end

# One result, or a tuple of several. `given` has the inputs in the form that the user gave.
function results(plan::Plan, outputs::Vector{View}, given::Vector{Any})
    found = Any[output.owner for output in outputs]
    isempty(plan.gradients) && plan.is_complex && (found[1] = from_parts(found[1]))
    for (n, position) in enumerate(plan.gradients)
        found[n] = shaped_like(found[n], given[position], position in plan.complex_inputs)
    end
    return length(found) == 1 ? found[1] : Tuple(found)
end

function evaluate(plan::Plan, given::Vector{Any}, options::Options)
    values = arrays_of(plan, given)
    inputs = input_views(plan, values)
    deciding = deciding_views(plan, inputs, values)
    lists_pairs(plan) && return list_pairs(plan, plan.handle, inputs, deciding, options)
    outputs = new_outputs(plan, deciding, values)
    run_plan(plan.handle, inputs, outputs, options)
    return results(plan, outputs, given)
end

function (op::TypedReduction{Inputs,Outputs})(inputs::Vararg{Any,N}; options...) where {Inputs,Outputs,N}
    R = result_type(Inputs, Outputs, typeof(inputs))
    return as_result(R, evaluate(op.plan, Any[inputs...], to_options(options)))::R
end

"""
    evaluate!(out, op::Reduction, inputs...; options...) -> out

Like `op(inputs...; options...)`, but writes into `out`: an array, or a tuple with one for each
result. It may be strided, and may be a vector for a result with one row. It must not overlap an input.
"""
function evaluate!(out, op::Reduction, inputs...; options...)
    @nospecialize
    evaluate_into(out, plan_of(op), Any[inputs...], to_options(options))
    return out
end

function given_outputs(@nospecialize(out), plan::Plan, values::Vector{Any}, inputs::Vector{View})
    arrays = out isa Tuple ? Any[out...] : Any[out]
    length(arrays) == plan.output_count || lists_pairs(plan) ||  # The library says why Where takes none.
        throw(ArgumentError(plan.output_count == 1 ? "out must be one array" :
                            isempty(plan.gradients) ?
                            "out must be a tuple of two arrays, for the values and the indices" :
                            "out must be a tuple with an array for each gradient"))
    outputs = View[]
    for (array, layout) in zip(arrays, output_layouts(plan, inputs))
        view = array isa AbstractArray{<:Complex} ? parts_view(array, length(layout.size)) : output_view(array, "out")
        view.eltype === Float32 && layout.eltype === Float64 && declared_type(plan, values) === Float32 &&
            lost_digits(julia_name(plan.inputs[too_fine(plan, values)].name), "out")
        push!(outputs, length(layout.size) == 2 ? as_points(view) : view)
    end
    return outputs
end

function evaluate_into(@nospecialize(out), plan::Plan, given::Vector{Any}, options::Options)
    values = arrays_of(plan, given)
    inputs = input_views(plan, values)
    return run_plan(plan.handle, inputs, given_outputs(out, plan, values, inputs), options)
end

"""
    KReduce.memory_needed(op::Reduction, inputs...; options...) -> Int64

The most working memory, in bytes, that this call would take on any one device. It does not count the
inputs and the result.
"""
function memory_needed(op::Reduction, given...; keywords...)
    @nospecialize
    plan, options = plan_of(op), to_options(keywords)
    inputs = input_views(plan, arrays_of(plan, Any[given...]))
    outputs, ranges = output_layouts(plan, inputs), take_ranges!(options)
    return with_options(options) do pointer
        @result kr_plan_memory(plan.handle::Ptr{Cvoid}, inputs::Ptr{Buffer}, length(inputs)::Int64,
                               ranges::Ptr{Cvoid}, outputs::Ptr{Buffer}, length(outputs)::Int64,
                               pointer::Ptr{Cvoid})::Int64
    end::Int64
end
