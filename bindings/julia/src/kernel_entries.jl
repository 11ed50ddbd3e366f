# The entries of a lazy matrix: indexing, views, the diagonal and the whole.

# The formula, aliases and inputs, without the factor, for these points over i and over j.
function restricted(@nospecialize(K::KernelMatrix), i::AbstractVector{Int}, j::AbstractVector{Int})
    formula, aliases, values = K.formula, K.aliases, copy(K.inputs)
    # The points keep the numbers that they have in the whole. Those also give a size to an axis without inputs.
    if occursin(r"\bIndex[IJ]\s*\(", formula) || 1 in K.size
        n = length(values)
        formula = replace(formula, r"\bIndexI\s*\(\s*\)" => "_i$n", r"\bIndexJ\s*\(\s*\)" => "_j$n")
        aliases = join(filter(!isempty, [aliases, "_i$n=Vi($n, 1):int, _j$n=Vj($(n + 1), 1):int"]), ", ")
        push!(values, 1:K.size[1+K.transposed], 1:K.size[2-K.transposed])
    end
    inputs = Any[input.category in (:Vi, :IntVi) ? selected(value, i) :
                 input.category in (:Vj, :IntVj) ? selected(value, j) :
                 own_axes(input.category) == 3 ? view(value isa DeviceArray ? Array(value) : value, :, j, i) : value
                 for (input, value) in zip(cached_plan(formula, aliases, :Dense).inputs, values)]
    return formula, aliases, inputs
end

function selected(@nospecialize(array), points::AbstractVector{Int})
    points == 1:last(size(array))::Int && return array
    array isa DeviceArray && return selected(Array(array), points)
    return is_vector(array) ? view(array, points) : view(array, :, points)
end

# `:Dense` or `:Diagonal` of the formula and its factor, on the host. They take no ranges.
function formula_values(@nospecialize(K::KernelMatrix), reduction::Symbol, i, j)
    formula, aliases, values = restricted(K, i, j)
    plan, E = cached_plan(formula, aliases, reduction), eltype(K)
    entries = Array{E}(undef, length(i), reduction === :Dense ? length(j) : 1)
    dim = 1 + (E <: Complex)
    size, strides = reduction === :Dense ? ([dim, length(j), length(i)], [1, dim * length(i), dim]) :
                    ([dim, length(i)], [1, dim])
    output = View(entries, pointer(entries), nothing, real(E), size, strides)
    run_plan(plan.handle, input_views(plan, values, real(E)), [output], delete!(copy(K.options), :ranges))
    return K.factor === nothing ? entries : LinearAlgebra.rmul!(entries, K.factor)
end

# A pair that is not listed gives 0, even where the formula is NaN.
repeat_entries!(entries::Array, counts::Array{Int}) =
    entries .= ifelse.(counts .== 0, zero(eltype(entries)), entries .* counts)

function block(K::KernelMatrix{T}, rows::AbstractVector{Int}, columns::AbstractVector{Int}) where {T}
    K.transposed && return permutedims(block(transpose(K), columns, rows)::Matrix{T})
    entries = formula_values(K, :Dense, rows, columns)::Matrix{T}
    ranges = get(K.options, :ranges, nothing)
    ranges === nothing || repeat_entries!(entries, pair_counts(ranges, rows, columns))
    if K.diagonal !== nothing
        for (c, column) in enumerate(columns), (r, row) in enumerate(rows)
            row == column && (entries[r, c] += K.diagonal isa Real ? K.diagonal : K.diagonal[row])
        end
    end
    return entries
end

@inline function Base.getindex(K::KernelMatrix{T}, i::Int, j::Int) where {T}
    entry = kept_entry(K.panels, i, j)
    return entry === nothing ? computed_entry(K, i, j)::T : entry
end

@noinline function computed_entry(K::KernelMatrix{T}, i::Int, j::Int) where {T}
    checkbounds(K, i, j)
    recent = @atomic :acquire K.panels.recent
    rows, columns, replaced = next_panel(recent, K.size, i, j)
    entries = block(K, rows, columns)
    keep!(K.panels, Panel{T}(rows, columns, entries, 1), recent, replaced)
    return entries[i-first(rows)+1, j-first(columns)+1]
end

const Indices = Union{AbstractVector{<:Integer},Colon}

listed(K::AbstractMatrix, axis::Int, index::Indices) = (1:size(K, axis))[index]

function Base.getindex(A::Lazy{T}, i::Indices, j::Indices) where {T}
    checkbounds(A, i, j)
    return block(lazy(A), listed(A, 1, i), listed(A, 2, j))::Matrix{T}
end

Base.getindex(A::Lazy, i::Integer, j::Indices) = vec(A[i:i, j])
Base.getindex(A::Lazy, i::Indices, j::Integer) = vec(A[i, j:j])

# A row or a column is small, so it is stored.
Base.view(A::Lazy, i::Integer, j::Indices) = A[i, j]
Base.view(A::Lazy, i::Indices, j::Integer) = A[i, j]

function Base.view(A::Lazy{T}, i::Indices, j::Indices) where {T}
    checkbounds(A, i, j)
    return submatrix(lazy(A), Vector{Int}(listed(A, 1, i)), Vector{Int}(listed(A, 2, j)))::KernelMatrix{T}
end

function submatrix(@nospecialize(K::KernelMatrix), rows::Vector{Int}, columns::Vector{Int})
    K.transposed && return transpose(submatrix(transpose(K), columns, rows))
    diagonal, ranges = K.diagonal, ranges_of(K)
    if diagonal !== nothing
        is_principal = rows == columns && allunique(rows)
        is_principal || isdisjoint(rows, columns) || return submatrix(mapped(identity, K), rows, columns)
        diagonal = !is_principal ? nothing : diagonal isa Real ? diagonal : diagonal[rows]
    end
    formula, aliases, values = restricted(K, rows, columns)
    inputs = Any[value isa Union{SubArray,AbstractRange} ? Array(value) : value for value in values]
    options = setindex!(copy(K.options), ranges === nothing ? nothing : selected(ranges, rows, columns), :ranges)
    return typeof(K)(formula, aliases, inputs, (length(rows), length(columns)), false, K.factor, diagonal, options,
                     K.symmetric && rows == columns)
end

Base.Array{T,2}(K::KernelMatrix) where {T} = convert(Matrix{T}, K[:, :])
Base.collect(K::KernelMatrix) = K[:, :]
Base.copy(K::KernelMatrix) = K[:, :]
Base.broadcastable(A::Lazy) = A[:, :]

function LinearAlgebra.diag(K::KernelMatrix{T}, k::Integer=0) where {T}
    K.transposed && return LinearAlgebra.diag(transpose(K), -k)
    count = max(0, min(size(K, 1) + min(k, 0), size(K, 2) - max(k, 0)))
    rows, columns = (1:count) .- Int(min(k, 0)), (1:count) .+ Int(max(k, 0))
    entries = vec(formula_values(K, :Diagonal, rows, columns)::Matrix{T})
    ranges = ranges_of(K)
    ranges === nothing || repeat_entries!(entries, diagonal_counts(ranges, rows, Int(k)))
    k == 0 && K.diagonal !== nothing && (entries .+= K.diagonal)
    return entries
end
