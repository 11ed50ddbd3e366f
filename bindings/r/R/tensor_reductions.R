# Reductions of lazy tensors, and their gradients.

# Also gives the options of the call, which the weight may add to.
prepare_call <- function(x, reduction, index, k, weight, options) {
  k <- if (is.null(k)) 0L else check_whole(k, "k")
  if (!is.null(weight)) weight <- as_tensor(weight, "weight")
  whole <- if (is.null(weight)) x else combine("Sum(x) * Sum(w)", list(x = x, w = weight))
  call <- prepare_reduction(x, check_string(reduction, "reduction"), axis_of(index), k, weight)
  call$options <- options_of(whole, options)
  call
}

lazy_reduce <- function(x, reduction, index, k = NULL, weight = NULL, ...) {
  call <- prepare_call(x, reduction, index, k, weight, list(...))
  run_plan(call$plan, call$inputs, call$options)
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
  combine(inner_formulas[[reduction]], list(x = x))
}

Summary.kreduce_tensor <- function(..., na.rm = FALSE) { # nolint: object_name_linter.
  reduction <- switch(.Generic, sum = "Sum", min = "Min", max = "Max")
  if (is.null(reduction)) fail("unsupported", "lazy tensors do not have ", .Generic)
  if (!isFALSE(na.rm)) fail("unsupported", "na.rm is not available: drop the rows with NA first")
  reduce_or_combine(reduction, ...)
}

argmin <- function(x, index = NA, ...) UseMethod("argmin")
argmin.kreduce_tensor <- function(x, index = NA, ...) reduce_or_combine("ArgMin", x, index, ...)

min_argmin <- function(x, index, ...) UseMethod("min_argmin")
min_argmin.kreduce_tensor <- function(x, index, ...) lazy_reduce(x, "Min_ArgMin", index, ...)

Kmin <- function(x, K, index, ...) UseMethod("Kmin")
Kmin.kreduce_tensor <- function(x, K, index, ...) lazy_reduce(x, "KMin", index, K, ...)

argKmin <- function(x, K, index, ...) UseMethod("argKmin")
argKmin.kreduce_tensor <- function(x, K, index, ...) lazy_reduce(x, "ArgKMin", index, K, ...)

Kmin_argKmin <- function(x, K, index, ...) UseMethod("Kmin_argKmin") # nolint: object_name_linter.
Kmin_argKmin.kreduce_tensor <- function(x, K, index, ...) {
  lazy_reduce(x, "KMin_ArgKMin", index, K, ...)
}

argmax <- function(x, index = NA, ...) UseMethod("argmax")
argmax.kreduce_tensor <- function(x, index = NA, ...) reduce_or_combine("ArgMax", x, index, ...)

max_argmax <- function(x, index, ...) UseMethod("max_argmax")
max_argmax.kreduce_tensor <- function(x, index, ...) lazy_reduce(x, "Max_ArgMax", index, ...)

Kmax <- function(x, K, index, ...) UseMethod("Kmax")
Kmax.kreduce_tensor <- function(x, K, index, ...) lazy_reduce(x, "KMax", index, K, ...)

argKmax <- function(x, K, index, ...) UseMethod("argKmax")
argKmax.kreduce_tensor <- function(x, K, index, ...) lazy_reduce(x, "ArgKMax", index, K, ...)

Kmax_argKmax <- function(x, K, index, ...) UseMethod("Kmax_argKmax") # nolint: object_name_linter.
Kmax_argKmax.kreduce_tensor <- function(x, K, index, ...) {
  lazy_reduce(x, "KMax_ArgKMax", index, K, ...)
}

logsumexp <- function(x, index, weight = NULL, ...) UseMethod("logsumexp")
logsumexp.kreduce_tensor <- function(x, index, weight = NULL, ...) {
  lazy_reduce(x, "LogSumExp", index, weight = weight, ...)
}

sumsoftmaxweight <- function(x, index, weight, ...) UseMethod("sumsoftmaxweight")
sumsoftmaxweight.kreduce_tensor <- function(x, index, weight, ...) {
  lazy_reduce(x, "SumSoftMaxWeight", index, weight = weight, ...)
}

grad <- function(x, gradin, opstr, var, index, k = NULL, weight = NULL, ...) {
  call <- prepare_call(x, opstr, index, k, weight, list(...))
  # A variable is two inputs where it occurs both as it is and transposed.
  positions <- which(vapply(call$nodes, identical, NA, node_of(var, "var")))
  if (length(positions) == 0) {
    fail("argument", "var must be a result of Vi(), Vj() or Pm() that x was built from")
  }
  if (is_tensor(gradin)) {
    gradin <- node_of(gradin)$value
    if (is.null(gradin)) fail("argument", "gradin must be an array, or a result of Vi() or Vj()")
  }
  inputs <- c(call$inputs, list(as_doubles(gradin, "gradin")))
  Reduce(`+`, lapply(positions, function(position) {
    plan <- remembered(list(call$recipe, position), function() derive_plan(call$plan, position))
    run_plan(plan, inputs, call$options)
  }))
}
