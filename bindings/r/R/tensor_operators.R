# Operators and functions of lazy tensors, as formulas over the operands a, b and c.

binary_formulas <- c(
  "+" = "a + b", "-" = "a - b", "*" = "a * b", "/" = "a / b", "^" = "Powf(a, b)",
  "%%" = "Mod(a, b, 0)", "%/%" = "Floor(a / b)", "|" = "a | b", "<" = "a < b", "<=" = "a <= b",
  ">" = "a > b", ">=" = "a >= b", "==" = "a == b", "!=" = "a != b"
)

unary_formulas <- c(
  "+" = "a", "-" = "-a", "!" = "a == 0", abs = "Abs(a)", sign = "Sign(a)", sqrt = "Sqrt(a)",
  floor = "Floor(a)", ceiling = "-Floor(-a)", trunc = "Sign(a) * Floor(Abs(a))", exp = "Exp(a)",
  expm1 = "Expm1(a)", log = "Log(a)", log1p = "Log1p(a)", log2 = "Log(a) / Log(2)",
  log10 = "Log(a) / Log(10)", cos = "Cos(a)", sin = "Sin(a)", tan = "Sin(a) / Cos(a)",
  acos = "Acos(a)", asin = "Asin(a)", atan = "Atan(a)", cosh = "(Exp(a) + Exp(-a)) / 2",
  sinh = "(Expm1(a) - Expm1(-a)) / 2", tanh = "Tanh(a)"
)

# The library gives a number for NaN in these, where R gives NA.
na_absorbing <- c("<", "<=", ">", ">=", "==", "!=", "!", "sign")

apply_operator <- function(name, formulas, operands) {
  if (!name %in% names(formulas)) fail("unsupported", "lazy tensors do not have ", name)
  if (name %in% na_absorbing) return(combine_keeping_na(formulas[[name]], operands))
  combine(formulas[[name]], operands)
}

# Data without NA pays nothing for this.
combine_keeping_na <- function(formula, operands) {
  operands <- Map(as_tensor, operands, names(operands))
  for (name in names(operands)) {
    if (node_of(operands[[name]])$has_na) {
      formula <- sprintf("Select(%1$s == %1$s, %2$s, %1$s)", name, formula)
    }
  }
  combine(formula, operands)
}

# R sets this in the methods of a group.
utils::globalVariables(".Generic")

Ops.kreduce_tensor <- function(e1, e2) {
  if (missing(e2)) return(apply_operator(.Generic, unary_formulas, list(a = e1)))
  if (.Generic == "^" && is_number(e2)) {
    # The library makes these powers much faster than a general one.
    if (e2 == 0.5) return(sqrt(e1))
    if (is_whole(e2) && abs(e2) <= 12) return(combine(sprintf("Pow(a, %d)", e2), list(a = e1)))
  }
  apply_operator(.Generic, binary_formulas, list(a = e1, b = e2))
}

Math.kreduce_tensor <- function(x, ...) {
  if (.Generic == "round") return(round_tensor(x, ...))
  if (.Generic == "log" && ...length() > 0) return(log_tensor(x, ...))
  apply_operator(.Generic, unary_formulas, list(a = x))
}

log_tensor <- function(x, base) combine("Log(a) / Log(b)", list(a = x, b = base))

# R takes halves to the even neighbour, and the library takes them away from 0.
round_tensor <- function(x, digits = 0) {
  formula <- "t = a * b; r = Round(t, 0); Select(Abs(t - r) == 0.5, 2 * Round(t / 2, 0), r) / b"
  combine(formula, list(a = x, b = 10^check_whole(digits, "digits")))
}

square <- function(x) combine("Square(x)", list(x = x))

rsqrt <- function(x) combine("Rsqrt(x)", list(x = x))

relu <- function(x) combine("ReLU(x)", list(x = x))

clamp <- function(x, a, b) combine_keeping_na("Clamp(x, a, b)", list(x = x, a = a, b = b))

sqnorm2 <- function(x) combine("SqNorm2(x)", list(x = x))

norm2 <- function(x) combine("Norm2(x)", list(x = x))

sqdist <- function(x, y) combine("SqDist(x, y)", list(x = x, y = y))

weightedsqdist <- function(x, y, s) combine("WeightedSqDist(s, x, y)", list(x = x, y = y, s = s))

concat <- function(x, y) combine("Concat(x, y)", list(x = x, y = y))

components <- function(x, from, to = from) {
  width <- node_of(x)$width
  from <- check_whole(from, "from")
  to <- check_whole(to, "to")
  if (from < 1 || to < from || to > width) {
    fail("argument", "cannot take components ", from, " to ", to, " of ", width)
  }
  combine(sprintf("Extract(x, %d, %d)", from - 1L, to - from + 1L), list(x = x))
}
