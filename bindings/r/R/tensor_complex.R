# Complex lazy tensors. The library sees their real and imaginary parts in turn.

is_complex_tensor <- function(x) is_tensor(x) && any(x@node$complex)

refuse_complex <- function(action) {
  fail("unsupported", action, " is not for complex tensors: take Re(), Im() or Mod() first")
}

# Doubles the last axis.
to_parts <- function(z) {
  rank <- length(dim(z))
  if (rank < 2) return(c(rbind(Re(z), Im(z))))
  shape <- dim(z)
  dim(z) <- c(prod(shape[-rank]), shape[rank])
  array(rbind(Re(z), Im(z)), replace(shape, rank, 2 * shape[rank]))
}

from_parts <- function(x) {
  rank <- length(dim(x))
  real <- seq(1, if (rank < 2) length(x) else dim(x)[rank], 2)
  z <- complex(real = take_columns(x, real), imaginary = take_columns(x, real + 1))
  if (rank > 1) dim(z) <- replace(dim(x), rank, length(real))
  z
}

# What the library takes for an array that is shaped like a result.
as_reals <- function(x, complex, name) {
  if (!complex) return(as_doubles(x, name))
  x <- as_complex(x, name)
  to_parts(if (length(dim(x)) < 2) matrix(x) else x)
}

from_real <- function(formula, x) {
  if (is_complex_tensor(x)) fail("dtype", "x must be real, but it is a complex tensor")
  elementwise(formula, list(x = x), complex = TRUE)
}

real2complex <- function(x) from_real("Real2Complex(x)", x)

imag2complex <- function(x) from_real("Imag2Complex(x)", x)

exp1j <- function(x) from_real("ComplexExp1j(x)", x)

as_complex_tensor <- function(x) if (is_complex_tensor(x)) x else real2complex(x)

complex_formulas <- c(
  "+" = "ComplexAdd(a, b)", "-" = "ComplexSubtract(a, b)", "*" = "ComplexMult(a, b)",
  "/" = "ComplexDivide(a, b)"
)

complex_arithmetic <- function(operator, a, b) {
  if (operator == "|") return(complex_sum(a * b))
  if (!operator %in% names(complex_formulas)) refuse_complex(operator)
  widths <- c(width_of(a@node), width_of(b@node))
  if (widths[1] != widths[2] && min(widths) > 1) {
    fail("formula", "the operands of ", operator, " have widths ", widths[1], " and ", widths[2])
  }
  # A real scalar scales both parts alike, so it need not become complex.
  scales <- (operator == "*" && a@node$width == 1) ||
    (operator %in% c("*", "/") && b@node$width == 1)
  if (scales) return(elementwise(binary_formulas[[operator]], list(a = a, b = b), complex = TRUE))
  operands <- list(a = as_complex_tensor(a), b = as_complex_tensor(b))
  elementwise(complex_formulas[[operator]], operands, complex = TRUE)
}

complex_sum <- function(x) combine("ComplexSum(x)", list(x = x), complex = TRUE)

complex_power <- function(base, exponent) {
  if (!is_whole(exponent)) refuse_complex("^ with an exponent that is no whole number")
  if (exponent < 0) return(1 / complex_power(base, -exponent))
  if (exponent == 0) return(real2complex(Re(base)^0))
  if (exponent == 1) return(base)
  half <- complex_power(base, exponent %/% 2)
  if (exponent %% 2 == 0) half * half else half * half * base
}

complex_function <- function(name, x) {
  switch(name,
    exp = elementwise("ComplexExp(x)", list(x = x), complex = TRUE),
    abs = Mod(x),
    refuse_complex(name)
  )
}

part_formulas <- c(
  Re = "ComplexReal(z)", Im = "ComplexImag(z)", Mod = "ComplexAbs(z)", Arg = "ComplexAngle(z)",
  Conj = "Conj(z)"
)

Complex.kreduce_tensor <- function(z) {
  if (!is_complex_tensor(z)) {
    if (.Generic %in% c("Re", "Conj")) return(z)
    if (.Generic == "Mod") return(abs(z))
  }
  operands <- list(z = as_complex_tensor(z))
  elementwise(part_formulas[[.Generic]], operands, complex = .Generic == "Conj")
}
