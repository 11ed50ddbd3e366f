# The formula of a kernel on points of some dimension. The library writes it, and names the parameters.

struct Recipe
    formula::String
    aliases::String  # the two points, and then the parameters
    parameters::Parameters  # This and the rest have the whole names.
    fixed::Vector{Symbol}
    bounds::Parameters
    named::Vector{Symbol}  # the parameters that belong to named kernels
end

# The kernels that this is made of, from left to right.
parts(kernel::Kernel) = Kernel[kernel]
parts(kernel::CompositeKernel) = kernel.right isa Int ? parts(kernel.left) : [parts(kernel.left); parts(kernel.right)]

is_named(@nospecialize(kernel::Kernel)) = all(part -> part isa NamedKernel, parts(kernel))

parameter_length(@nospecialize(value)) = value === nothing ? 0 : length(value)::Int

# `kind` is that of the model that will be fitted, if any. `bounded` names what that fit has bounds for.
function recipe_of(@nospecialize(kernel::Kernel), dim::Int, kind::Union{String,Nothing}=nothing,
                   bounded::Vector{Symbol}=Symbol[])
    kernel isa FormulaKernel && return Recipe(formula_recipe(kernel, dim)..., kernel.parameters, [], [], [])
    kernel isa NamedKernel && kernel.name === nothing || return composite_recipe(kernel, dim, kind, bounded)::Recipe
    formula, aliases = Ref{Cstring}(), Ref{Cstring}()
    @call kr_kernel_choose(text_or_null(kind)::Cstring, C_NULL::Cstring, dim::Int64, DEFAULT::Int64, DEFAULT::Int64,
                           C_NULL::Ptr{Cstring}, C_NULL::Ptr{Int64}, 0::Int64, C_NULL::Ptr{Cstring},
                           formula::Ref{Cstring}, aliases::Ref{Cstring})
    return Recipe(take_text(formula[]), take_text(aliases[]), [], [], [], bounded)
end

function formula_recipe(kernel::FormulaKernel, dim::Int)::Tuple{String,String}
    source = kernel.source
    if source isa String
        declared = String["$(ascii_name(name))=Pm($(max(1, parameter_length(value))))"
                          for (name, value) in kernel.parameters]
        return source, join(["x=Vi($dim)"; "y=Vj($dim)"; declared], ", ")
    end
    found = variables_of([source])
    i, j, parameters = (filter(v -> v.category === category, found) for category in (:Vi, :Vj, :Pm))
    length(i) == length(j) == 1 ||
        throw(ArgumentError("a kernel has one Vi and one Vj, but this has $(length(i)) and $(length(j))"))
    return write_recipe(source, append!(i, j, parameters), nothing)[1:2]
end

# The kr_covariances of a kernel, with the whole last.
mutable struct Covariances
    const pointers::Vector{Ptr{Cvoid}}
    formulas::Int
end

function add_covariance!(made::Covariances, @nospecialize(kernel::Kernel))::Ptr{Cvoid}
    pointer = if kernel isa CompositeKernel
        left, right = add_covariance!(made, kernel.left), kernel.right
        if right isa Int
            @result kr_covariance_power(left::Ptr{Cvoid}, right::Int64)::Ptr{Cvoid}
        elseif kernel.operation === :+
            @result kr_covariance_add(left::Ptr{Cvoid}, add_covariance!(made, right)::Ptr{Cvoid})::Ptr{Cvoid}
        else
            @result kr_covariance_multiply(left::Ptr{Cvoid}, add_covariance!(made, right)::Ptr{Cvoid})::Ptr{Cvoid}
        end
    elseif kernel isa NamedKernel
        create_part(kernel)
    else  # A constant keeps the place of a formula, which then stands in for its variance.
        label = Symbol(:formula, (made.formulas += 1) == 1 ? "" : made.formulas)
        create_part(NamedKernel(:constant, [], nothing, [], nothing, label, [], []))
    end
    return last(push!(made.pointers, pointer))
end

function create_part(kernel::NamedKernel)
    label = kernel.label === nothing ? C_NULL : ascii_name(kernel.label)
    columns, order = kernel.coordinates .- 1, something(kernel.order, DEFAULT)
    scale_dim = kernel.per_coordinate === nothing ? DEFAULT : kernel.per_coordinate ? 0 : 1
    return @result kr_covariance_create(kernel.name::Cstring, label::Cstring, columns::Ptr{Int64},
                                        length(columns)::Int64, scale_dim::Int64, order::Float64)::Ptr{Cvoid}
end

# Without a dimension, this only checks the kernel.
function composite_recipe(@nospecialize(kernel::Kernel), dim::Union{Int,Nothing}, kind::Union{String,Nothing},
                          bounded::Vector{Symbol})
    made = Covariances([], 0)
    try
        whole = add_covariance!(made, kernel)
        return dim === nothing ? nothing : write_composite(whole, parts(kernel), dim, kind, bounded)
    finally
        for pointer in made.pointers
            @ccall library.kr_covariance_destroy(pointer::Ptr{Cvoid})::Cvoid
        end
    end
