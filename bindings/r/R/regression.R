# What the regression models share: their data, their kernel, and predictions.

# A named kernel or one from keops_kernel(), with one value or NULL for each of its parameters.
regression_kernel <- function(kernel, dim, parameters, per_coordinate, degree, with_variance) {
  check_named(parameters, "kernel's parameters")
  parameters <- parameters[!vapply(parameters, is.null, NA)]
  parameters <- Map(function(x, name) as.vector(as_doubles(x, name)), parameters, names(parameters))
  if (is_string(kernel)) {
    per_coordinate <- check_flag(per_coordinate, "per_coordinate") ||
      length(parameters[["scale"]]) > 1
    plan <- named_plan(kernel, dim, per_coordinate, degree, with_variance)
    if (per_coordinate && length(parameters[["scale"]]) == 1) {
      parameters$scale <- rep(parameters$scale, dim)
    }
  } else {
    check(kernel, inherits(kernel, "kreduce_kernel"), "kernel", "a name or a keops_kernel()")
    plan <- plan_of(kernel)
  }
  wanted <- plan$variables$name[-(1:2)]
  unknown <- setdiff(names(parameters), wanted)
  if (length(unknown) > 0) {
    fail("argument", "the kernel has no parameter ", unknown[1], ": it has ", toString(wanted))
  }
  values <- lapply(stats::setNames(nm = wanted), function(name) parameters[[name]])
  list(handle = plan$handle, label = plan$label, parameters = values)
}

named_plan <- function(name, dim, per_coordinate, degree, with_variance) {
  kernel <- kernel_formula(name, dim, per_coordinate, degree)
  plan <- if (with_variance) {
    new_plan(sprintf("variance * (%s)", kernel$formula), c(kernel$args, "variance=Pm(1)"))
  } else {
    new_plan(kernel$formula, kernel$args)
  }
  c(plan, label = name)
}

kernel_parameters <- function(parameters, ...) {
  named <- list(...)
  check(parameters, is.list(parameters), "parameters", "a list")
  c(named[!vapply(named, is.null, NA)], parameters)
}

check_all_given <- function(kernel) {
  absent <- names(Filter(is.null, kernel$parameters))
  if (length(absent) > 0) fail("argument", "the kernel needs a value for ", toString(absent))
  kernel
}

frame_features <- function(frame) {
  terms <- attr(frame, "terms")
  for (name in names(frame)[seq_along(frame) != attr(terms, "response")]) {
    if (is.logical(frame[[name]])) frame[[name]] <- as_doubles(frame[[name]], name)
    if (!is.numeric(frame[[name]])) {
      fail("dtype", "the predictor ", name, " must be numeric: code it, as model.matrix() does")
    }
  }
  features <- stats::model.matrix(terms, frame)
  features[, attr(features, "assign") != 0, drop = FALSE]
}

# Calls fit(x, y, ...) on the data of a model formula. Rows with NA follow options("na.action").
fit_formula <- function(fit, formula, data, ...) {
  frame <- stats::model.frame(formula, data)
  if (!is.null(stats::model.offset(frame))) fail("unsupported", "the formula has an offset")
  model <- fit(frame_features(frame), stats::model.response(frame), ...)
  model$terms <- stats::delete.response(attr(frame, "terms"))
  model
}

new_model <- function(class, result, kernel, x, y, options) {
  arrays <- .Call(C_model_arrays, result$handle)
  parameters <- arrays[sprintf("parameter.%s", names(kernel$parameters))]
  model <- list(
    format = saved_format, handle = result$handle, kernel = kernel$label,
    parameters = stats::setNames(parameters, names(kernel$parameters)),
    n = NROW(x), n_features = NCOL(x), features = colnames(x),
    n_centers = nrow(arrays$points), n_targets = NCOL(y), targets = colnames(y),
    flat_targets = length(dim(y)) < 2, precision = precision_of(options),
    report = read_report(result$report)
  )
  model$noise <- arrays[["noise"]]
  structure(model, class = c(class, "kreduce_model"))
}

model_handle <- function(model) {
  check(model, inherits(model, "kreduce_model"), "model", "a fitted model")
  check_format(model$format)
  model$handle
}

model_arrays <- function(model) .Call(C_model_arrays, model_handle(model))

# Columns are matched by name where both sides have names.
new_points <- function(model, newdata) {
  check_format(model$format)
  if (!is.null(model[["terms"]])) {
    if (is.matrix(newdata)) newdata <- as.data.frame(newdata)
    return(frame_features(stats::model.frame(model$terms, newdata, na.action = stats::na.pass)))
  }
  features <- model[["features"]]
  are_names <- !is.null(features) && all(nzchar(features)) && !anyDuplicated(features)
  if (are_names && !is.null(colnames(newdata)) && !identical(colnames(newdata), features)) {
    absent <- setdiff(features, colnames(newdata))
    if (length(absent) > 0) fail("argument", "newdata has no column ", toString(absent))
    newdata <- newdata[, features, drop = FALSE]
  }
  as_points(newdata, "newdata")
}

# Gives the mean and, if asked, the variance. A point with NA gets NA.
predict_model <- function(model, x, with_variance, options) {
  handle <- model_handle(model)
  if (!is.null(options[["precision"]])) fail("option", "a model predicts in its own precision")
  options$precision <- model$precision
  complete <- if (anyNA(x)) stats::complete.cases(x)
  if (!is.null(complete)) x <- take_points(x, complete)
  result <- with_settings(solver_options(options), function(settings) {
    .Call(C_model_predict, handle, x, model$n_targets, with_variance, settings)
  })
  read_report(result$report)
  lapply(result[c("mean", if (with_variance) "variance")], function(values) {
    if (!is.null(complete)) values <- take_points(values, replace(cumsum(complete), !complete, NA))
    like_targets(model, values)
  })
}

like_targets <- function(model, values) {
  if (model$flat_targets) return(as.vector(values))
  colnames(values) <- model[["targets"]]
  values
}

coef.kreduce_model <- function(object, ...) like_targets(object, model_arrays(object)$weights)

print_model <- function(model, title, figures) {
  model_handle(model)
  shown <- function(x) toString(signif(x, 4), width = 70)
  figures <- c(model$parameters, figures)
  writeLines(c(
    sprintf("%s on %d points in %d dimensions", title, model$n, model$n_features),
    paste("  kernel:", model$kernel),
    sprintf("  %s: %s", names(figures), vapply(figures, shown, "")),
    if (!model$report$converged) paste(" ", model$report$message)
  ))
  invisible(model)
}
