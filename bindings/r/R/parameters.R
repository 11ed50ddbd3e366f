# The parameters of a model's kernel, in the order and the units of the columns that they act on.

given_names <- function(values) names(values)[!vapply(values, is.null, NA)]

kernel_parameters <- function(parameters, ...) {
  check(parameters, is.list(parameters), "parameters", "a list")
  parameters <- c(list(...), parameters)
  check_named(parameters[!vapply(parameters, is.null, NA)], "kernel's parameters")
}

refuse_parameter <- function(name, known) {
  fail("argument", "the kernel has no parameter ", name, ": it has ", toString(known))
}

fixed_names <- function(fixed, given) {
  if (is.null(fixed) || isFALSE(fixed)) return(character())
  if (isTRUE(fixed)) return(given)
  check(fixed, is.character(fixed) && !anyNA(fixed), "fixed", "names of parameters, or TRUE")
}

check_bounds <- function(bounds) {
  is_good <- is.null(bounds) || (is.list(bounds) && all(lengths(bounds) == 2))
  check_named(check(bounds, is_good, "bounds", "a list of pairs c(lowest, highest)"), "bounds")
}

# The columns that a parameter acts on. Only a length can be given as a duration.
parameter_slot <- function(design, name, kind, positions = seq_along(design$units)) {
  if (!is.null(kind) && !name %in% coordinate_parameters()) return(list())
  is_length <- name != "scale" || !identical(kind, "periodic")
  list(
    names = colnames(design$x)[positions], variables = design$variables[positions],
    units = if (is_length) design$units[positions], is_spread = !is.null(kind)
  )
}

in_unit <- function(value, units, name) {
  if (!inherits(value, "difftime")) return(as_doubles(value, name))
  if (length(units) == 0 || anyNA(units)) {
    fail("dtype", name, " cannot be a duration: that is for a length on dates and times alone")
  }
  if (all(units == units[1])) return(`names<-`(as.double(value, units = units[1]), names(value)))
  if (length(value) > 1) fail("dtype", name, " must be a list, with a duration for each variable")
  vapply(units, function(unit) as.double(value, units = unit), 1, USE.NAMES = FALSE)
}

# A value may also be a list or a vector with one item for each variable, such as a whole factor.
parameter_numbers <- function(value, name, slot) {
  is_list <- is.list(value) && !is.data.frame(value)
  by_variable <- are_names(names(value)) && setequal(names(value), slot$variables)
  if (by_variable && (is_list || anyDuplicated(slot$variables))) {
    return(vapply(seq_along(slot$variables), function(at) {
      check_number(in_unit(value[[slot$variables[at]]], slot$units[at], name), name)
    }, 1))
  }
  if (is_list && length(slot$variables) > 0) {
    fail("argument", name, " must have one item for each of ", toString(unique(slot$variables)))
  }
  if (inherits(value, "difftime")) value <- in_unit(value, slot$units, name)
  by_name <- isTRUE(slot$is_spread) || is_reordering(parameter_names(value), slot$names)
  matched_parameter(value, if (by_name) slot$names, name)
}

# NA leaves an end open.
bound_numbers <- function(pair, name, slot) {
  ends <- in_unit(pair, slot$units, paste("the bounds of", name))
  ends <- unname(ifelse(is.na(ends), c(-Inf, Inf), ends))
  if (ends[1] > ends[2]) fail("argument", "the bounds of ", name, " must be c(lowest, highest)")
  ends
}

# Whether the columns of a table are too unlike for one length scale. NULL leaves the usual choice.
needs_own_scales <- function(design, kind, given, positions = NULL) {
  if (!identical(kind, "gp") || !design$is_table) return(NULL)
  if (any(given %in% coordinate_parameters())) return(NULL)
  x <- if (is.null(positions)) design$x else design$x[, positions, drop = FALSE]
  if (.Call(C_covariance_scales, x) > 1) TRUE
}
