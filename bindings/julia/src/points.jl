# The forms that points and complex numbers come in, as arrays of reals, and the way back for gradients.

const Point = Union{Tuple,AbstractVector}

is_point_list(@nospecialize(value)) =
    value isa AbstractVector && !(eltype(value) <: Number) &&
    (eltype(value) <: Point || !isempty(value) && first(value) isa Point)

# A list of points as the columns of a matrix, and another package's GPU array as a DeviceArray.
# `dim` is that of an empty list whose type does not say.
function as_array(@nospecialize(value), name::String, dim::Int=1)
    is_point_list(value) || return borrowed(value)
    value isa ColumnSlices && return borrowed(parent(value))
    value isa RowSlices && return borrowed(transpose(parent(value)))
    P = eltype(value)
    if value isa Vector && P <: Tuple{Any,Any,Vararg} && isbitstype(P) && is_element(eltype(P))
        return reinterpret(reshape, eltype(P), value)  # in place
    end
    return isempty(value) ? Matrix{eltype(P)}(undef, dim, 0) : stacked(value, name)
end

function stacked(points::AbstractVector, name::String)
    dim = length(first(points))
    for (n, point) in enumerate(points)
        point isa Point || throw(ArgumentError("$name[$n] must be a tuple or a vector, but is a $(typeof(point))"))
        length(point) == dim ||
            throw(DimensionMismatch("$name[$n] has $(length(point)) coordinates, but $name[1] has $dim"))
    end
    return stack(points)
end

holds_complex(@nospecialize(value))::Bool =
    value isa Complex || value isa Union{Tuple,AbstractArray} && !(eltype(value) <: Real) &&
    (eltype(value) <: Complex || !(eltype(eltype(value)) <: Real) && any(holds_complex, value))

# Each entry's real and imaginary part, along the first axis. A vector of points gains that axis.
function real_parts(@nospecialize(value), is_points::Bool)
    value isa Union{Number,Tuple} && return Tuple(part for entry in value for part in reim(entry))
    T = isconcretetype(eltype(value)) ? real(eltype(value)) : Float64
    array = convert(Array{Complex{T}}, ndims(value) == 0 ? vec(value) : value)
    return is_points && ndims(array) == 1 ? reinterpret(reshape, T, array) : reinterpret(T, array)
end

# What was given for an input of a plan, as a number, a tuple or an array of reals.
function real_array(@nospecialize(given), input::Input, is_complex::Bool)
    (input.category === :unused || !is_complex && given isa Union{Plain,Float64}) && return given
    name = String(julia_name(input.name))
    value = as_array(given, name, is_complex ? input.dim ÷ 2 : input.dim)
    is_complex && value isa DeviceArray && refuse_complex_on_gpu()
    is_complex && value isa Union{Number,Tuple,AbstractArray} || holds_complex(value) || return value
    parts = real_parts(value, has_points(input.category))
    count = parts isa Tuple ? length(parts) : size(parts, 1)
    (count == input.dim || input.category === :pair) && return parts
    is_complex && throw(DimensionMismatch("$name has $(count ÷ 2) components, but is declared with $(input.dim ÷ 2)"))
    throw(DimensionMismatch("$name is complex, so its real and imaginary parts are $count components, " *
                            "but it is declared with $(input.dim). Declare it with $count, and pass complex=true for " *
                            "a complex result. In a symbolic formula, give the variable complex=true"))
end

refuse_complex_on_gpu() =
    throw(ArgumentError("an array on a GPU cannot be complex: pass host arrays, and choose a GPU with `devices`"))

from_parts(@nospecialize(parts)) =
    parts isa Array ? collect(reinterpret(Complex{eltype(parts)}, parts)) : refuse_complex_on_gpu()

# Describes the parts of a complex array in place, for a result with this many axes.
function parts_view(@nospecialize(array::AbstractArray{<:Complex}), axes::Int)
    borrowed(array) isa DeviceArray && refuse_complex_on_gpu()
    T = real(eltype(array))
    is_row = ndims(array) < axes
    is_element(T) && is_strided(array) && (is_row || size(array, 1) == 1 || stride(array, 1) == 1) ||
        throw(ArgumentError("a complex out must be strided, with the entries of each column side by side"))
    extents, steps = Int64[size(array)...], 2 .* Int64[strides(array)...]
    is_row && (extents = [1; extents]; steps = [1; steps])
    return View(array, pointer(array), nothing, T, [2extents[1]; extents[2:end]], [1; steps[2:end]])
end

# A gradient, which is an array of reals, in the form that its input was given in.
function shaped_like(@nospecialize(gradient), @nospecialize(like), is_complex::Bool=false)
    if is_complex || holds_complex(like)
        gradient = holds_complex(like) ? from_parts(gradient) : real(from_parts(gradient))
        is_vector(like) && !is_point_list(like) && (gradient = vec(gradient))
    end
    like isa Number && return only(gradient)
    is_point_list(like) || return gradient
    like isa ColumnSlices && return eachcol(gradient)
    like isa RowSlices && return eachrow(permutedims(gradient))
    P = eltype(like) <: Tuple ? NTuple{size(gradient, 1),eltype(gradient)} : Vector{eltype(gradient)}
    return P[P(column) for column in eachcol(gradient)]
end
