# Kernels that add and multiply, and the parameters of a fit.
source("dense.R", local = TRUE)

colnames(x) <- colnames(y) <- c("a", "b", "c")
w <- b[, 1]
gap <- function(p, q, column) outer(p[, column], q[, column], "-")
dense <- function(p, q) {
  r <- sqrt(3) * abs(gap(p, q, 1)) / 0.5
  cycle <- exp(-2 * sin(pi * gap(p, q, 3) / 0.7)^2 / 1.5)
  smooth <- exp(-(gap(p, q, 3)^2 / 4 + gap(p, q, 2)^2) / 2)
  2 * (1 + r) * exp(-r) + 3 * smooth * cycle^2
}
kernel <- kernel_matern(0.5, 2, nu = 1.5, columns = 1) +
  3 * kernel_gaussian(c(b = 1, c = 2), columns = c("c", "b")) *
    kernel_periodic(1.5, period = 0.7, columns = "c", name = "cycle")^2
expect_equal(as.matrix(kernel_matrix(kernel, x, y[, 3:1])), dense(x, y))
expect_equal(as.matrix(kernel_matrix(eval(str2lang(format(kernel))), x)), dense(x, x))
expect_equal(format((kernel_linear() + 1)^2), "(kernel_linear() + kernel_constant(variance = 1))^2")

parts <- list(
  laplacian = list(), linear = list(), rational_quadratic = list(alpha = 2),
  polynomial = list(offset = 1, degree = 2), piecewise_polynomial = list(degree = 1)
)
for (name in names(parts)) {
  part <- do.call(paste0("kernel_", name), c(scale = 2, parts[[name]]))
  named <- do.call(kernel_matrix, c(list(name, x, y, 2), parts[[name]]))
  expect_equal(as.matrix(kernel_matrix(part, x, y)), as.matrix(named), info = name)
}

covariance <- dense(y, y) + diag(0.1, 11)
likelihood <- -(sum(w * solve(covariance, w)) + c(determinant(2 * pi * covariance)$modulus)) / 2
found <- gp_likelihood(y, w, kernel, noise = 0.1, gradient = TRUE)
expect_equal(found$value, likelihood)
at_period <- function(p) {
  gp_likelihood(y, w, kernel, noise = 0.1, parameters = list(cycle_period = p))$value
}
expect_equal(found$gradient$cycle_period, numeric_gradient(at_period, 0.7), tolerance = 1e-6)
expect_equal(names(found$gradient$gaussian_scale), c("b", "c"))

model <- gaussian_process(y, w, kernel, noise = 0.1, fixed = TRUE, standardize = FALSE)
expect_equal(predict(model, x), c(dense(x, y) %*% solve(covariance, w)))
expect_equal(model$parameters$gaussian_scale, c(c = 2, b = 1))
expect_equal(as.matrix(kernel_matrix(model$kernel, x[, 3:1], y)), dense(x, y))
expect_equal(attr(logLik(model), "df"), 0)
expect_stdout(print(model), "cycle_period: 0.7")

# Fixed values stay, bounds hold, and the fitted kernel gives the predictions.
two <- kernel_gaussian(0.3, columns = 1, fixed = "scale") + kernel_linear(columns = 2)
for (fit in list(gaussian_process, nystrom_ridge)) {
  model <- fit(y, w, two, standardize = FALSE)
  expect_equal(model$parameters$gaussian_scale, 0.3)
  cross <- kernel_matrix(model$kernel, x, model_arrays(model)$points)
  expect_equal(c(cross %*% coef(model)), predict(model, x), tolerance = 1e-6)
}
several <- gaussian_process(y, cbind(p = w, q = 10 * w), kernel_gaussian(0.3, fixed = TRUE))
expect_equal(several$kernel$q$values$variance, 100 * several$kernel$p$values$variance)
expect_equal(attr(logLik(several), "df"), 5) # a variance, the noise, two means and their ratio
narrow <- kernel_matern(bounds = list(scale = c(NA, 2)))
expect_warning(model <- gaussian_process(1:20, sin(1:20 / 9), narrow), "scale ended on its bound")
expect_equal(model$parameters$scale, 2, tolerance = 1e-5)
expect_warning(
  model <- gaussian_process(1:20, sin(1:20 / 9), bounds = list(noise = c(0.01, NA))), "of 0.01"
)
expect_equal(model$noise, 0.01, tolerance = 1e-5)

expect_error(kernel - kernel, "not by -")
expect_error(kernel^0.5, "whole number")
expect_error(-1 * kernel, "a kernel or a variance")
expect_error(kernel_gaussian(fixed = "period"), "no parameter period")
expect_error(kernel_gaussian(fixed = "scale"), "no value to fix")
expect_error(kernel_gaussian(bounds = list(scale = 1)), "pairs")
expect_error(gaussian_process(y, w, kernel_gaussian(-1)), "scale must be above 0")
expect_error(gaussian_process(y, w, kernel_gaussian(columns = 4)), "from 1 to 3")
expect_error(gaussian_process(y, w, kernel_gaussian(columns = "d")), "have a, b, c")
expect_error(gaussian_process(y, w, kernel, scale = 1), "no parameter scale")
expect_error(kernel_matrix(two, x), "needs a value for linear_scale")
