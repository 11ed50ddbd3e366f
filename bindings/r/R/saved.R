# The format of objects that pass through saveRDS. Each has a field `format`, and is:
#
#   kernel   a closure that calls run_kernel(), whose environment holds the list `plan`
#   ranges   a list
#   model    a list, as is a composite kernel
#   tensor   an S4 object with a graph of environments
#
# Their handles keep a plan's text, the arrays of ranges, or the bytes of a model or a bound plan.
# A change to any of these needs a new number, a reader for the old one and a new fixture.
#
# Format 2 added optional fields to the nodes of tensors. It also put the figures of a model in the
# data's units, and added its coefficients, intercept, fitted values and residuals.
#
# Format 3 added composite kernels, and a model's coding, weights, targets and frame. Its fitted
# values and residuals are worked out as they are read.
saved_format <- 3L

check_format <- function(format) {
  if (!isTRUE(format %in% seq_len(saved_format))) {
    fail(
      "format", "this object was saved in format ", toString(format), ", but this release ",
      "of the kreduce package reads formats up to ", saved_format, ": install a later release"
    )
  }
}

format_1_field <- function(model, name) {
  fields <- unclass(model)
  is_gp <- inherits(model, "kreduce_gp")
  if (name %in% c("fitted.values", "residuals") && !is_gp) {
    fail(
      "unsupported", "this model was saved by release 0.1.0, which kept only its centres: ",
      "use predict() on the data, or fit it again"
    )
  }
  switch(name,
    parameters = , noise = , coefficients = , intercept = {
      labels <- list(scale = fields[["features"]], period = fields[["features"]])
      model_estimates(model, names(fields$parameters), is_gp, labels)[[name]]
    },
    report = format_1_report(model, fields$report),
    fitted.values = like_targets(model, predict_points(model, own_points(model))$mean),
    residuals = format_1_residuals(model, fields$report),
    fields[[name]]
  )
}

# The likelihood was that of the scaled targets.
format_1_report <- function(model, report) {
  if (is.null(report[["log_likelihood"]])) return(report)
  scales <- as.double(model_arrays(model)[["target_scale"]])
  report$log_likelihood <- report$log_likelihood - model$n * sum(log(scales))
  report
}

# The targets were not kept. But (K + noise) coefficients = targets, to the residual of the solve.
format_1_residuals <- function(model, report) {
  if (isTRUE(report[["residual"]] > 1e-3)) {
    fail("unsupported", "this model was saved without its targets, and its solve had fallen short")
  }
  model$coefficients * c(asked_noise(model, NULL, list(rows = seq_len(model$n)), NULL))
}
