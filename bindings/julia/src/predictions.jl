# What a fitted model says about new points.

# The points, and the model's element type and number of targets.
function queries(@nospecialize(model::Model), @nospecialize(given))
    (; T, dim, targets) = model_sizes(handle_of(model))
    x = as_array(given, "x", dim)
    return as_points(input_view(x, float_type(Any[x], T), "x")), T, targets
end

# A new array beside the points, which has no axis for a single target. Its view has them all, in this order.
function prediction_array(T::DataType, size::Vector{Int64}, target_axis::Int, order::Vector{Int}, points::View)
    kept = size[target_axis] == 1 ? deleteat!(copy(size), target_axis) : size
    view = output_view(allocate(T, kept, points), "out")
    return View(view.owner, view.data, view.gpu, T, size[order], packed_strides(size)[order])
end

function prediction(@nospecialize(model::Model), @nospecialize(x), spread::Symbol, options::Options)
    handle, (points, T, targets) = handle_of(model), queries(model, x)
    count = last(points.size)
    for_each_point() = prediction_array(T, [targets, count], 1, [1, 2], points)
    mean = for_each_point()
    second = spread === :none ? C_NULL : spread === :variance ? for_each_point() :
             prediction_array(T, [count, count, targets], 3, [3, 1, 2], points)
    report = reported(options) do pointer, report
        if spread === :covariance
            @call kr_model_covariance(handle::Ptr{Cvoid}, points::Ptr{Buffer}, mean::Ptr{Buffer},
                                      second::Ptr{Buffer}, pointer::Ptr{Cvoid}, report::Ref{Ptr{Cvoid}})
        else
            @call kr_model_predict(handle::Ptr{Cvoid}, points::Ptr{Buffer}, mean::Ptr{Buffer},
                                   second::Ptr{Buffer}, pointer::Ptr{Cvoid}, report::Ref{Ptr{Cvoid}})
        end
    end
    warn_if_short(report, "prediction")
    return second isa View ? (mean.owner, second.owner) : mean.owner
end

# The type of a prediction with some more axes. On a GPU, it is that of the points' package.
Base.@assume_effects :foldable array_type(P::DataType, X::DataType, more::Int) =
    is_on_host(X) ? Array{eltype(P),ndims(P) + more} : Any

"""
    predict(model, x; options...)

The predictions of a [`GaussianProcess`](@ref) or a [`NystromRidge`](@ref) at the points `x` (`D×M`): a
vector for one target, and otherwise `T×M`.
"""
predict(model::Model, x; options...) =
    prediction(model, x, :none, solver_options(options))::array_type(prediction_type(model), typeof(x), 0)

"""
    mean_and_variance(model::GaussianProcess, x; include_noise=false, options...) -> (mean, variance)

The predictions at `x`, and the variance of the function there. With `include_noise`, it is that of new
observations.
"""
function mean_and_variance(model::GaussianProcess, x; options...)
    A = array_type(prediction_type(model), typeof(x), 0)
    return prediction(model, x, :variance, solver_options(options))::Tuple{A,A}
end

"""
    mean_and_covariance(model::GaussianProcess, x; include_noise=false, options...) -> (mean, covariance)

The predictions at `x`, and their joint covariance: `M×M` for one target, and otherwise `M×M×T`.
"""
function mean_and_covariance(model::GaussianProcess, x; options...)
    A, C = array_type(prediction_type(model), typeof(x), 0), array_type(prediction_type(model), typeof(x), 1)
    return prediction(model, x, :covariance, solver_options(options))::Tuple{A,C}
end

function samples(rng::AbstractRNG, model::GaussianProcess, x, count::Union{Int,Nothing}, options::Options)
    @nospecialize
    something(count, 1) >= 0 || throw(ArgumentError("the number of samples cannot be $count"))
    handle, (points, T, targets) = handle_of(model), queries(model, x)
    drawn = prediction_array(T, [targets, last(points.size), something(count, ())...], 1, [1, 2], points)
    view = View(drawn.owner, drawn.data, drawn.gpu, T, [something(count, 1); drawn.size],
                [prod(drawn.size); drawn.strides])
    report = reported(seeded!(options, rng)) do pointer, report
        @call kr_model_sample(handle::Ptr{Cvoid}, points::Ptr{Buffer}, view::Ptr{Buffer}, pointer::Ptr{Cvoid},
                              report::Ref{Ptr{Cvoid}})
    end
    warn_if_short(report, "prediction")
    return drawn.owner
end

"""
    rand([rng,] model::GaussianProcess, x, [count]; include_noise=false, options...)

A draw of the function at the points `x`, from the posterior, shaped like a prediction. With a `count`, a last
axis has that many.
"""
Base.rand(rng::AbstractRNG, model::GaussianProcess, x::Points, count::Integer; options...) =
    samples(rng, model, x, Int(count), solver_options(options))::array_type(prediction_type(model), typeof(x), 1)
Base.rand(rng::AbstractRNG, model::GaussianProcess, x::Points; options...) =
    samples(rng, model, x, nothing, solver_options(options))::array_type(prediction_type(model), typeof(x), 0)
Base.rand(model::GaussianProcess, x::Points, count::Integer...; options...) =
    rand(default_rng(), model, x, count...; options...)
