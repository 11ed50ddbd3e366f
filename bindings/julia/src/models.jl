# Gaussian processes and Nystrom regression.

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

abstract type Model end

"""
    GaussianProcess(kernel::Kernel, x, y; noise=nothing, fixed=(), standardize=true, options...)

Fits a Gaussian process to the points `x` (`D×N`) and the targets `y` (a vector, or `T×N`). From the values
given, it maximises the marginal likelihood over the kernel's parameters and the `noise` variance, except
those that `fixed` names. A named kernel is multiplied by the parameter `variance`. With `standardize`
the targets are centred and scaled, and `variance` and `noise` refer to those. Predictions undo that.

The options are those of [`solve`](@ref), and `fit_iterations`, `method`, `probes` and `seed`. The field
`report` tells how the fit went, and one that stops short gives a warning. See also [`predict`](@ref),
[`mean_and_variance`](@ref) and [`KReduce.parameters`](@ref).

`write(file, model)` saves a model in a form that `read(file, GaussianProcess)` reads in every later
release, without its report.
"""
struct GaussianProcess <: Model
    handle::Handle{SavedModel}
    report::Union{NamedTuple,Nothing}
end

"""
    NystromRidge(kernel::Kernel, x, y; centers, penalty, options...)

Fits Nystrom kernel ridge regression, which minimises `|Knm a - y|² / N + penalty a'Kmm a`, to the points
`x` (`D×N`) and the targets `y` (a vector, or `T×N`). `centers` is a `D×m` matrix, or how many of the
points to draw with the option `seed`. The other options are those of [`solve`](@ref).

It has a `report`, and works with [`predict`](@ref), `write` and `read`, as a [`GaussianProcess`](@ref) does.
"""
struct NystromRidge <: Model
    handle::Handle{SavedModel}
    report::Union{NamedTuple,Nothing}
end

# What every fit starts from.
struct Problem
    plan::Reduction
    x::View
    y::View
    values::Vector{Any}
    parameters::Vector{View}
end

function Problem(kernel::Kernel, x, y, values_of; with_variance::Bool)
    @nospecialize
    T = float_type(Any[x, y])
    plan = cached_plan(kernel_recipe(kernel, point_dim(x), with_variance)...)
    values = values_of(kernel, plan)::Vector{Any}
    parameters = map(plan.inputs[3:end], values) do input, value
        value === nothing && return View(nothing, C_NULL, nothing, T, [input.dim], [1])
        return input_view(spread(input, value), T, String(input.name))
    end
    points, targets = as_points(input_view(x, T, "x")), as_points(input_view(y, T, "y"))
    return Problem(plan, points, targets, values, parameters)
end

function fitted(@nospecialize(call), type::Type{<:Model}, options::Options)
    handle = Ref{Handle{SavedModel}}()
    report = reported(options) do pointer, report
        model = Ref(C_NULL)
        call(pointer, model, report)
        handle[] = Handle{SavedModel}(model[])
    end
    report.converged || @warn "The fit did not converge: $(report.message)"
    return type(handle[], report)
end

function GaussianProcess(kernel::Kernel, x, y; noise=nothing, fixed=(), standardize::Bool=true, keywords...)
    @nospecialize
    problem, options = Problem(kernel, x, y, parameter_values; with_variance=true), solver_options(keywords)
    options[:standardize] = standardize
    names = fixed isa Union{Symbol,AbstractString} ? Any[fixed] : Any[fixed...]
    options[:fixed] = String[ascii_name(Symbol(name)) for name in names]
    variances = optional_view(noise, problem.x.eltype, "noise")
    return fitted(GaussianProcess, options) do pointer, model, report
        @call kr_gp_fit(problem.plan.handle::Ptr{Cvoid}, problem.x::Ptr{Buffer}, problem.y::Ptr{Buffer},
                        problem.parameters::Ptr{Buffer}, length(problem.parameters)::Int64,
                        variances::Ptr{Buffer}, pointer::Ptr{Cvoid}, model::Ref{Ptr{Cvoid}},
                        report::Ref{Ptr{Cvoid}})
    end::GaussianProcess
end

function NystromRidge(kernel::Kernel, @nospecialize(x), @nospecialize(y); centers, penalty::Real, options...)
    problem = Problem(kernel, x, y, required_values; with_variance=false)
    chosen = centers isa Integer ? C_NULL : as_points(input_view(centers, problem.x.eltype, "centers"))
    count = centers isa Integer ? centers : last(chosen.size)
    return fitted(NystromRidge, solver_options(options)) do pointer, model, report
        @call kr_nystrom_fit(problem.plan.handle::Ptr{Cvoid}, problem.x::Ptr{Buffer}, problem.y::Ptr{Buffer},
                             problem.parameters::Ptr{Buffer}, length(problem.parameters)::Int64,
                             chosen::Ptr{Buffer}, count::Int64, penalty::Float64, pointer::Ptr{Cvoid},
                             model::Ref{Ptr{Cvoid}}, report::Ref{Ptr{Cvoid}})
    end::NystromRidge
end

