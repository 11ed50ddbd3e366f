# One object of each kind. format-1.rds holds these as release 0.1.0 saved them, for the x, y and b
# of dense.R. Never write it again: a new format gets a new file.
saved_objects <- function(x, y, b) {
  points <- c("x=Vi(3)", "y=Vj(3)")
  kernel <- keops_kernel("Exp(-g * SqDist(x, y)) * b", c(points, "b=Vj(2)", "g=Pm(1)"))
  ranges <- ranges_from_groups(rep(1:2, 3:4), rep(1:2, 5:6))
  list(
    kernel = kernel, gradient = keops_grad(kernel, "b"), ranges = ranges,
    nearest = keops_kernel("SqDist(x, y)", points, "ArgKMin", k = 4),
    tensor = t(lazy_options(exp(-0.5 * sqdist(Vi(x), Vj(y))), ranges = ranges)),
    gp = gaussian_process(
      y, b, scale = 1, variance = 1, noise = 0.1, fit_iterations = 0, standardize = FALSE
    ),
    nystrom = nystrom_ridge(y, b, scale = 1, penalty = 0.01, centers = y[1:5, ], tolerance = 1e-12)
  )
}

# Models as users fit them. format-1-models.rds holds these as release 0.1.0 saved them, each with
# its predictions at x, and format-2.rds holds them and the objects above.
saved_models <- function(y, b) {
  data <- data.frame(y, target = 100 + 50 * b[, 1])
  formula <- stats::as.formula("target ~ X1 + X2 + X3", baseenv())
  list(
    gp = gaussian_process(formula, data, scale = 1, variance = 2, noise = 0.1, fit_iterations = 0),
    two = gaussian_process(
      y, cbind(data$target, b[, 2]), scale = 1, variance = 2, noise = 0.1, fit_iterations = 0,
      precision = "float32"
    ),
    nystrom = nystrom_ridge(
      formula, data, scale = 1, penalty = 0.01, centers = 5, standardize = TRUE
    )
  )
}

# format-3.rds holds this model, whose fitted values had not yet been asked for, and its answers.
coded_model <- function() {
  data <- data.frame(
    day = as.Date("2024-01-01") + 1:9, site = c("a", "b", "c"), z = c(sin(1:8), NA), w = 0:8
  )
  kernel <- kernel_matern(2, 1, columns = "day") + kernel_gaussian(1, 1, columns = "site")
  gaussian_process(
    stats::as.formula("z ~ day + site", baseenv()), data, kernel, weights = data$w, noise = 0.1,
    fixed = TRUE, na.action = stats::na.exclude
  )
}

coded_answers <- function(model) {
  asked <- data.frame(site = "c", day = as.Date("2024-01-05"))
  list(predict(model, asked, interval = "prediction"), residuals(model), format(model$kernel))
}
