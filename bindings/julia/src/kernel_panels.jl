# Generic code reads a matrix one entry at a time, and a call for each would take microseconds. So a
# matrix keeps the last few blocks that such reads fell in, and a block grows the way that the reads go.

mutable struct Panel{T}
    const rows::UnitRange{Int}
    const columns::UnitRange{Int}
    const entries::Matrix{T}
    @atomic reads::Int  # roughly, where threads share it
end

# The list is replaced and never changed, so that threads need no lock.
mutable struct Panels{T}
    @atomic recent::Vector{Panel{T}}
end

const MOST_PANELS = 4
const PANEL_ENTRIES = 2^17

@inline function kept_entry(panels::Panels, i::Int, j::Int)
    for panel in @atomic :acquire panels.recent
        i in panel.rows && j in panel.columns || continue
        @atomic :monotonic panel.reads = (@atomic :monotonic panel.reads) + 1
        return @inbounds panel.entries[i-first(panel.rows)+1, j-first(panel.columns)+1]
    end
    return nothing
end

touches(span::UnitRange{Int}, index::Int) = index == first(span) - 1 || index == last(span) + 1

# The span doubled towards the index. If there is no room for that, it starts afresh from there.
function extended(span::UnitRange{Int}, index::Int, limit::Int, room::Int)
    far_end = index > last(span) ? first(span) : last(span)
    count, start = 2length(span) <= room ? (2length(span), far_end) : (room, index)
    return index > last(span) ? (start:min(start + count - 1, limit)) : (max(start - count + 1, 1):start)
end

# The rows and columns to compute for a read that no panel holds, and which panel they replace, if any.
function next_panel(@nospecialize(recent::Vector), size::Dims{2}, i::Int, j::Int)
    for (n, panel) in enumerate(recent)
        rows, columns = panel.rows::UnitRange{Int}, panel.columns::UnitRange{Int}
        # One that was mostly wasted goes on as a single line.
        is_used = 4 * (@atomic :monotonic panel.reads)::Int >= length(rows) * length(columns)
        if j in columns && touches(rows, i)
            across = is_used ? columns : (j:j)
            return extended(rows, i, size[1], PANEL_ENTRIES ÷ length(across)), across, n
        elseif i in rows && touches(columns, j)
            across = is_used ? rows : (i:i)
            return across, extended(columns, j, size[2], PANEL_ENTRIES ÷ length(across)), n
        end
    end
    return i:i, j:j, 0
end

function keep!(panels::Panels{T}, panel::Panel{T}, recent::Vector{Panel{T}}, replaced::Int) where {T}
    kept = Panel{T}[panel]
    for (n, other) in enumerate(recent)
        n == replaced || length(kept) == MOST_PANELS || push!(kept, other)
    end
    @atomic :release panels.recent = kept
    return nothing
end
