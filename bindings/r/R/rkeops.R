# The names of rkeops 2 for lazy tensors and their reductions. Those that take the place of a
# component count from 0, as they do there.

# A script for rkeops may use no name of its own, so nothing tells it from any other script.
notes_counting <- function() !isFALSE(getOption("kreduce.rkeops_notes"))

note_index_base <- function() {
  if (isTRUE(memory$noted_indices) || !notes_counting()) return()
  memory$noted_indices <- TRUE
  message(
    "kreduce counts the indices of argmin and its kin from 1. rkeops counts them from 0, so ",
    "remove any + 1 from its scripts. This is said once: ?rkeops tells how to turn it off."
  )
}

# Beyond the last but one, rkeops would have refused the position.
note_position <- function(position, names) {
  if (position >= length(names) || !notes_counting()) return()
  message(sprintf(
    "position %d is %s, since kreduce counts from 1. In rkeops it is %s. Give a name to be sure.",
    position, names[position], names[position + 1]
  ))
}

# nolint start: object_name_linter.
sum_reduction <- function(x, index, ...) lazy_reduce(x, "Sum", index, ...)

min_reduction <- function(x, index, ...) lazy_reduce(x, "Min", index, ...)

max_reduction <- function(x, index, ...) lazy_reduce(x, "Max", index, ...)

argmin_reduction <- function(x, index, ...) lazy_reduce(x, "ArgMin", index, ...)

argmax_reduction <- function(x, index, ...) lazy_reduce(x, "ArgMax", index, ...)

min_argmin_reduction <- function(x, index, ...) lazy_reduce(x, "Min_ArgMin", index, ...)

max_argmax_reduction <- function(x, index, ...) lazy_reduce(x, "Max_ArgMax", index, ...)

Kmin_reduction <- function(x, K, index, ...) lazy_reduce(x, "KMin", index, term_count(K), ...)

argKmin_reduction <- function(x, K, index, ...) {
  lazy_reduce(x, "ArgKMin", index, term_count(K), ...)
}

Kmin_argKmin_reduction <- function(x, K, index, ...) {
  lazy_reduce(x, "KMin_ArgKMin", index, term_count(K), ...)
}

logsumexp_reduction <- function(x, index, weight = NULL, ...) {
  lazy_reduce(x, "LogSumExp", index, weight = weight, ...)
}

sumsoftmaxweight_reduction <- function(x, index, weight, ...) {
  lazy_reduce(x, "SumSoftMaxWeight", index, weight = weight, ...)
}

reduction.LazyTensor <- function(x, opstr, index, opt_arg = NULL, ...) {
  is_weight <- is_tensor(opt_arg)
  lazy_reduce(x, opstr, index, if (!is_weight) opt_arg, if (is_weight) opt_arg, ...)
}

# The library checks the operands and works out the width, so the arguments for that are unused.
named_operation <- function(opstr, operands, numbers = NULL, res_type = NA, is_operator = FALSE) {
  check_string(opstr, "opstr")
  operands <- Map(as_tensor, operands, names(operands))
  numbers <- vapply(Filter(Negate(is_absent), numbers), check_number, 1, "an optional argument")
  arguments <- c(names(operands), sprintf("%.17g", numbers))
  formula <- sprintf("%s(%s)", opstr, toString(arguments))
  if (is_operator) formula <- paste("x", opstr, "y")
  gives_real <- grepl("^Complex(Real|Imag|Abs|SquareAbs|Angle)$|Norm2$|^SqDist$", opstr)
  complex <- if (is_absent(res_type)) {
    !gives_real && any(vapply(operands, is_complex_tensor, NA))
  } else {
    "ComplexLazyTensor" %in% res_type
  }
  do.call(lazy_formula, c(list(formula), operands, .complex = complex))
}

unaryop.LazyTensor <- function(x, opstr, opt_arg = NA, opt_arg2 = NA, res_type = NA, dim_res = NA) {
  named_operation(opstr, list(x = x), list(opt_arg, opt_arg2), res_type)
}

binaryop.LazyTensor <- function(x, y, opstr, is_operator = FALSE, dim_check_type = "sameor1",
                                res_type = NA, dim_res = NA, opt_arg = NA) {
  operands <- c(list(x = x), if (!is_absent(opt_arg)) list(opt_arg = opt_arg), list(y = y))
  named_operation(opstr, operands, NULL, res_type, check_flag(is_operator, "is_operator"))
}

ternaryop.LazyTensor <- function(x, y, z, opstr, dim_check_type = "sameor1", dim_res = NA) {
  named_operation(opstr, list(x = x, y = y, z = z))
}

is.int <- function(x) is_whole(x)

is.LazyTensor <- function(x) is_tensor(x)

is.ComplexLazyTensor <- function(x) is_complex_tensor(x)

is.LazyMatrix <- function(x) !is.na(node_of(x)$rows) || !is.na(x@node$columns)

is.LazyVector <- function(x) !is.LazyMatrix(x)

is.LazyParameter <- function(x) is.LazyVector(x) && x@node$width == 1

is.ComplexLazyParameter <- function(x) is.LazyVector(x) && is_complex_tensor(x) && x@node$width == 2
# nolint end

check_place <- function(m, count, width) {
  if (count < 1 || count > width) fail("argument", "cannot fit ", count, " components in ", width)
  wanted <- sprintf("a whole number from 0 to %d, as in rkeops", width - count)
  as.integer(check(m, is_whole(m) && m >= 0 && m <= width - count, "m", wanted))
}

extract <- function(x, m, d) {
  d <- check_whole(d, "d")
  take_components(x, check_place(m, d, width_of(node_of(x))) + seq_len(d))
}

elem <- function(x, m) extract(x, m, 1)

extractT <- function(x, m, d) {
  x <- as_tensor(x, "x")
  complex <- is_complex_tensor(x)
  places <- (1L + complex) * c(check_place(m, width_of(x@node), check_whole(d, "d")), as.integer(d))
  combine(sprintf("ExtractT(x, %d, %d)", places[1], places[2]), list(x = x), complex = complex)
}

elemT <- function(x, m, n) {
  extractT(check_scalar_entries(as_tensor(x, "x"), "elemT"), m, check_whole(n, "n"))
}

one_hot <- function(x, D) combine(sprintf("OneHot(x, %d)", check_whole(D, "D")), list(x = x))

clampint <- function(x, y, z) clamp(x, check_whole(y, "y"), check_whole(z, "z"))

# rkeops numbers the variables from 0 as they appear, and writes whole numbers into the formula.
# Where its count could differ from this one, the number is refused.
rkeops_position <- function(call, position) {
  is_counted <- function(node) !is.null(node$value) && !(node$kind == "Pm" && is_whole(node$value))
  places <- which(vapply(call$nodes, is_counted, NA))
  wanted <- sprintf("a variable, or its position from 0 to %d", length(places) - 1)
  check(position, is_whole(position) && position >= 0 && position < length(places), "var", wanted)
  data <- lapply(call$nodes[places], function(node) list(node$kind, node$value))
  if (anyDuplicated(data) || grepl("WeightedSq", toString(call$recipe[[1]]$formulas))) {
    fail("argument", "the positions of these variables are unclear: pass the variable as var")
  }
  places[position + 1]
}
