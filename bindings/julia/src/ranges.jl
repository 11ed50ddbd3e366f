# Which pairs take part in a reduction.

# The arrays that the ranges were made from, or the first three that the library worked out.
struct SavedRanges
    arrays::Vector{Array{Int64}}
end

function ranges_array(ranges, which::Int)
    GC.@preserve ranges copy_of(@result kr_ranges_array(ranges::Ptr{Cvoid}, which::Int64)::Buffer)
end

save(::Type{SavedRanges}, pointer::Ptr{Cvoid}) = SavedRanges([ranges_array(pointer, which) for which in 0:2])
restore(saved::SavedRanges) = create_ranges(View[view_in_place(array) for array in saved.arrays])
destroy(::Type{SavedRanges}, pointer::Ptr{Cvoid}) =
    @ccall library.kr_ranges_destroy(pointer::Ptr{Cvoid})::Cvoid

function create_ranges(views::Vector{View})
    return with_options(Options()) do options
        @result kr_ranges_create(views::Ptr{Buffer}, length(views)::Int64, options::Ptr{Cvoid})::Ptr{Cvoid}
    end::Ptr{Cvoid}
end

"""
    Ranges([block => intervals, ...])
    Ranges(ranges_i, slices_i, redranges_j)

Restricts a reduction to some pairs, through its keyword `ranges`. Each block of `i` meets its own
intervals of `j`, as in `Ranges([1:2 => [1:2, 5:6], 4:5 => 2:4])`. Blocks must not overlap.

In the second form, `ranges_i` lists the blocks and `redranges_j` all the intervals, as vectors of
unit ranges or as matrices with a column `[first, last]` for each. `slices_i[b]` is the number of
intervals of blocks `1:b`. Three more arrays may give the transposed pattern.

See also [`group_ranges`](@ref), [`mask_ranges`](@ref) and [`grid_ranges`](@ref).
"""
struct Ranges
    handle::Handle{SavedRanges}

    Ranges(pointer::Ptr{Cvoid}) = new(Handle{SavedRanges}(pointer))
end

function Ranges(@nospecialize(pattern::AbstractVector{<:Pair}))
    lists = [last(pair) isa AbstractUnitRange ? [last(pair)] : last(pair) for pair in pattern]
    return Ranges(Any[first(pair) for pair in pattern], cumsum(Int64[length(list) for list in lists]),
                  Any[interval for list in lists for interval in list])
end

function Ranges(ranges_i, slices_i, redranges_j, transposed...)
    @nospecialize
    arrays = Any[ranges_i, slices_i, redranges_j, transposed...]
    views = View[n % 3 == 2 ? integers_view(a, "slices") : intervals_view(a) for (n, a) in enumerate(arrays)]
    ranges = Ranges(create_ranges(views))
    append!(ranges.handle.saved.arrays, [ranges_array(ranges.handle, which) for which in 3:length(views)-1])
    return ranges
end

function integers_view(@nospecialize(array), name::String)
    array isa Union{AbstractArray,DeviceArray} && (eltype(array) <: Integer || length(array) == 0) ||
        throw(ArgumentError("$name must be an array of integers, but is a $(typeof(array))"))
    return input_view(array, eltype(array) === Int32 ? Int32 : Int64, name)
end

function intervals_view(@nospecialize(intervals))
    intervals isa AbstractVector || return integers_view(intervals, "a matrix of intervals")
    bounds = Matrix{Int64}(undef, 2, length(intervals))
    for (n, interval) in enumerate(intervals)
        interval isa AbstractUnitRange{<:Integer} ||
            throw(ArgumentError("an interval must be a range such as 1:4, not $(repr(interval))"))
        bounds[1, n], bounds[2, n] = isempty(interval) ? (1, 0) : (first(interval), last(interval))
    end
    return view_in_place(bounds)
end

"""
    group_ranges(labels_i, labels_j=labels_i) -> Ranges

Pairs the points of equal label. Labels are integers in ascending order, one for each point.
"""
function group_ranges(@nospecialize(labels_i), @nospecialize(labels_j=labels_i))
    i, j = integers_view(labels_i, "labels_i"), integers_view(labels_j, "labels_j")
    return with_options(Options()) do options
        Ranges(@result kr_ranges_from_groups(i::Ptr{Buffer}, j::Ptr{Buffer}, options::Ptr{Cvoid})::Ptr{Cvoid})
    end::Ranges
end

"""
    mask_ranges(blocks_i, blocks_j, mask) -> Ranges

Pairs the intervals `blocks_i[a]` and `blocks_j[b]` wherever `mask[a, b]` is true.
"""
function mask_ranges(@nospecialize(blocks_i), @nospecialize(blocks_j), @nospecialize(mask))
    i, j = intervals_view(blocks_i), intervals_view(blocks_j)
    kept = transposed(eltype(mask) === Bool ? input_view(mask, Int8, "mask") : integers_view(mask, "mask"))
    expected = [last(i.size), last(j.size)]
    reverse(kept.size) == expected ||
        throw(DimensionMismatch("mask has size $(size(mask)), but the blocks need $(Tuple(expected))"))
    return with_options(Options()) do options
        Ranges(@result kr_ranges_from_mask(i::Ptr{Buffer}, j::Ptr{Buffer}, kept::Ptr{Buffer},
                                           options::Ptr{Cvoid})::Ptr{Cvoid})
    end::Ranges
end

"""
    grid_ranges(x, y=x; cell_size, radius) -> (; ranges, order_x, order_y)

Sorts the points into cubic cells, and pairs the cells whose points may lie within `radius` of each
other. The ranges apply to the sorted points, `x[:, order_x]` and `y[:, order_y]`.
"""
function grid_ranges(@nospecialize(x), @nospecialize(y=x); cell_size::Real, radius::Real)
    arrays = Any[as_array(x, "x"), as_array(y, "y")]
    T = float_type(arrays)
    points = [as_points(input_view(arrays[1], T, "x")), as_points(input_view(arrays[2], T, "y"))]
    orders = [Vector{Int64}(undef, last(view.size)) for view in points]
    targets = map(view_in_place, orders)
    ranges = with_options(Options()) do options
        Ranges(@result kr_ranges_from_grid(points[1]::Ptr{Buffer}, points[2]::Ptr{Buffer},
                                           cell_size::Float64, radius::Float64, targets[1]::Ptr{Buffer},
                                           targets[2]::Ptr{Buffer}, options::Ptr{Cvoid})::Ptr{Cvoid})
    end::Ranges
    return (; ranges, order_x=orders[1], order_y=orders[2])
end

"""
    KReduce.range_arrays(ranges) -> Tuple

Copies of `ranges_i`, `slices_i`, `redranges_j`, `ranges_j`, `slices_j` and `redranges_i`. Intervals
are the columns of matrices with two rows.
"""
range_arrays(ranges::Ranges) = ntuple(n -> ranges_array(ranges.handle, n - 1), 6)

function Base.show(io::IO, ranges::Ranges)
    blocks, _, intervals = ranges.handle.saved.arrays
    print(io, "Ranges(", size(blocks, 2), " blocks, ", size(intervals, 2), " intervals)")
end

function take_ranges!(options::Options)
    ranges = pop!(options, :ranges, nothing)
    ranges === nothing && return C_NULL
    ranges isa Ranges && return ranges.handle
    throw(ArgumentError("ranges must be a Ranges, not a $(typeof(ranges))"))
end
