# Operators and functions of lazy tensors, as formulas over the operands a, b and c.

# R's quotient goes with its remainder: 1 %/% 0.1 is 9, though 1 / 0.1 rounds to 10.
binary_formulas <- c(
  "+" = "a + b", "-" = "a - b", "*" = "a * b", "/" = "a / b",
  "%/%" = "q = Round((a - Mod(a, b, 0)) / b, 0); Select(q == q, q, Floor(a / b))"
)

unary_formulas <- c(
  "+" = "a", "-" = "-a", abs = "Abs(a)", sqrt = "Sqrt(a)", floor = "Floor(a)", ceiling = "Ceil(a)",
  trunc = "Sign(a) * Floor(Abs(a))", exp = "Exp(a)", expm1 = "Expm1(a)", log = "Log(a)",
  log1p = "Log1p(a)", log2 = "Log2(a)", log10 = "Log10(a)", cos = "Cos(a)", sin = "Sin(a)",
  tan = "Tan(a)", acos = "Acos(a)", asin = "Asin(a)", atan = "Atan(a)", cosh = "Cosh(a)",
  sinh = "Sinh(a)", tanh = "Tanh(a)"
)

# The result keeps the names of the components.
elementwise <- function(formula, operands, logical = FALSE, complex = NA) {
  combine(formula, operands, complex = complex, keeps_names = TRUE, logical = logical)
}

apply_operator <- function(name, formulas, operands) {
  formula <- formulas[name]
  if (is.na(formula)) fail("unsupported", "lazy tensors do not have ", name)
  combine(formula[[1]], operands, keeps_names = TRUE)
}

# These go into the formula and are no parameters, since the library makes a constant power faster.
usual_exponents <- seq(-12, 12, 0.5)

# A power of integers is a double in R. Dividing makes it one here, so that it cannot wrap.
power_formulas <- list(
  real = sprintf("Powf(a, %g)", usual_exponents),
  integer = sprintf("Powf(a / 1, %g)", usual_exponents)
)

power <- function(base, exponent) {
  if (is_complex_tensor(base)) return(complex_power(base, exponent))
  is_plain <- is.numeric(exponent) && length(exponent) == 1 && !is.object(exponent)
  at <- if (is_plain) match(exponent, usual_exponents) else NA
  if (is.na(at)) return(elementwise("Powf(a, b)", list(a = base, b = exponent)))
  elementwise(power_formulas[[1 + any(base@node$integer)]][at], list(a = base))
}

# Beside exact integers a whole number is one too, so that ids of 64 bits keep their digits. A
# factor must be of an integer type for that, since a product may wrap.
as_operand <- function(x, other, operator) {
  is_exact <- any(other@node$integer) && operator != "/" && (
    inherits(x, "integer64") || (is_whole(x) && x != 0 && (is.integer(x) || operator != "*"))
  )
  name <- "an operand"
  new_variable(check_parameter(x, name), "Pm", name, constant = TRUE, integer = is_exact)
}

# The library's remainder of integers by 0 is 0, where R's is NA.
remainder <- function(operands) {
  divisor <- operands$b@node
  may_be_zero <- isTRUE(divisor$integer) && (is.null(divisor$value) || 0 %in% divisor$value)
  elementwise(if (may_be_zero) "Select(b != 0, Mod(a, b, 0), b / b)" else "Mod(a, b, 0)", operands)
}

# R sets this in the methods of a group.
utils::globalVariables(".Generic")

Ops.kreduce_tensor <- function(e1, e2) {
  if (missing(e2)) {
    if (.Generic == "!") return(compare("a == 0", list(a = e1)))
    return(elementwise(unary_formulas[[.Generic]], list(a = e1), complex = any(e1@node$complex)))
  }
  if (.Generic == "^") return(power(e1, e2))
  if (!is_tensor(e1)) e1 <- as_operand(e1, e2, .Generic)
  if (!is_tensor(e2)) e2 <- as_operand(e2, e1, .Generic)
  if (any(e1@node$complex, e2@node$complex)) return(complex_arithmetic(.Generic, e1, e2))
  operands <- list(a = e1, b = e2)
  switch(.Generic,
    "<" = , "<=" = , ">" = , ">=" = , "==" = , "!=" = compare(paste("a", .Generic, "b"), operands),
    "%%" = remainder(operands),
    "&" = connect("&", operands),
    "|" = or_or_dot(operands),
    apply_operator(.Generic, binary_formulas, operands)
  )
}

Math.kreduce_tensor <- function(x, ...) {
  if (any(x@node$complex)) return(complex_function(.Generic, x))
  if (.Generic == "round") return(round_tensor(x, ...))
  if (.Generic == "log" && ...length() > 0) return(log_tensor(x, ...))
  if (.Generic == "sign") return(elementwise(keeping_na("Sign(a)", list(a = x)), list(a = x)))
  apply_operator(.Generic, unary_formulas, list(a = x))
}

log_tensor <- function(x, base) {
  if (is_number(base) && base %in% c(2, 10)) return(if (base == 2) log2(x) else log10(x))
  elementwise("Log(a) / Log(b)", list(a = x, b = base))
}

# R takes the nearer of the two candidates as they are stored, and on a tie the even one.
round_tensor <- function(x, digits = 0) {
  digits <- check(check_whole(digits, "digits"), abs(digits) <= 30, "digits", "from -30 to 30")
  scaled <- if (digits < 0) "/ b" else "* b"
  back <- if (digits < 0) "* b" else "/ b"
  formula <- paste0(
    "t = a ", scaled, "; n = Floor(t); low = n ", back, "; high = Ceil(t) ", back, "; ",
    "up = Select(high - a == a - low, n - 2 * Floor(n / 2), high - a < a - low); ",
    "Select(Abs(t) < 1e15, Select(up, high, low), a)"
  )
  elementwise(formula, list(a = x, b = 10^abs(digits)))
}

mean.kreduce_tensor <- function(x, ...) {
  fail("unsupported", "lazy tensors do not have mean: divide a sum by its number of terms")
}
