# Optimal transport from a disc to three dots by Sinkhorn's algorithm, with kreduce and with plain Julia.
# Usage: julia --threads=auto sinkhorn.jl [points=5000 [iterations=30 [picture.svg]]]
using KReduce, Printf

const X, Y, H, ε = Vi(:x, 2), Vj(:y, 2), Vj(:h), Pm(:ε)
const exponent = (H - sqdist(X, Y) / 2) / ε
const logsumexp = Reduction(exponent, (X, Y, H, ε), :LogSumExp)
const destination = Reduction(exponent, (X, Y, H, ε), :SumSoftMaxWeight; formula2=Y)

# The soft minimum over j of |x[:, i] - y[:, j]|² / 2 - h[j], for points of equal weight.
kreduce_softmin(x, y, h, ε) =
    -ε .* (vec(logsumexp(x, y, h, ε; threads=Threads.nthreads())) .- log(Float32(length(h))))

# The same in threaded loops, which store one row of the matrix at a time.
function plain_softmin(x, y, h, ε)
    result = similar(h, size(x, 2))
    Threads.@threads for rows in collect(Iterators.partition(eachindex(result), 64))
        row = similar(h)
        @inbounds @fastmath for i in rows
            largest, total = -floatmax(ε), zero(ε)
            @simd for j in eachindex(row)
                row[j] = (h[j] - ((x[1, i] - y[1, j])^2 + (x[2, i] - y[2, j])^2) / 2) / ε
                largest = max(largest, row[j])
            end
            @simd for j in eachindex(row)
                total += exp(row[j] - largest)
            end
            result[i] = -ε * (largest + log(total / length(h)))
        end
    end
    return result
end

# The dual potentials. The blur falls from 1 to its final value, which speeds convergence.
function sinkhorn(softmin, x, y, blur, iterations)
    f, g = zeros(Float32, size(x, 2)), zeros(Float32, size(y, 2))
    for iteration in 1:iterations
        ε = Float32(blur^(2 * min(1, 2iteration / iterations)))
        f = softmin(x, y, g, ε)
        g = softmin(y, x, f, ε)
    end
    return f, g
end

# Points that fill a disc evenly, as a sunflower's seeds do.
disc(centre, radius, count) = stack(Float32.(reim(centre + radius * sqrt(k / count) * cis(2.39996k))) for k in 1:count)

# The points at four stages of their way, each in the colour of where it started.
function draw(path, x, moves)
    hue_of(i) = 15 * mod(floor(Int, atand(x[2, i], x[1, i]) / 15), 24)
    open(path, "w") do file
        println(file, """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1920 480" width="800" """,
                """stroke-width="8" stroke-linecap="round">""")
        for hue in 0:15:345
            print(file, """<path stroke="hsl($hue, 70%, 50%)" d=\"""")
            for stage in 0:3, i in filter(i -> hue_of(i) == hue, axes(x, 2))
                across, up = 210 * (x[:, i] + stage / 3 * moves[:, i])
                @printf(file, "M%.0f %.0fh0", 240 + 480stage + across, 240 - up)
            end
            println(file, "\"/>")
        end
        println(file, "</svg>")
    end
end

function main(count=5000, iterations=30, picture=nothing; blur=0.05)
    x = disc(0, 1, count)
    y = reduce(hcat, [disc(0.6im * cispi(2k / 3), 0.4, 2count ÷ 5) for k in 1:3])
    println("$(size(x, 2)) × $(size(y, 2)) points, $iterations iterations, $(Threads.nthreads()) threads")

    results = map(("kreduce" => kreduce_softmin, "plain Julia" => plain_softmin)) do (name, softmin)
        sinkhorn(softmin, x, y, blur, 1)  # compiles
        seconds = @elapsed f, g = sinkhorn(softmin, x, y, blur, iterations)
        cost = sum(f) / length(f) + sum(g) / length(g)
        @printf("%-12s cost %.5f in %.3f s\n", name, cost, seconds)
        return (; cost, seconds, g)
    end
    isapprox(results[1].cost, results[2].cost; rtol=1e-3) || error("the two costs disagree")
    @printf("speed-up     %.1fx\n", results[2].seconds / results[1].seconds)

    moves = destination(x, y, results[1].g, blur^2) - x
    @printf("a point of the disc moves %.3f on average\n", sum(sqrt, sum(abs2, moves; dims=1)) / count)
    picture === nothing || draw(picture, x, moves)
end

main(parse.(Int, ARGS[1:min(2, end)])..., ARGS[3:end]...)
