# Writes formulas as the text that the library reads.

const FormulaOrText = Union{Formula,AbstractString}

# A longer subexpression gets a name, which bounds the nesting and keeps messages readable.
const LONGEST_INLINE = 200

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
            for argument in reverse(node.arguments)
                argument isa Formula && push!(stack, (argument, false))
            end
        end
    end
    return nodes
end

declaration(variable::Formula) = "$(variable.head)=$(variable.category)($(variable.dim))"

# One for each declaration, in order of appearance.
variables_of(roots::Vector{Formula}) = unique(declaration, filter(is_variable, nodes_of(roots)))

# The definitions of the named subexpressions, and the expression for each root.
function write_formulas(roots::Vector{Formula})
    texts, definitions = IdDict{Formula,String}(), String[]
    for node in nodes_of(roots)
        arguments = String[a isa Formula ? texts[a] : a for a in node.arguments]
        text = is_variable(node) ? node.head :
               Symbol(node.head) in INFIX ? "($(join(arguments, " $(node.head) ")))" :
               "$(node.head)($(join(arguments, ", ")))"
        if length(text) > LONGEST_INLINE
            name = "_kr$(length(definitions) + 1)"
            push!(definitions, "$name = $text; ")
            text = name
        end
        texts[node] = text
    end
    return join(definitions), String[texts[root] for root in roots]
end

function Base.show(io::IO, formula::Formula)
    definitions, texts = write_formulas([formula])
    print(io, definitions, only(texts))
end

# The formula, the aliases and the second formula, as kr_plan_create takes them.
function write_recipe(@nospecialize(formula), @nospecialize(aliases), @nospecialize(formula2))
    aliases isa AbstractSet && throw(ArgumentError("aliases give the order of the inputs, which a set lacks"))
    listed = aliases === nothing ? Any[] : aliases isa FormulaOrText ? Any[aliases] : Any[aliases...]
    declarations = String[alias_text(alias) for alias in listed]
    roots = Formula[f for f in Any[formula, formula2] if f isa Formula]
    for variable in variables_of(roots)
        all(alias -> alias isa Formula, listed) && !(declaration(variable) in declarations) &&
            throw(ArgumentError("the formula uses $(declaration(variable)), but the variables " *
                                "listed are [$(join(declarations, ", "))]"))
    end
    definitions, texts = write_formulas(roots)
    return (definitions * (formula isa Formula ? first(texts) : String(formula)::String),
            join(declarations, ", "),
            formula2 isa Formula ? last(texts) : formula2 === nothing ? nothing : String(formula2)::String)
end

function alias_text(@nospecialize(alias))
    alias isa AbstractString && return String(alias)
    alias isa Formula && is_variable(alias) && return declaration(alias)
    throw(ArgumentError("each alias must be a string or a variable, not $(repr(alias))"))
end

# Multiplies the last expression of a formula, after any named subexpressions.
function times(formula::String, factor::String)
    cut = something(findlast(';', formula), 0)
    return "$(formula[1:cut])$factor * ($(formula[cut+1:end]))"
end
