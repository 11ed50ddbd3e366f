# Nystrom kernel ridge regression.

nystrom_ridge <- function(x, ...) UseMethod("nystrom_ridge", first_argument(x, ...))

nystrom_ridge.formula <- function(x, data = NULL, kernel = NULL, ..., subset = NULL, weights = NULL,
                                  centers = NULL, formula = x,
                                  na.action = getOption("na.action")) { # nolint.
  call <- formula_call(match.call(), "nystrom_ridge")
  if (!missing(x) && !missing(formula)) data <- x
  formula <- stats::as.formula(formula, parent.frame())
  data <- formula_data(
    formula, data, in_data(substitute(subset), subset, formula, data),
    in_data(substitute(weights), weights, formula, data), na.action
  )
  # Centres that have the formula's variables go through its terms, as new data does.
  terms <- attr(data$frame, "terms")
  given <- if (is.data.frame(centers)) names(centers) else colnames(centers)
  if (length(given) > 0 && all(attr(terms, "columns") %in% given)) {
    centers <- term_features(terms, data$design$coding, centers, "centers")
  }
  model <- nystrom_ridge.default(
    data$design, data$y, kernel, ..., weights = data$weights, centers = centers
  )
  with_formula(model, data, call)
}

nystrom_ridge.default <- function(x, y, kernel = NULL, ..., weights = NULL, scale = NULL,
                                  penalty = NULL, centers = NULL, parameters = list(),
                                  per_coordinate = NULL, degree = NULL) {
  design <- as_design(x, "x")
  x <- design$x
  y <- as_points(y, "y")
  weights <- check_weights(weights, NROW(x))
  if (!is.null(penalty)) penalty <- check_number(penalty, "penalty")
  is_count <- is.null(dim(centers)) && length(centers) <= 1
  count <- if (is_count) optional_whole(centers, "centers") else 0L
  centers <- if (!is_count) given_centers(centers, design)
  parameters <- kernel_parameters(parameters, scale = scale)
  kernel <- model_kernel("nystrom", kernel, design, parameters, per_coordinate, degree)
  model <- fit_model("kreduce_nystrom", kernel, design, y, list(...), function(settings) {
    result <- .Call(
      C_nystrom_fit, kernel$handle, x, y, weights, kernel$values, centers, count, penalty, settings
    )
    # The model does not keep its points, so its fitted values cannot wait until they are asked for.
    c(result, .Call(C_model_predict, result$handle, x, "none", without_progress(settings))["mean"])
  })
  model$n <- NROW(x) - sum(weights == 0)
  model$weights <- weights
  model$penalty <- penalty
  model$call <- generic_call(match.call(), "nystrom_ridge")
  model
}

# A matrix holds columns that are already coded.
given_centers <- function(centers, design) {
  if (!is.matrix(centers)) centers <- coded_like(centers, design$coding, "centers")
  features <- colnames(design$x)
  matched_points(centers, features, "centers", claims_columns(column_names(centers), features))
}

refuse_for_ridge <- function(what) {
  fail("unsupported", "ridge regression has no ", what, ": fit a gaussian_process() for that")
}

logLik.kreduce_nystrom <- function(object, ...) refuse_for_ridge("likelihood")

sigma.kreduce_nystrom <- function(object, ...) refuse_for_ridge("estimate of the noise")

simulate.kreduce_nystrom <- function(object, nsim = 1, seed = NULL, ...) {
  refuse_for_ridge("distribution to draw from")
}
