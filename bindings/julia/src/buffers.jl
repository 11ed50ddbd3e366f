# Julia arrays as kr_buffers. The library's shapes are row-major, so they are Julia's in reverse.

const CPU, CUDA = Int32(1), Int32(2)
const INT_CODE, UINT_CODE, FLOAT_CODE, BFLOAT_CODE = 0x00, 0x01, 0x02, 0x04
const MAX_NDIM = 16
const SmallInteger = Union{Bool,Int8,UInt8,Int16,UInt16}

# BFloat16 is known by its name, since it comes from Core or from BFloat16s.jl, by Julia's version.
is_half(@nospecialize(T)) = T === Float16 || isprimitivetype(T) && nameof(T) === :BFloat16 && sizeof(T) == 2
is_element(@nospecialize(T)) = isconcretetype(T) && T <: Union{Float32,Float64,SmallInteger,Int32,Int64} || is_half(T)

dtype_code(T::DataType) =
    T <: Signed ? INT_CODE : T <: Integer ? UINT_CODE : T <: Base.IEEEFloat ? FLOAT_CODE : BFLOAT_CODE

struct Buffer
    data::Ptr{Cvoid}
    device_type::Int32
    device_id::Int32
    ndim::Int32
    dtype_code::UInt8
    dtype_bits::UInt8
    dtype_lanes::UInt16
    shape::Ptr{Int64}
    strides::Ptr{Int64}
    byte_offset::UInt64
end

# Describes the memory of `owner`, and keeps it alive. Size and strides are in Julia's order.
struct View
    owner::Any
    data::Ptr{Cvoid}
    gpu::Union{Int32,Nothing}
    eltype::DataType
    size::Vector{Int64}
    strides::Vector{Int64}
end

# Stands for the host, where a place for new memory is asked for.
const HOST = View(nothing, C_NULL, nothing, Bool, [], [])

# ccall roots what cconvert returns, and so everything that the buffers point to.
struct Descriptors
    buffers::Vector{Buffer}
    roots::Vector{Any}
end

function Base.cconvert(::Type{Ptr{Buffer}}, views::Vector{View})
    descriptors = Descriptors(Buffer[], Any[views])
    for view in views
        shape, strides = reverse(view.size), reverse(view.strides)
        push!(descriptors.roots, shape, strides)
        code = dtype_code(view.eltype)
        push!(descriptors.buffers,
              Buffer(view.data, view.gpu === nothing ? CPU : CUDA, something(view.gpu, 0), length(shape),
                     code, 8 * sizeof(view.eltype), 1, pointer(shape), pointer(strides), 0))
    end
    return descriptors
end

Base.cconvert(type::Type{Ptr{Buffer}}, view::View) = Base.cconvert(type, [view])
Base.unsafe_convert(::Type{Ptr{Buffer}}, descriptors::Descriptors) = pointer(descriptors.buffers)

packed_strides(size::Vector{Int64}) = Int64[prod(@view size[1:axis-1]) for axis in eachindex(size)]

element_type(code::Integer, bits::Integer) =
    code == FLOAT_CODE ? (bits == 32 ? Float32 : Float64) : (bits == 32 ? Int32 : Int64)

# Whether `pointer` and `strides` describe the array.
function is_strided(@nospecialize(array))
    array isa Array && return true
    if array isa DenseArray && !(pointer(array) isa Ptr)
        throw(ArgumentError("a $(typeof(array)) is not in the CPU's memory: " *
                            "pass unsafe_wrap(DeviceArray{T}, pointer, size) for it, or extend KReduce.borrow"))
    end
    array isa Union{Adjoint{<:Real},Transpose{<:Real},PermutedDimsArray} && return is_strided(parent(array))
    array isa SubArray && return is_strided(parent(array)) &&
        all(index -> index isa Union{Integer,AbstractRange{<:Integer}}, parentindices(array))
    return array isa StridedArray
end

function view_in_place(@nospecialize(array))
    data = Ptr{Cvoid}(pointer(array))
    return View(array, data, nothing, eltype(array), Int64[size(array)...], Int64[strides(array)...])
end

# The usual arrays skip the general checks, which would be most of the time of a small call.
const Plain = Union{Vector{Float32},Vector{Float64},Matrix{Float32},Matrix{Float64}}

