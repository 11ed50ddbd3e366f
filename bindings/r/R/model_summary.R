# How models print.

model_title <- function(model) {
  title <- if (inherits(model, "kreduce_gp")) "Gaussian process" else "Nystrom ridge regression"
  points <- if (is.na(stats::nobs(model))) "" else sprintf(" on %d points", model$n)
  plural <- if (model$n_features == 1) "" else "s"
  sprintf("%s%s in %d dimension%s", title, points, model$n_features, plural)
}

# A composite is shown by its form, since its values follow.
kernel_label <- function(kernel) {
  if (is.character(kernel)) return(toString(kernel, width = 200))
  if (!is_covariance(kernel)) return(kernel_label(kernel[[1]]))
  parts <- lapply(covariance_parts(kernel), function(part) {
    replace(part, c("values", "fixed", "bounds"), list(NULL))
  })
  format(with_parts(kernel, parts))
}

figure_lines <- function(figures, digits) {
  shown <- vapply(figures, function(values) {
    if (length(values) > 50) {
      return(paste("from", signif(min(values), digits), "to", signif(max(values), digits)))
    }
    labels <- if (length(values) > 1 && are_names(names(values))) paste(names(values), "= ")
    toString(paste0(labels, signif(values, digits)))
  }, "")
  strwrap(sprintf("%s: %s", names(figures), shown), indent = 2, exdent = 4)
}

# The kernel and what was fitted.
model_lines <- function(model, digits) {
  figures <- c(model$parameters, if (inherits(model, "kreduce_gp")) {
    list(noise = if (is.null(model[["weights"]])) model$noise else unit_noise(model))
  } else {
    list(penalty = model[["penalty"]], centers = model$n_centers)
  })
  times <- unlist(lapply(model[["coding"]], `[[`, "units"))
  c(
    model_title(model), paste("  kernel:", kernel_label(model$kernel)),
    figure_lines(figures[lengths(figures) > 0], digits),
    if (length(times) > 0) paste("  units:", toString(paste(names(times), "in", times)))
  )
}

has_likelihood <- function(model) !is.null(model[["df"]])

print.kreduce_model <- function(x, digits = 4, ...) {
  writeLines(c(
    model_lines(x, digits),
    if (has_likelihood(x)) figure_lines(list("log likelihood" = c(stats::logLik(x))), digits),
    if (!x$report$converged) paste(" ", x$report$message)
  ))
  invisible(x)
}

trend_table <- function(model) {
  if (is.null(model[["trend"]])) return(NULL)
  estimates <- as.matrix(model[["trend"]])
  errors <- c(model$trend_error)
  z <- ifelse(errors > 0, c(estimates) / errors, NA) # a column that adds nothing has no error
  table <- cbind(c(estimates), errors, z, 2 * stats::pnorm(-abs(z)))
  targets <- if (!model$flat_targets) paste0(names_or_numbers(model$targets, ncol(estimates)), ":")
  dimnames(table) <- list(
    paste0(targets[col(estimates)], rownames(estimates)),
    c("Estimate", "Std. Error", "z value", "Pr(>|z|)")
  )
  table
}

# The share of the targets' weighted squares about their mean that the fitted values account for.
r_squared <- function(model) {
  y <- as.matrix(model$fitted.values + model$residuals)
  weights <- if (is.null(model[["weights"]])) rep(1, nrow(y)) else model$weights
  centred <- sweep(y, 2, colSums(weights * y) / sum(weights))
  1 - stats::deviance(model) / colSums(weights * centred^2)
}

summary.kreduce_model <- function(object, ...) {
  # Some models were read or saved without their targets.
  residuals <- tryCatch(pearson_residuals(object), kreduce_unsupported_error = function(e) NULL)
  is_gp <- inherits(object, "kreduce_gp")
  fields <- list(
    model = object, call = object[["call"]], residuals = residuals, parameters = object$parameters,
    coefficients = trend_table(object), sigma = if (is_gp) stats::sigma(object),
    r.squared = if (!is.null(residuals)) r_squared(object),
    logLik = if (has_likelihood(object)) stats::logLik(object), report = object$report
  )
  structure(fields, class = "summary.kreduce_model")
}

print.summary.kreduce_model <- function(x, digits = 4, ...) {
  if (!is.null(x$call)) writeLines(c("Call:", deparse(x$call, nlines = 10), ""))
  writeLines(model_lines(x$model, digits))
  if (!is.null(x$residuals)) {
    writeLines(if (is.null(x$model[["weights"]])) "\nResiduals:" else "\nWeighted residuals:")
    quartiles <- apply(unname(as.matrix(x$residuals)), 2, stats::quantile)
    dimnames(quartiles) <- list(c("Min", "1Q", "Median", "3Q", "Max"), x$model$targets)
    print(drop(t(quartiles)), digits = digits)
  }
  if (!is.null(x$coefficients)) {
    writeLines("\nTrend, with its level at the mean of the points:")
    stats::printCoefmat(x$coefficients, digits = digits, ...)
  }
  figures <- list("deviation of the noise" = x$sigma, "R-squared" = x$r.squared)
  if (!is.null(x$logLik)) {
    name <- paste0(if (!is.null(x$coefficients)) "restricted ", "log likelihood")
    figures[c(name, "df", "AIC")] <- list(c(x$logLik), attr(x$logLik, "df"), stats::AIC(x$logLik))
  }
  others <- setdiff(names(x$report), c("converged", "log_likelihood", "message"))
  figures <- c(figures, x$report[others])
  writeLines(c(
    "\nFit:", figure_lines(figures[lengths(figures) > 0], digits + 2),
    strwrap(c(x$report$message, stats::naprint(x$model[["na.action"]])), indent = 2, exdent = 4)
  ))
  invisible(x)
}
