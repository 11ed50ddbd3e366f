# Predictions, their intervals, and draws.

new_points <- function(model, newdata) {
  check_format(model$format)
  is_formula <- !is.null(model[["terms"]])
  newdata <- if (is_formula) {
    term_features(model$terms, model[["coding"]], newdata, "newdata")
  } else {
    coded_like(newdata, model[["coding"]], "newdata")
  }
  # Format 1 gave each column of a matrix in a data frame the name of the whole.
  features <- if (!anyDuplicated(Filter(nzchar, model[["features"]]))) model[["features"]]
  matched_points(newdata, features, "newdata", strict = !is_formula)
}

# As for lm, a formula's answers always have names. Others have those that the points were given.
new_cases <- function(model, newdata, count) {
  is_numbered <- is.data.frame(newdata) && .row_names_info(newdata) <= 0
  cases <- if (!is_numbered && length(dim(newdata)) == 2) rownames(newdata)
  if (is.null(cases) && !is.null(model[["terms"]])) as.character(seq_len(count)) else cases
}

# The points to predict at. For each row of the answer, `rows` has its place among them or NA, and
# `cases` its name. `kept` marks the rows of newdata that na.action left, if it had any NA.
asked_points <- function(model, newdata, na_action = stats::na.pass) {
  if (is.null(newdata)) {
    x <- own_points(model)
    if (is.null(x)) fail("argument", "newdata is needed: the model keeps only its centres")
    rows <- stats::napredict(model[["na.action"]], seq_len(NROW(x)))
    return(list(x = x, rows = rows, cases = own_cases(model)))
  }
  x <- new_points(model, newdata)
  rows <- seq_len(NROW(x))
  cases <- new_cases(model, newdata, NROW(x))
  if (!anyNA(x)) return(list(x = check_finite(x, "newdata"), rows = rows, cases = cases))
  complete <- stats::complete.cases(x)
  x <- check_finite(take_points(x, complete), "newdata", rows[complete])
  places <- replace(cumsum(complete), !complete, NA)
  kept <- !rows %in% stats::na.action(match.fun(na_action)(places))
  list(x = x, rows = places[kept], cases = cases[kept], kept = kept)
}

# Calls action(handle, settings) in the glue.
with_model <- function(model, options, action) {
  handle <- model_handle(model)
  if (!is.null(options[["precision"]])) fail("option", "a model predicts in its own precision")
  result <- with_regression(options, function(settings) action(handle, settings), "newdata")
  read_report(result$report)
  result
}

# Gives `mean`, and as `spread` a "variance", a "covariance" or "none".
predict_points <- function(model, x, spread = "none", options = list()) {
  with_model(model, options, function(handle, settings) {
    .Call(C_model_predict, handle, x, spread, settings)
  })
}

predict_means <- function(model, newdata, na_action, options) {
  if (is.null(newdata) && length(options) == 0 && has_targets(model)) return(stats::fitted(model))
  asked <- asked_points(model, newdata, na_action)
  means <- predict_points(model, asked$x, "none", options)$mean
  like_targets(model, means[asked$rows, , drop = FALSE], asked$cases)
}

# The variances of the noise, with a row for each point or one for all, and a column by target.
noise_table <- function(model) {
  noise <- t(rbind(model$noise))
  noise[, rep_len(seq_len(ncol(noise)), model$n_targets), drop = FALSE]
}

# The variance of the noise of an observation of weight 1, for each target.
unit_noise <- function(model) {
  weights <- model[["weights"]]
  unname(colMeans(noise_table(model) * if (is.null(weights)) 1 else weights[weights > 0]))
}

# That of an observation at each point that is asked for. The points of the fit keep their own.
asked_noise <- function(model, newdata, asked, weights) {
  rows <- asked$rows
  if (inherits(weights, "formula")) weights <- eval(weights[[2]], newdata, environment(weights))
  if (is.null(weights) && is.null(newdata)) {
    weights <- model[["weights"]][rows]
    noise <- noise_table(model)
    if (is.null(weights) && nrow(noise) > 1) return(noise[rows, , drop = FALSE])
  } else if (!is.null(weights)) {
    if (length(weights) == 1) weights <- rep(weights, length(rows))
    if (!is.null(asked$kept) && length(weights) == length(asked$kept)) {
      weights <- weights[asked$kept]
    }
    weights <- replace(one_for_each(weights, "weights", length(rows)), is.na(rows), 1)
    weights <- check_weights(weights, length(rows))
  }
  outer(if (is.null(weights)) rep(1, length(rows)) else 1 / weights, unit_noise(model))
}

