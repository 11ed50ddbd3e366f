# The data of a model formula.

# What a generic dispatches on. As for lm, a formula may be text, or be named and come anywhere.
first_argument <- function(x, ...) if ("formula" %in% ...names() || is_string(x)) y ~ x else x

# The call that update() repeats.
generic_call <- function(call, generic) replace(call, 1, list(as.name(generic)))

# In data |> fit(formula = y ~ x), the first argument is the data.
formula_call <- function(call, generic) {
  names(call)[names(call) == "x"] <- if ("formula" %in% names(call)) "data" else "formula"
  generic_call(call, generic)
}

# Unlike all.vars(), this does not count the `noise` of model$noise.
free_names <- function(expression) {
  if (!is.call(expression)) return(all.vars(expression))
  is_field <- identical(expression[[1]], quote(`$`))
  unlist(lapply(as.list(expression)[if (is_field) 2 else -1], free_names))
}

# An argument such as `weights` is looked for in the data first.
in_data <- function(expression, value, formula, data) {
  if (!any(free_names(expression) %in% names(data))) return(value)
  eval(expression, data, environment(formula))
}

# Every row. An integer64 is read here, since taking rows would lose its class.
whole_frame <- function(formula, data) {
  broken_down <- if (is.list(data)) which(vapply(data, inherits, NA, "POSIXlt"))
  for (at in broken_down) data[[at]] <- as.POSIXct(data[[at]])
  frame <- stats::model.frame(formula, data, na.action = stats::na.pass)
  if (!is.null(stats::model.offset(frame))) fail("unsupported", "the formula has an offset")
  for (name in names(frame)) {
    if (inherits(frame[[name]], "integer64")) frame[[name]] <- as_doubles(frame[[name]], name)
  }
  frame
}

# The variables of a frame that its terms use, which `id` in y ~ . - id is not.
predictor_names <- function(frame) {
  names(frame)[which(rowSums(as.matrix(attr(attr(frame, "terms"), "factors"))) > 0)]
}

unquoted_names <- function(names) sub("^`([^`]*)`$", "\\1", names)

# The columns get the names that the data has, without model.matrix()'s quotes and prefixes.
frame_design <- function(frame, coding) {
  terms <- stats::delete.response(attr(frame, "terms"))
  attr(terms, "intercept") <- 0L
  used <- predictor_names(frame)
  frame <- coded_frame(frame, coding, used)
  for (name in setdiff(names(frame), used)) frame[[name]] <- numeric(nrow(frame))
  x <- stats::model.matrix(terms, frame)
  variables <- unquoted_names(attr(terms, "term.labels"))[attr(x, "assign")]
  attr(x, "assign") <- NULL
  names <- unquoted_names(colnames(x))
  for (variable in setdiff(used, names(coding))) {
    own <- colnames(frame[[variable]])
    at <- match(names, paste0(variable, own))
    if (!are_placeholders(own)) names[!is.na(at)] <- own[at[!is.na(at)]]
  }
  if (are_names(names)) colnames(x) <- names
  new_design(x, variables, coding, is_table = TRUE)
}

# The points for new data. model.frame() would take what that lacks from the formula's environment,
# and so would answer for the points of the fit.
term_features <- function(terms, coding, data, name) {
  terms <- stats::delete.response(terms)
  if (is.matrix(data)) data <- as.data.frame(as_points(data, name))
  check(data, is.list(data) || is.environment(data), name, "a data frame")
  for (variable in as.list(attr(terms, "variables"))[-1]) {
    if (!any(all.vars(variable) %in% names(data))) {
      fail("argument", name, " has no column ", toString(all.vars(variable)))
    }
  }
  absent <- setdiff(attr(terms, "columns"), names(data))
  if (length(absent) > 0) fail("argument", name, " has no column ", toString(absent))
  features <- frame_design(whole_frame(terms, data), coding)$x
  if (is.data.frame(data) && nrow(features) != nrow(data)) {
    fail("argument", name, " has ", nrow(data), " rows, but the formula finds ", nrow(features))
  }
  features
}

# The model frame, with its design and targets. `noise` joins it if it has a value for each row.
formula_data <- function(formula, data, subset, weights, na_action, noise = NULL) {
  frame <- whole_frame(formula, data)
  terms <- attr(frame, "terms")
  if (attr(terms, "response") == 0) fail("argument", "the formula has no response")
  if (length(attr(terms, "term.labels")) == 0) fail("argument", "the formula has no predictor")
  # The variables with a value for each row, which new data must have too.
  attr(terms, "columns") <- Filter(x = all.vars(stats::delete.response(terms)), function(name) {
    name %in% names(data) || NROW(get0(name, environment(terms))) == nrow(frame)
  })
  if (!is.null(weights)) frame[["(weights)"]] <- one_for_each(weights, "weights", nrow(frame))
  if (length(noise) == nrow(frame)) frame[["(noise)"]] <- one_for_each(noise, "noise", nrow(frame))
  if (!is.null(subset)) frame <- frame[subset, , drop = FALSE]
  if (!is.null(na_action)) frame <- match.fun(na_action)(frame)
  if (nrow(frame) == 0) fail("argument", "no row is left after subset and na.action")
  frame <- without_unused_levels(frame)
  attr(frame, "terms") <- terms
  design <- frame_design(frame, frame_coding(frame[predictor_names(frame)]))
  check_finite(design$x, "the data", row.names(frame))
  y <- as_points(stats::model.response(frame), "the response")
  list(
    frame = frame, design = design, y = check_finite(y, "the response", row.names(frame)),
    weights = check_weights(frame[["(weights)"]], nrow(frame), row.names(frame)),
    noise = if (is.null(frame[["(noise)"]])) noise else frame[["(noise)"]]
  )
}

one_for_each <- function(values, name, count) {
  values <- as.vector(as_doubles(values, name))
  if (length(values) != count) {
    fail("shape", name, " has ", length(values), " values, but there are ", count, " rows")
  }
  values
}

check_weights <- function(weights, count, rows = seq_len(count)) {
  if (is.null(weights)) return(NULL)
  weights <- check_finite(one_for_each(weights, "weights", count), "weights", rows)
  if (any(weights < 0)) fail("argument", "weights is negative in row ", rows[weights < 0][1])
  weights
}

with_formula <- function(model, data, call) {
  model$call <- call
  model$model <- data$frame
  model$terms <- attr(data$frame, "terms")
  model$na.action <- attr(data$frame, "na.action")
  model
}
