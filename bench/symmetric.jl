# What LinearAlgebra's wrappers and Base's reductions cost on a kernel matrix, beside a plain product.
# Usage: julia symmetric.jl [n]. Each time is the best of 20, for n x n points in 3-D.
using KReduce, LinearAlgebra, Printf, Random

const n = parse(Int, get(ARGS, 1, "1000"))
const x, v = rand(Xoshiro(0), 3, n), rand(Xoshiro(1), n)
const K = KernelMatrix(Kernel(:gaussian; scale=0.5), x)
# Nothing says that this one is symmetric, so a triangle is mirrored.
const written = KernelMatrix(Kernel("Exp(-g * SqDist(x, y))"; g=2), x)

best(f) = minimum([@elapsed(f()) for _ in 0:20][2:end])

const plain = best(() -> K * v)
println("| On $n x $n points | Milliseconds | Against `K * v` |\n|---|---|---|")
for (name, f) in ("K * v" => () -> K * v,
                  "Symmetric(K) * v" => () -> Symmetric(K) * v,
                  "Symmetric(K) * v, for a formula" => () -> Symmetric(written) * v,
                  "view(K, :, 2:n) * v[2:n]" => () -> view(K, :, 2:n) * v[2:n],
                  "maximum(K)" => () -> maximum(K),
                  "count(>(0.5), K), which is generic code" => () -> count(>(0.5), K))
    seconds = name == "K * v" ? plain : best(f)
    @printf("| %s | %.3f | %.2f |\n", name, 1000seconds, seconds / plain)
end
