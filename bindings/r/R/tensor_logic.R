# Comparisons and logic on lazy tensors, with R's rules for NA.

# The library's comparisons give a number for NaN, where R gives NA. A formula whose value is at
# most 1 is left as it is by this guard, which pruning can see through. Data without NA skips it.
keeping_na <- function(formula, operands) {
  for (name in names(operands)) {
    if (node_of(operands[[name]])$has_na) {
      formula <- sprintf("Minimum(%s, Maximum(%s, 1))", formula, name)
    }
  }
  formula
}

compare <- function(formula, operands) {
  operands <- Map(as_tensor, operands, names(operands))
  elementwise(keeping_na(formula, operands), operands, logical = TRUE)
}

# NA & FALSE is FALSE, and NA | TRUE is TRUE. Abs(a) > 0 is false for NaN, and a != 0 is true.
connect <- function(operator, operands) {
  operands <- Map(as_tensor, operands, names(operands))
  formula <- if (operator == "&") {
    sprintf("Select((a != 0) * (b != 0), %s, 0)", keeping_na("1", operands))
  } else {
    sprintf("Select((Abs(a) > 0) + (Abs(b) > 0), 1, %s)", keeping_na("0", operands))
  }
  elementwise(formula, operands, logical = TRUE)
}

# Whether the last operator of a formula is a comparison. Format 1 put a Select around some.
is_comparison <- function(formula) {
  last <- sub("(?s).*;", "", formula, perl = TRUE)
  last <- sub("^(Select\\((\\w) == \\2, )+([^,]*),.*", "\\3", last, perl = TRUE)
  while (grepl("^\\s*(\\((?:[^()]++|(?1))*\\))\\s*$", last, perl = TRUE)) {
    last <- sub("(?s)^\\s*\\((.*)\\)\\s*$", "\\1", last, perl = TRUE)
  }
  grepl("[<>=]", gsub("\\((?:[^()]++|(?R))*\\)", "", last, perl = TRUE))
}

untransposed <- function(node) {
  while (node$kind == "transpose") node <- node$operands[[1]]
  node
}

is_logical_node <- function(node) {
  node <- untransposed(node)
  if (isTRUE(node$logical)) return(TRUE)
  node$kind == "formula" && remembered(node$formula, function() is_comparison(node$formula))
}

# Between vectors of data, `|` is the dot product, as in rkeops. Otherwise it is R's "or".
or_or_dot <- function(operands) {
  operands <- Map(as_tensor, operands, names(operands))
  nodes <- lapply(operands, node_of)
  logical <- vapply(nodes, is_logical_node, NA)
  computed <- vapply(nodes, function(node) untransposed(node)$kind == "formula", NA)
  scalar <- vapply(nodes, `[[`, 1L, "width") == 1
  is_or <- (all(logical) && any(computed)) || (any(logical) && any(scalar))
  if (is_or) connect("|", operands) else combine("a | b", operands)
}

# A logical test is R's. rkeops has no such tests, and chooses by the sign of a number.
lazy_ifelse <- function(test, yes, no) {
  node <- node_of(test)
  operands <- list(test = test, yes = as_tensor(yes, "yes"), no = as_tensor(no, "no"))
  is_condition <- is_logical_node(node)
  if (!is_condition && any(vapply(nodes_below(node), is_logical_node, NA))) {
    fail(
      "argument", "test is a number that was computed from a condition: write test != 0 as R ",
      "would read it, or test >= 0 as rkeops would"
    )
  }
  formula <- if (is_condition) "Select(test, yes, no)" else "IfElse(test, yes, no)"
  if (node$has_na) formula <- sprintf("Select(test == test, %s, test)", formula)
  logical <- is_logical_node(operands$yes@node) && is_logical_node(operands$no@node)
  elementwise(formula, operands, logical = logical)
}

without_na <- function(x, instead) elementwise("Select(x == x, x, b)", list(x = x, b = instead))

is.na.kreduce_tensor <- function(x) elementwise("a != a", list(a = x), logical = TRUE)

# base::pmin() and its like ask this first, and would go on to treat the tensor as one number.
anyNA.kreduce_tensor <- function(x, recursive = FALSE) {
  fail("unsupported", "this needs the entries of a lazy tensor: reduce it, or use as.array()")
}
