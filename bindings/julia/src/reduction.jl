# Making, differentiating, describing and saving reductions. Running them is in evaluate.jl.

"""
    Reduction(formula, aliases, reduction=:Sum; over=:j, k=nothing, formula2=nothing, complex=false)

A function that computes `out[:, i] = Reduce_j F(x[:, i], y[:, j])` without storing the matrix. It
serves any sizes, in `Float32` or `Float64`. It never changes, so tasks and threads may share it.

- `formula` is F, as a string or a [`Formula`](@ref).
- `aliases` lists the inputs in order: a string such as `"x=Vi(3), y=Vj(3), s=Pm(1)"`, or a vector or
  tuple of such strings or of variables.
- `reduction` is a name such as `:Sum`, `:LogSumExp` or `:ArgKMin`.
- `over` is the index that is reduced, `:j` or `:i`.
- `k` is how many terms the KMin and KMax families keep.
- `formula2` is the weight of an exponential reduction, or the values of `:Where`.
- `complex` reads the result of a string as pairs of a real and an imaginary part. A symbolic formula needs no telling.

# Calling it

    op(inputs...; ranges, devices, threads, memory_budget, prune=true, tolerance=0, progress, ...)

A `Vi(d)` input is `d×M`, a `Vj(d)` is `d×N` and a `Pm(d)` has length `d`. Where `d` is 1, a vector or a
number will do. Points may also be a vector of tuples or of vectors, and a complex entry counts as two
components. A `Table(d)` is `d×K`, and a `Vij(d)` is always `d×N×M`. Further dimensions are a batch.
The result is `D×M`, for a formula of dimension `D`: values, indices, or a tuple of both. `:Where` gives a
[`PairList`](@ref). See also [`evaluate!`](@ref), [`vjp`](@ref) and [`jvp`](@ref).

`write(file, op)` saves it in a form that `read(file, Reduction)` and the other languages read.

```julia-repl
julia> op = Reduction("Exp(-SqDist(x, y)) * b", "x=Vi(2), y=Vj(2), b=Vj(1)");

julia> op(zeros(2, 1), zeros(2, 2), [1, 2])
1×1 Matrix{Float64}:
 3.0
```
"""
abstract type Reduction end

# The parameters tell the compiler what a call gives: see result_type.jl.
struct TypedReduction{Inputs,Outputs} <: Reduction
    plan::Plan
end

function Reduction(plan::Plan)
    categories = Tuple(Symbol[input.category for input in plan.inputs])
    return TypedReduction{categories,output_kinds(plan)}(plan)::Reduction
end

plan_of(@nospecialize(op::Reduction)) = getfield(op, :plan)::Plan

function Reduction(@nospecialize(formula::FormulaOrText), @nospecialize(aliases=nothing),
                   reduction::Union{Symbol,AbstractString}=:Sum; over::Symbol=:j, k::Union{Integer,Nothing}=nothing,
                   formula2::Union{FormulaOrText,Nothing}=nothing, complex::Bool=false)
    over in (:i, :j) || throw(ArgumentError("over must be :i or :j, not :$over"))
    name, is_linear = Symbol(reduction), Symbol(reduction) in (:Sum, :Dense, :Diagonal)
    is_complex = complex || formula isa ComplexFormula || formula2 isa ComplexFormula
    !is_complex || is_linear || name in (:SumSoftMaxWeight, :SoftMax) && !(formula isa ComplexFormula) ||
        throw(ArgumentError("$name takes real values: use real, imag or abs"))
    text, declarations, text2 = write_recipe(formula, aliases, formula2)
    handle = create_plan(text, declarations, name, over, Int64(something(k, 0)), text2)
    plan = Plan(handle, Int[], is_complex)
    append!(plan.complex_inputs, Int[position_of(plan, a) for a in alias_list(aliases) if a isa ComplexFormula])
    return Reduction(plan)
end

