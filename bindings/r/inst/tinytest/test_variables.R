source("dense.R", local = TRUE)

x_i <- Vi(x)
y_j <- Vj(y)
k_ij <- exp(-0.5 * sqdist(x_i, y_j))

# Indices keep their values under t() and in blocks.
causal <- gaussian * (row(gaussian) >= col(gaussian) - 2)
causal_ij <- k_ij * (IndexI() >= IndexJ() - 2)
expect_equal(causal_ij %*% b, causal %*% b)
expect_equal(t(causal_ij) %*% x, t(causal) %*% x)
expect_equal(causal_ij[5:3, -1], causal[5:3, -1])
expect_equal(t(lazy_formula("k * IndexJ()", k = k_ij))[9:8, ], t(gaussian * col(gaussian))[9:8, ])
others <- ifelse(IndexI() != IndexJ(), sqdist(x_i, t(x_i)), Inf)
expect_identical(argmin(others, "j"), by_row(dense_sqdist(x, x) + diag(Inf, 7), which.min))

# Integers stay exact where doubles would not.
ids <- c(1000000001L, 1000000000L)
products <- Vi(ids, integer = TRUE) * 1000000001L
expect_equal(as.matrix(products + 1 - t(products)), 1 + outer(ids, ids, "-") * 1000000001)
expect_equal((Vi(ids, integer = TRUE)^3)[, 1], ids^3)
expect_equal((Vi(-7, integer = TRUE) %% Vj(c(3, -3, 0), integer = TRUE))[1, ], c(2, -1, NA))
expect_error(Vi(c(1, NA), integer = TRUE), "must not hold NA")

# Tables count their rows from 1.
kinds_i <- c(1, 2, 3, 1, 2, 3, 1)
kinds_j <- rep_len(1:2, 11)
depths <- random(3, 2)
depth <- Table(c(depths))
weighted <- depth[Vi(kinds_i, integer = TRUE) + 3 * (Vj(kinds_j) - 1)] * k_ij
expect_equal(as.matrix(weighted), depths[kinds_i, kinds_j] * gaussian)
by_kinds <- t(rowsum(t(rowsum(gaussian, kinds_i)), kinds_j))
expect_equal(c(grad(weighted, rep(1, 7), "Sum", depth, "j")), c(by_kinds))
expect_equal(sum(Table(depths)[Vi(c(3, 1.9, 0, 4, NA)), ], "j"), depths[c(3, 1, NA, NA, NA), ])
expect_error(depth + 1, class = "kreduce_formula_error")
expect_error(depth[k_ij > 0], "not a condition")

# Pair inputs, and several gradients at once.
a <- random(7, 11)
a_ij <- Vij(a)
e <- random(11, 1)
expect_equal((a_ij * k_ij)[2:3, c(9, 1)], (a * gaussian)[2:3, c(9, 1)])
expect_equal(t(a_ij * k_ij) %*% x, t(a * gaussian) %*% x)
expect_equal(dim(Vij(random(2, 7, 11, 3)) * y_j), c(2, 7, 11, 3))
both <- grad(t(a_ij * k_ij), e, "Sum", list(a = a_ij, x = x_i), "j")
pulled <- t(t(a * gaussian) * c(e))
expect_equal(both, list(a = t(t(gaussian) * c(e)), x = pulled %*% y - rowSums(pulled) * x))
expect_error(grad(k_ij, e, "Sum", x_i, "j"), "gradin has .*11.*7", class = "kreduce_shape_error")
expect_error(Vij(t(a)) * k_ij, class = "kreduce_shape_error")
expect_error(Vij(1:3), "must be a matrix")

# The functions that R has no name for, on one pair.
p <- x[2, ]
q <- y[5, ]
g <- gaussian[2, 5]
m <- matrix(1:6, 2, byrow = TRUE)
cases <- list(
  list(erf(x_i), 2 * pnorm(p * sqrt(2)) - 1), list(erfc(x_i), 2 * pnorm(-p * sqrt(2))),
  list(sigmoid(x_i), plogis(p)), list(sinc(x_i), sin(pi * p) / (pi * p)),
  list(normalize(x_i), p / sqrt(sum(p^2))), list(clamp(x_i, b = 0.5), pmin(p, 0.5)),
  list(components(y_j, c(3, 1)), q[c(3, 1)]), list(components(Vi(data.frame(x)), "X2"), p[2]),
  list(matvecmult(1:6, y_j), m %*% q), list(vecmatmult(1:2, 1:6), 1:2 %*% m),
  list(tensorprod(x_i, y_j), outer(q, p)), list(kron(x_i, 1:2, 3, 2), kronecker(p, 1:2)),
  list(tensordot(1:6, y_j, 2:3, 3, 2, 1), m %*% q),
  list(cross(x_i, y_j), p[c(2, 3, 1)] * q[c(3, 1, 2)] - p[c(3, 1, 2)] * q[c(2, 3, 1)]),
  list(bspline(c(0, 1, 2), components(x_i, 1), 1), p[1]), list(softdtw_sqdist(1, 3, 0.1), 4),
  list(lazy_grad(k_ij, x_i), (q - p) * g), list(lazy_diff(k_ij, x_i, 1:3), sum((q - p) * g * 1:3)),
  list(grad_matrix(x_i * y_j, x_i), diag(q)), list(divergence(x_i * y_j, x_i), sum(q)),
  list(laplacian(k_ij, x_i), (sum((p - q)^2) - 3) * g)
)
expect_equal(do.call(concat, lapply(cases, `[[`, 1))[2, 5], unlist(lapply(cases, `[[`, 2)))
expect_error(tensordot(1:6, y_j, 2:3, 3, 3, 1), "axes_x must be whole numbers from 1 to 2, not 3")
expect_equal(erf(x), 2 * pnorm(x * sqrt(2)) - 1)
expect_error(lazy_grad(k_ij, k_ij), "built from")
expect_error(lazy_grad(k_ij, Vi(x)), "built from")

# What a reduction saves, its derivatives take.
for (name in c("LogSumExp", "Min")) {
  op <- keops_kernel("SqDist(x, y)", points, name)
  saving <- keops_saving(op)
  for (precision in c("float64", "float32")) {
    results <- saving(list(x, y), precision = precision)
    expect_equal(results$values, op(list(x, y)), tolerance = 1e-6)
    inputs <- c(list(x, y), unname(results[-1]), list(x[, 1]))
    found <- keops_grad(saving, "y")(inputs, precision = precision)
    expect_equal(found, keops_grad(op, "y")(list(x, y, x[, 1])), tolerance = 1e-5)
  }
}

# options() gives defaults, and a call's own come first.
previous <- options(kreduce.accuracy = -1)
expect_error(k_ij %*% b, "accuracy", class = "kreduce_option_error")
expect_equal(rowSums(k_ij, accuracy = 0), rowSums(gaussian))
options(previous)
