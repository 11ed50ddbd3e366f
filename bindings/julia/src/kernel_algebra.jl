# Lazy matrices that are made from others: multiples, sums, conjugates and mirrored triangles.

# The variables of a formula that is being built, and their arrays.
struct Inputs
    variables::Vector{Formula}
    values::Vector{Any}
end

Inputs() = Inputs(Formula[], Any[])

# Equal points share a variable, and so the distances between them. Parameters that happen to be equal do
# not, since the formula would then change with their values.
function input!(inputs::Inputs, category::Symbol, dim::Int, @nospecialize(value), taken::Vector=[])
    for (known, array) in zip(inputs.variables, inputs.values)
        is_equal = has_points(category) ? is_same(array, value) : array === value
        known.category === category && known.dim == dim && is_equal && !any(t -> t === known, taken) && return known
    end
    push!(inputs.values, value)
    return last(push!(inputs.variables, variable(Symbol(:v, length(inputs.values)), category, dim)))
end

const EXCHANGED = Dict(:Vi => :Vj, :Vj => :Vi, :IntVi => :IntVj, :IntVj => :IntVi)

exchanged_indices(text::String) = replace(text, r"\bIndexI(?=\s*\()" => "IndexJ", r"\bIndexJ(?=\s*\()" => "IndexI")
exchanged_pairs(array::AbstractArray) = PermutedDimsArray(array, (1, 3, 2))
exchanged_pairs(array::DeviceArray{T}) where {T} =
    DeviceArray{T,3}(array.pointer, array.gpu, array.size[[1, 3, 2]], array.strides[[1, 3, 2]], array)

# The entries with i along the rows, but without the ranges and the diagonal.
function bare_entries!(inputs::Inputs, @nospecialize(K::KernelMatrix))
    declared, arguments = cached_plan(K.formula, K.aliases, :Dense).inputs, Union{Formula,Nothing}[]
    for (input, value) in zip(declared, K.inputs)
        category = K.transposed ? get(EXCHANGED, input.category, input.category) : input.category
        array = K.transposed && own_axes(category) == 3 ? exchanged_pairs(value) : value
        push!(arguments, category === :unused ? nothing : input!(inputs, category, input.dim, array, arguments))
    end
    formula = substituted(K.transposed ? exchanged_indices(K.formula) : K.formula, declared, arguments)
    K.factor === nothing || (formula = input!(inputs, :Pm, 1, [K.factor]) * formula)
    return eltype(K) <: Complex ? ComplexFormula(formula) : formula
end

# Each row lists its intervals, and a pair costs a test of each.
const MOST_LISTED_INTERVALS = 128

function listed_count!(inputs::Inputs, ranges::Ranges, size::Dims{2}, most::Int)
    blocks::Matrix{Int64}, slices::Vector{Int64}, intervals::Matrix{Int64} = ranges.handle.saved.arrays
    lows, highs = ones(Int64, most, size[1]), zeros(Int64, most, size[1])
    for block in eachindex(slices), (place, n) in enumerate(get(slices, block - 1, 0)+1:slices[block])
        rows = blocks[1, block]:blocks[2, block]
        lows[place, rows] .= intervals[1, n]
        highs[place, rows] .= intervals[2, n]
    end
    column = input!(inputs, :IntVj, 1, collect(Int64, 1:size[2]))
    return sum((input!(inputs, :IntVi, most, lows) <= column) & (column <= input!(inputs, :IntVi, most, highs)))
end

