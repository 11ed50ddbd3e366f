source("dense.R", local = TRUE)

# Linear solves.
k_ij <- exp(-0.5 * sqdist(Vi(y), Vj(y)))
dense <- exp(-0.5 * dense_sqdist(y, y))
ridged <- dense + diag(0.1, 11)
exact <- solve(ridged, b)
expect_equal(solve(k_ij, b, alpha = 0.1, tolerance = 1e-12), exact)
w <- b[, 1]
expect_equal(solve(k_ij, w, alpha = 1:11, tolerance = 1e-12), solve(dense + diag(1:11), w))
expect_equal(solve(product, list(y, y, b, 0.5), alpha = 0.1, tolerance = 1e-12), exact)
single <- solve(k_ij, b, alpha = 0.1, tolerance = 1e-5, precision = "float32")
expect_equal(single, exact, tolerance = 1e-3)
groups <- rep(1:2, 5:6)
blocked <- lazy_options(k_ij, ranges = ranges_from_groups(groups), tolerance = 1e-14)
result <- keops_solve(blocked, b, alpha = 0.1, tolerance = 1e-12)
expect_equal(result$solution, solve(ridged * outer(groups, groups, "=="), b))
expect_true(result$converged && result$residual <= 1e-12)
expect_equal(keops_solve(k_ij, b, alpha = 0.1, start = exact, tolerance = 1e-8)$iterations, 0)
expect_warning(
  short <- keops_solve(k_ij, b, alpha = 0.1, preconditioner = "none", max_iterations = 1),
  class = "kreduce_convergence_warning"
)
expect_false(short$converged)
expect_error(solve(k_ij, b, prune_tolerance = -1), "prune_tolerance", "kreduce_option_error")
expect_error(solve(k_ij, b, tolerance = -1), "\\btolerance", "kreduce_option_error")
expect_error(solve(k_ij, replace(b, 5, NA)), "^b holds NaN at .5, 1.", "kreduce_not_finite_error")
expect_error(solve(k_ij, w[-1]), "b has 10 rows, but a has 11 columns")
holed <- kernel_matrix("gaussian", replace(y, 16, NA))
expect_error(solve(holed, w), "array of a holds NaN at .5, 2.")
waves <- complex(real = w, imaginary = b[, 2])
expect_equal(solve(k_ij, waves, alpha = 0.1, start = waves), solve(ridged, waves))
expect_error(solve(k_ij * 1i, w), class = "kreduce_indefinite_error")
banded <- k_ij * exp(-abs(IndexI() - IndexJ()))
expect_equal(solve(banded, w), solve(dense * exp(-abs(outer(1:11, 1:11, "-"))), w))
spline <- abs(Vi(c(0, 1, 3)) - Vj(c(0, 1, 3)))^3
expect_equal(solve(spline, c(1, 2, 4)), solve(as.matrix(spline), c(1, 2, 4)))
curved <- keops_kernel("SqDist(x, y) * b * b", c(points, "b=Vj(2)"))
expect_error(solve(curved, list(y, y, b), alpha = 1), class = "kreduce_nonlinear_error")
expect_error(solve(k_ij), "inverse")

