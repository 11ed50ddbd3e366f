# Exact Gaussian process regression.

gaussian_process <- function(x, ...) UseMethod("gaussian_process", first_argument(x, ...))

gaussian_process.formula <- function(x, data = NULL, kernel = NULL, ..., subset = NULL,
                                     weights = NULL, noise = NULL, formula = x,
                                     na.action = getOption("na.action")) { # nolint.
  call <- formula_call(match.call(), "gaussian_process")
  if (!missing(x) && !missing(formula)) data <- x
  formula <- stats::as.formula(formula, parent.frame())
  data <- formula_data(
    formula, data, in_data(substitute(subset), subset, formula, data),
    in_data(substitute(weights), weights, formula, data), na.action,
    in_data(substitute(noise), noise, formula, data)
  )
  model <- gaussian_process.default(
    data$design, data$y, kernel, ..., weights = data$weights, noise = data$noise
  )
  with_formula(model, data, call)
}

gaussian_process.default <- function(x, y, kernel = NULL, ..., weights = NULL, scale = NULL,
                                     variance = NULL, noise = NULL, parameters = list(),
                                     per_coordinate = NULL, degree = NULL, fixed = character(),
                                     bounds = list(), trend = NULL, standardize = NULL) {
  design <- as_design(x, "x")
  y <- as_points(y, "y")
  weights <- check_weights(weights, NROW(design$x))
  noise <- as.vector(as_optional_doubles(noise, "noise"))
  parameters <- kernel_parameters(parameters, scale = scale, variance = variance)
  kernel <- model_kernel("gp", kernel, design, parameters, per_coordinate, degree, bounds)
  given <- given_names(c(kernel$values, list(noise = noise)))
  limits <- vapply(kernel$bounds, function(ends) paste(sprintf("%.17g", ends), collapse = ":"), "")
  options <- list(
    ..., fixed = union(kernel$fixed, fixed_names(fixed, given)), trend = trend,
    bounds = sprintf("%s:%s", names(limits), limits), standardize = standardize
  )
  sizes <- c(kernel$sizes, noise = 1L) # the noises of all points are fitted by one factor
  held <- if (isTRUE(options[["fit_iterations"]] == 0)) names(sizes) else options$fixed
  data <- weighted_data(design$x, y, noise, weights, "noise" %in% held)
  model <- fit_model("kreduce_gp", kernel, design, y, options, function(settings) {
    .Call(C_gp_fit, kernel$handle, data$x, data$y, kernel$values, data$noise, settings)
  })
  model$n <- NROW(data$x)
  model$weights <- weights
  if (model$n < NROW(y)) model$x <- design$x
  kept <- c(intersect(held, given), if (length(noise) > 0 && all(noise == 0)) "noise")
  free <- setdiff(names(sizes), kept)
  model$df <- sum(sizes[free]) - redundant_values(kernel, free)
  model$call <- generic_call(match.call(), "gaussian_process")
  warn_if_on_bounds(model, kernel$bounds[setdiff(names(kernel$bounds), held)])
  model
}

# How many of the `free` parameters add no freedom. The scale of a linear kernel multiplies it, as
# its variance does, and so do a polynomial's scale and offset together. A product needs one factor.
redundant_values <- function(kernel, free) {
  of_part <- function(kind, prefix) {
    is_free <- function(name) paste0(prefix, name) %in% free
    offset_follows <- is_free("offset") || isTRUE(kernel$values[[paste0(prefix, "offset")]] == 0)
    by_scale <- is_free("scale") && switch(kind, linear = TRUE, polynomial = offset_follows, FALSE)
    list(has_factor = by_scale || is_free("variance"), count = by_scale && is_free("variance"))
  }
  if (!is_covariance(kernel$label)) return(of_part(kernel$label, "")$count)
  kinds <- lapply(covariance_parts(kernel$label), `[[`, "kind")
  fold_covariance(kernel$label, Map(of_part, kinds, kernel$prefixes), function(node, operands) {
    has_factor <- vapply(operands, `[[`, NA, "has_factor")
    is_product <- node$operator == "*"
    list(
      has_factor = if (is_product) any(has_factor) else all(has_factor),
      count = sum(unlist(lapply(operands, `[[`, "count")), is_product && all(has_factor))
    )
  })$count
}