# How often the ranges list each pair, from a table of the runs of rows and of columns that are alike.
# That grows with the square of the number of blocks, so many small ones are listed instead.
function pair_count!(inputs::Inputs, ranges::Ranges, size::Dims{2})
    blocks::Matrix{Int64}, slices::Vector{Int64}, intervals::Matrix{Int64} = ranges.handle.saved.arrays
    starts(bounds, limit) = filter!(<=(max(limit, 1)), sort!(unique!([1; bounds[1, :]; bounds[2, :] .+ 1])))
    rows, columns = starts(blocks, size[1]), starts(intervals, size[2])
    most = maximum(diff([0; slices]); init=1)
    most <= MOST_LISTED_INTERVALS && 2most * size[1] < length(rows) * length(columns) &&
        return listed_count!(inputs, ranges, size, most)
    row = input!(inputs, :IntVi, 1, Int64[searchsortedlast(rows, i) for i in 1:size[1]])
    column = input!(inputs, :IntVj, 1, Int64[length(rows) * (searchsortedlast(columns, j) - 1) for j in 1:size[2]])
    return input!(inputs, :Table, 1, vec(pair_counts(ranges, rows, columns)))[row+column]
end

function masked_entries!(inputs::Inputs, @nospecialize(K::KernelMatrix))
    formula, ranges = bare_entries!(inputs, K), ranges_of(K)
    ranges === nothing && return formula
    count = pair_count!(inputs, ranges, K.size)
    return ifelse(count != 0, count * formula, 0)
end

function all_entries!(inputs::Inputs, @nospecialize(K::KernelMatrix))
    formula, diagonal = masked_entries!(inputs, K), K.diagonal
    diagonal === nothing && return formula
    added = diagonal isa Real ? input!(inputs, :Pm, 1, [diagonal]) : input!(inputs, :Vi, 1, diagonal)
    return formula + ifelse(IndexI() == IndexJ(), added, 0)
end

# The matrix of this formula, in the precision T.
function matrix_of(@nospecialize(formula::AnyFormula), inputs::Inputs, T::DataType, size::Dims{2}, options::Options;
                   ranges=nothing, diagonal=nothing, symmetric::Bool=false)
    text, aliases, _ = write_recipe(formula, inputs.variables, nothing)
    arrays = Any[view.owner for view in input_views(cached_plan(text, aliases, :Dense), inputs.values, T)]
    E = formula isa ComplexFormula ? Complex{T} : T
    return KernelMatrix{E}(text, aliases, arrays, size, false, nothing, diagonal,
                           setindex!(copy(options), ranges, :ranges), symmetric)
end

# The matrix of `f(entries)`, for an `f` that acts on each entry.
function mapped(@nospecialize(f), @nospecialize(K::KernelMatrix))
    inputs = Inputs()
    return matrix_of(f(all_entries!(inputs, K)), inputs, real(eltype(K)), K.size, K.options)
end

# An error that one matrix allows would spoil the other.
function shared_options(a::Options, b::Options)
    options = merge(b, a)
    for name in (:accuracy, :tolerance)
        limits = Any[get(a, name, nothing), get(b, name, nothing)]
        options[name] = any(isnothing, limits) ? nothing : minimum(limits)
    end
    return options
end

function matrix_sum(A::KernelMatrix, B::KernelMatrix)
    @nospecialize
    size(A) == size(B) || mismatch(A, "the other term", B)
    inputs, ranges = Inputs(), ranges_of(A)
    entries! = is_same(ranges, ranges_of(B)) ? bare_entries! : (ranges = nothing; masked_entries!)
    formula = entries!(inputs, A) + entries!(inputs, B)
    diagonal = A.diagonal === nothing ? B.diagonal : A.diagonal .+ something(B.diagonal, false)
    return matrix_of(formula, inputs, real(promote_type(eltype(A), eltype(B))), A.size,
                     shared_options(A.options, B.options); ranges, diagonal, symmetric=A.symmetric && B.symmetric)
end

Base.:+(A::KernelMatrix{S}, B::KernelMatrix{T}) where {S,T} = matrix_sum(A, B)::KernelMatrix{promote_type(S, T)}
Base.:-(A::KernelMatrix, B::KernelMatrix) = A + -B

# A number that Float32 cannot hold moves the matrix to Float64.
same_or_double(::KernelMatrix{T}) where {T} = Union{KernelMatrix{T},KernelMatrix{promote_type(T, Float64)}}

