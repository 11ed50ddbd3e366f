source("dense.R", local = TRUE)

x_i <- Vi(x)
y_j <- LazyTensor(y, "j")
d_ij <- sum((x_i - y_j)^2)
k_ij <- exp(-0.5 * d_ij)

# As a matrix.
left <- random(4, 7)
expect_equal(k_ij %*% b, gaussian %*% b)
expect_equal(k_ij %*% b[, 1], gaussian %*% b[, 1])
expect_equal(k_ij %*% Vj(b), gaussian %*% b)
expect_equal(k_ij %*% as.data.frame(b), gaussian %*% b)
expect_equal(left %*% k_ij, left %*% gaussian)
expect_equal(left[1, ] %*% k_ij, left[1, ] %*% gaussian)
expect_equal(t(k_ij) %*% x, t(gaussian) %*% x)
expect_equal(dim(k_ij), c(7, 11))
expect_equal(dim(t(x_i - y_j)), c(11, 7, 3))
expect_equal(as.matrix(k_ij), gaussian)
expect_equal(as.array(x_i - y_j)[, , 2], outer(x[, 2], y[, 2], "-"))
expect_equal(k_ij[2:3, -1], gaussian[2:3, -1])
expect_equal(k_ij[2, ], gaussian[2, ])
expect_equal(k_ij[, y[, 1] > 0.5, drop = FALSE], gaussian[, y[, 1] > 0.5, drop = FALSE])
expect_equal(t(k_ij)[c(9, 9), 1:3], t(gaussian)[c(9, 9), 1:3])
expect_equal(is.na(k_ij[c(1, NA), 2]), c(FALSE, TRUE))
expect_equal(Vi(1:3)[, c(1, 1)], cbind(1:3, 1:3))
square_ij <- exp(-0.5 * sqdist(x_i, Vj(y[1:7, ])))
expect_equal(diagonal(square_ij), diag(gaussian))
expect_equal(as.matrix(square_ij - t(square_ij)), gaussian[, 1:7] - t(gaussian[, 1:7]))

# Reductions.
w <- b[, 1]
expect_equal(sum(k_ij, index = "i"), matrix(colSums(gaussian)))
expect_equal(sum(k_ij, "j"), matrix(rowSums(gaussian)))
expect_equal(min(d_ij, "j"), by_row(distances, min))
expect_equal(max(d_ij, "i"), by_row(t(distances), max))
expect_equal(logsumexp(d_ij, "j"), matrix(log(rowSums(exp(distances)))))
expect_equal(logsumexp(d_ij, "j", Vj(w)), log(exp(distances) %*% w))
expect_equal(sumsoftmaxweight(d_ij, "j", Vj(b)), exp(distances) %*% b / rowSums(exp(distances)))
for (side in c("min", "max")) {
  ranked <- by_row(distances, function(v) order(v, decreasing = side == "max"))[, 1:4]
  sorted <- by_row(distances, function(v) sort(v, decreasing = side == "max"))[, 1:4]
  run <- function(name, ...) match.fun(gsub("%", side, name, fixed = TRUE))(d_ij, ..., "j")
  expect_identical(run("arg%"), ranked[, 1, drop = FALSE])
  expect_identical(run("argK%", 4), ranked)
  expect_equal(run("K%", 4), sorted)
  expect_equal(run("K%_argK%", 4), list(values = sorted, indices = ranked))
  expect_equal(lapply(run("%_arg%"), drop), list(values = sorted[, 1], indices = ranked[, 1]))
}
expect_identical(argKmin(d_ij, 9, "i"), cbind(by_row(t(distances), order), NA, NA))

# Each operator agrees with R's own, on NA too. All go into one kernel, to compile just one.
u <- c(-2.5, -0.5, 0, 0.25, 1.5, 2, NA)
v <- c(1.5, -2, 0.25)
calls <- expression(
  a + b, a - (b - a), a / (b * 3), -a, +a, a^2, a^-1, abs(a)^0.5, abs(a)^b, 2^a, a %% b, a %/% b,
  a^-1.5, a^2.5, a^0.5 > 1, log(a + 3, 2),
  a < b, a <= b, a > b, a >= b, a == b, a != b, !a, sign(a), floor(a), ceiling(a), trunc(a),
  round(a), round(a, 1), sqrt(abs(a)), exp(a), expm1(a), log(a + 3), log(a + 3, 5), log1p(abs(a)),
  log2(a + 3), log10(a + 3), cos(a), sin(a), tan(a), acos(a / 3), asin(a / 3), atan(a), cosh(a),
  sinh(a), tanh(a), a < b | a > 1, (a > 0) & (b > 0), !(a < 0 & b < 0) | FALSE, xor(a > 0, b > 0),
  a & b, b > 0 | a, a > 1 | NA, is.na(a), (a / a > 0) | (b < 0), sign(a / a),
  pmin(a, b), pmax(a, 0, b), pmin(a, b, na.rm = TRUE), pmax(b, a, na.rm = TRUE), atan2(a, b),
  atan2(x = a, 1), ifelse(a > 0, a, b), ifelse(b > 0, 1, NA), ifelse(is.na(a), 0, a), Re(a), Mod(a)
)
lazy <- as.array(Reduce(concat, lapply(calls, eval, list(a = Vi(u), b = Vj(v)), environment())))
for (k in seq_along(calls)) {
  expected <- eval(calls[[k]], list(a = matrix(u, 7, 3), b = matrix(v, 7, 3, byrow = TRUE))) + 0
  expect_equal(lazy[, , k], expected, info = deparse(calls[[k]]))
}

