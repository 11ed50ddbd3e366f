# Pictures of a model.

# More would only take longer to draw.
shown_rows <- function(count) unique(round(seq(1, count, length.out = min(count, 1e4))))

# Calls draw() with these arguments, but for those that the user gives.
with_defaults <- function(draw, defaults, ...) do.call(draw, utils::modifyList(defaults, list(...)))

target_label <- function(model, target) {
  if (!model$flat_targets) return(names_or_numbers(model$targets, model$n_targets)[target])
  if (is.null(model[["model"]])) "y" else names(model$model)[1]
}

axis_labels <- function(model) {
  if (is.null(model$features)) c("x", "x[, 2]")[seq_len(model$n_features)] else model$features
}

# Evenly spaced values of one column, and the same as dates or times if it holds those.
axis_grid <- function(model, points, column, count) {
  numbers <- seq(min(points[, column]), max(points[, column]), length.out = count)
  coding <- model[["coding"]][[axis_labels(model)[column]]]
  list(numbers = numbers, shown = decoded_times(numbers, coding))
}

plot_curve <- function(model, points, observed, target, ...) {
  grid <- axis_grid(model, points, 1, 400)
  is_gp <- inherits(model, "kreduce_gp")
  found <- predict_points(model, grid$numbers, if (is_gp) "variance" else "none")
  curve <- found$mean[, target]
  half <- if (is_gp) stats::qnorm(0.975) * sqrt(found$spread[, target]) else 0
  band <- c(curve - half, rev(curve + half))
  with_defaults(graphics::plot, list(
    x = range(grid$shown), y = range(band, observed), type = "n", xlab = axis_labels(model),
    ylab = target_label(model, target), main = if (is_gp) "Fit, with its 95% band" else "Fit"
  ), ...)
  graphics::polygon(c(grid$numbers, rev(grid$numbers)), band, col = "grey85", border = NA)
  if (!is.null(observed)) graphics::points(points[, 1], observed)
  graphics::lines(grid$numbers, curve, col = 2, lwd = 2)
}

plot_surface <- function(model, points, target, ...) {
  grids <- lapply(1:2, function(column) axis_grid(model, points, column, 80))
  nodes <- as.matrix(expand.grid(grids[[1]]$numbers, grids[[2]]$numbers))
  heights <- matrix(predict_points(model, nodes)$mean[, target], 80)
  with_defaults(graphics::image, list(
    x = grids[[1]]$shown, y = grids[[2]]$shown, z = heights, xlab = axis_labels(model)[1],
    ylab = axis_labels(model)[2], main = paste("Fit of", target_label(model, target))
  ), ...)
  graphics::contour(grids[[1]]$numbers, grids[[2]]$numbers, heights, add = TRUE)
  graphics::points(points, pch = 20, cex = 0.3)
}

plot_fit <- function(model, target, ...) {
  if (model$n_features > 2) fail("unsupported", "the fit can be drawn in one or two dimensions")
  points <- own_points(model)
  observed <- if (!is.null(points) && !is.null(model[["y"]])) as.matrix(model$y)[, target]
  points <- as.matrix(if (is.null(points)) model_arrays(model)$points else points)
  rows <- shown_rows(nrow(points))
  points <- points[rows, , drop = FALSE]
  if (model$n_features == 2) return(plot_surface(model, points, target, ...))
  plot_curve(model, points, observed[rows], target, ...)
}

plot_residuals <- function(model, target, as_quantiles, ...) {
  residuals <- as.matrix(pearson_residuals(model))
  rows <- shown_rows(nrow(residuals))
  residuals <- residuals[rows, target]
  if (as_quantiles) {
    with_defaults(stats::qqnorm, list(y = residuals, ylab = "Residuals", main = "Normal Q-Q"), ...)
    return(stats::qqline(residuals, lty = 3))
  }
  with_defaults(graphics::plot, list(
    x = as.matrix(model$fitted.values)[rows, target], y = residuals, xlab = "Fitted values",
    ylab = "Residuals", main = "Residuals vs Fitted"
  ), ...)
  graphics::abline(h = 0, lty = 3)
}

plot.kreduce_model <- function(x, which = NULL, target = 1, ...) {
  model_handle(x)
  if (is.null(which)) which <- if (x$n_features > 2) 1:2 else c(if (has_targets(x)) 1:2, 3)
  check(which, is.numeric(which) && all(which %in% 1:3), "which", "some of 1, 2 and 3")
  at <- if (is_string(target)) match(target, x$targets) else target
  check(target, is_whole(at) && at %in% seq_len(x$n_targets), "target", "a name or position in y")
  if (length(which) > prod(graphics::par("mfcol")) && grDevices::dev.interactive()) {
    asked <- grDevices::devAskNewPage(TRUE)
    on.exit(grDevices::devAskNewPage(asked))
  }
  for (panel in which) {
    if (panel == 3) plot_fit(x, at, ...) else plot_residuals(x, at, panel == 2, ...)
  }
  invisible(x)
}
