"""
    DeviceArray(array, device="cuda:0")
    DeviceArray{T}(undef, size; device="cuda:0")
    unsafe_wrap(DeviceArray{T}, pointer, size; device="cuda:0", strides, owner=nothing)

An array in a GPU's memory, which kreduce reads and writes in place. The first two forms own their
memory. The third borrows it from another package, and keeps `owner` alive: `pointer` is anything
that `UInt` accepts, and `strides` count elements and default to column-major.

It has no arithmetic and no indexing. `Array` copies it to the host, and `copyto!` copies either way.
"""
struct DeviceArray{T,N}
    pointer::Ptr{Cvoid}
    gpu::Int32
    size::Dims{N}
    strides::Dims{N}
    owner::Any
end

mutable struct DeviceMemory
    const pointer::Ptr{Cvoid}
    const gpu::Int32
end

function free(memory::DeviceMemory)
    EXITING[] && return
    @ccall library.kr_device_free(CUDA::Int32, memory.gpu::Int32, memory.pointer::Ptr{Cvoid})::Cvoid
end

function DeviceMemory(gpu::Int32, bytes::Int)
    allocate() = @result kr_device_allocate(CUDA::Int32, gpu::Int32, bytes::Int64)::Ptr{Cvoid}
    pointer = try
        allocate()
    catch error
        error isa KReduceError && error.status == :memory || rethrow()
        GC.gc()  # the collector does not know how much the GPU's unreachable arrays hold
        allocate()
    end
    return finalizer(free, DeviceMemory(pointer, gpu))
end

function gpu_number(device::AbstractString)
    found = match(r"^cuda:([0-9]{1,9})$", device)
    found === nothing && throw(ArgumentError("device must be a name such as \"cuda:0\", not $(repr(device))"))
    return parse(Int32, found[1])
end

function check_layout(@nospecialize(T), size::Dims)
    is_element(T) ||
        throw(ArgumentError("a DeviceArray holds floats of 16 to 64 bits, Int32, Int64 or smaller integers, not $T"))
    all(>=(0), size) || throw(ArgumentError("the size $size is negative"))
end

function Base.unsafe_wrap(::Type{DeviceArray{T}}, pointer, size::Dims{N}; device::AbstractString="cuda:0",
                          strides::Dims{N}=Base.size_to_strides(1, size...), owner=nothing) where {T,N}
    check_layout(T, size)
    return DeviceArray{T,N}(Ptr{Cvoid}(UInt(pointer)), gpu_number(device), size, strides, owner)
end

function DeviceArray{T}(::UndefInitializer, size::Dims; device::AbstractString="cuda:0") where {T}
    check_layout(T, size)
    memory = DeviceMemory(gpu_number(device), foldl(Base.checked_mul, size; init=sizeof(T)))
    return unsafe_wrap(DeviceArray{T}, memory.pointer, size; device, owner=memory)
end

function DeviceArray(@nospecialize(array::Union{AbstractArray,DeviceArray}), device::AbstractString="cuda:0")
    return copyto!(DeviceArray{eltype(array)}(undef, size(array); device), array)
end

Base.size(array::DeviceArray) = array.size
Base.size(array::DeviceArray, axis::Integer) = axis > ndims(array) ? 1 : array.size[axis]
Base.length(array::DeviceArray) = prod(array.size)
Base.ndims(::DeviceArray{T,N}) where {T,N} = N
Base.eltype(::Type{<:DeviceArray{T}}) where {T} = T
Base.strides(array::DeviceArray) = array.strides
Base.pointer(array::DeviceArray{T}) where {T} = Ptr{T}(array.pointer)
Base.Array(array::DeviceArray{T}) where {T} = copyto!(Array{T}(undef, size(array)), array)

Base.deepcopy_internal(array::DeviceArray, copies::IdDict) =
    get!(() -> DeviceArray(array, "cuda:$(array.gpu)"), copies, array)

Base.show(io::IO, array::DeviceArray) =
    print(io, Base.dims2string(size(array)), " DeviceArray{", eltype(array), "} on cuda:", array.gpu)

Base.copyto!(to::DeviceArray, from::Union{AbstractArray,DeviceArray}) = transfer!(to, from)
Base.copyto!(to::AbstractArray, from::DeviceArray) = transfer!(to, from)

function transfer!(@nospecialize(to), @nospecialize(from))
    copy_view(input_view(from, eltype(to), "the source"), output_view(to, "the destination"))
    return to
end

"""
    KReduce.borrow(array) -> DeviceArray or nothing

Add a method to pass another package's GPU arrays straight to kreduce, as the extension for CUDA.jl does.
It finishes the work that is pending on `array`, and describes it with `unsafe_wrap`. Results on that GPU are
then made by `similar(array, T, size)`. It is asked about each `DenseArray` but Base's own, and about views of those.
"""
borrow(@nospecialize(array)) = nothing

# Marks the owner of a DeviceArray that stands for another package's array.
struct Lender
    array::AbstractArray
end

# Whether `borrow` is asked about this type.
function may_be_lent(@nospecialize(A))
    A <: Union{Adjoint,Transpose,SubArray,Slices} && return may_be_lent(fieldtype(A, :parent))
    return A <: DenseArray && !(A <: Array)
end

# The DeviceArray that stands for `value`, or else `value`.
function borrowed(@nospecialize(value))
    value isa AbstractArray && may_be_lent(typeof(value)) || return value
    is_transposed = value isa Union{Adjoint{<:Real},Transpose{<:Real}}
    array = is_transposed ? parent(value) : value
    device = borrow(array)
    device === nothing && return value
    size, strides = device.size, device.strides
    if is_transposed
        size, strides = ndims(array) == 1 ? ((1, size...), (1, strides...)) : (reverse(size), reverse(strides))
    end
    return DeviceArray{eltype(device),length(size)}(device.pointer, device.gpu, size, strides, Lender(value))
end

function device_view(@nospecialize(array::DeviceArray))
    owner = array.owner isa Lender ? array.owner.array : array
    return View(owner, array.pointer, array.gpu, eltype(array), Int64[array.size...], Int64[array.strides...])
end

# A new array on the device of `home`, and from the package that it is from.
function allocate(T::DataType, size::Vector{Int64}, home::View)
    home.gpu === nothing && return Array{T}(undef, size...)
    home.owner isa AbstractArray && return similar(home.owner, T, (size...,))
    return DeviceArray{T}(undef, (size...,); device="cuda:$(home.gpu)")
end

own_copy(@nospecialize(value)) =
    value isa DeviceArray ? DeviceArray(value, "cuda:$(value.gpu)") : value isa AbstractArray ? Array(value) : value