function plain_view(array::Plain)
    extents, steps = array isa Vector ? ([length(array)], [1]) : ([size(array)...], [1, size(array, 1)])
    return View(array, pointer(array), nothing, eltype(array), extents, steps)
end

check_real(@nospecialize(value), name::String) =
    value isa Union{Real,Tuple{Vararg{Real}}} ||
    value isa AbstractArray && (eltype(value) <: Real || all(entry -> entry isa Real, value)) ||
    throw(ArgumentError("$name must hold real numbers, but is a $(typeof(value))"))

# Reads `value` in place if it is a strided array of T. Otherwise it makes a copy that is.
function input_view(@nospecialize(value), T::DataType, name::String)::View
    value isa Plain && eltype(value) === T && return plain_view(value)
    (value isa Union{Float32,Float64} || value isa Int && abs(value) < 2^53) && T <: AbstractFloat &&
        return plain_view(fill!(Vector{T}(undef, 1), value))
    value = borrowed(value)
    value isa DeviceArray && return device_view(value)
    check_real(value, name)
    T <: AbstractFloat && check_float64_holds(value, name)
    value isa AbstractArray || return view_in_place(T[value...])
    Base.require_one_based_indexing(value)
    ndims(value) == 0 && return view_in_place(T[value[]])
    return view_in_place(is_strided(value) && eltype(value) === T ? value : Array{T}(value))
end

# As `input_view` for an input of a plan, which may also stay in a narrower type than T.
function stored_view(@nospecialize(value), T::DataType, name::String)::View
    is_narrow = value isa AbstractArray && ndims(value) > 0 &&
                (is_half(eltype(value)) ? T === Float32 : is_element(eltype(value)) && eltype(value) <: SmallInteger)
    return input_view(value, is_narrow ? eltype(value) : T, name)
end

# The array of a variable that is declared :int.
function integer_view(@nospecialize(value), name::String)::View
    value isa DeviceArray && return device_view(value)
    entries = value isa AbstractArray && ndims(value) > 0 ? value : [value...]
    eltype(entries) <: Integer || all(entry -> entry isa Integer, entries) ||
        throw(ArgumentError("$name is declared :int and so must hold integers, but is a $(typeof(value))"))
    Base.require_one_based_indexing(entries)
    is_read = isconcretetype(eltype(entries)) && eltype(entries) <: Union{SmallInteger,Int32,UInt32,Int64,UInt64}
    is_read && return view_in_place(is_strided(entries) ? entries : Array(entries))
    all(entry -> typemin(Int64) <= entry <= typemax(Int64), entries) ||
        throw(ArgumentError("$name holds an integer that does not fit in Int64"))
    return view_in_place(Array{Int64}(entries))
end

function output_view(@nospecialize(array), name::String)::View
    array isa Plain && return plain_view(array)
    array = borrowed(array)
    array isa DeviceArray && return device_view(array)
    array isa AbstractArray && is_element(eltype(array)) && is_strided(array) ||
        throw(ArgumentError("$name must be a strided array of floats or of Int64, " *
                            "but is a $(typeof(array))"))
    return view_in_place(array)
end

is_vector(@nospecialize(value)) = value isa Union{AbstractVector,DeviceArray{<:Any,1}}

# A vector stands for a matrix with one row: one number for each point.
function as_points(view::View)
    length(view.size) == 1 || return view
    return View(view.owner, view.data, view.gpu, view.eltype, [1; view.size], [1; view.strides])
end

retyped(view::View, T::DataType) = View(view.owner, view.data, view.gpu, T, view.size, view.strides)

transposed(view::View) =
    View(view.owner, view.data, view.gpu, view.eltype, reverse(view.size), reverse(view.strides))

function copy_view(from::View, to::View, options::Options=Options())
    with_options(options) do pointer
        @call kr_buffer_copy(from::Ptr{Buffer}, to::Ptr{Buffer}, pointer::Ptr{Cvoid})
    end
end

# A copy of an array that the library owns.
function copy_of(buffer::Buffer)
    size = Int64[unsafe_load(buffer.shape, axis) for axis in buffer.ndim:-1:1]
    array = Array{element_type(buffer.dtype_code, buffer.dtype_bits)}(undef, size...)
    target = view_in_place(array)
    @call kr_buffer_copy(buffer::Ref{Buffer}, target::Ptr{Buffer}, C_NULL::Ptr{Cvoid})
    return array
end
