# Fitted models: what they hold, and saving them. See also fits.jl and predictions.jl.

struct SavedModel
    bytes::Vector{UInt8}
end

function save(::Type{SavedModel}, model::Ptr{Cvoid})
    size = Ref{Int64}()
    @call kr_model_to_bytes(model::Ptr{Cvoid}, C_NULL::Ptr{UInt8}, size::Ref{Int64})
    bytes = Vector{UInt8}(undef, size[])
    @call kr_model_to_bytes(model::Ptr{Cvoid}, bytes::Ptr{UInt8}, size::Ref{Int64})
    return SavedModel(bytes)
end

restore(saved::SavedModel) =
    @result kr_model_from_bytes(saved.bytes::Ptr{UInt8}, length(saved.bytes)::Int64)::Ptr{Cvoid}
destroy(::Type{SavedModel}, model::Ptr{Cvoid}) = @ccall library.kr_model_destroy(model::Ptr{Cvoid})::Cvoid

"""
    KReduce.Model

A [`GaussianProcess`](@ref) or a [`NystromRidge`](@ref). `read(file, KReduce.Model)` reads either.
"""
abstract type Model end

"""
    GaussianProcess([kernel::Kernel,] x, y; noise, fixed=(), bounds=(), trend, standardize, rng, options...)

Fits a Gaussian process to the points `x` (`D×N`) and the targets `y` (a vector, or `T×N`). It maximises
the marginal likelihood over the kernel's parameters and the `noise` variance, except those that `fixed`
names. A named kernel is multiplied by the parameter `variance`. The targets are centred and scaled
unless `standardize=false`, but all that is given or read is in the data's units.

- `noise` is one variance, or one for each point. Add `fixed=:noise` if it is known.
- `bounds` keeps parameters within ranges, as in `bounds=(; scale=(0.1, 2), noise=(1e-3, nothing))`.
- `trend` is `:constant` or `:linear`, for a mean that is fitted with its uncertainty.

The options are those of [`solve`](@ref), and `fit_iterations`, `method`, `probes` and `seed`, which is
drawn from `rng` unless it is given. The field `report` tells how the fit went, and one that stops short or
ends on a bound gives a warning. See also [`predict`](@ref), [`mean_and_variance`](@ref),
[`mean_and_covariance`](@ref), `rand` and [`KReduce.parameters`](@ref).

`write(file, model)` saves a model, without its report. `read(file, GaussianProcess)` reads that in every later
release, as do the other languages.
"""
abstract type GaussianProcess <: Model end

"""
    NystromRidge([kernel::Kernel,] x, y; centers, penalty, weights, rng, options...)

Fits Nystrom kernel ridge regression, which minimises `|Knm a - y|² / N + penalty a'Kmm a`, to the points
`x` (`D×N`) and the targets `y` (a vector, or `T×N`). `centers` is a `D×m` matrix, or how many of the
points to draw with `rng`, or with the option `seed`. Point `i` counts `weights[i]` times. The library chooses
whatever is left out, and the kernel's parameters from the data. The other options are `standardize` and
those of [`solve`](@ref).

It has a `report`, and works with [`predict`](@ref), `write` and `read`, as a [`GaussianProcess`](@ref) does.
"""
abstract type NystromRidge <: Model end

# The parameter is the type of a prediction on the host.
for (name, kind) in ((:TypedGaussianProcess, :GaussianProcess), (:TypedNystromRidge, :NystromRidge))
    @eval struct $name{Prediction} <: $kind
        handle::Handle{SavedModel}
        report::Union{NamedTuple,Nothing}
    end
    @eval prediction_type(::$name{Prediction}) where {Prediction} = Prediction
end

function model_of(handle::Handle{SavedModel}, @nospecialize(report::Union{NamedTuple,Nothing}))
    (; T, targets) = model_sizes(handle)
    type = first(describe(handle)) == "gp" ? TypedGaussianProcess : TypedNystromRidge
    return type{Array{T,targets == 1 ? 1 : 2}}(handle, report)
end

kind_of(@nospecialize(model::Model)) = nameof(supertype(typeof(model)))
handle_of(@nospecialize(model::Model)) = model.handle::Handle{SavedModel}

# The model's kind, and its arrays by name, which live as long as the handle.
function describe(handle::Handle{SavedModel})
    kind, count, name, buffer = Ref{Cstring}(), Ref{Int64}(), Ref{Cstring}(), Ref{Buffer}()
    GC.@preserve handle begin
        @call kr_model_describe(handle::Ptr{Cvoid}, kind::Ref{Cstring}, C_NULL::Ptr{Cvoid}, count::Ref{Int64})
        buffers = Pair{String,Buffer}[]
        for index in 0:count[]-1
            @call kr_model_array(handle::Ptr{Cvoid}, index::Int64, name::Ref{Cstring}, buffer::Ref{Buffer})
            push!(buffers, unsafe_string(name[]) => buffer[])
        end
        return unsafe_string(kind[]), buffers
    end
end

