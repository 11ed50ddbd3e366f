# Dense references, and data whose sizes all differ, so that a transposition cannot hide.
module Support

using KReduce, LinearAlgebra, Random, Serialization

export M, N, x, y, b, S, POINTS, product
export calls_of, squared_distances, gaussian, dense_product, numeric_gradient, agree, fails, reloaded

const M, N = 7, 11
const x, y, b = rand(Xoshiro(1), 3, M), rand(Xoshiro(2), 3, N), rand(Xoshiro(3), 2, N)
const POINTS = "x=Vi(3), y=Vj(3)"

function squared_distances(x::Matrix{Float64}, y::Matrix{Float64})
    result = zeros(size(x, 2), size(y, 2))
    for j in axes(y, 2), i in axes(x, 2), d in axes(x, 1)
        result[i, j] += (x[d, i] - y[d, j])^2
    end
    return result
end

gaussian(x, y, scale) = exp.(squared_distances(x ./ scale, y ./ scale) / -2)

const S = squared_distances(x, y)
const product = Reduction("Exp(-g * SqDist(x, y)) * b", "$POINTS, b=Vj(2), g=Pm(1)")
dense_product(x, y, b, g) = b * Matrix(exp.(-g * squared_distances(x, y))')

# The gradient of the scalar f at `point`, by central differences.
function numeric_gradient(@nospecialize(f), point::Array{Float64})
    gradient = similar(point)
    for n in eachindex(point)
        step = zero(point)
        step[n] = 1e-5
        gradient[n] = (f(point + step) - f(point - step)) / 2e-5
    end
    return gradient
end

# Whether the sizes are equal, and the entries are to a share of the largest.
function agree(@nospecialize(actual), @nospecialize(expected), tolerance::Float64=1e-12)
    size(actual) == size(expected) || return false
    found, wanted = vec(Array{Float64}(actual))::Vector{Float64}, vec(Array{Float64}(expected))::Vector{Float64}
    return maximum(abs, found - wanted; init=0.0) <= tolerance * maximum(abs, wanted; init=0.0)
end

# Whether f() throws this type of exception, or a KReduceError of this status, with `text` in its message.
function fails(@nospecialize(f), @nospecialize(kind), text::String)
    try
        f()
    catch error
        matches = kind isa Symbol ? error isa KReduceError && error.status === kind : error isa kind
        matches && occursin(text, error.msg) || rethrow()
        return true
    end
    return false
end

# How many times f() runs a plan, which each end by reporting that they are done.
function calls_of(@nospecialize(f))
    count = Ref(0)
    KReduce.with_defaults(f; progress=done -> count[] += done == 1)
    return count[]
end

function reloaded(@nospecialize(value))
    stream = IOBuffer()
    serialize(stream, value)
    return deserialize(seekstart(stream))
end

end
