# A lazy matrix, and how it is made. The other kernel_*.jl files and solve.jl have what it does.

const Entry = Union{Float32,Float64,ComplexF32,ComplexF64}

"""
    KernelMatrix(kernel::Kernel, x, y=x; options...)
    KernelMatrix(formula, aliases, inputs...; complex=false, options...)

The matrix `K[i, j] = kernel(x[:, i], y[:, j])`, or that of any scalar formula, which is never stored.
It keeps copies of its arrays, so it never changes. The options, `ranges` among them, are those of a call to
a [`Reduction`](@ref), and apply to every use of the matrix.

`*`, `mul!`, `\\`, `ldiv!`, `dot`, `sum`, `maximum`, `minimum`, `findmax`, `findmin`, `norm`, `tr` and `diag` take
memory in proportion to the points, also within `Symmetric` or `Hermitian`. `K'`, `c * K`, `K + L`, `K + α*I`,
`K + Diagonal(v)` and `view(K, rows, columns)` are lazy too. `K[rows, columns]` computes just that block, and
`Matrix(K)` and broadcasting compute every entry.
"""
struct KernelMatrix{T<:Entry} <: AbstractMatrix{T}
    formula::String
    aliases::String
    inputs::Vector{Any}
    size::Dims{2}
    transposed::Bool  # whether rows go with j
    factor::Union{Real,Nothing}
    diagonal::Union{Real,Vector,Nothing}  # real, and added after the factor
    options::Options
    symmetric::Bool  # whether it is known to be real and symmetric
    panels::Panels{T}

    function KernelMatrix{T}(formula, aliases, inputs, size, transposed, factor, diagonal, options, symmetric) where {T}
        @nospecialize
        rounded(value) = value === nothing ? nothing : value isa Real ? real(T)(value) : Vector{real(T)}(value)
        return new{T}(formula, aliases, inputs, size, transposed, rounded(factor), rounded(diagonal), options,
                      symmetric, Panels{T}(Panel{T}[]))
    end
end

# LinearAlgebra's wrappers that read one triangle.
const Mirrored{T} = Union{Symmetric{T,KernelMatrix{T}},Hermitian{T,KernelMatrix{T}}}
const Lazy{T} = Union{KernelMatrix{T},Mirrored{T}}

function KernelMatrix(kernel::Kernel, x, y=x; options...)
    K = kernel_matrix(kernel, x, y, to_options(options))
    is_double = promoted_float(Tuple{typeof(x),typeof(y)}) === Float64 && eltype(eltype(x)) <: AbstractFloat
    return K::(is_double ? KernelMatrix{Float64} : Union{KernelMatrix{Float32},KernelMatrix{Float64}})
end

function kernel_matrix(kernel::Kernel, given_x, given_y, options::Options)
    @nospecialize
    x = point_array(given_x, "x")
    y = given_y === given_x ? x : point_array(given_y, "y", point_dim(x))
    recipe = recipe_of(kernel, point_dim(x))
    plan, inputs = plan_of(recipe), Any[x, y]
    for (input, value) in zip(plan.inputs[3:end], required_values(recipe))
        push!(inputs, value isa Real ? fill(value, input.dim) : value)  # A number stands for every component.
    end
    K = kernel_matrix(recipe.formula, recipe.aliases, inputs, Int[], false, options)
    is_symmetric = is_named(kernel) && is_same(K.inputs[1], K.inputs[2]) &&
                   is_same(ranges_of(K), ranges_of(transpose(K)))
    return is_symmetric ? changed(K; symmetric=true) : K
end

function KernelMatrix(formula::FormulaOrText, aliases, inputs...; complex::Bool=false, options...)
    @nospecialize
    text, declarations, _ = write_recipe(formula, aliases, nothing)
    plan = cached_plan(text, declarations, :Dense)
    complex_inputs = Int[position_of(plan, alias) for alias in alias_list(aliases) if alias isa ComplexFormula]
    return kernel_matrix(text, declarations, Any[inputs...], complex_inputs, complex || formula isa ComplexFormula,
                         to_options(options))
