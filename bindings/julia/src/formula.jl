# Symbolic formulas: Julia's operators and functions, as operators of the formula language.

"""
    Formula(operator, arguments...)

An expression in the variables that [`Vi`](@ref), [`Vj`](@ref) and [`Pm`](@ref) make. Its value is
a vector for each pair of points. Arithmetic, comparisons, `&`, `|`, `!` and Base's mathematical
functions act on each component, with or without a dot. `sum`, `minimum`, `maximum`, `argmin`, `argmax`,
`dot`, `cross`, `norm`, `normalize`, `vcat`, indexing and [`sqdist`](@ref) act on the vector.

The constructor applies any other operator of the formula language, as in `Formula(:Erf, f)`. Its
arguments are formulas, numbers and lists of integers, and mean what they do in a formula string.
"""
mutable struct Formula
    const head::String  # an operator, the name of a variable, or a text
    const arguments::Vector  # formulas, numbers and lists of integers
    const category::Symbol  # one of CATEGORIES for a variable, and otherwise :operator or :text
    const dim::Int  # of a variable

    Formula(operator::Symbol, @nospecialize(arguments...)) =
        new(String(operator), Any[operand(a) for a in arguments], :operator, 0)

    global variable(name::Symbol, category::Symbol, dim::Integer) =
        new(ascii_name(name), Any[], category, dim)

    # A formula string in which the names stand for the arguments.
    global text_formula(text::String, names::Vector{String}, arguments::Vector{Formula}) =
        new(text, append!(Any[names], arguments), :text, 0)
end

is_variable(formula::Formula) = !(formula.category in (:operator, :text))

# The formula language has ASCII names only, and Julia's users write σ.
function ascii_name(name::Symbol)
    Base.isidentifier(name) || throw(ArgumentError("\"$name\" is not a name for a variable"))
    return join(isascii(c) && c != '!' ? string(c) : "_u$(string(UInt32(c); base=16))_" for c in String(name))
end

julia_names(text::String) = !occursin("_u", text) ? text :
    replace(text, r"_u[0-9a-f]{2,5}_" => code -> Char(parse(UInt32, code[3:end-1]; base=16)))
julia_name(name::Symbol) = Symbol(julia_names(String(name)))

function operand(@nospecialize(value))
    value isa Formula && return value
    value isa Union{Tuple{Vararg{Integer}},AbstractVector{<:Integer}} && return collect(Int64, value)
    value isa Union{Int64,UInt64} && !is_exact(Float64, value) && return "($value)"  # Text keeps its digits.
    value isa Real || throw(ArgumentError("a $(typeof(value)) cannot be part of a formula"))
    return Float64(value)
end

function declared(name::Symbol, category::Symbol, dim::Integer; integer::Bool=false, complex::Bool=false)
    integer && complex && throw(ArgumentError("$name cannot be both integer and complex"))
    complex && return ComplexFormula(variable(name, category, 2dim))
    return variable(name, integer ? Symbol(:Int, category) : category, dim)
end

"""
    Vi(name::Symbol, dim=1; integer=false, complex=false)

A variable with `dim` components for each row point `i`. Its array is `dim×M`. With `integer` it holds
integers, which stay exact in 64 bits until they meet a float. With `complex` it is a
[`ComplexFormula`](@ref).
"""
Vi(name::Symbol, dim::Integer=1; kind...) = declared(name, :Vi, dim; kind...)

"""
    Vj(name::Symbol, dim=1; integer=false, complex=false)

A variable with `dim` components for each column point `j`. Its array is `dim×N`.
"""
Vj(name::Symbol, dim::Integer=1; kind...) = declared(name, :Vj, dim; kind...)

"""
    KReduce.Vij(name::Symbol, dim=1; integer=false, complex=false)

A variable with `dim` components for each pair. Its array is `dim×N×M`, as the result of `:Dense` is.
"""
Vij(name::Symbol, dim::Integer=1; kind...) = declared(name, :Vij, dim; kind...)

"""
    KReduce.Table(name::Symbol, dim=1) -> Formula

A table, whose array is `dim×K`. For an integer formula `k`, `table[k]` is its column `k`, or NaN if it has none.
"""
Table(name::Symbol, dim::Integer=1) = variable(name, :Table, dim)

"""
    Pm(name::Symbol, dim=1; integer=false, complex=false)

A parameter, the same for all pairs. Its value is a vector of length `dim`, or a number.
"""
Pm(name::Symbol, dim::Integer=1; kind...) = declared(name, :Pm, dim; kind...)

"""
    KReduce.IndexI() -> Formula

The pair's own `i`, counted from 1, as an integer.
"""
IndexI() = Formula(:IndexI)

"""
    KReduce.IndexJ() -> Formula

The pair's own `j`, counted from 1, as an integer.
"""
IndexJ() = Formula(:IndexJ)

"""
    sqdist(f::Formula, g::Formula) -> Formula

The squared Euclidean distance between two vectors.
"""
sqdist(f::Formula, g::Formula) = Formula(:SqDist, f, g)

