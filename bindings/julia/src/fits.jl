# Fitting Gaussian processes and Nystrom regression, and the likelihood of a Gaussian process.

const Points = Union{AbstractArray,DeviceArray}

# What every fit starts from. Only the points and the targets are ever Float32.
struct Problem
    recipe::Recipe
    plan::Plan
    x::View
    y::View
    values::Vector{Any}
    parameters::Vector{View}
end

# `kind` is that of the model, or nothing for a likelihood.
function Problem(kernel::Kernel, kind::Union{String,Nothing}, given_x, given_y, bounded::Vector{Symbol}=Symbol[])
    @nospecialize
    x, y = point_array(given_x, "x"), as_array(given_y, "y")
    recipe = recipe_of(kernel, point_dim(x), kind, bounded)
    plan, T = plan_of(recipe), float_type(Any[x, y])
    values = kind === nothing ? required_values(recipe) : parameter_values(recipe)
    parameters = View[value === nothing ? View(nothing, C_NULL, nothing, Float64, [input.dim], [1]) :
                      input_view(value, Float64, String(julia_name(input.name)))
                      for (input, value) in zip(plan.inputs[3:end], values)]
    for (name, value) in recipe.parameters
        kind === nothing || value isa Union{Nothing,DeviceArray} || check_sign(recipe, name, Float64[value...])
    end
    return Problem(recipe, plan, as_points(input_view(x, T, "x")), as_points(input_view(y, T, "y")), values, parameters)
end

check_sign(recipe::Recipe, name::Symbol, values::Vector{Float64}) =
    name in recipe.named &&
    @call kr_covariance_check(ascii_name(name)::Cstring, values::Ptr{Float64}, length(values)::Int64)

function fitted(@nospecialize(call), options::Options, @nospecialize(rng::AbstractRNG))
    handle = Ref{Handle{SavedModel}}()
    report = reported(seeded!(options, rng)) do pointer, report
        model = Ref(C_NULL)
        call(pointer, model, report)
        handle[] = Handle{SavedModel}(model[])
    end
    return model_of(handle[], warn_if_short(report, "fit"))
end

function seeded!(options::Options, @nospecialize(rng::AbstractRNG))
    get(options, :seed, nothing) === nothing && (options[:seed] = rand(rng, UInt32))
    return options
end

function limits(name::Symbol, @nospecialize(range))
    range isa Union{Tuple,AbstractVector} && length(range) == 2 && all(bound -> bound isa Union{Real,Nothing}, range) ||
        throw(ArgumentError("the bounds of $name must be a pair (lowest, highest), not $(repr(range))"))
    return Float64(something(range[1], -Inf)), Float64(something(range[2], Inf))
end

function warn_if_on_a_bound(@nospecialize(model::Model), name::Symbol, range::Tuple{Float64,Float64})
    values = estimate(model, name === :noise ? "noise" : "parameter.$(ascii_name(name))")::Array{Float64}
    for bound in range
        any(value -> isapprox(value, bound; rtol=1e-5), values) &&
            @warn "The fit ended with $name on its bound of $bound"
    end
end

GaussianProcess(x::Points, y::Points; keywords...) = GaussianProcess(DEFAULT_KERNEL, x, y; keywords...)

