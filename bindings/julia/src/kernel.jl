# Kernels: scalar functions of two points, with the values of their parameters.

"""
    kernel_formula(name::Symbol, dim; per_coordinate=false, degree=nothing) -> (; formula, aliases)

The text of a kernel from `KReduce.catalogue(:kernels)`, on points `x` and `y` of dimension `dim`.
`per_coordinate` gives each coordinate its own length scale. `degree` is that of `:polynomial`, or
the q of `:piecewise_polynomial`, and the library has a default for each.
"""
function kernel_formula(name::Symbol, dim::Integer; per_coordinate::Bool=false,
                        degree::Union{Integer,Nothing}=nothing)
    formula, aliases = Ref{Cstring}(), Ref{Cstring}()
    @call kr_kernel_formula(name::Cstring, dim::Int64, (per_coordinate ? dim : 1)::Int64,
                            something(degree, DEFAULT)::Int64, formula::Ref{Cstring}, aliases::Ref{Cstring})
    return (formula=take_text(formula[]), aliases=take_text(aliases[]))
end

"""
    Kernel(name::Symbol; parameters..., per_coordinate, coordinates, degree, nu, label, fixed, bounds)
    Kernel(formula; parameters...)

A scalar function of two points, with values for its parameters, for [`KernelMatrix`](@ref),
[`GaussianProcess`](@ref) and [`NystromRidge`](@ref). A fit chooses a parameter that is left out or `nothing`.

A name is `:matern`, `:constant` or one from `KReduce.catalogue(:kernels)`. Each but `:constant` has a length
`scale`, which is a number or has one entry per coordinate, and each can be multiplied by a `variance`. A formula
string calls the points `x` and `y`. A [`Formula`](@ref) has one `Vi`, one `Vj` and any number of `Pm`.

- `coordinates` are those of the points that it acts on. `per_coordinate` gives each its own scale.
- `nu` is the smoothness of `:matern`, and `degree` that of a polynomial. They are not fitted.
- `fixed` names the parameters that a Gaussian process keeps, or is `true` for all that are given.
- `bounds` gives any of them a range, as in `bounds=(; scale=(0.1, nothing))`.

Kernels add, multiply and take whole powers, and a number stands for a `:constant`. Among several, a kernel's
parameters are called `gaussian_scale`, then `gaussian2_scale` and so on, unless it has a `label` to begin them.
Those of formulas begin with `formula_`, `formula2_` and so on.

`kernel(a, b)` is its value at two points. For matrices or lists of points it is the dense matrix.

```julia
Kernel(:matern52; scale=[0.1, 0.2, 0.4])
Kernel("1 / (1 + SqDist(x, y) / s)"; s=0.5)
Kernel(:matern; nu=1.5, coordinates=1:2) + 2 * Kernel(:periodic; period=12, coordinates=3, label=:year)
```
"""
abstract type Kernel end

const Parameters = Vector{Pair{Symbol,Any}}

struct NamedKernel <: Kernel
    name::Union{Symbol,Nothing}  # nothing for a model's default
    parameters::Parameters
    per_coordinate::Union{Bool,Nothing}
    coordinates::Vector{Int64}  # empty for all
    order::Union{Int,Float64,Nothing}  # the degree, or nu
    label::Union{Symbol,Nothing}
    fixed::Vector{Symbol}
    bounds::Parameters
end

struct FormulaKernel <: Kernel
    source::Union{String,Formula}
    parameters::Parameters
end

struct CompositeKernel <: Kernel
    operation::Symbol  # :+, :* or :^
    left::Kernel
    right::Union{Kernel,Int}
end

const DEFAULT_KERNEL = NamedKernel(nothing, [], nothing, [], nothing, nothing, [], [])

# From keywords, a named tuple, a dictionary or pairs. Arrays are copied, so that a kernel never changes.
function parameter_list(@nospecialize(given))
    listed = given isa NamedTuple ? pairs(given) : given isa Pair ? (given,) : given
    list = Parameters()
    for entry in listed
        entry isa Pair || throw(ArgumentError("bounds must give a (lowest, highest) by name, as (; scale=(1, 2)) does"))
        push!(list, Symbol(first(entry)) => own_copy(last(entry)))
    end
    return list
end

name_list(@nospecialize(names)) =
    names isa Union{Symbol,AbstractString} ? [Symbol(names)] : Symbol[Symbol(n) for n in names]

