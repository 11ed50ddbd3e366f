# The reduction Where, whose arrays the library asks for once it knows their size.

"""
    PairList

What the reduction `:Where` gives. It unpacks as `offsets, indices`, and with a `formula2` as
`offsets, indices, values`. Row `r` has the pairs `offsets[r]:offsets[r+1]-1`, and `indices` ascends
within it, up to `columns`. `values` is a vector, a `D×P` matrix or `nothing`. In a batch, each element
has its own column of offsets.

After `using SparseArrays`, `sparse(pairs)` gives a `SparseMatrixCSC` with one row for each of those
rows. It holds the values, or `true`, and a value of 0 stays a stored entry. Of vectors,
`sparse(pairs, component)` takes one component.
"""
struct PairList{O,I,V}
    offsets::O
    indices::I
    values::V
    columns::Int
end

Base.length(pairs::PairList) = pairs.values === nothing ? 2 : 3
Base.iterate(pairs::PairList, n::Int=1) = n > length(pairs) ? nothing : (getfield(pairs, n), n + 1)

Base.show(io::IO, pairs::PairList) =
    print(io, "PairList of ", length(pairs.indices), " pairs in ", size(pairs.offsets, 1) - 1, "×", pairs.columns)

lists_pairs(plan::Plan) = (@result kr_where_output_count(plan.handle::Ptr{Cvoid})::Int64) > 0

# What a running call shares with its callback.
mutable struct Allocations
    const layouts::Vector{View}  # of a result without pairs
    const arrays::Vector{Any}
    exception::Any
end

function allocate_lists(buffers::Ptr{Buffer}, count::Int64, address::Ptr{Cvoid})::Int32
    made = unsafe_pointer_to_objref(address)::Allocations
    try
        for n in 1:count
            buffer = unsafe_load(buffers, n)
            size = Int64[unsafe_load(buffer.shape, axis) for axis in buffer.ndim:-1:1]
            push!(made.arrays, allocate(made.layouts[n].eltype, size, made.layouts[n]))
            described = only(Base.cconvert(Ptr{Buffer}, output_view(made.arrays[n], "out")).buffers)
            unsafe_store!(buffers, Buffer(described.data, described.device_type, described.device_id, buffer.ndim,
                                          described.dtype_code, described.dtype_bits, 1, buffer.shape, C_NULL, 0), n)
        end
        return 0
    catch exception
        # Where memory ran out, the library's error has the size of the whole result.
        is_full = exception isa OutOfMemoryError || exception isa KReduceError && exception.status == :memory
        is_full || (made.exception = exception)
        return 1
    end
end

# `handle` is that of `plan`, or of a bound one. `deciding` has a view for each input of `plan`.
function list_pairs(plan::Plan, handle::Handle, inputs::Vector{View}, deciding::Vector{View}, options::Options)
    ranges, columns = take_ranges!(options), Ref{Int64}()
    made = Allocations(output_layouts(plan, deciding), Any[], nothing)
    callback = @cfunction(allocate_lists, Int32, (Ptr{Buffer}, Int64, Ptr{Cvoid}))
    try
        with_options(options) do pointer
            @call kr_where_run(handle::Ptr{Cvoid}, inputs::Ptr{Buffer}, length(inputs)::Int64,
                               ranges::Ptr{Cvoid}, callback::Ptr{Cvoid}, made::Ref{Allocations},
                               columns::Ref{Int64}, pointer::Ptr{Cvoid})
        end
    catch
        made.exception === nothing ? rethrow() : throw(made.exception)
    end
    return PairList(made.arrays[1], made.arrays[2], get(made.arrays, 3, nothing), columns[])
end