end

function kernel_matrix(formula::String, aliases::String, given::Vector{Any}, complex_inputs::Vector{Int},
                       is_complex::Bool, options::Options)
    dense = cached_plan(formula, aliases, :Dense)
    values = arrays_of(dense, given, complex_inputs)
    T = float_type(dense, values)
    views = input_views(dense, values, T)
    dim, columns, rows, batch... = output_layout(dense, views, 1).size
    dim == 1 + is_complex ||
        throw(DimensionMismatch("the formula of a matrix must have dimension $(1 + is_complex), not $dim"))
    isempty(batch) || throw(DimensionMismatch("the inputs of a matrix cannot have batch dimensions"))
    copies = IdDict{Any,Any}()  # Points that are given twice are kept once.
    inputs = Any[get!(() -> own_copy(borrowed(view.owner)), copies, view.owner) for view in views]
    check_ranges(formula, aliases, views, copy(options))
    return KernelMatrix{is_complex ? Complex{T} : T}(formula, aliases, inputs, (rows, columns), false, nothing, nothing,
                                                     options, false)
end

# Entries and sums of matrices read the ranges in Julia, so the library must pass them first.
function check_ranges(formula::String, aliases::String, inputs::Vector{View}, options::Options)
    ranges = take_ranges!(options)
    ranges isa Handle || return
    plan = cached_plan(formula, aliases)
    outputs = output_layouts(plan, inputs)
    with_options(options) do pointer
        @result kr_plan_memory(plan.handle::Ptr{Cvoid}, inputs::Ptr{Buffer}, length(inputs)::Int64,
                               ranges::Ptr{Cvoid}, outputs::Ptr{Buffer}, length(outputs)::Int64,
                               pointer::Ptr{Cvoid})::Int64
    end
    return
end

function changed(K::KernelMatrix; factor=K.factor, diagonal=K.diagonal, symmetric::Bool=K.symmetric)
    @nospecialize
    T = eltype(K)
    S = fits_float32(factor, false) && fits_float32(diagonal, false) ? T : promote_type(T, Float64)
    return KernelMatrix{S}(K.formula, K.aliases, K.inputs, K.size, K.transposed, factor, diagonal, K.options, symmetric)
end

is_same(@nospecialize(a), @nospecialize(b))::Bool =
    a === b || typeof(a) === typeof(b) && (a isa Array ? a == b : a isa Ranges && range_arrays(a) == range_arrays(b))

# The ranges between the rows and the columns, or nothing.
function ranges_of(@nospecialize(K::KernelMatrix))
    ranges = get(K.options, :ranges, nothing)::Union{Ranges,Nothing}
    return ranges === nothing || !K.transposed ? ranges : Ranges(range_arrays(ranges)[4:6]...)
end

mismatch(K::AbstractMatrix, other::String, @nospecialize(array)) =
    throw(DimensionMismatch("the kernel matrix has size $(size(K)), but $other has size $(size(array))"))

Base.size(K::KernelMatrix) = K.size

Base.transpose(K::KernelMatrix{T}) where {T} =
    KernelMatrix{T}(K.formula, K.aliases, K.inputs, reverse(K.size), !K.transposed, K.factor, K.diagonal,
                    K.options, K.symmetric)

Base.show(io::IO, K::KernelMatrix) = print(io, summary(K), " of ", julia_names(K.formula))
Base.show(io::IO, ::MIME"text/plain", K::KernelMatrix) = show(io, K)

# The formula of the entries without the diagonal, and its inputs.
function scaled_formula(@nospecialize(K::KernelMatrix))
    K.factor === nothing && return K.formula, copy(K.inputs)
    return enclosed("Pm($(length(K.inputs)), 1) * ", K.formula), push!(copy(K.inputs), K.factor)
end
