# Describes formulas to the library's expression builder, which checks them and writes their text.

const FormulaOrText = Union{AnyFormula,AbstractString}

# Release 0.1.0 serialised the arguments as a vector of formulas and text.
function arguments_of(node::Formula)
    arguments = node.arguments
    return arguments isa Vector{Any} ? arguments : collect(Any, arguments)::Vector{Any}
end

# Each node once, after its arguments. A sum of many terms is too deep for recursion.
function nodes_of(roots::Vector{Formula})
    nodes, seen = Formula[], IdDict{Formula,Nothing}()
    stack = [(root, false) for root in reverse(roots)]
    while !isempty(stack)
        node, expanded = pop!(stack)
        if expanded
            push!(nodes, node)
        elseif !haskey(seen, node)
            seen[node] = nothing
            push!(stack, (node, true))
            for argument in Iterators.reverse(arguments_of(node))
                argument isa Formula && push!(stack, (argument, false))
            end
        end
    end
    return nodes
end

declaration(variable::Formula) =
    string(variable.head, "=", replace(String(variable.category), "Int" => ""), "(", string(variable.dim), ")",
           holds_integers(variable.category) ? ":int" : "")

const Signature = Tuple{String,Symbol,Int}

# Variables with the same signature are one input.
signature(variable::Formula) = (variable.head, variable.category, variable.dim)

# One for each signature, in order of appearance.
variables_of(roots::Vector{Formula}) = unique(signature, filter(is_variable, nodes_of(roots)))

function variable_id(expression::Ptr{Cvoid}, variable::Formula, added::Vector{Pair{Signature,Int64}})
    for (known, id) in added
        known == signature(variable) && return id
    end
    category = CATEGORIES[variable.category]
    id = @result kr_expression_variable(expression::Ptr{Cvoid}, variable.head::Cstring, category::Int32,
                                        variable.dim::Int64)::Int64
    push!(added, signature(variable) => id)
    return id
end

function add_operator(expression::Ptr{Cvoid}, node::Formula, ids::IdDict{Formula,Int64})
    node.category === :text && return add_text(expression, node, ids)
    arguments = Int64[a isa Formula ? ids[a] : add_literal(expression, a) for a in arguments_of(node)]
    return @result kr_expression_apply(expression::Ptr{Cvoid}, node.head::Cstring, arguments::Ptr{Int64},
                                       length(arguments)::Int64)::Int64
end

function add_text(expression::Ptr{Cvoid}, node::Formula, ids::IdDict{Formula,Int64})
    names, arguments = arguments_of(node)[1]::Vector{String}, Int64[ids[a] for a in arguments_of(node)[2:end]]
    return @result kr_expression_formula(expression::Ptr{Cvoid}, node.head::Cstring, names::Ptr{Cstring},
                                         arguments::Ptr{Int64}, length(arguments)::Int64)::Int64
end

function add_literal(expression::Ptr{Cvoid}, @nospecialize(value))
    value isa Float64 && return @result kr_expression_constant(expression::Ptr{Cvoid}, value::Float64)::Int64
    value isa Vector{Int64} &&
        return @result kr_expression_list(expression::Ptr{Cvoid}, value::Ptr{Int64},
                                          length(value)::Int64)::Int64
    return @result kr_expression_formula(expression::Ptr{Cvoid}, (value::String)::Cstring, C_NULL::Ptr{Cvoid},
                                         C_NULL::Ptr{Cvoid}, 0::Int64)::Int64
end

# Gives `call(kr_expression, ids)`. Each node comes after its arguments, and variables in the inputs' order.
function with_expression(@nospecialize(call), nodes::Vector{Formula})
    expression = @result kr_expression_create()::Ptr{Cvoid}
    try
        ids, variables = IdDict{Formula,Int64}(), Pair{Signature,Int64}[]
        for node in nodes
            ids[node] = is_variable(node) ? variable_id(expression, node, variables) :
                        add_operator(expression, node, ids)
        end
        return call(expression, ids)
    finally
        @ccall library.kr_expression_destroy(expression::Ptr{Cvoid})::Cvoid
    end