# As for lm, a weight divides the variance of a point's noise, and a point of weight 0 is left out.
weighted_data <- function(x, y, noise, weights, is_held) {
  if (is.null(weights)) return(list(x = x, y = y, noise = noise))
  if (length(noise) > 1) fail("argument", "give weights or a noise for each point, and not both")
  if (is.null(noise) && is_held) fail("argument", "with weights, a fixed noise needs a value")
  if (NROW(y) != NROW(x)) fail("shape", "x has ", NROW(x), " rows, but y has ", NROW(y))
  kept <- weights > 0
  if (!any(kept)) fail("argument", "weights must not all be 0")
  list(
    x = take_points(check_finite(x, "x"), kept), y = take_points(check_finite(y, "y"), kept),
    noise = c(noise, mean(weights))[1] / weights[kept]
  )
}

warn_if_on_bounds <- function(model, bounds) {
  values <- c(model$parameters, list(noise = model$noise))
  for (name in names(bounds)) {
    for (end in bounds[[name]][is.finite(bounds[[name]])]) {
      if (all(abs(values[[name]] - end) > 1e-5 * abs(end))) next
      text <- sprintf("%s ended on its bound of %g", name, end)
      warning(warningCondition(text, class = "kreduce_convergence_warning"))
    }
  }
}

gp_likelihood <- function(x, y, kernel = NULL, ..., noise, scale = NULL, variance = NULL,
                          parameters = list(), degree = NULL, gradient = FALSE) {
  design <- as_design(x, "x")
  y <- as_points(y, "y")
  noise <- as.vector(as_doubles(noise, "noise"))
  check_flag(gradient, "gradient")
  parameters <- kernel_parameters(parameters, scale = scale, variance = variance)
  kernel <- check_all_given(model_kernel(NULL, kernel, design, parameters, NULL, degree))
  result <- with_regression(list(...), function(settings) {
    .Call(C_gp_likelihood, kernel$handle, design$x, y, kernel$values, noise, gradient, settings)
  })
  if (gradient) {
    given <- c(c(parameters, kernel[["given"]])[names(kernel$sizes)], noise = list(noise))
    result$gradient <- Map(like_parameter, given, result$gradient, kernel$slots[names(given)])
  }
  report <- read_report(result$report)
  c(result[c("value", if (gradient) "gradient")], report[names(report) != "log_likelihood"])
}

# A gradient in the order that its parameter was given in, or else with one value for each column.
like_parameter <- function(given, gradient, slot) {
  if (length(gradient) == 1) return(gradient)
  names <- parameter_names(given)
  if (length(given) != length(gradient)) return(stats::setNames(gradient, slot$names))
  if (is_reordering(names, slot$names)) gradient <- gradient[match(names, slot$names)]
  stats::setNames(gradient, names)
}

# As for lm's restricted likelihood, each coefficient of a trend takes away one observation.
logLik.kreduce_gp <- function(object, ...) {
  if (is.null(object[["df"]])) {
    fail("unsupported", "a model from kreduce_read() has no likelihood: see gp_likelihood()")
  }
  arrays <- model_arrays(object)
  trend <- if (is.null(arrays[["trend"]])) 0 else 1 + sum(arrays$trend_error[-1] != 0)
  means <- max(trend * object$n_targets, length(arrays[["target_mean"]]))
  spreads <- max(length(unique(arrays[["target_scale"]])) - 1, 0)
  structure(
    c(object$report[["log_likelihood"]], NA)[1], df = object$df + means + spreads,
    nobs = (object$n - trend) * object$n_targets, class = "logLik"
  )
}