# The element type, the dimension of the points, their number and the number of targets.
function model_sizes(handle::Handle{SavedModel})
    buffers = Dict(last(describe(handle)))
    points, weights = buffers["points"], buffers["weights"]
    T = element_type(points.dtype_code, points.dtype_bits)
    return GC.@preserve handle (; T, dim=unsafe_load(points.shape, 2), count=unsafe_load(points.shape, 1),
                                targets=unsafe_load(weights.shape, 2))
end

"""
    KReduce.model_arrays(model) -> Dict{String,Array}

Copies of the arrays that make up a fitted model, such as `"points"` and `"weights"`, as they are stored.
"""
function model_arrays(@nospecialize(model::Model))
    handle = handle_of(model)
    GC.@preserve handle Dict{String,Array}(name => copy_of(buffer) for (name, buffer) in last(describe(handle)))
end

function estimate(@nospecialize(model::Model), name::String)
    handle = handle_of(model)
    GC.@preserve handle copy_of(@result kr_model_estimate(handle::Ptr{Cvoid}, name::Cstring)::Buffer)
end

number_or_array(values::Array) = length(values) == 1 ? only(values) : values

"""
    KReduce.parameters(model) -> NamedTuple

The values of the kernel's parameters in a fitted model, and the `noise` of a Gaussian process, in the
data's units. One that differs between targets is a matrix, with a column for each.
"""
function parameters(@nospecialize(model::Model))
    _, arrays = describe(handle_of(model))
    names = String[name for (name, _) in arrays if name == "noise" || startswith(name, "parameter.")]
    return (; (julia_name(Symbol(chopprefix(name, "parameter."))) => number_or_array(estimate(model, name))
               for name in names)...)
end

"""
    KReduce.coefficients(model) -> Array

One for each of the model's points: a vector for one target, and otherwise `T×m`. A prediction is the
[`intercept`](@ref) plus the sum of the kernel at each point times its coefficient.
"""
function coefficients(@nospecialize(model::Model))
    values = estimate(model, "coefficients")
    return size(values, 1) == 1 ? vec(values) : values
end

"""
    KReduce.intercept(model)

The constant that goes with the [`coefficients`](@ref): a number for one target, and otherwise a vector.
"""
intercept(@nospecialize(model::Model)) = number_or_array(estimate(model, "intercept"))

"""
    KReduce.trend(model::GaussianProcess) -> (; level, slopes, origin, level_error, slope_errors)

The mean that the option `trend` fitted, `level + slopes' * (x - origin)`, and the standard errors. The `slopes`
and `origin` of a constant trend are `nothing`. With several targets, `slopes` has a column for each.
"""
function trend(@nospecialize(model::GaussianProcess))
    arrays = model_arrays(model)
    haskey(arrays, "trend") || throw(ArgumentError("only a fit with trend=:constant or trend=:linear has a trend"))
    values, errors = estimate(model, "trend"), estimate(model, "trend_error")
    level(rows) = number_or_array(rows[:, 1])
    slopes(rows) = size(rows, 2) == 1 ? nothing : size(rows, 1) == 1 ? rows[1, 2:end] : permutedims(rows[:, 2:end])
    return (; level=level(values), slopes=slopes(values), origin=get(arrays, "trend_origin", nothing),
            level_error=level(errors), slope_errors=slopes(errors))
end

"""
    Kernel(model; target=1)

The kernel of a fitted model, as a formula with the values that were found for this target. A model
with the array `"point_mean"` applies it to the points less that.
"""
function Kernel(@nospecialize(model::Model); target::Integer=1)
    handle, pointer = handle_of(model), Ref(C_NULL)
    target in 1:model_sizes(handle).targets || throw(ArgumentError("the model has no target $target"))
    plan = GC.@preserve handle begin
        @call kr_model_describe(handle::Ptr{Cvoid}, C_NULL::Ptr{Cvoid}, pointer::Ref{Ptr{Cvoid}}, C_NULL::Ptr{Cvoid})
        Plan(Handle(save(SavedPlan, pointer[])))
    end
    arguments = Union{Formula,Nothing}[variable(input) for input in plan.inputs]
    formula = substituted(formula_of(plan), plan.inputs, arguments)
    values = Parameters()
    for input in plan.inputs[3:end]
        found = estimate(model, "parameter.$(input.name)")
        push!(values, julia_name(input.name) => number_or_array(found[:, min(target, size(found, 2))]))
    end
    return FormulaKernel(formula, values)
end

Base.write(io::IO, @nospecialize(model::Model)) = write(io, handle_of(model).saved.bytes)

function Base.read(io::IO, type::Type{<:Model})
    model = model_of(Handle{SavedModel}(restore(SavedModel(read(io)))), nothing)
    model isa type || throw(KReduceError(:format, "the saved model is a $(kind_of(model)), not a $(nameof(type))"))
    return model::type
end

function Base.show(io::IO, model::Model)
    (; dim, count) = model_sizes(handle_of(model))
    settings = join((", $name=$(sprint(show, value; context=(:compact => true, :limit => true)))"
                     for (name, value) in pairs(parameters(model))))
    print(io, kind_of(model), "(", count, " points in ", dim, "-D", settings, ")")
end