scaled(K::KernelMatrix, c::Real) =
    changed(K; factor=c * something(K.factor, 1), diagonal=K.diagonal === nothing ? nothing : c * K.diagonal)

Base.:*(c::Real, K::KernelMatrix) = scaled(K, c)::same_or_double(K)
Base.:*(K::KernelMatrix, c::Real) = c * K
Base.:/(K::KernelMatrix, c::Real) = inv(c) * K
Base.:\(c::Real, K::KernelMatrix) = K / c
Base.:-(K::KernelMatrix) = scaled(K, -1)::typeof(K)

complex_or_double(::KernelMatrix{T}) where {T} = Union{KernelMatrix{complex(T)},KernelMatrix{ComplexF64}}
precision_with(K::KernelMatrix, parts::Array) = fits_float32(parts, false) ? real(eltype(K)) : Float64

function Base.:*(c::Complex, K::KernelMatrix)
    inputs, parts, is_bare = Inputs(), [reim(c)...], K.diagonal === nothing
    formula = ComplexFormula(input!(inputs, :Pm, 2, parts)) * (is_bare ? bare_entries! : all_entries!)(inputs, K)
    return matrix_of(formula, inputs, precision_with(K, parts), K.size, K.options;
                     ranges=is_bare ? ranges_of(K) : nothing)::complex_or_double(K)
end

Base.:*(K::KernelMatrix, c::Complex) = c * K
Base.:/(K::KernelMatrix, c::Complex) = inv(c) * K
Base.:\(c::Complex, K::KernelMatrix) = K / c

function shifted(K::KernelMatrix, shift::Union{Real,Vector{<:Real}})
    n = LinearAlgebra.checksquare(K)
    shift isa Real || length(shift) == n || mismatch(K, "the diagonal", shift)
    return changed(K; diagonal=something(K.diagonal, 0) .+ shift)::same_or_double(K)
end

# The diagonal is real, so the imaginary part goes into the formula.
function shifted(K::KernelMatrix, shift::Union{Complex,Vector{<:Complex}})
    inputs, parts, moved = Inputs(), [imag(shift);], shifted(K, real(shift))
    added = ifelse(IndexI() == IndexJ(), input!(inputs, shift isa Complex ? :Pm : :Vi, 1, parts), 0)
    formula = masked_entries!(inputs, moved) + im * added
    return matrix_of(formula, inputs, precision_with(moved, parts), K.size, K.options;
                     diagonal=moved.diagonal)::complex_or_double(K)
end

const Scalar = Union{Real,Complex}

Base.:+(K::KernelMatrix, J::UniformScaling{<:Scalar}) = shifted(K, J.λ)
Base.:+(K::KernelMatrix, D::Diagonal{<:Scalar}) = shifted(K, Vector(D.diag))
Base.:+(D::Diagonal{<:Scalar}, K::KernelMatrix) = K + D
Base.:-(K::KernelMatrix, J::UniformScaling{<:Scalar}) = shifted(K, -J.λ)
Base.:-(K::KernelMatrix, D::Diagonal{<:Scalar}) = K + -D
Base.:-(J::UniformScaling{<:Scalar}, K::KernelMatrix) = -K + J
Base.:-(D::Diagonal{<:Scalar}, K::KernelMatrix) = -K + D

function Base.conj(K::KernelMatrix{T}) where {T<:Complex}
    inputs = Inputs()
    return matrix_of(conj(bare_entries!(inputs, K)), inputs, real(T), K.size, K.options;
                     ranges=ranges_of(K), diagonal=K.diagonal)::KernelMatrix{T}
end

Base.adjoint(K::KernelMatrix) = transpose(conj(K))
Base.permutedims(K::KernelMatrix) = transpose(K)[:, :]

# The matrix that a wrapper stands for. It reads one triangle, unless the two are known to agree.
lazy(K::KernelMatrix) = K
lazy(A::Mirrored{T}) where {T} = mirrored(parent(A), A.uplo == 'U', A isa Hermitian)::KernelMatrix{T}

