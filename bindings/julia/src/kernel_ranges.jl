# What ranges mean for the entries and the views of a lazy matrix.

# How often the ranges list each pair: intervals of one block may overlap.
function pair_counts(ranges::Ranges, i::AbstractVector{Int}, j::AbstractVector{Int})
    blocks::Matrix{Int64}, slices::Vector{Int64}, intervals::Matrix{Int64} = ranges.handle.saved.arrays
    counts = zeros(Int, length(i), length(j))
    for block in eachindex(slices)
        rows = findall(in(blocks[1, block]:blocks[2, block]), i)
        isempty(rows) && continue
        for interval in get(slices, block - 1, 0)+1:slices[block]
            counts[rows, findall(in(intervals[1, interval]:intervals[2, interval]), j)] .+= 1
        end
    end
    return counts
end

# How often the ranges list each pair (i, i + k) of these rows.
function diagonal_counts(ranges::Ranges, rows::UnitRange{Int}, k::Int)
    blocks::Matrix{Int64}, slices::Vector{Int64}, intervals::Matrix{Int64} = ranges.handle.saved.arrays
    counts = zeros(Int, length(rows))
    for block in eachindex(slices), n in get(slices, block - 1, 0)+1:slices[block]
        for i in rows ∩ (blocks[1, block]:blocks[2, block]) ∩ (intervals[1, n]-k:intervals[2, n]-k)
            counts[i-first(rows)+1] += 1
        end
    end
    return counts
end

# The ranges between these rows and these columns, as those are numbered among themselves.
function selected(ranges::Ranges, rows::Vector{Int}, columns::Vector{Int})
    blocks::Matrix{Int64}, slices::Vector{Int64}, intervals::Matrix{Int64} = ranges.handle.saved.arrays
    rows_within, columns_within = runs_within(rows), runs_within(columns)
    pattern = Pair{UnitRange{Int},Vector{UnitRange{Int}}}[]
    for block in eachindex(slices)
        met = UnitRange{Int}[]
        for n in get(slices, block - 1, 0)+1:slices[block]
            append!(met, columns_within(intervals[1, n], intervals[2, n]))
        end
        append!(pattern, [run => met for run in rows_within(blocks[1, block], blocks[2, block])])
    end
    return Ranges(sort!(pattern; by=first ∘ first))
end

# A function that gives the runs of places in `points` whose entries are from `low` to `high`.
function runs_within(points::Vector{Int})
    order = sortperm(points)
    sorted = points[order]
    return function (low::Int, high::Int)
        runs = UnitRange{Int}[]
        for place in sort!(order[searchsortedfirst(sorted, low):searchsortedlast(sorted, high)])
            start = !isempty(runs) && last(runs[end]) == place - 1 ? first(pop!(runs)) : place
            push!(runs, start:place)
        end
        return runs
    end
end
