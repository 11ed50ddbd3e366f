# Reductions of lazy tensors, and their gradients.

# These reductions are linear in the part that may be complex.
complex_reductions <- list(
  x = c("Sum", "Dense", "Diagonal"), weight = c("SumSoftMaxWeight", "SoftMax")
)

# Also gives the options of the call, which the weight may add to, and whether it is complex.
prepare_call <- function(x, reduction, index, k, weight, options) {
  k <- if (is.null(k)) 0L else check_whole(k, "k")
  check_string(reduction, "reduction")
  complex <- any(node_of(x)$complex)
  if (complex && !reduction %in% complex_reductions$x) refuse_complex(reduction)
  whole <- x
  if (!is.null(weight)) {
    weight <- as_tensor(weight, "weight")
    complex <- any(weight@node$complex)
    if (complex && !reduction %in% complex_reductions$weight) refuse_complex(reduction)
    whole <- combine("Sum(x) * Sum(w)", list(x = x, w = weight), complex = FALSE)
  }
  options <- options_of(whole, options)
  sizes <- if (is_unsorted(options[["ranges"]])) c(whole@node$rows, whole@node$columns)
  call <- prepare_reduction(x, reduction, axis_of(index), k, weight, sizes)
  call$options <- options
  call$complex <- complex
  call
}

lazy_reduce <- function(x, reduction, index, k = NULL, weight = NULL, ...) {
  call <- prepare_call(x, reduction, index, k, weight, list(...))
  result <- run_plan(call$plan, call$inputs, call$options)
  if (call$complex) from_parts(result) else result
}

# Without an index, these work across the components of each pair, and stay lazy.
inner_formulas <- c(
  Sum = "Sum(x)", Min = "Min(x)", Max = "Max(x)",
  ArgMin = "m = Min(x); Select(m == m, ArgMin(x) + 1, m)",
  ArgMax = "m = Max(x); Select(m == m, ArgMax(x) + 1, m)"
)

reduce_or_combine <- function(reduction, x, index = NA, ...) {
  if (!is_absent(index)) return(lazy_reduce(x, reduction, index, ...))
  if (...length() > 0) fail("argument", "options need an index to reduce over, \"i\" or \"j\"")
  if (reduction == "Sum" && any(x@node$complex)) return(complex_sum(x))
  if (reduction == "ArgMin" || reduction == "ArgMax") note_index_base()
  combine(inner_formulas[[reduction]], list(x = x))
}

Summary.kreduce_tensor <- function(..., na.rm = FALSE) { # nolint: object_name_linter.
  reduction <- switch(.Generic, sum = "Sum", min = "Min", max = "Max")
  if (is.null(reduction)) fail("unsupported", "lazy tensors do not have ", .Generic)
  if (isFALSE(na.rm)) return(reduce_or_combine(reduction, ...))
  check_flag(na.rm, "na.rm")
  neutral <- c(Sum = 0, Min = Inf, Max = -Inf)[[reduction]]
  (function(x, ...) reduce_or_combine(reduction, without_na(x, neutral), ...))(...)
}

term_count <- function(K) check(K, is_whole(K) && K >= 1, "K", "a whole number from 1")

argmin <- function(x, index = NA, ...) UseMethod("argmin")
argmin.kreduce_tensor <- function(x, index = NA, ...) reduce_or_combine("ArgMin", x, index, ...)

min_argmin <- function(x, index, ...) UseMethod("min_argmin")
min_argmin.kreduce_tensor <- function(x, index, ...) lazy_reduce(x, "Min_ArgMin", index, ...)

Kmin <- function(x, K, index, ...) UseMethod("Kmin")
Kmin.kreduce_tensor <- function(x, K, index, ...) lazy_reduce(x, "KMin", index, term_count(K), ...)

argKmin <- function(x, K, index, ...) UseMethod("argKmin")
argKmin.kreduce_tensor <- function(x, K, index, ...) {
  lazy_reduce(x, "ArgKMin", index, term_count(K), ...)
}

Kmin_argKmin <- function(x, K, index, ...) UseMethod("Kmin_argKmin") # nolint: object_name_linter.
Kmin_argKmin.kreduce_tensor <- function(x, K, index, ...) {
  lazy_reduce(x, "KMin_ArgKMin", index, term_count(K), ...)
}

argmax <- function(x, index = NA, ...) UseMethod("argmax")
argmax.kreduce_tensor <- function(x, index = NA, ...) reduce_or_combine("ArgMax", x, index, ...)

max_argmax <- function(x, index, ...) UseMethod("max_argmax")
max_argmax.kreduce_tensor <- function(x, index, ...) lazy_reduce(x, "Max_ArgMax", index, ...)

Kmax <- function(x, K, index, ...) UseMethod("Kmax")
Kmax.kreduce_tensor <- function(x, K, index, ...) lazy_reduce(x, "KMax", index, term_count(K), ...)

argKmax <- function(x, K, index, ...) UseMethod("argKmax")
argKmax.kreduce_tensor <- function(x, K, index, ...) {
  lazy_reduce(x, "ArgKMax", index, term_count(K), ...)
}

Kmax_argKmax <- function(x, K, index, ...) UseMethod("Kmax_argKmax") # nolint: object_name_linter.
Kmax_argKmax.kreduce_tensor <- function(x, K, index, ...) {
  lazy_reduce(x, "KMax_ArgKMax", index, term_count(K), ...)
}

logsumexp <- function(x, index, weight = NULL, ...) UseMethod("logsumexp")
logsumexp.kreduce_tensor <- function(x, index, weight = NULL, ...) {
  lazy_reduce(x, "LogSumExp", index, weight = weight, ...)
}

sumsoftmaxweight <- function(x, index, weight, ...) UseMethod("sumsoftmaxweight")
sumsoftmaxweight.kreduce_tensor <- function(x, index, weight, ...) {
  lazy_reduce(x, "SumSoftMaxWeight", index, weight = weight, ...)
}

# rkeops calls the tensor `f`.
grad <- function(x = f, gradin, opstr, var, index, k = NULL, weight = NULL, ..., f) {
  call <- prepare_call(x, opstr, index, k, weight, list(...))
  variables <- if (is.list(var)) var else list(var)
  positions <- lapply(variables, function(variable) {
    (if (is.numeric(variable)) rkeops_position else input_positions)(call, variable)
  })
  wanted <- unique(unlist(positions, use.names = FALSE))
  plan <- remembered(list(call$recipe, wanted), function() derive_plan(call$plan, wanted))
  inputs <- c(call$inputs, list(as_cotangent(gradin, call$complex)))
  names <- stats::setNames("gradin", plan$variables$name[length(inputs)])
  found <- run_plan(plan, inputs, call$options, names = names)
  if (!is.list(found)) found <- list(found)
  gradients <- lapply(positions, function(at) variable_gradient(call, at, found[match(at, wanted)]))
  if (is.list(var)) gradients else gradients[[1]]
}

as_cotangent <- function(gradin, complex) {
  if (is_tensor(gradin)) {
    node <- node_of(gradin)
    if (is.null(node$value) || isTRUE(node$integer)) {
      fail("argument", "gradin must be an array, or a result of Vi() or Vj()")
    }
    gradin <- if (isTRUE(node$complex)) from_parts(node$value) else node$value
  }
  as_reals(gradin, complex, "gradin")
}