function mirrored(@nospecialize(K::KernelMatrix), is_upper::Bool, is_hermitian::Bool)
    K.symmetric && return K
    inputs, ranges = Inputs(), ranges_of(K)
    entries! = is_same(ranges, ranges_of(transpose(K))) ? bare_entries! : (ranges = nothing; masked_entries!)
    own, other = entries!(inputs, K), entries!(inputs, transpose(K))
    if is_hermitian && own isa ComplexFormula
        own, other = ifelse(IndexI() == IndexJ(), real(own), own), conj(other)
    end
    formula = ifelse(is_upper ? IndexI() <= IndexJ() : IndexI() >= IndexJ(), own, other)
    return matrix_of(formula, inputs, real(eltype(K)), K.size, K.options;
                     ranges, diagonal=K.diagonal, symmetric=eltype(K) <: Real)
end

# LinearAlgebra's own methods for these would store the matrix.
for W in (:Symmetric, :Hermitian)
    M = :($W{T,KernelMatrix{T}} where {T})
    @eval begin
        Base.:*(A::$M, c::Real) = $W(parent(A) * c, Symbol(A.uplo))
        Base.:*(c::Real, A::$M) = A * c
        Base.:/(A::$M, c::Real) = A * inv(c)
        Base.:-(A::$M) = $W(-parent(A), Symbol(A.uplo))
        Base.:+(A::$M, J::UniformScaling{<:Real}) = $W(parent(A) + J, Symbol(A.uplo))
        Base.:-(J::UniformScaling{<:Real}, A::$M) = -A + J
        Base.:+(A::$M, D::Diagonal{<:Real}) = $W(parent(A) + D, Symbol(A.uplo))
        Base.:+(D::Diagonal{<:Real}, A::$M) = A + D
        Base.:-(A::$M, D::Diagonal{<:Real}) = A + -D
        Base.:-(D::Diagonal{<:Real}, A::$M) = -A + D
        Base.:*(A::$M, c::Complex) = c * lazy(A)
        Base.:*(c::Complex, A::$M) = A * c
        Base.:/(A::$M, c::Complex) = A * inv(c)
        Base.conj(A::$W{T,KernelMatrix{T}}) where {T<:Complex} = $W(conj(parent(A)), Symbol(A.uplo))
    end
    for operation in (:+, :-)
        for Shift in (UniformScaling{<:Complex}, Diagonal{<:Complex})
            @eval Base.$operation(A::$M, shift::$Shift) = $operation(lazy(A), shift)
            @eval Base.$operation(shift::$Shift, A::$M) = $operation(shift, lazy(A))
        end
        @eval Base.$operation(A::$M, B::$M) = $W($operation(lazy(A), lazy(B)))
        @eval Base.$operation(A::$M, K::KernelMatrix) = $operation(lazy(A), K)
        @eval Base.$operation(K::KernelMatrix, A::$M) = $operation(K, lazy(A))
    end
end

const ComplexSymmetric = Symmetric{T,KernelMatrix{T}} where {T<:Complex}
const LazyHermitian = Hermitian{T,KernelMatrix{T}} where {T}

Base.adjoint(A::ComplexSymmetric) = conj(A)
Base.transpose(A::Hermitian{T,KernelMatrix{T}}) where {T<:Complex} = conj(A)

for operation in (:+, :-), (A, B) in ((ComplexSymmetric, LazyHermitian), (LazyHermitian, ComplexSymmetric))
    @eval Base.$operation(A::$A, B::$B) = $operation(lazy(A), lazy(B))
end

LinearAlgebra.issymmetric(K::KernelMatrix) = K.symmetric || @invoke LinearAlgebra.issymmetric(K::AbstractMatrix)
LinearAlgebra.ishermitian(K::KernelMatrix) = K.symmetric || @invoke LinearAlgebra.ishermitian(K::AbstractMatrix)
