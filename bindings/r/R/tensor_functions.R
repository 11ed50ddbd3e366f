# The functions of lazy tensors that R has no name for.

# Plain numbers give plain numbers. The library computes them, so that both agree.
each_component <- function(formula, x) {
  if (is_tensor(x)) return(elementwise(formula, list(x = x)))
  x <- as_doubles(x, "x")
  values <- elementwise(formula, list(x = Vi(as.vector(x))))
  x[] <- lazy_reduce(values, "Sum", "j", precision = "float64", tolerance = 0, accuracy = 0)
  x
}

square <- function(x) x^2

inv <- function(x) 1 / x

rsqrt <- function(x) each_component("Rsqrt(x)", x)

relu <- function(x) each_component("ReLU(x)", x)

xlogx <- function(x) each_component("XLogX(x)", x)

sinxdivx <- function(x) each_component("SinXDivX(x)", x)

sinc <- function(x) each_component("SinXDivX(Pi() * x)", x)

sigmoid <- function(x) each_component("Sigmoid(x)", x)

erf <- function(x) each_component("Erf(x)", x)

erfc <- function(x) each_component("Erfc(x)", x)

mod <- function(x, a, b = 0) elementwise("Mod(x, a, b)", list(x = x, a = a, b = b))

# Clamp passes over a bound that is NaN.
clamp <- function(x, a = -Inf, b = Inf) {
  operands <- list(x = as_tensor(x, "x"), a = as_tensor(a, "a"), b = as_tensor(b, "b"))
  has_na <- (!missing(a) && operands$a@node$has_na) || (!missing(b) && operands$b@node$has_na)
  guarded <- "Select(a == a, Select(b == b, Clamp(x, a, b), b), a)"
  elementwise(if (has_na) guarded else "Clamp(x, a, b)", operands)
}

# Norms

sqnorm2 <- function(x) combine("SqNorm2(x)", list(x = x), complex = FALSE)

norm2 <- function(x) combine("Norm2(x)", list(x = x), complex = FALSE)

normalize <- function(x) {
  x <- as_tensor(x, "x")
  elementwise("Normalize(x)", list(x = x), complex = is_complex_tensor(x))
}

sqdist <- function(x, y) {
  x <- as_tensor(x, "x")
  y <- as_tensor(y, "y")
  if (any(x@node$complex, y@node$complex)) return(sqnorm2(x - y))
  combine("SqDist(x, y)", list(x = x, y = y))
}

weightedsqnorm <- function(x, s) combine("WeightedSqNorm(s, x)", list(x = x, s = s))

weightedsqdist <- function(x, y, s) combine("WeightedSqDist(s, x, y)", list(x = x, y = y, s = s))

# Components

concat <- function(x, y, ...) {
  operands <- list(x = as_tensor(x, "x"), y = as_tensor(y, "y"))
  complex <- any(operands$x@node$complex, operands$y@node$complex)
  if (complex) operands <- lapply(operands, as_complex_tensor)
  logical <- is_logical_node(operands$x@node) && is_logical_node(operands$y@node)
  joined <- combine("Concat(x, y)", operands, by_name = FALSE, complex = complex, logical = logical)
  Reduce(concat, list(...), joined)
}

components <- function(x, from, to = from) {
  node <- node_of(x)
  if (missing(to) && (is.character(from) || length(from) > 1)) {
    chosen <- match(from, if (is.character(from)) node$labels else seq_len(width_of(node)))
    if (length(chosen) == 0 || anyNA(chosen)) {
      fail("argument", "x has no component ", from[is.na(chosen)][1])
    }
    return(take_components(x, chosen))
  }
  from <- check_whole(from, "from")
  to <- check_whole(to, "to")
  if (from < 1 || to < from || to > width_of(node)) {
    fail("argument", "cannot take components ", from, " to ", to, " of ", width_of(node))
  }
  take_components(x, from:to)
}

take_components <- function(x, chosen) {
  joined <- function(places) {
    count <- length(places)
    if (all(diff(places) == 1)) return(sprintf("Extract(x, %d, %d)", places[1] - 1L, count))
    half <- seq_len(count %/% 2)
    sprintf("Concat(%s, %s)", joined(places[half]), joined(places[-half]))
  }
  complex <- is_complex_tensor(x)
  reals <- if (complex) c(rbind(2L * chosen - 1L, 2L * chosen)) else chosen
  logical <- is_logical_node(x@node)
  result <- combine(joined(reals), list(x = x), complex = complex, logical = logical)
  node <- result@node
  node$labels <- if (length(chosen) > 1) x@node$labels[chosen]
  result
}

# Matrices and tensors, which the components hold row after row

by_position <- function(.formula, ...) combine(.formula, list(...), by_name = FALSE)

# A list of the formula language.
list_text <- function(values, name, most = .Machine$integer.max, base = 1) {
  is_good <- is.null(values) || (is.numeric(values) && all(vapply(values, is_whole, NA)))
  wanted <- paste("whole numbers from 1", if (!missing(most)) paste("to", most))
  check(values, is_good && all(values >= 1 & values <= most), name, trimws(wanted))
  sprintf("[%s]", paste(as.integer(values + base - 1), collapse = ","))
}

matvecmult <- function(m, v) by_position("MatVecMult(m, v)", m = m, v = v)

vecmatmult <- function(v, m) by_position("VecMatMult(v, m)", v = v, m = m)

tensorprod <- function(x, y) by_position("TensorProd(x, y)", x = x, y = y)

cross <- function(x, y) elementwise("Cross(x, y)", list(x = x, y = y))

kron <- function(x, y, dim_x, dim_y) {
  lists <- c(list_text(dim_x, "dim_x"), list_text(dim_y, "dim_y"))
  by_position(sprintf("Kron(x, y, %s)", toString(lists)), x = x, y = y)
}

tensordot <- function(x, y, dim_x, dim_y, axes_x, axes_y, places = NULL) {
  lists <- c(
    list_text(dim_x, "dim_x"), list_text(dim_y, "dim_y"),
    list_text(axes_x, "axes_x", length(dim_x), base = 0),
    list_text(axes_y, "axes_y", length(dim_y), base = 0),
    if (!is.null(places)) list_text(places, "places", length(places), base = 0)
  )
  by_position(sprintf("TensorDot(x, y, %s)", toString(lists)), x = x, y = y)
}

bspline <- function(knots, x, degree = 0) {
  by_position(sprintf("BSpline(knots, x, %d)", check_whole(degree, "degree")), knots = knots, x = x)
}

softdtw_sqdist <- function(x, y, gamma) {
  by_position("SoftDTW_SqDist(x, y, gamma)", x = x, y = y, gamma = gamma)
}

# Derivatives for each pair

pair_derivative <- function(formula, x, var, ...) {
  variable <- untransposed(node_of(var, "var"))
  is_used <- any(vapply(nodes_below(node_of(x)), identical, NA, variable))
  if (is.null(variable$value) || !is_used) refuse_variable()
  by_position(formula, x = x, var = var, ...)
}

lazy_grad <- function(x, var, gradin = 1) {
  pair_derivative("Grad(x, var, gradin)", x, var, gradin = gradin)
}

lazy_diff <- function(x, var, tangent) {
  pair_derivative("Diff(x, var, tangent)", x, var, tangent = tangent)
}

grad_matrix <- function(x, var) pair_derivative("GradMatrix(x, var)", x, var)

divergence <- function(x, var) pair_derivative("Divergence(x, var)", x, var)

laplacian <- function(x, var) pair_derivative("Laplacian(x, var)", x, var)