"""
    vjp(op::Reduction, variables...) -> Reduction

The reverse derivative in a variable, which is given by name, by position or as itself. It takes the
inputs and ranges of `op` and then a cotangent shaped like the values, and gives the gradient, shaped
like the variable's input. In several variables it gives a tuple of gradients, which share their
passes. It can be differentiated again, with a cotangent for each gradient.
"""
function vjp(op::Reduction, variable::VariableKey, others::VariableKey...)
    @nospecialize
    plan = plan_of(op)
    return Reduction(reverse_derivative(plan, Int[position_of(plan, each) for each in Any[variable, others...]]))
end

"""
    jvp(op::Reduction, variable) -> Reduction

The forward derivative in a variable. It takes the inputs and ranges of `op` and then a tangent shaped
like the variable's input, and gives the change in the values.
"""
jvp(@nospecialize(op::Reduction), variable::VariableKey) =
    Reduction(forward_derivative(plan_of(op), position_of(plan_of(op), variable)))

"""
    KReduce.saving(op::Reduction) -> Reduction

Gives the values of `op`, and then what its derivatives would recompute, such as a selection's indices.
Its own derivatives take those between the inputs and the cotangent, and so need one pass less.
"""
function saving(@nospecialize(op::Reduction))
    plan = plan_of(op)
    return Reduction(derived(plan, (@result kr_plan_saving(plan.handle::Ptr{Cvoid})::Ptr{Cvoid}), Bool[]))
end

"""
    KReduce.variables(op::Reduction)

The `name`, `category` and `dim` of each input, in order. The category is `:Vi`, `:Vj`, `:Vij`, `:Pm` or
`:Table`; `:IntVi` and so on for one that is declared `:int`; `:pair` for a cotangent of a selection or of
`:Dense`; `:indices` for those that a selection saved; or `:unused` for a position that nothing declares.
"""
variables(@nospecialize(op::Reduction)) = copy(plan_of(op).inputs)

const Float = Union{Type{Float32},Type{Float64}}

"""
    KReduce.compile(op::Reduction, T=Float64; options...)

Compiles now the kernels that calls on arrays of `T` would otherwise compile later.
"""
function compile(@nospecialize(op::Reduction), T::Float=Float64; options...)
    handle = plan_of(op).handle
    with_options(to_options(options)) do pointer
        @call kr_plan_compile(handle::Ptr{Cvoid}, (8 * sizeof(T))::Int32, pointer::Ptr{Cvoid})
    end
end

"""
    KReduce.explain(op::Reduction, T=Float64; part=nothing, options...) -> String

The simplified `:formula`, whether the `:far_field` applies, the `:schedule` and the generated `:source`,
or the one that `part` names.
"""
function explain(@nospecialize(op::Reduction), T::Float=Float64; part::Union{Symbol,Nothing}=nothing, options...)
    handle = plan_of(op).handle
    return with_options(to_options(options)) do pointer
        take_text(@result kr_plan_explain(handle::Ptr{Cvoid}, text_or_null(part)::Cstring,
                                          (8 * sizeof(T))::Int32, pointer::Ptr{Cvoid})::Cstring)
    end::String
end

"""
    KReduce.to_text(op::Reduction) -> String

Text that [`from_text`](@ref) reads back in every later release, as do the other languages' packages.
"""
to_text(@nospecialize(op::Reduction)) = plan_of(op).handle.saved.text

"""
    KReduce.from_text(text; complex=false) -> Reduction

Makes a reduction again from the result of [`to_text`](@ref). The text does not say whether the values
are complex, so `complex` does.
"""
from_text(text::AbstractString; complex::Bool=false) =
    Reduction(Plan(Handle{SavedPlan}(restore(SavedPlan(text))), Int[], complex))

Base.write(io::IO, @nospecialize(op::Reduction)) = write(io, to_text(op))

function Base.read(io::IO, ::Type{Reduction})
    text = read(io, String)
    '\0' in text && throw(KReduceError(:format, "this is not a saved reduction, which is text"))
    return from_text(text)
end

Base.broadcastable(op::Reduction) = Ref(op)

Base.show(io::IO, @nospecialize(op::Reduction)) = show_plan(io, plan_of(op))

function show_plan(io::IO, plan::Plan)
    recipe = split(chomp(plan.handle.saved.text), '\n')[2:end-1]  # without the format's version and checksum
    print(io, "Reduction(", join(recipe, ", "), ")")
end
