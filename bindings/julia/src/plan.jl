# The library's plans, as the rest of the package uses them. Users see them as a Reduction.

struct SavedPlan
    text::String
end

save(::Type{SavedPlan}, plan::Ptr{Cvoid}) =
    SavedPlan(take_text(@result kr_plan_to_text(plan::Ptr{Cvoid})::Cstring))
restore(saved::SavedPlan) = @result kr_plan_from_text(saved.text::Cstring)::Ptr{Cvoid}
destroy(::Type{SavedPlan}, plan::Ptr{Cvoid}) = @ccall library.kr_plan_destroy(plan::Ptr{Cvoid})::Cvoid

const Input = @NamedTuple{name::Symbol, category::Symbol, dim::Int}
# By the number that the library gives each. It adds 16 for a variable that is declared :int.
const CATEGORIES = Dict{Symbol,Int32}(:Vi => 0, :Vj => 1, :Pm => 2, :pair => 3, :unused => 4, :indices => 5,
                                      :Table => 6, :Vij => 7,
                                      :IntVi => 16, :IntVj => 17, :IntPm => 18, :IntVij => 23)

holds_integers(category::Symbol) = category in (:IntVi, :IntVj, :IntPm, :IntVij, :indices)
has_points(category::Symbol) = category in (:Vi, :Vj, :IntVi, :IntVj, :Table)
takes_floats(input::Input) = input.category !== :unused && !holds_integers(input.category)

# The axes of an input's array that come before the batch.
own_axes(category::Symbol) = category in (:Pm, :IntPm) ? 1 : category in (:Vij, :IntVij) ? 3 : 2

struct Plan
    handle::Handle{SavedPlan}
    inputs::Vector{Input}
    output_count::Int
    gradients::Vector{Int}  # the input that each result is shaped like, if they are gradients
    complex_inputs::Vector{Int}  # those that are complex even if their array is real
    is_complex::Bool  # whether the values are
end

function Plan(handle::Handle{SavedPlan}, complex_inputs::Vector{Int}=Int[], is_complex::Bool=false)
    inputs = Input[input_of(handle, n) for n in 1:@result kr_plan_input_count(handle::Ptr{Cvoid})::Int64]
    output_count = @result kr_plan_output_count(handle::Ptr{Cvoid})::Int64
    return Plan(handle, inputs, output_count, gradients_in(handle.saved.text), complex_inputs, is_complex)
end

function input_of(plan::Handle{SavedPlan}, position::Int)
    name, category, dim = Ref{Cstring}(), Ref{Int32}(), Ref{Int64}()
    @call kr_plan_input(plan::Ptr{Cvoid}, (position - 1)::Int64, name::Ref{Cstring},
                        category::Ref{Int32}, dim::Ref{Int64})
    known = something(findfirst(==(category[]), CATEGORIES))
    return GC.@preserve plan Input((Symbol(unsafe_string(name[])), known, dim[]))
end

# The inputs that the results of a plan are gradients in, or the changes in such gradients.
function gradients_in(text::String)
    steps = collect(eachmatch(r"^vjp ([\d ]+)$"m, text))
    return isempty(steps) ? Int[] : Int[parse(Int, number) + 1 for number in split(steps[end][1])]
end

saves_results(plan::Plan) = occursin(r"^results saved$"m, plan.handle.saved.text)
formula_of(plan::Plan) = unescape_string(match(r"^formula \"(.*)\"$"m, plan.handle.saved.text)[1])

create_plan(formula::String, aliases::String, reduction::Symbol, over::Symbol, k::Int64=0, formula2=nothing) =
    Handle{SavedPlan}(@result kr_plan_create(formula::Cstring, aliases::Cstring, reduction::Cstring,
                                             (over === :j)::Int32, k::Int64,
                                             text_or_null(formula2)::Cstring)::Ptr{Cvoid})

# Plans for the formulas that kernels and their matrices derive, so that a loop parses each once.
const PLANS = Dict{Tuple{String,String,Symbol,Symbol},Plan}()
const PLANS_LOCK = ReentrantLock()
const MOST_PLANS = 256

function cached_plan(formula::String, aliases::String, reduction::Symbol=:Sum, over::Symbol=:j)
    return @lock PLANS_LOCK begin
        length(PLANS) >= MOST_PLANS && empty!(PLANS)
        get!(() -> Plan(create_plan(formula, aliases, reduction, over)), PLANS, (formula, aliases, reduction, over))
    end
end

const VariableKey = Union{Symbol,AbstractString,Integer,AnyFormula}

input_names(plan::Plan, positions=eachindex(plan.inputs)) =
    join((julia_name(plan.inputs[n].name) for n in positions), ", ")

function position_of(plan::Plan, @nospecialize(variable::VariableKey))::Int
    position = if variable isa Integer
        1 <= variable <= length(plan.inputs) ? variable : nothing
    else
        name = Symbol(variable isa AnyFormula ? string(real_form(variable)) : ascii_name(Symbol(variable)))
        findlast(input -> input.name === name, plan.inputs)
    end
    position === nothing &&
        throw(ArgumentError("there is no variable $variable: the variables are $(input_names(plan))"))
    return position
end

# A derivative's new inputs are complex where what they are shaped like is.
function derived(plan::Plan, pointer::Ptr{Cvoid}, added::Vector{Bool})
    handle = Handle{SavedPlan}(pointer)
    earlier = (@result kr_plan_input_count(handle::Ptr{Cvoid})::Int64) - length(added)
    return Plan(handle, [plan.complex_inputs; earlier .+ findall(added)], plan.is_complex)
end

function reverse_derivative(plan::Plan, positions::Vector{Int})
    inputs = positions .- 1
    pointer = @result kr_plan_gradients(plan.handle::Ptr{Cvoid}, inputs::Ptr{Int64}, length(inputs)::Int64)::Ptr{Cvoid}
    cotangents = isempty(plan.gradients) ? [plan.is_complex] : Bool[n in plan.complex_inputs for n in plan.gradients]
    return derived(plan, pointer, cotangents)
end

function forward_derivative(plan::Plan, position::Int)
    pointer = @result kr_plan_jvp(plan.handle::Ptr{Cvoid}, (position - 1)::Int64)::Ptr{Cvoid}
    return derived(plan, pointer, [position in plan.complex_inputs])
end
