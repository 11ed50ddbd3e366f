# What users pass, as the arrays that the glue takes.

# A double array is returned as it is, and so is never copied.
as_doubles <- function(x, name) {
  if (is.data.frame(x)) return(frame_as_matrix(x, name))
  if (!is.numeric(x) && !is.logical(x)) {
    fail("dtype", name, " must be a numeric vector, array or data frame, not ", describe_value(x))
  }
  if (is.double(x) && !is.object(x)) return(x)
  # A class may keep its numbers in its own way, as integer64 does.
  values <- as.double(x)
  dim(values) <- dim(x)
  dimnames(values) <- dimnames(x)
  values
}

frame_as_matrix <- function(x, name) {
  columns <- Map(as_doubles, x, sprintf("column %s of %s", names(x), name))
  widths <- vapply(columns, NCOL, 1L)
  values <- as.double(unlist(columns, use.names = FALSE))
  matrix(values, nrow(x), sum(widths), dimnames = list(NULL, rep(names(x), widths)))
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

shape_text <- function(x) paste(if (is.null(dim(x))) length(x) else dim(x), collapse = " x ")