# Where rounding decides, the answer is still R's.
u <- c(0.15, 0.25, 0.35, 2.675, -1.005, 1, 8, 1e3, 1e15, 1e-5, 2^29, 150, 250, 1e300, Inf)
calls <- expression(
  round(a, 1), round(a, 2), round(a, -2), floor(log10(abs(a))), floor(log2(abs(a))),
  floor(log(abs(a), 10)), (a - a) < 1
)
lazy <- as.array(Reduce(concat, lapply(calls, eval, list(a = Vi(u)))))
for (k in seq_along(calls)) {
  expected <- eval(calls[[k]], list(a = u)) + 0
  expect_equal(lazy[, 1, k], expected, tolerance = 0, info = deparse(calls[[k]]))
}
u <- c(1e-300, -710.2, 1e-320)
hyperbolic <- as.array(concat(sinh(Vi(u)), cosh(Vi(u))))[, 1, ]
expect_equal(hyperbolic / cbind(sinh(u), cosh(u)), matrix(1, 3, 2))
tenths <- c(-20:20 / 10, NA, Inf)
divided <- as.array(concat(Vi(tenths) %/% Vj(c(0.1, 0)), Vi(tenths) %% Vj(c(0.1, 0))))
expect_equal(divided[, , 1], outer(tenths, c(0.1, 0), "%/%"))
expect_equal(divided[, , 2], outer(tenths, c(0.1, 0), "%%"))
power <- Vi(c(1000, 7))
expect_equal(grad(log10(power), c(1, 1), "Sum", power, "j"), matrix(1 / c(1000, 7) / log(10)))

# `|` is "or" between conditions, and the dot product between vectors of data.
outside <- (distances < 0.3 | distances > 0.8) + 0
expect_equal(as.matrix((d_ij < 0.3) | (d_ij > 0.8)), outside)
expect_equal(as.matrix(t(d_ij < 0.3) | lazy_formula("(d > 0.8)", d = t(d_ij))), t(outside))
expect_equal(as.matrix(Vi(x[, 1] > 0.5) | Vj(w > 0.5)), outer(x[, 1] > 0.5, w > 0.5, "|") + 0)
expect_equal(as.array(x_i > 0.5 | y_j > 0.5)[, , 2], outer(x[, 2] > 0.5, y[, 2] > 0.5, "|") + 0)
expect_equal(as.matrix(Vi(x > 0.5) | Vj(y > 0.5)), (x > 0.5) %*% t(y > 0.5))
expect_equal(as.matrix((x_i > 0.5) | y_j), (x > 0.5) %*% t(y))
expect_equal(as.matrix(Vi(x[, 1]) | Vj(w)), outer(x[, 1], w))
expect_equal((d_ij < 9)[c(1, NA), 2], c(1, NA))
expect_error(base::pmin(d_ij, 1), class = "kreduce_unsupported_error")
expect_error(mean(d_ij), class = "kreduce_unsupported_error")

z <- x_i - y_j
scale <- c(1, 2, 3)
lazy <- list(
  x_i | y_j, sqnorm2(z), norm2(z), weightedsqdist(x_i, y_j, scale), square(d_ij), rsqrt(d_ij),
  relu(d_ij - 0.5), clamp(d_ij, 0.2, 0.6), components(z, 2), min(z), max(z), argmin(z), argmax(z),
  sum(components(z, 2, 3)), lazy_formula("r = Sqrt(d) * 1e-1; Atan2(r, e1);", d = d_ij, e1 = 2)
)
parts <- as.array(z)
across <- function(f) apply(parts, 1:2, f)
expected <- list(
  x %*% t(y), distances, sqrt(distances), across(function(p) sum(scale * p^2)), distances^2,
  1 / sqrt(distances), pmax(distances - 0.5, 0), pmin(pmax(distances, 0.2), 0.6), parts[, , 2],
  across(min), across(max), across(which.min), across(which.max), parts[, , 2] + parts[, , 3],
  atan2(sqrt(distances) / 10, 2)
)
expect_equal(as.array(Reduce(concat, lazy)), simplify2array(expected))
expect_equal(is.na(sum(argmin(Vi(replace(x, 9, NA)) - y_j), "j")), matrix(1:7 == 2))
slope <- lazy_formula("Grad(Exp(-0.5 * SqDist(x, y)), x, 1)", x = x_i, y = y_j)
expect_equal(sum(slope, "j"), gaussian %*% y - rowSums(gaussian) * x)

