# Kernels that add and multiply. These objects only describe: the library writes the formula.

new_covariance <- function(...) {
  structure(list(format = saved_format, ...), class = "kreduce_covariance")
}

is_covariance <- function(x) inherits(x, "kreduce_covariance")

# `values` has an entry for each parameter, which is NULL if it is left to a fit.
new_part <- function(.kind, .values, .order = NULL, columns = NULL, per_coordinate = NULL,
                     name = NULL, fixed = character(), bounds = list()) {
  given <- given_names(.values)
  fixed <- fixed_names(fixed, given)
  unknown <- setdiff(c(fixed, names(check_bounds(bounds))), names(.values))
  if (length(unknown) > 0) refuse_parameter(unknown[1], names(.values))
  absent <- setdiff(fixed, given)
  if (length(absent) > 0) fail("argument", "the kernel has no value to fix its ", absent[1], " at")
  if (!is.null(per_coordinate)) check_flag(per_coordinate, "per_coordinate")
  if (!is.null(name)) check_string(name, "name")
  new_covariance(
    kind = .kind, values = .values, order = .order, columns = columns,
    per_coordinate = per_coordinate, name = name, fixed = fixed, bounds = bounds
  )
}

kernel_constant <- function(variance = NULL, ...) {
  new_part("constant", list(variance = variance), NULL, ...)
}

kernel_gaussian <- function(scale = NULL, variance = NULL, ...) {
  new_part("gaussian", list(scale = scale, variance = variance), NULL, ...)
}

kernel_laplacian <- function(scale = NULL, variance = NULL, ...) {
  new_part("laplacian", list(scale = scale, variance = variance), NULL, ...)
}

kernel_linear <- function(scale = NULL, variance = NULL, ...) {
  new_part("linear", list(scale = scale, variance = variance), NULL, ...)
}

kernel_matern <- function(scale = NULL, variance = NULL, nu = NULL, ...) {
  order <- if (!is.null(nu)) c(nu = check_number(nu, "nu"))
  new_part("matern", list(scale = scale, variance = variance), order, ...)
}

kernel_rational_quadratic <- function(scale = NULL, variance = NULL, alpha = NULL, ...) {
  new_part("rational_quadratic", list(scale = scale, alpha = alpha, variance = variance), NULL, ...)
}

kernel_periodic <- function(scale = NULL, variance = NULL, period = NULL, ...) {
  new_part("periodic", list(scale = scale, period = period, variance = variance), NULL, ...)
}

kernel_polynomial <- function(scale = NULL, variance = NULL, offset = NULL, degree = NULL, ...) {
  order <- c(degree = optional_whole(degree, "degree"))
  new_part("polynomial", list(scale = scale, offset = offset, variance = variance), order, ...)
}

kernel_piecewise_polynomial <- function(scale = NULL, variance = NULL, degree = NULL, ...) {
  order <- c(degree = optional_whole(degree, "degree"))
  new_part("piecewise_polynomial", list(scale = scale, variance = variance), order, ...)
}

as_covariance <- function(x) {
  if (is_covariance(x)) return(x)
  check(x, is_number(x) && x >= 0, "what a kernel combines with", "a kernel or a variance")
  kernel_constant(as.vector(x))
}

Ops.kreduce_covariance <- function(e1, e2) {
  if (nargs() == 1 || !.Generic %in% c("+", "*", "^")) {
    fail("unsupported", "kernels combine by +, * and whole powers, and not by ", .Generic)
  }
  if (.Generic != "^") {
    return(new_covariance(operator = .Generic, operands = lapply(list(e1, e2), as_covariance)))
  }
  new_covariance(operator = "^", operands = list(e1), power = check_whole(e2, "a kernel's power"))
}

# From left to right.
covariance_parts <- function(kernel) {
  check_format(kernel$format)
  if (is.null(kernel$operator)) return(list(kernel))
  do.call(c, lapply(kernel$operands, covariance_parts))
}

# Puts `leaves` in the places of the parts, and calls join(node, operands) at each operator.
fold_covariance <- function(kernel, leaves, join) {
  if (is.null(kernel$operator)) return(leaves[[1]])
  sizes <- lengths(lapply(kernel$operands, covariance_parts))
  shares <- split(leaves, rep(seq_along(sizes), sizes))
  join(kernel, Map(fold_covariance, kernel$operands, shares, list(join)))
}

with_parts <- function(kernel, parts) {
  fold_covariance(kernel, parts, function(node, operands) replace(node, "operands", list(operands)))
}

format_value <- function(value) {
  if (is.list(value)) {
    return(sprintf("list(%s)", toString(paste(names(value), "=", lapply(value, format_value)))))
  }
  if (inherits(value, "difftime")) {
    return(sprintf("as.difftime(%s, units = \"%s\")", format_value(as.double(value)), units(value)))
  }
  deparse1(if (is.numeric(value)) signif(value + 0, 4) else value, control = "niceNames")
}

format_part <- function(part) {
  settings <- part[c("columns", "per_coordinate", "name", "fixed", "bounds")]
  shown <- c(part$values, as.list(part$order), settings)
  shown <- vapply(shown[lengths(shown) > 0], format_value, "")
  sprintf("kernel_%s(%s)", part$kind, toString(sprintf("%s = %s", names(shown), shown)))
}

format.kreduce_covariance <- function(x, ...) {
  fold_covariance(x, lapply(covariance_parts(x), format_part), function(node, texts) {
    looser <- switch(node$operator, "*" = "+", "^" = c("+", "*", "^"))
    enclosed <- vapply(node$operands, function(operand) any(operand$operator %in% looser), NA)
    texts[enclosed] <- sprintf("(%s)", texts[enclosed])
    if (node$operator == "^") return(paste0(texts, "^", node$power))
    paste(texts[[1]], node$operator, texts[[2]])
  })
}

print.kreduce_covariance <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}
