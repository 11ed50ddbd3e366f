# Symbolic formulas with complex values, as the formula language's operators on interleaved parts.

"""
    ComplexFormula

A [`Formula`](@ref) with complex values. It comes from a variable such as `Vj(:b; complex=true)`, from `cis`,
or from arithmetic with a complex number. It has `+`, `-`, `*`, `/`, whole powers, `inv`, `exp`, `conj`, `real`,
`imag`, `abs`, `abs2`, `angle`, `ifelse`, `sum`, `dot`, `norm`, `vcat`, indexing and [`sqdist`](@ref).

`:Sum`, `:Dense` and `:Diagonal` reduce it to a complex array, and it can be the weight of `:SumSoftMaxWeight`.
"""
struct ComplexFormula
    parts::Formula
end

const AnyFormula = Union{Formula,ComplexFormula}
const AnyOperand = Union{AnyFormula,Number}

real_form(@nospecialize(value)) = value isa ComplexFormula ? value.parts : value

parts_of(z::ComplexFormula) = z.parts
parts_of(f::Formula) = Formula(:Real2Complex, f)
parts_of(number::Number) = Formula(:Concat, real(number), imag(number))

applied(operator::Symbol, @nospecialize(operands...)) = ComplexFormula(Formula(operator, map(parts_of, operands)...))

# A real scalar scales both parts alike, so it need not become complex.
is_real_scalar(@nospecialize(f)) = f isa Real || f isa Formula && dimension(f) == 1

function arithmetic(operator::Symbol, @nospecialize(z), @nospecialize(w))
    operator === :ComplexMult && is_real_scalar(z) && return ComplexFormula(z * parts_of(w))
    operator === :ComplexMult && is_real_scalar(w) && return ComplexFormula(parts_of(z) * w)
    operator === :ComplexDivide && is_real_scalar(w) && return ComplexFormula(parts_of(z) / w)
    return applied(operator, z, w)
end

for (Z, W) in ((ComplexFormula, AnyOperand), (Union{Formula,Number}, ComplexFormula),
               (Formula, Complex), (Complex, Formula))
    for (name, operator) in (:+ => :ComplexAdd, :- => :ComplexSubtract, :* => :ComplexMult, :/ => :ComplexDivide)
        @eval Base.$name(z::$Z, w::$W) = arithmetic($(QuoteNode(operator)), z, w)
    end
    @eval Base.ifelse(condition::Formula, z::$Z, w::$W) =
        ComplexFormula(Formula(:Select, condition, parts_of(z), parts_of(w)))
end

for (Z, W) in ((ComplexFormula, AnyFormula), (Formula, ComplexFormula))
    @eval LinearAlgebra.dot(z::$Z, w::$W) = sum(conj(z) * w)
    @eval sqdist(z::$Z, w::$W) = sqdist(parts_of(z), parts_of(w))
    @eval Base.vcat(z::$Z, w::$W) = applied(:Concat, z, w)
end

for (name, operator) in (:- => :Minus, :conj => :Conj, :exp => :ComplexExp, :sum => :ComplexSum)
    @eval Base.$name(z::ComplexFormula) = applied($(QuoteNode(operator)), z)
end

for (name, operator) in (:real => :ComplexReal, :imag => :ComplexImag, :abs => :ComplexAbs,
                         :abs2 => :ComplexSquareAbs, :angle => :ComplexAngle)
    @eval Base.$name(z::ComplexFormula) = Formula($(QuoteNode(operator)), z.parts)
end

Base.real(f::Formula) = f
Base.conj(f::Formula) = f
Base.complex(f::AnyFormula) = ComplexFormula(parts_of(f))
Base.complex(f::Formula, g::Formula) = f + ComplexFormula(Formula(:Imag2Complex, g))
Base.cis(f::Formula) = ComplexFormula(Formula(:ComplexExp1j, f))
Base.cispi(f::Formula) = cis(π * f)

Base.:+(z::ComplexFormula) = z
Base.inv(z::ComplexFormula) = 1 / z
Base.sum(transform, z::ComplexFormula) = sum(transform(z))
LinearAlgebra.norm(z::ComplexFormula) = LinearAlgebra.norm(z.parts)

function Base.:^(z::ComplexFormula, n::Integer)
    n < 0 && return inv(z^-n)
    n <= 1 && return n == 1 ? z : complex(real(z)^0)
    half = z^(n ÷ 2)
    return iseven(n) ? half * half : half * half * z
end

Base.lastindex(z::ComplexFormula) = dimension(z.parts) ÷ 2
Base.getindex(z::ComplexFormula, place::Integer) = z[place:place]
Base.getindex(z::ComplexFormula, places::AbstractUnitRange{<:Integer}) =
    ComplexFormula(z.parts[2first(checked(places, lastindex(z)))-1:2last(places)])

Base.broadcastable(z::ComplexFormula) = Ref(z)
Base.show(io::IO, z::ComplexFormula) = show(io, z.parts)
