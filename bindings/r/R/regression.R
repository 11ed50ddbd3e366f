# What the regression models share: their fit, and their fields.

# Calls fit(settings) in the glue, and makes a model of its result.
fit_model <- function(class, kernel, design, y, options, fit) {
  if (is.null(options[["seed"]])) options$seed <- random_seed()
  result <- with_regression(options, fit)
  model <- list(
    format = saved_format, handle = result$handle, kernel = kernel$label,
    n_features = NCOL(design$x), features = colnames(design$x), coding = design$coding,
    n_targets = NCOL(y), targets = colnames(y), flat_targets = length(dim(y)) < 2,
    report = read_report(result$report), y = y, cache = new.env(parent = emptyenv())
  )
  labels <- lapply(kernel$slots, function(slot) if (isTRUE(slot$is_spread)) slot$names)
  model <- c(model, model_estimates(model, names(kernel$sizes), class == "kreduce_gp", labels))
  model$n_centers <- NROW(model$coefficients)
  model$cache$means <- result$mean
  if (is_covariance(kernel$label)) {
    model$kernel <- fitted_covariance(kernel, model$parameters, model$features)
  }
  structure(model, class = c(class, "kreduce_model"))
}

# Calls action(settings).
with_regression <- function(options, action, x_name = "x") {
  if (!is.null(options[["ranges"]])) fail("unsupported", "this function takes no ranges")
  names <- c(x = x_name, sample_weight = "weights", "the noise" = "noise")
  with_solver(options, names, function(ranges, settings) action(settings))
}

random_seed <- function() sample.int(.Machine$integer.max, 1)

# The fields that the library gives, in the data's units. `labels` name the values of parameters.
model_estimates <- function(model, parameters, with_noise, labels = list()) {
  read <- function(name) .Call(C_model_estimate, model$handle, name)
  estimate <- function(name, labels = NULL) {
    value <- read(name)
    if (is.matrix(value)) {
      rownames(value) <- model$targets
    } else if (length(value) > 1 && length(value) == length(labels)) {
      names(value) <- labels
    }
    value
  }
  parameter <- function(name) estimate(paste0("parameter.", name), labels[[name]])
  fields <- list(
    parameters = lapply(stats::setNames(nm = parameters), parameter),
    coefficients = like_targets(model, read("coefficients")),
    intercept = estimate("intercept", model$targets)
  )
  if (!with_noise) return(fields)
  fields$noise <- estimate("noise")
  terms <- c("(Level)", names_or_numbers(model[["features"]], model$n_features))
  for (name in intersect(c("trend", "trend_error"), names(.Call(C_model_arrays, model$handle)))) {
    fields[[name]] <- like_targets(model, read(name), terms[seq_len(nrow(read(name)))])
  }
  fields
}

model_handle <- function(model) {
  check(model, inherits(model, "kreduce_model"), "model", "a fitted model")
  check_format(model$format)
  model$handle
}

model_arrays <- function(model) .Call(C_model_arrays, model_handle(model))

like_targets <- function(model, values, cases = NULL) {
  if (model$flat_targets) return(stats::setNames(c(values, use.names = FALSE), cases))
  colnames(values) <- model[["targets"]]
  rownames(values) <- cases
  values
}

# Some fields are worked out as they are read: fitted values, since for a Gaussian process they cost
# a pass over all pairs, and those of an earlier format, since readRDS has no hook for a list.
`[[.kreduce_model` <- function(x, i, exact = TRUE) {
  fields <- unclass(x)
  if (!is_string(i)) return(fields[[i, exact = exact]])
  known <- union(names(fields), c("coefficients", "intercept", "fitted.values", "residuals"))
  name <- known[if (exact) match(i, known) else pmatch(i, known)]
  if (is.na(name)) return(NULL)
  if (identical(fields$format, 1L)) return(format_1_field(x, name))
  if (name %in% names(fields)) fields[[name]] else own_values(x, name)
}

`$.kreduce_model` <- function(x, name) x[[name, exact = FALSE]]

# A model that was read from bytes, or saved in format 1, has neither its call nor its targets.
has_targets <- function(model) !is.null(model[["call"]])

# The fitted values or the residuals.
own_values <- function(model, name) {
  y <- model[["y"]]
  if (is.null(y)) {
    fail("unsupported", "a model from kreduce_read() has no targets: use predict() on the data")
  }
  cache <- model$cache
  if (is.null(cache$means)) cache$means <- predict_points(model, own_points(model))$mean
  values <- if (name == "residuals") c(y, use.names = FALSE) - cache$means else cache$means
  like_targets(model, values, if (model$flat_targets) names(y) else rownames(y))
}

# The names of the fit's rows, with those that na.exclude left out.
own_cases <- function(model) {
  if (is.null(model[["y"]])) return(NULL)
  rownames(as.matrix(stats::naresid(model[["na.action"]], model$y)))
}

# The points of the fit, with those of weight 0.
own_points <- function(model) {
  if (!is.null(model[["x"]])) return(model[["x"]])
  if (inherits(model, "kreduce_gp")) return(model_arrays(model)$points)
  if (!is.null(model[["model"]])) stats::model.matrix(model)
}
