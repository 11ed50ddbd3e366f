# The leaves of lazy tensors: arrays, tables and indices.

# How many of an array's last axes are no batch.
variable_ranks <- c(Vi = 2L, Vj = 2L, Table = 2L, Pm = 1L, Vij = 3L)

variable_labels <- function(x, kind) {
  if (kind == "Pm") return(parameter_names(x))
  if (kind != "Vij" || length(dim(x)) > 2) column_names(x)
}

new_variable <- function(x, kind, name = "x", constant = FALSE, integer = FALSE, complex = FALSE) {
  logical <- is.logical(x) || (is.list(x) && is.data.frame(x) && all(vapply(x, is.logical, NA)))
  labels <- if (!is.null(dimnames(x)) || !is.null(names(x))) variable_labels(x, kind)
  complex <- complex || is.complex(x)
  if (complex && integer) fail("dtype", name, " cannot be both complex and integer")
  x <- (if (complex) as_complex else if (integer) as_exact_integers else as_doubles)(x, name)
  if (constant || (kind == "Pm" && is.matrix(x) && nrow(x) == 1)) attributes(x) <- NULL
  shape <- if (length(dim(x)) > 1) dim(x) else length(x)
  own <- variable_ranks[[kind]]
  if (length(shape) == own - 1) shape <- c(shape, 1L)
  rank <- length(shape)
  if (rank < own) fail("shape", name, " must be a matrix or an array, with a row for each i")
  width <- shape[rank]
  if (width == 0) fail("shape", name, " has shape ", shape_text(x), ", and so no coordinates")
  if (complex) x <- to_parts(if (rank > 1) array(x, shape) else x)
  new_tensor(list(
    kind = kind, value = x, constant = constant, width = width * (1L + complex),
    rows = switch(kind, Vi = , Vij = shape[rank - own + 1], NA_integer_),
    columns = switch(kind, Vj = , Vij = shape[rank - 1], NA_integer_),
    batch = shape[seq_len(rank - own)], has_na = !integer && (anyNA(x) || !is.finite(sum(x))),
    labels = if (width > 1) labels, logical = logical && !complex, complex = complex,
    integer = integer
  ))
}

declare_variable <- function(x, kind, complex, integer) {
  if (isS4(x) && is_tensor(x)) fail("argument", "x is already a lazy tensor")
  if (!identical(complex, FALSE)) check_flag(complex, "is_complex")
  if (!identical(integer, FALSE)) check_flag(integer, "integer")
  new_variable(x, kind, integer = integer, complex = complex)
}

Vi <- function(x, is_complex = FALSE, integer = FALSE) {
  declare_variable(x, "Vi", is_complex, integer)
}

Vj <- function(x, is_complex = FALSE, integer = FALSE) {
  declare_variable(x, "Vj", is_complex, integer)
}

Vij <- function(x, is_complex = FALSE, integer = FALSE) {
  declare_variable(x, "Vij", is_complex, integer)
}

Pm <- function(x, is_complex = FALSE, integer = FALSE) {
  declare_variable(x, "Pm", is_complex, integer)
}

LazyTensor <- function(x, index = NA, is_complex = FALSE, integer = FALSE) {
  if (is_absent(index)) return(Pm(check_parameter(x, "x"), is_complex, integer))
  declare_variable(x, if (axis_of(index) == 0) "Vi" else "Vj", is_complex, integer)
}

check_parameter <- function(x, name) {
  if (length(dim(x)) > 1 && prod(dim(x)) != 1 && !is_tensor(x)) {
    fail(
      "argument", name, " is an array: say what it is indexed by, with Vi(), Vj() or Pm(), or ",
      "with Vij() if it has a value for each pair"
    )
  }
  x
}

# Numbers become parameters, so that a new value compiles nothing.
as_tensor <- function(x, name) {
  if (is_tensor(x)) return(x)
  new_variable(check_parameter(x, name), "Pm", name, constant = TRUE)
}

Table <- function(x) declare_variable(x, "Table", FALSE, FALSE)

# As in R, rows count from 1 and a fraction is dropped.
table_row <- function(table, row) {
  row <- as_tensor(row, "the row")
  if (is_logical_node(row@node)) {
    fail("argument", "a table takes the number of a row, not a condition: add 1 to it")
  }
  result <- combine(
    "Lookup(table, Floor(row - 1))", list(table = table, row = row),
    by_name = FALSE, complex = isTRUE(table@node$complex)
  )
  node <- result@node
  node$labels <- table@node$labels
  node$logical <- table@node$logical
  result
}

new_index <- function(kind) {
  new_tensor(list(
    kind = kind, width = 1L, rows = NA_integer_, columns = NA_integer_, batch = integer(),
    has_na = FALSE, integer = TRUE, indexed = TRUE
  ))
}

IndexI <- function() new_index("IndexI")

IndexJ <- function() new_index("IndexJ")