function Kernel(name::Symbol; per_coordinate::Union{Bool,Nothing}=nothing, coordinates=nothing,
                degree::Union{Integer,Nothing}=nothing, nu::Union{Real,Nothing}=nothing,
                label::Union{Symbol,AbstractString,Nothing}=nothing, fixed=(), bounds=(), keywords...)
    @nospecialize
    nu === nothing || name === :matern || throw(ArgumentError("only :matern takes nu, and this kernel is :$name"))
    degree === nothing || name !== :matern || throw(ArgumentError(":matern takes nu, not a degree"))
    parameters = parameter_list(keywords)
    given = Symbol[first(parameter) for parameter in parameters if last(parameter) !== nothing]
    kept = fixed isa Bool ? given[fill(fixed, length(given))] : name_list(fixed)
    for each in setdiff(kept, given)
        throw(ArgumentError("the :$name kernel has no value to fix $each at"))
    end
    order = nu !== nothing ? Float64(nu) : degree === nothing ? nothing : Int(degree)
    kernel = NamedKernel(name, parameters, per_coordinate, coordinate_list(coordinates), order,
                         label === nothing ? nothing : Symbol(label), kept, parameter_list(bounds))
    composite_recipe(kernel, nothing, nothing, Symbol[])  # An unknown name fails here.
    return kernel
end

function coordinate_list(@nospecialize(coordinates))
    coordinates === nothing && return Int64[]
    list = Any[coordinates...]
    !isempty(list) && all(c -> c isa Integer && !(c isa Bool) && c >= 1, list) && allunique(list) ||
        throw(ArgumentError("coordinates must be distinct integers from 1 up, not $(repr(coordinates))"))
    return Vector{Int64}(list)
end

function Kernel(formula::Union{Formula,AbstractString}; parameters...)
    @nospecialize
    return FormulaKernel(formula isa Formula ? formula : String(formula), parameter_list(parameters))
end

as_kernel(kernel::Kernel) = kernel
as_kernel(number::Real) = number >= 0 ? Kernel(:constant; variance=number) :
                          throw(ArgumentError("a number in a kernel is a variance, and cannot be $number"))

for operation in (:+, :*), (A, B) in ((Kernel, Union{Kernel,Real}), (Real, Kernel))
    @eval Base.$operation(a::$A, b::$B) = CompositeKernel($(QuoteNode(operation)), as_kernel(a), as_kernel(b))
end

Base.:/(kernel::Kernel, number::Real) = inv(number) * kernel
Base.:^(kernel::Kernel, n::Integer) =
    n >= 1 ? CompositeKernel(:^, kernel, Int(n)) :
    throw(ArgumentError("the power of a kernel must be 1 or more, not $n"))
Base.literal_pow(::typeof(^), kernel::Kernel, ::Val{n}) where {n} = kernel^n

const OnePoint = Union{Real,Tuple{Vararg{Real}},AbstractVector{<:Real}}

function (kernel::Kernel)(a::OnePoint, b::OnePoint)
    T = promoted_float(Tuple{typeof(a),typeof(b)})
    return only(kernel_values(kernel, reshape([a...], :, 1), reshape([b...], :, 1), T)::Matrix{T})
end

function (kernel::Kernel)(x, y=nothing)
    T = promoted_float(Tuple{typeof(x),typeof(something(y, x))})
    return kernel_values(kernel, x, something(y, x), T)::Matrix{T}
end

function kernel_values(kernel::Kernel, x, y, T::DataType)
    @nospecialize
    return convert(Matrix{T}, kernel_matrix(kernel, x, y, Options())[:, :])
end

Base.broadcastable(kernel::Kernel) = Ref(kernel)

settings_text(settings::Parameters) =
    isempty(settings) ? "" : "; " * join(["$name=$(repr(value))" for (name, value) in settings], ", ")

Base.show(io::IO, kernel::FormulaKernel) =
    print(io, "Kernel(", repr(kernel.source), settings_text(kernel.parameters), ")")

function Base.show(io::IO, kernel::NamedKernel)
    form = Parameters([(kernel.name === :matern ? :nu : :degree) => kernel.order,
                       :per_coordinate => kernel.per_coordinate,
                       :coordinates => kernel.coordinates, :label => kernel.label, :fixed => kernel.fixed,
                       :bounds => (; kernel.bounds...)])
    filter!(setting -> !(last(setting) in (nothing, [], (;))), form)
    print(io, "Kernel(", repr(kernel.name), settings_text([kernel.parameters; form]), ")")
end

function Base.show(io::IO, kernel::CompositeKernel)
    is_looser(part) = part isa CompositeKernel &&
                      (kernel.operation === :^ || kernel.operation === :* && part.operation === :+)
    left, right = (is_looser(part) ? "($part)" : string(part) for part in (kernel.left, kernel.right))
    print(io, left, kernel.operation === :^ ? "^" : " $(kernel.operation) ", right)
end
