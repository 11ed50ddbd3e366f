# Products with a lazy matrix.

# The plan of a product with `columns`, and the views of its inputs, of which those are the last.
function product_plan(@nospecialize(K::KernelMatrix), columns::View)
    formula, values = scaled_formula(K)
    over = K.transposed ? :i : :j
    factor = "V$over($(length(values)), $(columns.size[1]))"
    text = eltype(K) <: Complex ? enclosed("ComplexMult", formula, ", $factor") : enclosed("$factor * ", formula)
    plan = cached_plan(text, K.aliases, :Sum, over)
    return plan, push!(input_views(plan, values, columns.eltype), columns)
end

# Linear algebra has a row for each point, where a reduction has a column.
by_point(view::View) = length(view.size) == 1 ? as_points(view) : transposed(view)

# The real and the imaginary part of each column, as two columns.
split_columns(@nospecialize(B)) =
    B isa DeviceArray ? refuse_complex_on_gpu() : transpose(real_parts(transpose(B), true))

joined_columns(parts::Matrix, @nospecialize(like)) =
    reshape(permutedims(from_parts(permutedims(parts))), :, size(like)[2:end]...)

is_complex_product(@nospecialize(K::KernelMatrix), @nospecialize(B)) = eltype(K) <: Complex || holds_complex(B)

function check_product(C, K::KernelMatrix, B)
    @nospecialize
    size(B, 1) == size(K, 2) && ndims(B) <= 2 || mismatch(K, "the other factor", B)
    expected = (size(K, 1), size(B, 2))
    (size(C, 1), size(C, 2)) == expected ||
        throw(DimensionMismatch("the product has size $expected, but its destination has size $(size(C))"))
end

product_type(@nospecialize(K::KernelMatrix), @nospecialize(B)) =
    real(eltype(K)) === Float64 ? Float64 : float_type(Any[B], Float32)

# C = K * B without the diagonal, where C is strided and of the product's type. Complex columns are split.
function product!(C, K::KernelMatrix, B)
    @nospecialize
    size(B, 2) == 0 && return C
    plan, inputs = product_plan(K, by_point(input_view(B, eltype(C), "the other factor")))
    run_plan(plan.handle, inputs, [by_point(output_view(C, "the destination"))], copy(K.options))
    return C
end

function product(K::KernelMatrix, B)
    @nospecialize
    is_complex = is_complex_product(K, B)
    columns = is_complex ? split_columns(borrowed(B)) : borrowed(B)
    home = columns isa DeviceArray ? device_view(columns) : HOST
    result = product!(allocate(product_type(K, columns), [size(K, 1), size(columns)[2:end]...], home), K, columns)
    return is_complex ? joined_columns(result, B) : result
end

function multiply!(C, K::KernelMatrix, B, α::Number, β::Number)
    @nospecialize
    check_product(C, K, B)
    B isa Diagonal && return mul!(C, K[:, :], B, α, β)
    B isa Lazy && (B = Matrix(B))
    in_place = iszero(β) && !is_complex_product(K, B) && eltype(C) === product_type(K, B) &&
               (borrowed(C) isa DeviceArray || is_strided(C)) && !Base.mightalias(C, B)
    result = in_place ? product!(C, K, B) : product(K, B)
    diagonal = K.diagonal
    if diagonal isa Vector && borrowed(B) isa DeviceArray
        diagonal = copyto!(similar(B, eltype(diagonal), size(diagonal)), diagonal)
    end
    diagonal === nothing || (result .+= diagonal .* B)
    in_place && isone(α) && return C
    # Where β is 0, C is not read: it may hold NaN.
    return iszero(β) ? (C .= result .* α) : (C .= result .* α .+ C .* β)
end

function LinearAlgebra.mul!(c::AbstractVector, K::Lazy, b::AbstractVector, α::Number, β::Number)
    multiply!(c, lazy(K), b, α, β)
    return c
end

for Factor in (AbstractVecOrMat, Lazy)
    @eval function LinearAlgebra.mul!(C::AbstractMatrix, K::Lazy, B::$Factor, α::Number, β::Number)
        multiply!(C, lazy(K), B, α, β)
        return C
    end
end

function LinearAlgebra.mul!(C::AbstractMatrix, B::AbstractVecOrMat, K::Lazy, α::Number, β::Number)
    multiply!(transpose(C), transpose(lazy(K)), transpose(B), α, β)
    return C
end

# The result is as large as the matrix, and a product would visit every pair for each column.
Base.:*(K::KernelMatrix, D::Diagonal) = K[:, :] * D
Base.:*(D::Diagonal, K::KernelMatrix) = D * K[:, :]

LinearAlgebra.dot(a::AbstractVector, K::KernelMatrix, b::AbstractVector) = LinearAlgebra.dot(a, K * b)

for W in (Symmetric, Hermitian), T in (Float32, Float64, ComplexF32, ComplexF64)
    @eval LinearAlgebra.dot(a::AbstractVector, A::$W{$T,KernelMatrix{$T}}, b::AbstractVector) =
        LinearAlgebra.dot(a, A * b)
end

function LinearAlgebra.mul!(C::DeviceArray, A::Lazy, B::DeviceArray)
    K = lazy(A)
    check_product(C, K, B)
    eltype(K) <: Complex && refuse_complex_on_gpu()
    K.diagonal === nothing ||
        throw(ArgumentError("a DeviceArray has no arithmetic, so a diagonal cannot be added to its product"))
    return product!(C, K, B)
end

Base.:*(K::Lazy, B::DeviceArray) = mul!(allocate(eltype(B), [size(K, 1), size(B)[2:end]...], device_view(B)), K, B)