function GaussianProcess(kernel::Kernel, x, y; noise=nothing, fixed=(), bounds=(), rng::AbstractRNG=default_rng(),
                         keywords...)
    @nospecialize
    given, options = parameter_list(bounds), solver_options(keywords)
    problem = Problem(kernel, "gp", x, y, Symbol[name for (name, _) in given])
    kept = union(problem.recipe.fixed, name_list(fixed))
    ranges = Dict{Symbol,Tuple{Float64,Float64}}(name => limits(name, range)
                                                 for (name, range) in [problem.recipe.bounds; given])
    options[:fixed] = String[ascii_name(name) for name in kept]
    options[:bounds] = String["$(ascii_name(name)):$lowest:$highest" for (name, (lowest, highest)) in ranges]
    for (name, (_, highest)) in ranges
        name === :noise || check_sign(problem.recipe, name, [highest])
    end
    variances = optional_view(noise, Float64, "noise")
    gp = fitted(options, rng) do pointer, model, report
        @call kr_gp_fit(problem.plan.handle::Ptr{Cvoid}, problem.x::Ptr{Buffer}, problem.y::Ptr{Buffer},
                        problem.parameters::Ptr{Buffer}, length(problem.parameters)::Int64,
                        variances::Ptr{Buffer}, pointer::Ptr{Cvoid}, model::Ref{Ptr{Cvoid}},
                        report::Ref{Ptr{Cvoid}})
    end::GaussianProcess
    for (name, range) in ranges
        name in kept || get(options, :fit_iterations, nothing) == 0 || warn_if_on_a_bound(gp, name, range)
    end
    return gp
end

NystromRidge(x::Points, y::Points; keywords...) = NystromRidge(DEFAULT_KERNEL, x, y; keywords...)

function NystromRidge(kernel::Kernel, x, y; centers=nothing, penalty::Union{Real,Nothing}=nothing, weights=nothing,
                      rng::AbstractRNG=default_rng(), options...)
    @nospecialize
    problem, drawn = Problem(kernel, "nystrom", x, y), centers isa Union{Integer,Nothing}
    chosen = drawn ? C_NULL : as_points(input_view(point_array(centers, "centers"), Float64, "centers"))
    count, counted = drawn ? something(centers, DEFAULT) : last(chosen.size), optional_view(weights, Float64, "weights")
    return fitted(solver_options(options), rng) do pointer, model, report
        @call kr_nystrom_fit_weighted(problem.plan.handle::Ptr{Cvoid}, problem.x::Ptr{Buffer}, problem.y::Ptr{Buffer},
                                      counted::Ptr{Buffer}, problem.parameters::Ptr{Buffer},
                                      length(problem.parameters)::Int64, chosen::Ptr{Buffer}, count::Int64,
                                      something(penalty, DEFAULT)::Float64, pointer::Ptr{Cvoid},
                                      model::Ref{Ptr{Cvoid}}, report::Ref{Ptr{Cvoid}})
    end::NystromRidge
end

"""
    gp_likelihood(kernel::Kernel, x, y; noise, gradient=false, options...)

The log marginal likelihood of a Gaussian process with zero mean, summed over the targets. `noise` is
one variance, or one for each point. The result is a named tuple with `log_likelihood`, its
`standard_error` and the rest of a solver's report. With `gradient=true`, its field `gradient` has the
derivative in each parameter and in `noise`, by name. One that stops short gives a warning.
"""
function gp_likelihood(kernel::Kernel, x, y; noise, gradient::Bool=false, options...)
    @nospecialize
    problem, variances = Problem(kernel, nothing, x, y), input_view(noise, Float64, "noise")
    gradients = View[output_view(allocate(problem.x.eltype, view.size, view), "out")
                     for view in [problem.parameters; variances]]
    value = Ref{Float64}()
    report = reported(solver_options(options)) do pointer, report
        @call kr_gp_likelihood(problem.plan.handle::Ptr{Cvoid}, problem.x::Ptr{Buffer},
                               problem.y::Ptr{Buffer}, problem.parameters::Ptr{Buffer},
                               length(problem.parameters)::Int64, variances::Ptr{Buffer},
                               value::Ref{Float64}, (gradient ? gradients : C_NULL)::Ptr{Buffer},
                               pointer::Ptr{Cvoid}, report::Ref{Ptr{Cvoid}})
    end
    warn_if_short(report, "likelihood")
    gradient || return (; report..., log_likelihood=value[])
    names = [parameter_names(problem.plan); :noise]
    derivatives = Any[shaped_like(view.owner, like) for (view, like) in zip(gradients, Any[problem.values..., noise])]
    return (; report..., log_likelihood=value[], gradient=(; zip(names, derivatives)...))
end
