# What the tests share: data whose sizes all differ, and dense computations in plain R.

options(warn = 2, kreduce.rkeops_notes = FALSE)

random <- function(...) array(stats::runif(prod(...)), c(...))

set.seed(1)
x <- random(7, 3)
y <- random(11, 3)
b <- random(11, 2)

dense_sqdist <- function(x, y) {
  Reduce(`+`, lapply(seq_len(ncol(x)), function(d) outer(x[, d], y[, d], "-")^2))
}

dense_matern52 <- function(x, y, scale) {
  r <- sqrt(5 * dense_sqdist(t(t(x) / scale), t(t(y) / scale)))
  (1 + r + r^2 / 3) * exp(-r)
}

by_row <- function(values, f) matrix(apply(values, 1, f), nrow(values), byrow = TRUE)

# The gradient of the scalar f by central differences, shaped like `at`.
numeric_gradient <- function(f, at) {
  slope <- function(k) (f(replace(at, k, at[k] + 1e-6)) - f(replace(at, k, at[k] - 1e-6))) / 2e-6
  replace(at, TRUE, vapply(seq_along(at), slope, 1))
}

distances <- dense_sqdist(x, y)
gaussian <- exp(-0.5 * distances)
points <- c("x=Vi(3)", "y=Vj(3)")
product <- kreduce::keops_kernel("Exp(-g * SqDist(x, y)) * b", c(points, "b=Vj(2)", "g=Pm(1)"))