# The derivative of a solve.
gradin <- matrix(cos(seq_along(b)), 11)
loss <- function(rows = y, columns = y, side = b, g = 0.5, alpha = 1:11) {
  sum(gradin * solve(exp(-g * dense_sqdist(rows, columns)) + diag(alpha, 11), side))
}
inputs <- list(y, y, b, 0.5)
solution <- solve(product, inputs, alpha = 1:11, tolerance = 1e-12)
found <- keops_solve_grad(product, inputs, solution, gradin, c(2, 4), 1:11, tolerance = 1e-12)
expect_true(found$converged)
expect_equal(found$b, numeric_gradient(function(p) loss(side = p), b), tolerance = 1e-6)
expect_equal(found$alpha, numeric_gradient(function(p) loss(alpha = p), 1:11 + 0), tolerance = 1e-6)
expect_equal(found$var$y, numeric_gradient(function(p) loss(columns = p), y), tolerance = 1e-6)
expect_equal(found$var[[2]], numeric_gradient(function(p) loss(g = p), 0.5), tolerance = 1e-6)
y_i <- Vi(y)
both_sides <- exp(-0.5 * sqdist(y_i, t(y_i)))
solution <- solve(both_sides, b, alpha = 2, tolerance = 1e-12)
found <- keops_solve_grad(both_sides, b, solution, gradin, list(y = y_i), 2, tolerance = 1e-12)
moved <- numeric_gradient(function(p) loss(p, p, alpha = 2), y)
expect_equal(found$var, list(y = moved), tolerance = 1e-6)
expect_equal(found$alpha, numeric_gradient(function(p) loss(alpha = p), 2), tolerance = 1e-6)
single <- keops_solve_grad(both_sides, b, solution, gradin, alpha = 2, precision = "float32")
expect_equal(single$b, found$b, tolerance = 1e-3)
entries <- random(11, 11)
stored <- Vij(entries)
solved <- function(m) solve(m + t(m) + diag(20, 11), b)
found <- keops_solve_grad(stored + t(stored), b, solved(entries), gradin, stored, 20)$var[[1]]
expect_equal(found, numeric_gradient(function(m) sum(gradin * solved(m)), entries), 1e-5)
expect_error(keops_solve_grad(both_sides, b, solution, gradin, Vi(y)), "built from")
expect_error(keops_solve_grad(k_ij, b, solution, w), "gradin has len", "kreduce_shape_error")

# Gaussian processes.
scale <- c(0.5, 1, 2)
dense_likelihood <- function(scale, variance, noise, targets = b) {
  covariance <- variance * dense_matern52(y, y, scale) + diag(noise, 11)
  constant <- c(determinant(2 * pi * covariance)$modulus)
  -(sum(targets * solve(covariance, targets)) + NCOL(targets) * constant) / 2
}
result <- gp_likelihood(y, b, scale = scale, variance = 2, noise = 0.1, gradient = TRUE)
expect_equal(result$value, dense_likelihood(scale, 2, 0.1))
slopes <- numeric_gradient(function(p) dense_likelihood(p[1:3], p[4], p[5]), c(scale, 2, 0.1))
expected <- list(scale = slopes[1:3], variance = slopes[4], noise = slopes[5])
expect_equal(result$gradient, expected, tolerance = 1e-6)
expect_error(gp_likelihood(y, b, noise = 0.1), "needs a value for scale")
periodic <- function(...) gp_likelihood(y, b, "periodic", noise = 0.1, gradient = TRUE, ...)
shared <- periodic(scale = 0.5, parameters = list(period = 1:3))
spelt <- periodic(scale = rep(0.5, 3), variance = 1, parameters = list(period = 1:3))
expect_equal(shared$value, spelt$value)
expect_equal(shared$gradient, c(scale = sum(spelt$gradient$scale), spelt$gradient[c(2, 4)]))
ridge <- nystrom_ridge(y, b, "periodic", parameters = list(period = 2, variance = 3))
expect_equal(ridge$parameters[-1], list(period = c(2, 2, 2), variance = 3))
expect_equal(
  as.matrix(kernel_matrix("periodic", y, scale = 0.5, period = 1:3, variance = 3)),
  3 * as.matrix(kernel_matrix("periodic", y, scale = rep(0.5, 3), period = 1:3))
)
expect_warning(
  gp_likelihood(
    y, b, scale = 1, variance = 2, noise = 1e-4, method = "cg", preconditioner = "none",
    max_iterations = 1
  ),
  class = "kreduce_convergence_warning"
)

