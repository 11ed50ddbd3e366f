# The call of large_call.c, from Julia: a Gaussian product on n x n points in 3-D.
# Usage: julia large_call.jl [n [float32|float64]]. Prints the best of 5 warm times, in seconds.
using KReduce, Printf

const n = parse(Int, get(ARGS, 1, "30000"))
const T = Dict("float32" => Float32, "float64" => Float64)[get(ARGS, 2, "float32")]

points(dim, seed) = T[mod(i * sqrt(seed + d), 1) for d in 1:dim, i in 1:n]

const x, y, b, out = points(3, 4), points(3, 9), points(1, 1), points(1, 0)
const op = Reduction("Exp(-SqDist(x, y)) * b", "x=Vi(3), y=Vj(3), b=Vj(1)")

const times = [@elapsed(evaluate!(out, op, x, y, b; prune=false)) for _ in 0:5]
@printf("%.6f\n", minimum(times[2:end]))
