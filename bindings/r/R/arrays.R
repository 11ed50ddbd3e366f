# What users pass, as the arrays that the glue takes.

# A double array is returned as it is, and so is never copied.
as_doubles <- function(x, name) {
  if (is.double(x) && !is.object(x)) return(x)
  if (is.data.frame(x)) return(frame_as_matrix(x, name))
  if (inherits(x, c("Date", "POSIXt", "difftime"))) {
    fail(
      "dtype", name, " holds dates or times, whose numbers depend on a unit: choose one, as in ",
      "as.numeric(difftime(t, start, units = \"days\"))"
    )
  }
  if (!is.numeric(x) && !is.logical(x)) {
    fail("dtype", name, " must be a numeric vector, array or data frame, not ", describe_value(x))
  }
  # A class may keep its numbers in its own way. That of integer64 is read without its package.
  values <- if (inherits(x, "integer64")) exact_integer64(x, name) else as.double(x)
  dim(values) <- dim(x)
  dimnames(values) <- dimnames(x)
  if (is.null(dim(x))) names(values) <- names(x)
  values
}

exact_integer64 <- function(x, name) {
  values <- .Call(C_integer64_values, x)
  if (is.null(values)) {
    fail(
      "dtype", name, " holds integers beyond 2^53, which lose digits as doubles: subtract an origin"
    )
  }
  values
}

frame_as_matrix <- function(x, name) {
  labels <- sprintf("column %s of %s", names_or_numbers(names(x), length(x)), name)
  columns <- Map(as_doubles, x, labels)
  width <- sum(vapply(columns, NCOL, 1L))
  values <- as.double(unlist(columns, use.names = FALSE))
  matrix(values, nrow(x), width, dimnames = list(NULL, column_names(x)))
}

as_optional_doubles <- function(x, name) if (!is.null(x)) as_doubles(x, name)

# One point in each row. A vector holds points of one coordinate.
as_points <- function(x, name) {
  x <- as_doubles(x, name)
  if (length(dim(x)) > 2) fail("shape", name, " must be a matrix, but has shape ", shape_text(x))
  x
}

as_integers <- function(x, name) {
  if (!(is.integer(x) || is.logical(x)) || is.object(x)) {
    x <- as_doubles(x, name)
    if (any(abs(x) > .Machine$integer.max | x != round(x), na.rm = TRUE)) {
      fail("dtype", name, " must hold whole numbers that fit an integer")
    }
  }
  if (anyNA(x)) fail("argument", name, " must not hold NA")
  if (!is.integer(x)) storage.mode(x) <- "integer"
  x
}

# For a variable that is declared :int. An integer64 is NA where its bits are those of -0.
as_exact_integers <- function(x, name) {
  if (!inherits(x, "integer64")) return(as_integers(x, name))
  bits <- unclass(x)
  if (any(bits == 0 & 1 / bits < 0, na.rm = TRUE)) fail("argument", name, " must not hold NA")
  x
}

as_complex <- function(x, name) if (is.complex(x)) x else as_doubles(x, name) + 0i

as_numbers <- function(x, name) if (is.complex(x)) x else as_doubles(x, name)

take_along <- function(x, axis, chosen) {
  if (length(dim(x)) < 2) return(x[chosen])
  do.call(`[`, c(list(x), replace(lapply(dim(x), seq_len), axis, list(chosen)), drop = FALSE))
}

take_points <- function(x, chosen) take_along(x, length(dim(x)) - 1, chosen)

# The axes of an input that follow i and j, by those names.
side_axes <- function(x, category, points_in_columns = FALSE) {
  rank <- length(dim(x))
  points <- if (rank < 2) 1 else rank - 1 + points_in_columns
  switch(category,
    Vi = c(i = points), Vj = c(j = points), Vij = c(i = 1, j = 2) + max(rank - 3, 0)
  )
}

# `chosen` may hold the values of i and of j to keep.
take_sides <- function(x, axes, chosen) {
  for (side in intersect(names(axes), names(chosen))) {
    x <- take_along(x, axes[[side]], chosen[[side]])
  }
  x
}

shape_text <- function(x) paste(if (is.null(dim(x))) length(x) else dim(x), collapse = " x ")