"""
    gp_likelihood(kernel::Kernel, x, y; noise, gradient=false, options...)

The log marginal likelihood of a Gaussian process with zero mean, summed over the targets. `noise` is
one variance, or one for each point. The result is a named tuple with `log_likelihood`, its
`standard_error` and the rest of a solver's report. With `gradient=true`, its field `gradient` has the
derivative in each parameter and in `noise`, by name.
"""
function gp_likelihood(kernel::Kernel, x, y; noise, gradient::Bool=false, options...)
    @nospecialize
    problem = Problem(kernel, x, y, required_values; with_variance=false)
    variances = input_view(noise, problem.x.eltype, "noise")
    gradients = View[new_output(view, nothing) for view in [problem.parameters; variances]]
    value = Ref{Float64}()
    report = reported(solver_options(options)) do pointer, report
        @call kr_gp_likelihood(problem.plan.handle::Ptr{Cvoid}, problem.x::Ptr{Buffer},
                               problem.y::Ptr{Buffer}, problem.parameters::Ptr{Buffer},
                               length(problem.parameters)::Int64, variances::Ptr{Buffer},
                               value::Ref{Float64}, (gradient ? gradients : C_NULL)::Ptr{Buffer},
                               pointer::Ptr{Cvoid}, report::Ref{Ptr{Cvoid}})
    end
    gradient || return (; report..., log_likelihood=value[])
    names = [[julia_name(input.name) for input in problem.plan.inputs[3:end]]; :noise]
    # A number that stands for every coordinate has the sum of their derivatives.
    derivatives = Any[like isa Real ? sum(view.owner) : view.owner
                      for (view, like) in zip(gradients, Any[problem.values..., noise])]
    return (; report..., log_likelihood=value[], gradient=(; zip(names, derivatives)...))
end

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
function model_sizes(model::Model)
    handle = model.handle
    buffers = Dict(last(describe(handle)))
    points, weights = buffers["points"], buffers["weights"]
    T = element_type(points.dtype_code, points.dtype_bits)
    return GC.@preserve handle (; T, dim=unsafe_load(points.shape, 2), count=unsafe_load(points.shape, 1),
                                targets=unsafe_load(weights.shape, 2))
end

function copies(wanted, model::Model)
    handle = model.handle
    _, buffers = describe(handle)
    GC.@preserve handle Pair{String,Array}[name => copy_of(buffer)
                                           for (name, buffer) in buffers if wanted(name)]
end

"""
    KReduce.model_arrays(model) -> Dict{String,Array}

Copies of the arrays that make up a fitted model, such as `"points"` and `"weights"`.
"""
model_arrays(model::Model) = Dict(copies(Returns(true), model))

"""
    KReduce.parameters(model) -> NamedTuple

The values of the kernel's parameters in a fitted model, and the `noise` of a Gaussian process.
"""
function parameters(model::Model)
    found = copies(name -> name == "noise" || startswith(name, "parameter."), model)
    return (; (julia_name(Symbol(chopprefix(name, "parameter."))) => length(value) == 1 ? only(value) : value
               for (name, value) in found)...)
end

function prediction(model::Model, @nospecialize(x), with_variance::Bool, options::Options)
    (; T, targets) = model_sizes(model)
    points = as_points(input_view(x, T, "x"))
    size = targets == 1 ? [last(points.size)] : [targets, last(points.size)]
    result() = as_points(output_view(allocate(T, size, points.gpu), "out"))
    mean, variance = result(), with_variance ? result() : C_NULL
    report = reported(options) do pointer, report
        @call kr_model_predict(model.handle::Ptr{Cvoid}, points::Ptr{Buffer}, mean::Ptr{Buffer},
                               variance::Ptr{Buffer}, pointer::Ptr{Cvoid}, report::Ref{Ptr{Cvoid}})
    end
    report.converged || @warn "The prediction did not converge: $(report.message)"
    return with_variance ? (mean.owner, variance.owner) : mean.owner
end

"""
    predict(model, x; options...)

The predictions of a [`GaussianProcess`](@ref) or a [`NystromRidge`](@ref) at the points `x` (`D×M`): a
vector for one target, and otherwise `T×M`.
"""
predict(model::Model, @nospecialize(x); options...) = prediction(model, x, false, solver_options(options))

"""
    mean_and_variance(model::GaussianProcess, x; options...) -> (mean, variance)

The predictions at `x`, and the variance of the function there, which does not include the noise.
"""
mean_and_variance(model::GaussianProcess, @nospecialize(x); options...) =
    prediction(model, x, true, solver_options(options))

Base.write(io::IO, model::Model) = write(io, model.handle.saved.bytes)

function Base.read(io::IO, type::Union{Type{GaussianProcess},Type{NystromRidge}})
    handle = Handle{SavedModel}(restore(SavedModel(read(io))))
    kind = first(describe(handle))
    kind == (type === GaussianProcess ? "gp" : "nystrom") ||
        throw(KReduceError(:format, "the saved model is of kind \"$kind\", not a $(nameof(type))"))
    return type(handle, nothing)
end

function Base.show(io::IO, model::Model)
    (; dim, count) = model_sizes(model)
    settings = join((", $name=$(sprint(show, value; context=(:compact => true, :limit => true)))"
                     for (name, value) in pairs(parameters(model))))
    print(io, nameof(typeof(model)), "(", count, " points in ", dim, "-D", settings, ")")
end