end

function write_composite(whole::Ptr{Cvoid}, kernels::Vector{Kernel}, dim::Int, kind::Union{String,Nothing},
                         bounded::Vector{Symbol})
    parameters, fixed, bounds, formulas = Parameters(), Symbol[], Parameters(), Pair{String,FormulaKernel}[]
    for (n, part) in enumerate(kernels)
        prefix = julia_names(unsafe_string(@result kr_covariance_prefix(whole::Ptr{Cvoid}, (n - 1)::Int64)::Cstring))
        append!(parameters, [Symbol(prefix, name) => value for (name, value) in part.parameters::Parameters])
        if part isa NamedKernel
            all(<=(dim), part.coordinates) ||
                throw(DimensionMismatch("the $(something(part.label, part.name)) kernel acts on coordinate " *
                                        "$(maximum(part.coordinates)), but the points have $dim"))
            append!(fixed, Symbol.(prefix, part.fixed))
            append!(bounds, [Symbol(prefix, name) => range for (name, range) in part.bounds])
        else
            push!(formulas, prefix => part)
        end
    end
    # A variance that has bounds is one that the user expects.
    listed = copy(parameters)
    for name in (kind == "gp" ? append!(Symbol[name for (name, _) in bounds], bounded) : Symbol[])
        any(known -> first(known) === name, listed) || push!(listed, name => nothing)
    end
    names = String[ascii_name(name) for (name, _) in listed]
    lengths = Int64[parameter_length(value) for (_, value) in listed]
    formula, aliases = Ref{Cstring}(), Ref{Cstring}()
    @call kr_covariance_text(whole::Ptr{Cvoid}, text_or_null(kind)::Cstring, dim::Int64, names::Ptr{Cstring},
                             lengths::Ptr{Int64}, length(names)::Int64, formula::Ref{Cstring}, aliases::Ref{Cstring})
    texts = take_text(formula[]), take_text(aliases[])
    isempty(formulas) || (texts = with_formulas(texts..., formulas, dim))
    named = Symbol[name for (name, _) in listed if !any(f -> startswith(String(name), first(f)), formulas)]
    return Recipe(texts..., parameters, fixed, bounds, named)
end

variable(input::Input, prefix::String="") = variable(Symbol(prefix, input.name), input.category, input.dim)

# Puts each formula, on the same points, in the place of the variance with its prefix.
function with_formulas(formula::String, aliases::String, formulas::Vector{Pair{String,FormulaKernel}}, dim::Int)
    inputs = cached_plan(formula, aliases).inputs
    arguments = Union{Formula,Nothing}[variable(input) for input in inputs]
    for (prefix, part) in formulas
        text, own_aliases = formula_recipe(part, dim)
        own = cached_plan(text, own_aliases).inputs
        own[1].dim == dim ||
            throw(DimensionMismatch("$part takes points of dimension $(own[1].dim), but they have $dim"))
        place = something(findfirst(input -> input.name === Symbol(prefix, :variance), inputs))
        renamed = Formula[variable(input, prefix) for input in own[3:end]]
        arguments[place] = substituted(text, own, append!(arguments[1:2], renamed))
    end
    whole = substituted(formula, inputs, arguments)
    return write_recipe(whole, variables_of([whole]), nothing)[1:2]
end

plan_of(recipe::Recipe) = cached_plan(recipe.formula, recipe.aliases)

parameter_names(plan::Plan) = Symbol[julia_name(input.name) for input in plan.inputs[3:end]]

# The value of each parameter of the plan, in order, or `nothing` where the kernel gives none.
function parameter_values(recipe::Recipe)
    names = parameter_names(plan_of(recipe))
    values = Vector{Any}(nothing, length(names))
    for (name, value) in recipe.parameters
        position = findfirst(==(name), names)
        position === nothing &&
            throw(ArgumentError("the kernel has no parameter $name: it has ($(join(names, ", ")))"))
        values[position] = value
    end
    return values
end

function required_values(recipe::Recipe)
    values = parameter_values(recipe)
    missed = findfirst(isnothing, values)
    missed === nothing ||
        throw(ArgumentError("the kernel needs a value for $(parameter_names(plan_of(recipe))[missed])"))
    return values
end

# Points as a matrix or a vector.
function point_array(@nospecialize(given), name::String, dim::Int=1)
    x = as_array(given, name, dim)
    x isa Union{AbstractArray,DeviceArray} && 1 <= ndims(x) <= 2 ||
        throw(ArgumentError("$name must be a matrix with a point in each column, or a vector of points, " *
                            "not a $(typeof(given))"))
    return x
end

point_dim(@nospecialize(x))::Int = is_vector(x) ? 1 : size(x, 1)
