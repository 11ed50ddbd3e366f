# The functions of R that take no methods, and so are masked. Each passes ordinary objects on.

ifelse <- function(test, yes, no) {
  if (isS4(test) && is_tensor(test)) lazy_ifelse(test, yes, no) else base::ifelse(test, yes, no)
}

atan2 <- function(y, x) {
  if (!is_tensor(y) && !is_tensor(x)) return(base::atan2(y, x))
  elementwise("Atan2(y, x)", list(y = y, x = x))
}

# .onLoad makes stats::step the default. A user's own function step.lm is not taken for a method.
step <- function(object, ...) UseMethod("step", if (is_tensor(object)) object)

step.kreduce_tensor <- function(object, ...) {
  operands <- list(x = object)
  elementwise(keeping_na("Step(x)", operands), operands)
}

has_tensor <- function(operands) {
  for (x in operands) if (isS4(x) && is_tensor(x)) return(TRUE)
  FALSE
}

lazy_extreme <- function(operator, operands, skips_na) {
  formula <- sprintf("%s(a, b)", operator)
  if (check_flag(skips_na, "na.rm")) {
    formula <- sprintf("Select(a == a, Select(b == b, %s, a), b)", formula)
  }
  tensors <- lapply(operands, as_tensor, "an operand")
  Reduce(function(a, b) elementwise(formula, list(a = a, b = b)), tensors)
}

pmin <- function(..., na.rm = FALSE) { # nolint: object_name_linter.
  if (!has_tensor(list(...))) return(base::pmin(..., na.rm = na.rm))
  lazy_extreme("Minimum", list(...), na.rm)
}

pmax <- function(..., na.rm = FALSE) { # nolint: object_name_linter.
  if (!has_tensor(list(...))) return(base::pmax(..., na.rm = na.rm))
  lazy_extreme("Maximum", list(...), na.rm)
}
