# Nystrom kernel ridge regression.

nystrom_ridge <- function(x, ...) UseMethod("nystrom_ridge")

nystrom_ridge.formula <- function(x, data = NULL, ...) {
  fit_formula(nystrom_ridge.default, x, data, ...)
}

nystrom_ridge.default <- function(x, y, kernel = "gaussian", ..., scale = NULL, penalty = 1e-5,
                                  centers = min(1000, NROW(x)), parameters = list(), degree = 0) {
  x <- as_points(x, "x")
  y <- as_points(y, "y")
  penalty <- check_number(penalty, "penalty")
  is_count <- is.null(dim(centers)) && length(centers) == 1
  count <- if (is_count) check_whole(centers, "centers") else 0L
  centers <- if (!is_count) as_points(centers, "centers")
  parameters <- kernel_parameters(parameters, scale = scale)
  if (is_string(kernel) && is.null(parameters[["scale"]])) parameters$scale <- 1
  kernel <- check_all_given(regression_kernel(kernel, NCOL(x), parameters, FALSE, degree, FALSE))
  options <- solver_options(list(...))
  result <- with_settings(options, function(settings) {
    .Call(C_nystrom_fit, kernel$handle, x, y, kernel$parameters, centers, count, penalty, settings)
  })
  model <- new_model("kreduce_nystrom", result, kernel, x, y, options)
  model$penalty <- penalty
  model
}

predict.kreduce_nystrom <- function(object, newdata, ...) {
  if (missing(newdata)) fail("argument", "newdata is missing: the model keeps only its centres")
  predict_model(object, new_points(object, newdata), FALSE, list(...))$mean
}

print.kreduce_nystrom <- function(x, ...) {
  print_model(x, "Nystrom ridge regression", list(penalty = x$penalty, centers = x$n_centers))
}
