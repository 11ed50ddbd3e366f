# Sums, extremes and norms of a lazy matrix, each in one call.

# The values, and any indices, of a reduction of the formula over the rows or the columns.
function reduce_entries(@nospecialize(K::KernelMatrix), reduction::Symbol, axis::Int)
    formula, values = scaled_formula(K)
    plan = cached_plan(formula, K.aliases, reduction, (axis == 2) != K.transposed ? :j : :i)
    count, T = K.size[3-axis], eltype(K)
    arrays = Any[Vector{E}(undef, count) for E in (T, Int64)[1:plan.output_count]]
    outputs = View[as_points(view_in_place(array)) for array in arrays]
    run_plan(plan.handle, input_views(plan, values, T), outputs, copy(K.options))
    return arrays
end

# The matrix whose formula alone gives f of each entry.
flattened(@nospecialize(f), @nospecialize(K::KernelMatrix)) =
    f === identity && K.diagonal === nothing ? K : mapped(f, K)

along(values::Vector, axis::Int) = axis == 1 ? reshape(values, 1, :) : reshape(values, :, 1)

# The axis that the library reduces, or 0 if this is left to Base. The zeros outside ranges count there too.
function reduced_axis(@nospecialize(K::KernelMatrix), @nospecialize(dims), is_linear::Bool)
    (isempty(K) || !is_linear && get(K.options, :ranges, nothing) !== nothing) && return 0
    return dims === (:) ? 1 : !all(>=(1), dims) ? 0 : 1 in dims ? 1 : 2 in dims ? 2 : 0
end

const Transform = Union{typeof(identity),typeof(abs),typeof(abs2)}
const Addition = Union{typeof(+),typeof(Base.add_sum)}
const Extreme = Union{typeof(max),typeof(min)}

function partly_reduced(f, op, K::KernelMatrix, dims)
    @nospecialize
    is_linear = f === identity && op isa Addition
    axis = reduced_axis(K, dims, is_linear)
    (axis == 0 || !is_linear && f === identity && eltype(K) <: Complex) && return nothing
    is_linear && return along((axis == 1 ? transpose(K) : K) * ones(eltype(K), K.size[axis]), axis)
    return along(only(reduce_entries(flattened(f, K), op === max ? :Max : op === min ? :Min : :Sum, axis)), axis)
end

function Base.mapreduce(f::Transform, op::Union{Addition,Extreme}, A::Lazy{T}; dims=:, keywords...) where {T}
    partial = partly_reduced(f, op, lazy(A), dims)::Union{Matrix{f === identity ? T : real(T)},Nothing}
    partial === nothing && return @invoke mapreduce(f::Any, op::Any, A::AbstractArray; dims, keywords...)
    return reduce(op, partial; dims, keywords...)
end

Base.extrema(A::Lazy{<:Real}; dims=:) = tuple.(minimum(A; dims), maximum(A; dims))

for (find, reduction) in ((:findmin, :Min_ArgMin), (:findmax, :Max_ArgMax))
    @eval function Base.$find(A::Lazy{T}; dims=:) where {T<:Real}
        K = lazy(A)
        axis = dims isa Union{Integer,Colon} ? reduced_axis(K, dims, false) : 0
        axis == 0 && return @invoke $find(A::AbstractArray; dims)
        values::Vector{T}, indices::Vector{Int64} =
            reduce_entries(flattened(identity, K), $(QuoteNode(reduction)), axis)
        places = [axis == 1 ? CartesianIndex(index, n) : CartesianIndex(n, index) for (n, index) in enumerate(indices)]
        dims === (:) || return along(values, axis), along(places, axis)
        value, column = $find(values)
        return value, places[column]
    end
end

function LinearAlgebra.norm(A::Lazy{T}, p::Real=2) where {T}
    p == 1 && return sum(abs, A)
    p == Inf && return maximum(abs, A; init=zero(real(T)))
    squares = p == 2 ? sum(abs2, A) : real(T)(NaN)
    # LinearAlgebra's method scales the entries, so that their squares stay in range.
    sqrt(floatmin(squares)) < squares < Inf && return sqrt(squares)
    return @invoke LinearAlgebra.norm(A::AbstractArray, p::Real)
end

function LinearAlgebra.opnorm(A::Lazy{T}, p::Real=2) where {T}
    p == 1 || p == Inf || return LinearAlgebra.opnorm(Matrix(A), p)
    return maximum(sum(abs, A; dims=p == 1 ? 1 : 2); init=zero(real(T)))
end

LinearAlgebra.tr(K::KernelMatrix) = (LinearAlgebra.checksquare(K); sum(LinearAlgebra.diag(K)))

function LinearAlgebra.dot(A::KernelMatrix{S}, B::KernelMatrix{T}) where {S,T}
    size(A) == size(B) || return @invoke LinearAlgebra.dot(A::AbstractArray, B::AbstractArray)
    inputs, E = Inputs(), promote_type(S, T)
    formula = conj(all_entries!(inputs, A)) * all_entries!(inputs, B)
    return sum(matrix_of(formula, inputs, real(E), A.size, shared_options(A.options, B.options))::KernelMatrix{E})
end

for W in (Symmetric, Hermitian)
    M = W{T,KernelMatrix{T}} where {T}
    @eval LinearAlgebra.dot(A::$M, K::KernelMatrix) = LinearAlgebra.dot(lazy(A), K)
    @eval LinearAlgebra.dot(K::KernelMatrix, A::$M) = LinearAlgebra.dot(K, lazy(A))
    for V in (Symmetric, Hermitian)
        @eval LinearAlgebra.dot(A::$M, B::$V{T,KernelMatrix{T}} where {T}) = LinearAlgebra.dot(lazy(A), lazy(B))
    end
end
