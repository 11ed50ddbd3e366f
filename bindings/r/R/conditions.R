# Errors, and the checks of plain arguments.

# In the order of the library's statuses, from 1.
error_kinds <- c(
  "argument", "formula", "shape", "dtype", "ranges", "option", "limit", "memory", "cancelled",
  "device", "format", "unsupported", "internal", "nonlinear", "not_finite", "indefinite",
  "dependency", "not_converged"
)

fail <- function(kind, ...) {
  classes <- c(sprintf("kreduce_%s_error", kind[!is.na(kind)]), "kreduce_error")
  stop(errorCondition(paste0(...), class = classes))
}

# The C glue calls this. A status from a later library has no kind.
raise_status <- function(status, message) fail(error_kinds[status], message)

describe_value <- function(x) {
  if (is.atomic(x) && !is.object(x) && length(x) <= 1) return(deparse1(x))
  kind <- if (is.array(x)) paste(typeof(x), class(x)[1]) else class(x)[1]
  sprintf("an object of class %s and length %.0f", kind, length(x))
}

check <- function(x, is_good, name, wanted) {
  if (!isTRUE(is_good)) fail("argument", name, " must be ", wanted, ", not ", describe_value(x))
  x
}

is_string <- function(x) is.character(x) && length(x) == 1 && !is.na(x)

is_number <- function(x) is.numeric(x) && length(x) == 1 && !is.na(x)

is_whole <- function(x) is_number(x) && abs(x) <= .Machine$integer.max && x == round(x)

check_string <- function(x, name) check(x, is_string(x), name, "a string")

check_number <- function(x, name) as.double(check(x, is_number(x), name, "a number"))

check_whole <- function(x, name) as.integer(check(x, is_whole(x), name, "a whole number"))

check_flag <- function(x, name) check(x, isTRUE(x) || isFALSE(x), name, "TRUE or FALSE")

check_choice <- function(x, name, choices) {
  check(x, is_string(x) && x %in% choices, name, paste(dQuote(choices, FALSE), collapse = " or "))
}

check_named <- function(items, what) {
  if (length(items) == 0) return(items)
  names <- names(items)
  if (is.null(names) || !all(nzchar(names))) {
    fail("argument", "each of the ", what, " must have a name")
  }
  if (anyDuplicated(names)) fail("argument", names[anyDuplicated(names)], " is given twice")
  items
}
