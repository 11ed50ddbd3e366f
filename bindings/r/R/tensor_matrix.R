# A lazy tensor as a matrix: products and dense blocks.

check_scalar_entries <- function(x, action) {
  width <- width_of(node_of(x))
  if (width != 1) fail("shape", action, " needs a tensor of width 1, but this has width ", width)
  x
}

# Sums x * y over `index`, along which the array y has its rows.
multiply <- function(x, y, index = "j", ...) {
  along <- if (index == "j") "columns" else "rows"
  if (!is_tensor(y)) {
    check_scalar_entries(x, "%*%")
    y <- new_variable(y, if (index == "j") "Vj" else "Vi", "the other factor")
  } else if (!is.na(node_of(y)[[if (index == "j") "rows" else "columns"]])) {
    fail(
      "unsupported", "%*% takes one lazy matrix, and an array or a tensor of j alone. ",
      "For the product of rkeops, write sum(x * y, \"j\")"
    )
  }
  if (isTRUE(node_of(x)[[along]] != y@node[[along]])) {
    fail(
      "shape", "non-conformable arguments: the lazy matrix has ", x@node[[along]],
      " terms in each sum, but the other factor has ", y@node[[along]]
    )
  }
  lazy_reduce(x * y, "Sum", index, ...)
}

transpose_last <- function(x) {
  rank <- length(dim(x))
  if (rank < 2) x else aperm(x, c(seq_len(rank - 2), rank, rank - 1))
}

setMethod("%*%", signature("kreduce_tensor", "ANY"), function(x, y) multiply(x, y))

setMethod("%*%", signature("kreduce_tensor", "kreduce_tensor"), function(x, y) multiply(x, y))

setMethod("%*%", signature("ANY", "kreduce_tensor"), function(x, y) {
  transpose_last(multiply(y, transpose_last(as_numbers(x, "the other factor")), "i"))
})

# The base functions are no generics. As S4 generics, they are shared with the package Matrix.
setMethod("crossprod", signature("kreduce_tensor", "ANY"), function(x, y = NULL, ...) {
  if (is.null(y)) lazy_crossprod(x, x, ...) else multiply(x, y, "i", ...)
})

setMethod("crossprod", signature("ANY", "kreduce_tensor"), function(x, y = NULL, ...) {
  transpose_last(multiply(y, x, "i", ...))
})

setMethod("crossprod", signature("kreduce_tensor", "kreduce_tensor"), function(x, y = NULL, ...) {
  if (is.na(node_of(y)$columns)) multiply(x, y, "i", ...) else lazy_crossprod(x, y, ...)
})

crossprod_columns <- 64

# Only a few columns of y are stored at a time.
lazy_crossprod <- function(x, y, ...) {
  if (length(dim(x)) > 2 || length(dim(y)) > 2) {
    fail("shape", "crossprod of two lazy tensors needs two matrices, of width 1 and with no batch")
  }
  columns <- seq_len(dim(y)[2])
  blocks <- split(columns, (columns - 1) %/% crossprod_columns)
  products <- lapply(blocks, function(block) multiply(x, y[, block, drop = FALSE], "i", ...))
  do.call(cbind, c(list(matrix(0, dim(x)[2], 0)), unname(products)))
}

# The sums over `index`, as an array like x in which that index has one value.
sums_in_place <- function(x, index, skips_na, ...) {
  sums <- lazy_reduce(if (check_flag(skips_na, "na.rm")) without_na(x, 0) else x, "Sum", index, ...)
  dim(sums) <- replace(dim(x), length(x@node$batch) + 1 + axis_of(index), 1L)
  sums
}

# nolint start: object_name_linter.
setMethod("rowSums", "kreduce_tensor", function(x, na.rm = FALSE, dims = 1, ...) {
  most <- length(x@node$batch) + 1
  check(dims, is_whole(dims) && dims >= 1 && dims <= most, "dims", paste("from 1 to", most))
  base::rowSums(sums_in_place(x, "j", na.rm, ...), dims = dims)
})

setMethod("colSums", "kreduce_tensor", function(x, na.rm = FALSE, dims = 1, ...) {
  least <- length(x@node$batch) + 1
  check(dims, is_whole(dims) && dims >= least, "dims", paste("at least", least, "to sum over i"))
  base::colSums(sums_in_place(x, "i", na.rm, ...), dims = dims)
})
# nolint end

chosen_points <- function(subscript, count) {
  chosen <- seq_len(if (is.na(count)) 1L else count)[subscript]
  if (is.character(subscript) || is.matrix(subscript)) {
    fail("argument", "a subscript of a lazy tensor must be a numeric or logical vector")
  }
  if (anyNA(chosen) && !anyNA(subscript)) fail("argument", "subscript out of bounds")
  chosen
}

drop_unit_width <- function(values) {
  shape <- dim(values)
  if (shape[length(shape)] == 1) dim(values) <- if (length(shape) > 2) shape[-length(shape)]
  values
}

# `chosen` may hold the values of i and of j to keep.
dense_block <- function(x, chosen, options) {
  node <- node_of(x)
  call <- prepare_reduction(x, "Dense", sizes = c(node$rows, node$columns))
  inputs <- Map(call$inputs, call$plan$variables$category, f = function(input, category) {
    take_sides(input, side_axes(input, category), chosen)
  })
  values <- run_plan(call$plan, inputs, options_of(x, options))
  drop_unit_width(if (isTRUE(node$complex)) from_parts(values) else values)
}

`[.kreduce_tensor` <- function(x, i, j, drop = TRUE) {
  if (node_of(x)$kind == "Table") {
    if (missing(i) || !missing(j)) fail("argument", "a table takes one subscript, for its row")
    return(table_row(x, i))
  }
  if (nargs() + missing(drop) != 4) fail("argument", "a lazy tensor takes two subscripts, [i, j]")
  node <- node_of(x)
  chosen <- list()
  if (!missing(i)) chosen$i <- chosen_points(i, node$rows)
  if (!missing(j)) chosen$j <- chosen_points(j, node$columns)
  # A side that the tensor does not depend on still has as many entries as were asked for, and a
  # subscript that is NA gives NA even in a comparison.
  ones <- function(count) rep(1, if (is.na(count)) 1 else count)
  if (!missing(i) && (is.na(node$rows) || anyNA(chosen$i))) x <- x * Vi(ones(node$rows))
  if (!missing(j) && (is.na(node$columns) || anyNA(chosen$j))) x <- x * Vj(ones(node$columns))
  block <- dense_block(x, chosen, list())
  if (check_flag(drop, "drop")) drop(block) else block
}

as.array.kreduce_tensor <- function(x, ...) dense_block(x, list(), list(...))

as.matrix.kreduce_tensor <- function(x, ...) {
  if (length(dim(x)) > 2) fail("shape", "this tensor has shape ", shape_text(x), ": use as.array()")
  as.array(x, ...)
}

diagonal <- function(x, ...) drop_unit_width(lazy_reduce(x, "Diagonal", "j", ...))
