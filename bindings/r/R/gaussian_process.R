# Exact Gaussian process regression.

gaussian_process <- function(x, ...) UseMethod("gaussian_process")

gaussian_process.formula <- function(x, data = NULL, ...) {
  fit_formula(gaussian_process.default, x, data, ...)
}

gaussian_process.default <- function(x, y, kernel = "matern52", ..., scale = NULL, variance = NULL,
                                     noise = NULL, parameters = list(), per_coordinate = FALSE,
                                     degree = 0, fixed = character(), standardize = TRUE) {
  x <- as_points(x, "x")
  y <- as_points(y, "y")
  noise <- as.vector(as_optional_doubles(noise, "noise"))
  parameters <- kernel_parameters(parameters, scale = scale, variance = variance)
  kernel <- regression_kernel(kernel, NCOL(x), parameters, per_coordinate, degree, TRUE)
  options <- solver_options(list(..., fixed = fixed, standardize = standardize))
  result <- with_settings(options, function(settings) {
    .Call(C_gp_fit, kernel$handle, x, y, kernel$parameters, noise, settings)
  })
  model <- new_model("kreduce_gp", result, kernel, x, y, options)
  # The noises of all points are fitted by one factor.
  sizes <- c(lengths(model$parameters), noise = 1L)
  searched <- if (!isTRUE(options[["fit_iterations"]] == 0)) setdiff(names(sizes), fixed)
  model$df <- sum(sizes[searched])
  model
}

gp_likelihood <- function(x, y, kernel = "matern52", ..., noise, scale = NULL, variance = NULL,
                          parameters = list(), degree = 0, gradient = FALSE) {
  x <- as_points(x, "x")
  y <- as_points(y, "y")
  noise <- as.vector(as_doubles(noise, "noise"))
  check_flag(gradient, "gradient")
  parameters <- kernel_parameters(parameters, scale = scale, variance = variance)
  kernel <- check_all_given(regression_kernel(kernel, NCOL(x), parameters, FALSE, degree, TRUE))
  result <- with_settings(solver_options(list(...)), function(settings) {
    .Call(C_gp_likelihood, kernel$handle, x, y, kernel$parameters, noise, gradient, settings)
  })
  if (gradient) names(result$gradient) <- c(names(kernel$parameters), "noise")
  report <- read_report(result$report)
  c(result[c("value", if (gradient) "gradient")], report[names(report) != "log_likelihood"])
}

predict.kreduce_gp <- function(object, newdata, se.fit = FALSE, ...) { # nolint: object_name_linter.
  x <- if (missing(newdata)) model_arrays(object)$points else new_points(object, newdata)
  result <- predict_model(object, x, check_flag(se.fit, "se.fit"), list(...))
  if (se.fit) list(fit = result$mean, se.fit = sqrt(result$variance)) else result$mean
}

# The report's figure is for the standardised targets. AIC() needs it in the data's own units.
logLik.kreduce_gp <- function(object, ...) {
  scales <- as.double(model_arrays(object)[["target_scale"]])
  value <- c(object$report[["log_likelihood"]], NA)[1] - object$n * sum(log(scales))
  df <- object$df + length(scales) # each target's mean was estimated too
  structure(value, df = df, nobs = object$n * object$n_targets, class = "logLik")
}

print.kreduce_gp <- function(x, ...) {
  print_model(x, "Gaussian process", list(noise = x$noise, "log likelihood" = c(logLik(x))))
}
