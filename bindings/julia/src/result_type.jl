# The type of a result, from the types of the inputs alone, so that the compiler knows it.

# For each result: (:gradient, the input's position), or else its kind and its axes without a batch.
# It is `nothing` for a plan whose saved results have types of their own.
function output_kinds(plan::Plan)
    saves_results(plan) && return nothing
    isempty(plan.gradients) || return Tuple([(:gradient, position) for position in plan.gradients])
    layouts = output_layouts(plan, View[one_point(input) for input in plan.inputs])
    if plan.is_complex
        dim = layouts[1].size[1]
        iseven(dim) || throw(DimensionMismatch("complex values need an even dimension, but the formula has $dim"))
    end
    values = plan.is_complex ? :complex : :values
    kinds = [(layout.eltype <: Integer ? :indices : values, length(layout.size)) for layout in layouts]
    return lists_pairs(plan) ? (:pairs, length(kinds) == 2 ? 0 : last(kinds[3])) : Tuple(kinds)
end

function one_point(input::Input)
    size = [input.dim; ones(Int64, own_axes(input.category) - 1)]
    return View(nothing, C_NULL, nothing, holds_integers(input.category) ? Int64 : Float64, size, packed_strides(size))
end

# What the type of an input says: that of its numbers, its axes as an array, and whether it is one.
struct Traits
    number::DataType
    axes::Int
    is_array::Bool
end

# It is `nothing` where only the value can tell, and for an array that may be on a GPU.
function traits_of(@nospecialize(A))
    A <: Number && return Traits(A, 0, false)
    A <: Tuple && return Traits(Any, 1, false)
    A <: AbstractArray && !may_be_lent(A) || return nothing
    is_list = A <: AbstractVector && eltype(A) <: Point
    T = is_list ? eltype(eltype(A)) : eltype(A)
    return isconcretetype(T) && T <: Number ? Traits(T, ndims(A) + is_list, true) : nothing
end

is_on_host(@nospecialize(A)) = !(A <: DeviceArray || may_be_lent(A))

# The types that the values may have. Beside narrow floats, integer data may need Float64: see precision.jl.
function value_types(categories::Vector{Symbol}, traits::Vector{Traits})
    floats_of(wanted) = DataType[real(each.number) for (category, each) in zip(categories, traits)
                                 if category in wanted && each.is_array && real(each.number) <: AbstractFloat]
    data, others = floats_of((:Vi, :Vj, :Vij, :pair)), floats_of((:Pm, :Table))
    deciding = isempty(data) ? others : data
    (isempty(deciding) || Float64 in deciding) && return DataType[Float64]
    all_halves = !isempty(data) && all(==(Float16), data) &&
                 all(in((Float16, Float32, Float64)), others) && !(:Table in categories)
    all_halves || Float32 in data || all(==(Float32), deciding) || return DataType[]
    fits(category, each) = !(category in (:Vi, :Vj, :Vij, :pair)) ||
                           each.is_array && real(each.number) <: Union{AbstractFloat,SmallInteger}
    narrow = all_halves ? Float16 : Float32
    return all(fits(pair...) for pair in zip(categories, traits)) ? DataType[narrow] : DataType[narrow, Float64]
end

function gradient_type(T::DataType, @nospecialize(A), traits::Traits)
    traits.number <: Number || return Any
    (T === Float16 || T === Float32 && is_half(real(traits.number))) && return Any
    E = traits.number <: Complex ? Complex{T} : T
    A <: Number && return E
    A <: AbstractVector && eltype(A) <: Point || return traits.axes == 0 ? Any : Array{E,traits.axes}
    A <: Slices && return Any
    P = eltype(A)
    return P <: AbstractVector ? Vector{Vector{E}} : isconcretetype(P) ? Vector{NTuple{fieldcount(P),E}} : Any
end

function results_type(T::DataType, @nospecialize(outputs::Tuple), types::Vector{Any}, traits::Vector{Traits},
                      batch::Int)
    if outputs[1] === :pairs
        return PairList{Array{Int64,1 + batch},Vector{Int64},outputs[2] == 0 ? Nothing : Array{T,outputs[2]}}
    end
    found = Any[kind === :gradient ? gradient_type(T, types[n], traits[n]) :
                Array{kind === :indices ? Int64 : kind === :complex ? Complex{T} : T,n + batch}
                for (kind, n) in outputs]
    return length(found) == 1 ? found[1] : Tuple{found...}
end

# The compiler runs this once for each call's types. It gives Any where they do not decide.
Base.@assume_effects :foldable function result_type(inputs::Tuple, outputs, arguments::DataType)
    @nospecialize
    categories, types = Symbol[inputs...], Any[fieldtypes(arguments)...]
    outputs !== nothing && length(types) == length(categories) || return Any
    traits, batch = Traits[], 0
    for (category, A) in zip(categories, types)
        found = traits_of(category === :unused ? Float64 : A)
        found === nothing && return Any
        push!(traits, found)
        batch = max(batch, found.axes - own_axes(category))
    end
    possible = Any[results_type(T, outputs, types, traits, batch) for T in value_types(categories, traits)]
    return isempty(possible) ? Any : Union{possible...}
end

Base.@assume_effects :foldable function bound_result_type(inputs::Tuple, outputs, bound::DataType, arguments::DataType)
    @nospecialize
    types, given = Any[fieldtypes(bound)...], Any[fieldtypes(arguments)...]
    free = findall(==(Nothing), types)
    length(free) == length(given) || return Any
    return result_type(inputs, outputs, Tuple{setindex!(types, given, free)...})
end

# A call that a parameter has moved to Float64 still gives the type of its points.
function as_result(@nospecialize(R), @nospecialize(result))
    result isa R && return result
    return result isa PairList ? R(result.offsets, result.indices, result.values, result.columns) : convert(R, result)
end

# The float type that arrays or numbers of these types give together.
Base.@assume_effects :foldable function promoted_float(arguments::DataType)
    found = Any[]
    for A in fieldtypes(arguments)
        T = eltype(eltype(A))
        T <: Union{AbstractFloat,Complex{<:AbstractFloat}} && push!(found, isconcretetype(T) ? real(T) : Float64)
    end
    return isempty(found) || Float64 in found ? Float64 : Float32
end