end

# The text of each of one or two roots. The second may use the names that the first defines.
function formula_texts(roots::Vector{Formula}, nodes::Vector{Formula})
    return with_expression(nodes) do expression, ids
        weight = length(roots) > 1 ? ids[roots[2]] : 0
        formula, formula2 = Ref{Cstring}(), Ref{Cstring}()
        @call kr_expression_text(expression::Ptr{Cvoid}, ids[roots[1]]::Int64, weight::Int64,
                                 formula::Ref{Cstring}, C_NULL::Ptr{Cstring}, formula2::Ref{Cstring})
        weight == 0 ? [take_text(formula[])] : [take_text(formula[]), take_text(formula2[])]
    end::Vector{String}
end

function dimension(formula::Formula)
    is_variable(formula) && return formula.dim
    return with_expression(nodes_of([formula])) do expression, ids
        @result kr_expression_dim(expression::Ptr{Cvoid}, ids[formula]::Int64)::Int64
    end::Int64
end

function Base.show(io::IO, formula::Formula)
    is_variable(formula) && return print(io, formula.head)
    try
        print(io, only(formula_texts([formula], nodes_of([formula]))))
    catch error
        error isa Union{KReduceError,ArgumentError} || rethrow()
        print(io, "<invalid formula: ", first(split(error.msg, '\n')), ">")
    end
end

# The formula, the aliases and the second formula, as kr_plan_create takes them.
function write_recipe(formula, aliases, formula2)
    @nospecialize
    return write_real_recipe(real_form(formula), Any[real_form(a) for a in alias_list(aliases)], real_form(formula2))
end

function alias_list(@nospecialize(aliases))
    aliases isa AbstractSet && throw(ArgumentError("aliases give the order of the inputs, which a set lacks"))
    return aliases === nothing ? Any[] : aliases isa FormulaOrText ? Any[aliases] : Any[aliases...]
end

function write_real_recipe(@nospecialize(formula), listed::Vector{Any}, @nospecialize(formula2))
    declarations = String[alias_text(alias) for alias in listed]
    roots = Formula[f for f in Any[formula, formula2] if f isa Formula]
    inputs, nodes = Formula[alias for alias in listed if alias isa Formula], nodes_of(roots)
    signatures = map(signature, inputs)
    for node in nodes
        is_variable(node) && length(inputs) == length(listed) && !(signature(node) in signatures) &&
            throw(ArgumentError("the formula uses $(declaration(node)), but the variables " *
                                "listed are [$(join(declarations, ", "))]"))
    end
    texts = isempty(roots) ? String[] : formula_texts(roots, append!(inputs, nodes))
    return (formula isa Formula ? first(texts) : String(formula)::String,
            join(declarations, ", "),
            formula2 isa Formula ? last(texts) : formula2 === nothing ? nothing : String(formula2)::String)
end

function alias_text(@nospecialize(alias))
    alias isa AbstractString && return String(alias)
    alias isa Formula && is_variable(alias) && return declaration(alias)
    throw(ArgumentError("each alias must be a string or a variable, not $(repr(alias))"))
end

# Puts the last expression of a formula in brackets after `before`. Named subexpressions stay in front.
function enclosed(before::String, formula::String, after::String="")
    cut = something(findlast(';', formula), 0)
    return "$(formula[1:cut])$before($(formula[cut+1:end])$after)"
end

const DECLARATION = r"\b(?:Var|V[ijxy]|Vij|Pm|Table)\s*\(\s*(\d+)\s*,[^()]*\)"

# A formula string of a plan with these inputs, with a formula in the place of each that is used.
function substituted(text::String, inputs::Vector, arguments::Vector{Union{Formula,Nothing}})
    names, formulas = String[], Formula[]
    for (position, argument) in enumerate(arguments)
        argument === nothing && continue
        for name in (String(inputs[position].name::Symbol), "_input$(position - 1)")
            '(' in name && continue  # It was declared without a name.
            push!(names, name)
            push!(formulas, argument)
        end
    end
    return text_formula(replace(text, DECLARATION => s"_input\1"), names, formulas)
end