# A new number compiles nothing, and sharing survives: as a tree, this would have 2^40 nodes.
before <- kreduce_statistics()[["misses"]]
expect_equal(exp(-3 * d_ij) %*% b, gaussian^6 %*% b)
expect_equal(kreduce_statistics()[["misses"]], before)
doubled <- d_ij
for (k in 1:40) doubled <- doubled + doubled
expect_equal(as.matrix(doubled), distances * 2^40)
long <- d_ij
for (k in 1:300) long <- long + -k / 3
expect_equal(as.matrix(long), distances - sum(1:300) / 3)

# Batches.
many <- random(5, 7, 3)
batched <- exp(-Pm(matrix(1:5)) * sqdist(Vi(many), y_j))
third <- exp(-3 * dense_sqdist(many[3, , ], y))
expect_equal(dim(batched), c(5, 7, 11))
expect_equal((batched %*% b)[3, , ], third %*% b)
expect_equal((left %*% batched)[3, , ], left %*% third)
expect_equal(batched[2:3, 4:9][3, , ], third[2:3, 4:9])

# Gradients.
e <- random(7, 1)
width <- Pm(0.5)
expect_equal(grad(k_ij, Vi(e), "Sum", x_i, "j"), c(e) * (gaussian %*% y - rowSums(gaussian) * x))
expect_equal(grad(exp(-width * d_ij), e, "Sum", width, "j"), -sum(c(e) * distances * gaussian))
expect_equal(
  grad(sqdist(x_i, t(x_i)), e, "LogSumExp", x_i, "j"),
  numeric_gradient(function(x) sum(e * log(rowSums(exp(dense_sqdist(x, x))))), x),
  tolerance = 1e-7
)
expect_error(grad(k_ij, e, "Sum", Vi(x), "j"), "built from")

# Named kernels.
expect_equal(as.matrix(kernel_matrix("matern52", x, y, scale)), dense_matern52(x, y, scale))
expect_equal(as.matrix(kernel_matrix("gaussian", x_i)), exp(-0.5 * dense_sqdist(x, x)))
cubic <- kernel_matrix("polynomial", x, y, offset = 2, degree = 3)
expect_equal(as.matrix(cubic), (x %*% t(y) + 2)^3)
named <- kernel_formula("gaussian", 3)
expect_equal(keops_kernel(named$formula, named$args)(list(x, y, 1)), matrix(rowSums(gaussian)))
expect_error(kernel_matrix("polynomial", x, y, degree = 3), "takes x, y, scale, offset")
expect_error(kernel_matrix("gaussian", x, w), "3 coordinates but y has 1")
expect_error(kernel_matrix("gausian", x), "gaussian", class = "kreduce_error")

# Options travel with a tensor, and those of a call come first.
carrying <- 2 * lazy_options(k_ij, threads = -1)
expect_error(carrying %*% b, "threads", class = "kreduce_option_error")
expect_equal(sum(carrying, "j", threads = 1), matrix(2 * rowSums(gaussian)))
expect_error(carrying + lazy_options(k_ij, threads = 2), "different values of the option threads")

# A mistake shows at the operation that has it.
expect_error(x_i - Vj(b), "dimension 3 .* dimension 2", class = "kreduce_formula_error")
expect_error(x_i - Vi(y), "7 values of i but another has 11", class = "kreduce_shape_error")
expect_error(batched * Pm(matrix(1:4)), "batch", class = "kreduce_shape_error")
expect_error(k_ij * gaussian, "Vi\\(\\), Vj\\(\\) or Pm\\(\\)")
expect_error(k_ij %*% x, "non-conformable")
expect_error(k_ij %*% t(k_ij), class = "kreduce_unsupported_error")
expect_error(z %*% b, "width 3")
expect_error(k_ij[8, 1], "out of bounds")
expect_error(k_ij[1], "two subscripts")
expect_error(as.matrix(z), "as.array")
expect_error(gamma(k_ij), "gamma", class = "kreduce_unsupported_error")
expect_error(max(k_ij, 0), "\"i\" or \"j\"")
expect_error(lazy_formula("a * Vi(0, 1)", a = 1), class = "kreduce_formula_error")
expect_error(lazy_formula("Grad(a * a, a)", a = x_i), "a third argument")
expect_error(lazy_formula("Sum_Reduction(a, 1)", a = x_i), class = "kreduce_formula_error")
expect_error(components(z, 0), "components 0 to 0 of 3")
expect_stdout(methods::show(z), "i: 7; j: 11; width: 3")