const Operand = Union{Formula,Real}
const COMPARISONS = (:<, :<=, :>, :>=, :(==), :!=)
const INFIX = (:+, :-, :*, :/, COMPARISONS...)

for (name, operator) in (:- => :Minus, :inv => :Inv, :abs => :Abs, :abs2 => :Square,
                         :sqrt => :Sqrt, :exp => :Exp, :exp2 => :Exp2, :expm1 => :Expm1, :log => :Log,
                         :log1p => :Log1p, :sin => :Sin, :cos => :Cos, :asin => :Asin, :acos => :Acos,
                         :atan => :Atan, :tan => :Tan, :sinh => :Sinh, :cosh => :Cosh, :tanh => :Tanh,
                         :log2 => :Log2, :log10 => :Log10, :floor => :Floor, :ceil => :Ceil, :sum => :Sum,
                         :minimum => :Min, :maximum => :Max)
    @eval Base.$name(f::Formula) = Formula($(QuoteNode(operator)), f)
end

for (name, operator) in ((name => name for name in INFIX if name !== :*)..., :^ => :Powf, :atan => :Atan2,
                         :min => :Minimum, :max => :Maximum)
    @eval Base.$name(f::Formula, g::Operand) = Formula($(QuoteNode(operator)), f, g)
    @eval Base.$name(f::Real, g::Formula) = Formula($(QuoteNode(operator)), f, g)
end

is_bool(f::Formula) = Symbol(f.head) in COMPARISONS
is_bool(number::Real) = number isa Bool

# In Julia, false times anything is 0, even Inf or NaN.
function masked(f::Operand, g::Operand)
    is_bool(f) && return is_bool(g) ? f & g : Formula(:Select, f, g, 0)
    return is_bool(g) ? Formula(:Select, g, f, 0) : Formula(:*, f, g)
end

Base.:*(f::Formula, g::Operand) = masked(f, g)
Base.:*(f::Real, g::Formula) = masked(f, g)

for (name, operator) in (:& => :Minimum, :| => :Maximum, :xor => :NotEqual)
    @eval Base.$name(f::Formula, g::Union{Formula,Bool}) =
        Formula($(QuoteNode(operator)), truth(f), truth(g)) != 0
    @eval Base.$name(f::Bool, g::Formula) = $name(g, f)
end

truth(f::Union{Formula,Bool}) = is_bool(f) ? f :
    throw(ArgumentError("&, |, xor and ! take comparisons, not $f: the dot product is dot(f, g)"))

Base.:!(f::Formula) = truth(f) == 0
Base.:+(f::Formula) = f
Base.sign(f::Formula) = Formula(:Select, f == f, Formula(:Sign, f), f)
Base.sinc(f::Formula) = Formula(:SinXDivX, π * f)
Base.mod(f::Formula, g::Operand) = Formula(:Mod, f, g, 0)
Base.clamp(f::Formula, low::Operand, high::Operand) = Formula(:Clamp, f, low, high)
Base.ifelse(condition::Formula, f::Operand, g::Operand) = Formula(:Select, condition, f, g)
Base.sum(transform, f::Formula) = sum(transform(f))
Base.argmin(f::Formula) = Formula(:ArgMin, f) + 1
Base.argmax(f::Formula) = Formula(:ArgMax, f) + 1
Base.vcat(f::Formula, rest::Operand...) = foldl((f, g) -> Formula(:Concat, f, g), rest; init=f)
Base.getindex(f::Formula, place::Integer) = Formula(:Elem, f, first(checked(place:place, dimension(f))) - 1)
Base.getindex(f::Formula, places::AbstractUnitRange{<:Integer}) =
    Formula(:Extract, f, first(checked(places, dimension(f))) - 1, length(places))
Base.getindex(table::Formula, column::Formula) = Formula(:Lookup, table, column - 1)
Base.lastindex(f::Formula) = dimension(f)
LinearAlgebra.dot(f::Formula, g::Formula) = Formula(:Scalprod, f, g)
LinearAlgebra.cross(f::Formula, g::Formula) = Formula(:Cross, f, g)
LinearAlgebra.normalize(f::Formula) = Formula(:Normalize, f)

# The library would count from 0 in its message.
function checked(places::AbstractUnitRange, dim::Int)
    !isempty(places) && places ⊆ 1:dim && return places
    written = length(places) == 1 ? places[1] : places
    throw(KReduceError(:formula, "a formula with components 1:$dim has no [$written]"))
end

function LinearAlgebra.norm(f::Formula, p::Real=2)
    p >= 1 || throw(ArgumentError("the norm of a formula needs p ≥ 1, not $p"))
    p == 1 && return sum(abs, f)
    p == 2 && return Formula(:Norm2, f)
    return p == Inf ? maximum(abs(f)) : sum(abs(f)^p)^(1 / p)
end

Base.broadcastable(f::Formula) = Ref(f)

# `==` builds a formula, so collections need this.
Base.isequal(f::Formula, g::Formula) = f === g
