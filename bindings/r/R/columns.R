# Columns are matched by name wherever both sides have names.

# A column of a data frame may be a matrix, whose own columns then get longer names.
frame_names <- function(x) {
  Map(names(x), x, f = function(name, column) {
    if (NCOL(column) == 1) return(name)
    sprintf("%s.%s", name, names_or_numbers(colnames(column), ncol(column)))
  })
}

column_names <- function(x) {
  if (is.data.frame(x)) return(if (!is.null(names(x))) unlist(frame_names(x), use.names = FALSE))
  if (length(dim(x)) > 1) dimnames(x)[[length(dim(x))]]
}

parameter_names <- function(x) if (length(dim(x)) > 1) column_names(x) else names(x)

names_or_numbers <- function(names, count) {
  if (is.null(names)) as.character(seq_len(count)) else names
}

are_names <- function(names) {
  length(names) > 0 && !anyNA(names) && all(nzchar(names)) && !anyDuplicated(names)
}

is_reordering <- function(given, wanted) {
  length(given) == length(wanted) && !identical(given, wanted) && are_names(wanted) &&
    all(wanted %in% given)
}

# Whether there are none, or just those that data.frame() and expand.grid() make up.
are_placeholders <- function(names) {
  numbers <- sub("^(V|X|Var)", "", names)
  !any(nzchar(names)) || identical(numbers, as.character(seq_along(names)))
}

# The places of `wanted` among `given`, or NULL to go by position. With `strict`, the names must be
# there. Otherwise other names will do, as for the starts and the ends of journeys.
column_order <- function(given, wanted, name, strict) {
  if (length(given) == 0 || length(wanted) == 0 || identical(given, wanted)) return(NULL)
  if (are_names(wanted) && all(wanted %in% given)) {
    twice <- intersect(wanted, given[duplicated(given)])
    if (length(twice) > 0) fail("argument", name, " has the column ", twice[1], " twice")
    return(match(wanted, given))
  }
  moved <- nzchar(given) & given %in% wanted & given != wanted[seq_along(given)]
  if (any(moved, na.rm = TRUE) || (strict && are_names(wanted))) {
    absent <- setdiff(wanted[nzchar(wanted)], given)
    problem <- if (length(absent) > 0) paste("no column", toString(absent)) else "another order"
    fail(
      "argument", name, " has ", problem, ": it has (", toString(given, width = 60), ") for (",
      toString(wanted, width = 60), "). Name them alike, or unname() one to go by position"
    )
  }
  NULL
}

# Whether a parameter or a set of centres claims to have the columns of the data.
claims_columns <- function(given, wanted) {
  length(wanted) > 1 && !are_placeholders(given) && !are_placeholders(wanted)
}

# The points x, with the columns `wanted`. Its other columns need not be numeric.
matched_points <- function(x, wanted, name, strict) {
  order <- column_order(column_names(x), wanted, name, strict)
  if (is.null(order)) return(as_points(x, name))
  if (is.data.frame(x)) x <- x[vapply(frame_names(x), function(names) any(names %in% wanted), NA)]
  as_points(x, name)[, wanted, drop = FALSE]
}

# A vector with one value for each of the columns `wanted`, or one for all.
matched_parameter <- function(x, wanted, name) {
  given <- parameter_names(x)
  if (is.data.frame(x) && nrow(x) != 1) fail("shape", name, " must be a vector, or have one row")
  x <- as.vector(as_doubles(x, name))
  # One value may have any name, as a result of quantile() does.
  if (length(given) != length(x) || (length(x) == 1 && !given %in% wanted)) return(x)
  order <- column_order(given, wanted, name, claims_columns(given, wanted))
  if (is.null(order)) return(x)
  if (length(x) > length(order)) fail("argument", name, " is for columns that the points lack")
  x[order]
}

# For each set of names, its places in the order of the first equal set, or NULL if they agree.
common_orders <- function(names) {
  lapply(names, function(given) {
    first <- Find(function(wanted) setequal(given, wanted), names)
    if (is_reordering(given, first)) match(first, given)
  })
}

take_columns <- function(x, chosen) take_along(x, length(dim(x)), chosen)