held <- function(...) {
  gaussian_process(..., scale = scale, variance = 2, noise = 0.1, standardize = FALSE,
                   fixed = c("scale", "variance", "noise"))
}
model <- held(y, b)
covariance <- 2 * dense_matern52(y, y, scale) + diag(0.1, 11)
cross <- 2 * dense_matern52(x, y, scale)
means <- cross %*% solve(covariance, b)
errors <- sqrt(2 - diag(cross %*% solve(covariance, t(cross))))
expect_equal(predict(model, x), means)
expect_equal(predict(model, x, se.fit = TRUE), list(fit = means, se.fit = matrix(errors, 7, 2)))
expect_equal(predict(model), b - 0.1 * solve(covariance, b))
expect_equal(coef(model), solve(covariance, b))
expect_equal(model_arrays(model)$points, y)
expect_equal(c(logLik(model)), dense_likelihood(scale, 2, 0.1))
expect_equal(attr(logLik(model), "df"), 0)
expect_equal(predict(model, replace(x, 2, NA)), replace(means, cbind(2, 1:2), NA))
expect_equal(predict(model, x * NA), means * NA)
expect_equal(predict(model, x[0, ]), means[0, ])
expect_stdout(print(model), "Gaussian process on 11 points in 3 dimensions")
expect_error(predict(model, b), "newdata has shape 11 x 2", class = "kreduce_shape_error")
expect_error(held(replace(y, 16, NA), b), "x holds NaN at .5, 2.", "kreduce_not_finite_error")
expect_error(gaussian_process(y, b, parameters = list(period = 1)), "no parameter period")

# With standardised targets, what is given and read is still in the data's units.
scaled <- gaussian_process(
  y, 50 * w, scale = scale, variance = 2000, noise = 100, fit_iterations = 0
)
centred <- 50 * (w - mean(w))
expect_equal(c(scaled$parameters$variance, scaled$noise), c(2000, 100))
expect_equal(c(logLik(scaled)), dense_likelihood(scale, 2000, 100, centred))
expect_equal(predict(scaled, x), c(50 * mean(w) + cross %*% solve(covariance, centred)))

# The precision of a prediction is that of the fit.
expect_equal(predict(held(y, b, precision = "float32"), x), means, tolerance = 1e-4)

# Data frames are matched by name, and a formula drops the rows with NA.
known <- data.frame(y, target = b[, 1])
asked <- data.frame(x, note = "unused")[4:1]
expect_equal(predict(held(known[1:3], known$target), asked), means[, 1])
by_formula <- held(target ~ X1 + X2 + X3, rbind(known, NA))
expect_equal(unname(predict(by_formula, rbind(asked, NA))), c(means[, 1], NA))
expect_error(predict(held(known[1:3], known$target), asked[1:3]), "no column X1")
expect_error(gaussian_process(Species ~ Sepal.Length, iris), "response must be a numeric")

# A fit ends where the dense likelihood is flat.
p <- random(60, 2)
wave <- sin(5 * p[, 1]) + stats::rnorm(60, sd = 0.1)
fitted <- gaussian_process(p, wave, standardize = FALSE)
dense_fit <- function(logs) {
  covariance <- exp(logs[2]) * dense_matern52(p, p, exp(logs[1])) + diag(exp(logs[3]), 60)
  -(sum(wave * solve(covariance, wave)) + c(determinant(2 * pi * covariance)$modulus)) / 2
}
found <- log(unname(c(unlist(fitted$parameters), fitted$noise)))
best <- stats::optim(found, dense_fit, control = list(fnscale = -1))$value
expect_equal(c(logLik(fitted)), dense_fit(found))
expect_true(best - dense_fit(found) < 0.01)
expect_equal(attr(logLik(fitted), "df"), 3)

# Nystrom regression, with a named kernel and with one's own.
centers <- y[1:5, ]
knm <- dense[, 1:5]
weights <- solve(crossprod(knm) / 11 + 0.01 * dense[1:5, 1:5], crossprod(knm, b) / 11)
ridge <- function(...) nystrom_ridge(..., penalty = 0.01, centers = centers, tolerance = 1e-12)
expect_equal(predict(ridge(y, b, scale = 1), x), gaussian[, 1:5] %*% weights)
own <- keops_kernel("Exp(-g * SqDist(x, y))", c(points, "g=Pm(1)"))
expect_equal(coef(ridge(y, b, own, parameters = list(g = 0.5))), weights, tolerance = 1e-7)
by_formula <- ridge(target ~ ., known, scale = 1)
expect_equal(unname(predict(by_formula, asked)), c(gaussian[, 1:5] %*% weights[, 1]))
drawn <- nystrom_ridge(y, b, centers = 4, seed = 3)
expect_true(all(model_arrays(drawn)$points %in% y))
expect_stdout(print(drawn), "centers: 4")
