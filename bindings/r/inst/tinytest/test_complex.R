source("dense.R", local = TRUE)

u <- x[, 1] + 1i * x[, 2]
v <- y[, 1] - 1i * y[, 2]
w <- y[, 3]
calls <- expression(
  a + b, a - r, r - a, a * b, a * r, r * a, a / b, a / r, r / b, -a, 2i * r, a + 1i, exp(a * b),
  a^3, b^-2, a^0, Conj(a), Re(a), Im(b), Mod(a), abs(b), Arg(b), Im(r), Arg(-r), square(a), inv(a)
)
lazy <- as.array(Reduce(concat, lapply(calls, eval, list(a = Vi(u), b = Vj(v), r = Vj(w)))))
across <- function(values) matrix(values, 7, 11, byrow = TRUE)
for (k in seq_along(calls)) {
  expected <- eval(calls[[k]], list(a = matrix(u, 7, 11), b = across(v), r = across(w))) + 0i
  expect_equal(lazy[, , k], expected, info = deparse(calls[[k]]))
}

# Vectors, reductions and products.
p <- x + 1i * x[, 3:1]
q <- y - 2i * y^2
p_i <- Vi(p)
expect_equal(dim(p_i * Vj(y)), c(7, 11, 3))
expect_equal(sum(p_i * Vj(y) / Pm(c(1i, 2, 3)), "j"), t(t(p) * colSums(y) / c(1i, 2, 3)))
expect_equal(as.matrix(p_i | Vj(q)), p %*% t(q))
expect_equal(sqdist(p_i, Vj(y))[2, ], colSums(Mod(p[2, ] - t(y))^2))
expect_equal(sum(concat(elem(p_i, 2), Vi(x[, 1], is_complex = TRUE)), "j"), cbind(p[, 3], x[, 1]))
waves <- exp(1i * x %*% t(y))
waves_ij <- exp1j(Vi(x) | Vj(y))
expect_equal(waves_ij %*% q, waves %*% q)
expect_equal(u %*% waves_ij, u %*% waves)
expect_equal(rowSums(waves_ij * Vij(waves)), rowSums(waves^2))
expect_equal(t(Vij(waves))[2:3, ], t(waves)[2:3, ])
expect_equal(sumsoftmaxweight(Vij(log(gaussian)), "j", Vj(v)), gaussian %*% v / rowSums(gaussian))
expect_equal(sum(lazy_formula("Conj(z)", z = p_i, .complex = TRUE), "j"), Conj(p))

hermitian <- exp(1i * outer(w, w, "-"))
found <- solve(exp1j(Vi(w) - Vj(w)), y[, 1], alpha = 0.5, start = v, tolerance = 1e-12)
expect_equal(found, solve(hermitian + diag(0.5, 11), y[, 1]))

# A gradient holds those in the real and the imaginary parts.
expect_equal(grad(sqnorm2(p_i), rep(1, 7), "Sum", p_i, "j"), 2 * p)
expect_equal(grad(p_i * 2i, p, "Sum", p_i, "j"), -2i * p)

for (call in expression(log(p_i), p_i < 1, p_i^0.5, min(p_i, "j"), max(p_i), relu(p_i), 2^p_i)) {
  expect_error(eval(call), "complex", class = "kreduce_unsupported_error", info = deparse(call))
}
expect_error(p_i * Vj(b), "widths 3 and 2")
expect_stdout(print(p_i), "complex lazy tensor> i: 7; width: 3")
