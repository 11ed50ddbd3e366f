# Lazy tensors: graphs of formulas over arrays.
#
# A node is an environment, so that a subexpression that is used twice stays one. It has
#   width, rows, columns, batch   its sizes; rows is NA if it does not depend on i, columns on j
#   has_na                        whether its value may be NA or NaN
# and may have
#   labels                        the names of its components
#   logical                       whether R would call its values logical
#   complex                       whether its `width` reals are real and imaginary parts in turn
#   integer, indexed              whether it is built from any exact integers, or from an index
# By its `kind`, it also has
#   "Vi", "Vj", "Vij", "Pm", "Table"   `value`, an array; `constant` marks a plain number
#   "IndexI", "IndexJ"                 nothing more
#   "formula"                          `formula`, over the names of `operands`
#   "transpose"                        one of `operands`, with i and j exchanged
#
# A small expression is all overhead, so what runs for each operation avoids Map() and its like, and
# src/nodes.c does the rest.

# Before R 4.3, %*% dispatches on S4 objects alone.
setClass("kreduce_tensor", slots = c(format = "integer", node = "environment", options = "list"))

# new() would take most of the time of an operation.
blank_tensor <- new("kreduce_tensor", format = saved_format, node = emptyenv())

new_tensor <- function(fields, options = NULL) {
  tensor <- .Call(C_tensor_create, blank_tensor, fields)
  if (length(options) > 0) slot(tensor, "options", check = FALSE) <- options
  tensor
}

is_tensor <- function(x) isS4(x) && inherits(x, "kreduce_tensor")

node_of <- function(x, name = "x") {
  if (!(isS4(x) && inherits(x, "kreduce_tensor"))) check(x, FALSE, name, "a lazy tensor")
  if (x@format != saved_format) check_format(x@format)
  x@node
}

# The number of components as the user counts them.
width_of <- function(node) if (isTRUE(node$complex)) node$width %/% 2L else node$width

is_absent <- function(index) is.atomic(index) && length(index) == 1 && is.na(index)

common_size <- function(a, b, index) {
  if (is.na(b)) return(a)
  if (!is.na(a) && a != b) {
    fail("shape", "one tensor has ", a, " values of ", index, " but another has ", b)
  }
  b
}

common_batch <- function(a, b) {
  if (length(a) == 0 || length(b) == 0) return(c(a, b))
  if (length(a) != length(b) || any(a != b & a != 1 & b != 1)) {
    fail("shape", "one tensor has the batch (", toString(a), ") but another (", toString(b), ")")
  }
  base::ifelse(a == 1, b, a)
}

common_options <- function(a, b) {
  for (name in intersect(names(a), names(b))) {
    # By address, all handles that were just read from a file would be equal.
    if (!identical(a[[name]], b[[name]], extptr.as.ref = TRUE)) {
      fail("argument", "these tensors carry different values of the option ", name)
    }
  }
  c(a, b[setdiff(names(b), names(a))])
}

# The operands as tensors, and what they have in common. With `by_name`, those that have the same
# components in another order are put in one order.
reconcile <- function(operands, by_name) {
  rows <- columns <- NA_integer_
  shared <- list(batch = integer(), complex = FALSE)
  labels <- vector("list", length(operands))
  for (at in seq_along(operands)) {
    operands[[at]] <- x <- as_tensor(operands[[at]], names(operands)[at])
    node <- node_of(x)
    rows <- common_size(rows, node$rows, "i")
    columns <- common_size(columns, node$columns, "j")
    if (length(node$batch) > 0) shared$batch <- common_batch(shared$batch, node$batch)
    if (length(x@options) > 0) shared$options <- common_options(shared$options, x@options)
    if (any(node$complex)) shared$complex <- TRUE
    if (!is.null(node$labels)) labels[[at]] <- node$labels
  }
  named <- labels[lengths(labels) > 0]
  if (length(named) > 0) shared$labels <- named[[1]]
  if (by_name && length(named) > 1 && length(unique(named)) > 1) {
    reorder <- function(x, order) if (is.null(order)) x else take_components(x, order)
    operands <- Map(reorder, operands, common_orders(labels))
  }
  shared$operands <- operands
  shared
}

# `complex` says whether the result is complex. Where it is NA, the operands must be real.
combine <- function(formula, operands, by_name = TRUE, complex = NA, keeps_names = FALSE,
                    logical = FALSE) {
  fields <- list(kind = "formula", batch = NULL)
  if (logical) fields$logical <- TRUE
  if (!is.na(complex) && complex) fields$complex <- TRUE
  if (.Call(C_tensors_are_plain, blank_tensor, operands)) {
    return(.Call(C_tensor_combine, blank_tensor, formula, operands, fields))
  }
  shared <- reconcile(operands, by_name)
  if (is.na(complex) && shared$complex) refuse_complex(formula)
  fields$batch <- shared$batch
  if (keeps_names) fields$labels <- shared$labels
  result <- .Call(C_tensor_combine, blank_tensor, formula, shared$operands, fields)
  if (length(shared$options) > 0) slot(result, "options", check = FALSE) <- shared$options
  result
}

lazy_formula <- function(.formula, ..., .complex = FALSE) {
  formula <- sub(";\\s*$", "", check_string(.formula, "the formula"))
  operands <- check_named(list(...), "operands")
  # As nodes of their own, the indices keep their values under t() and in blocks.
  for (index in c("IndexI", "IndexJ")) {
    pattern <- sprintf("\\b%s\\s*\\(\\s*\\)", index)
    if (!grepl(pattern, formula)) next
    formula <- gsub(pattern, paste0(index, "__"), formula)
    operands[[paste0(index, "__")]] <- new_index(index)
  }
  result <- combine(formula, operands, complex = check_flag(.complex, ".complex"))
  if (.complex && result@node$width %% 2 != 0) {
    fail("shape", "a complex formula has two reals for each number, not ", result@node$width)
  }
  result
}

lazy_options <- function(x, ...) {
  node_of(x)
  x@options <- options_of(x, list(...))
  x
}

# The options that x carries, under those of one call.
options_of <- function(x, given) {
  options <- x@options
  if (length(given) == 0) return(options)
  for (name in names(check_named(given, "options"))) options[[name]] <- given[[name]]
  options
}

t.kreduce_tensor <- function(x) {
  node <- node_of(x)
  options <- x@options
  if (inherits(options[["ranges"]], "kreduce_ranges")) options$ranges <- t(options$ranges)
  new_tensor(list(
    kind = "transpose", operands = list(node), width = node$width, rows = node$columns,
    columns = node$rows, batch = node$batch, has_na = node$has_na, labels = node$labels,
    complex = node$complex, integer = node$integer, indexed = node$indexed
  ), options)
}

dim.kreduce_tensor <- function(x) {
  node <- node_of(x)
  sizes <- c(node$rows, node$columns)
  c(node$batch, replace(sizes, is.na(sizes), 1L), if (width_of(node) > 1) width_of(node))
}

print.kreduce_tensor <- function(x, ...) {
  node <- node_of(x)
  sizes <- c(batch = toString(node$batch), i = node$rows, j = node$columns, width = width_of(node))
  sizes <- sizes[!is.na(sizes) & nzchar(sizes)]
  title <- if (isTRUE(node$complex)) "<kreduce complex lazy tensor>" else "<kreduce lazy tensor>"
  writeLines(paste(title, paste0(names(sizes), ": ", sizes, collapse = "; ")))
  if (length(x@options) > 0) writeLines(paste("options:", toString(names(x@options))))
  invisible(x)
}

setMethod("show", "kreduce_tensor", function(object) print.kreduce_tensor(object))