# The last dimension is that of the targets.
like_target_array <- function(model, values, cases, columns) {
  names <- list(cases, columns, model$targets)
  axes <- if (model$flat_targets) 1:2 else 1:3
  array(values, dim(values)[axes], if (any(lengths(names[axes]) > 0)) names[axes])
}

check_interval <- function(interval) {
  choices <- c("none", "confidence", "prediction")
  found <- if (is_string(interval)) choices[pmatch(interval, choices)]
  if (is_string(found)) found else check_choice(interval, "interval", choices)
}

predict.kreduce_gp <- function(object, newdata = NULL, se.fit = FALSE, # nolint: object_name_linter.
                               interval = "none", level = 0.95, ..., weights = NULL,
                               include_noise = FALSE, covariance = FALSE, type = "response",
                               na.action = stats::na.pass) { # nolint: object_name_linter.
  check_choice(type, "type", "response")
  check(level, is_number(level) && level > 0 && level < 1, "level", "a number between 0 and 1")
  interval <- check_interval(interval)
  as_list <- check_flag(se.fit, "se.fit") | check_flag(covariance, "covariance")
  if (!as_list && interval == "none") return(predict_means(object, newdata, na.action, list(...)))
  asked <- asked_points(object, newdata, na.action)
  rows <- asked$rows
  found <- predict_points(object, asked$x, if (covariance) "covariance" else "variance", list(...))
  means <- found$mean[rows, , drop = FALSE]
  noise <- asked_noise(object, newdata, asked, weights)
  added <- if (check_flag(include_noise, "include_noise")) noise else 0
  if (covariance) {
    joint <- found$spread[rows, rows, , drop = FALSE]
    diagonal <- cbind(c(row(means)), c(row(means)), c(col(means)))
    variances <- array(joint[diagonal], dim(means))
    joint[diagonal] <- variances + added
  } else {
    variances <- found$spread[rows, , drop = FALSE]
  }
  fit <- like_targets(object, means, asked$cases)
  if (interval != "none") {
    widened <- variances + if (interval == "prediction") noise else added
    half <- stats::qnorm((1 + level) / 2) * sqrt(widened)
    band <- array(rbind(means, means - half, means + half), c(nrow(means), 3, ncol(means)))
    fit <- like_target_array(object, band, asked$cases, c("fit", "lwr", "upr"))
  }
  if (!as_list) return(fit)
  c(
    list(fit = fit),
    if (se.fit) list(se.fit = like_targets(object, sqrt(variances + added), asked$cases)),
    if (covariance) list(covariance = like_target_array(object, joint, asked$cases, asked$cases))
  )
}

predict.kreduce_nystrom <- function(object, newdata = NULL, se.fit = FALSE, # nolint.
                                    interval = "none", level = 0.95, ..., type = "response",
                                    na.action = stats::na.pass) { # nolint: object_name_linter.
  check_choice(type, "type", "response")
  if (check_flag(se.fit, "se.fit") || check_interval(interval) != "none") {
    refuse_for_ridge("standard errors or intervals")
  }
  predict_means(object, newdata, na.action, list(...))
}

# Calls draw(), with `seed` as ?simulate describes it.
with_seed <- function(seed, draw) {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) stats::runif(1)
  state <- get(".Random.seed", globalenv())
  if (is.null(seed)) return(structure(draw(), seed = state))
  on.exit(assign(".Random.seed", state, envir = globalenv()))
  set.seed(seed)
  structure(draw(), seed = structure(seed, kind = as.list(RNGkind())))
}

simulate.kreduce_gp <- function(object, nsim = 1, seed = NULL, newdata = NULL, ..., weights = NULL,
                                include_noise = TRUE) {
  check(nsim, is_whole(nsim) && nsim > 0, "nsim", "a whole number above 0")
  check_flag(include_noise, "include_noise")
  asked <- asked_points(object, newdata)
  rows <- asked$rows
  with_seed(seed, function() {
    draws <- with_model(object, list(..., seed = random_seed()), function(handle, settings) {
      .Call(C_model_sample, handle, asked$x, nsim, settings)
    })$samples[rows, , , drop = FALSE]
    if (include_noise) {
      deviations <- sqrt(c(asked_noise(object, newdata, asked, weights)))
      draws <- draws + deviations * stats::rnorm(length(draws))
    }
    columns <- lapply(seq_len(nsim), function(at) {
      like_targets(object, array(draws[, , at], dim(draws)[1:2]))
    })
    cases <- if (are_names(asked$cases)) asked$cases else seq_along(rows)
    names(columns) <- paste0("sim_", seq_len(nsim))
    structure(columns, row.names = cases, class = "data.frame")
  })
}
