# Kernels: functions made from a formula.

# The library has one way to sum, so these are only accepted.
sum_schemes <- c("auto", "direct_sum", "block_sum", "kahan_scheme")

keops_kernel <- function(formula, args = character(), reduction = NULL, index = "j", k = NULL,
                         weight = NULL, sum_scheme = "auto") {
  # In rkeops the scheme is the third argument.
  if (is_string(reduction) && reduction %in% sum_schemes) {
    return(keops_kernel(formula, args, NULL, index, k, weight, reduction))
  }
  check_choice(sum_scheme, "sum_scheme", sum_schemes)
  check_string(formula, "formula")
  check(args, is.character(args) && !anyNA(args), "args", "a character vector")
  if (!is.null(reduction)) check_string(reduction, "reduction")
  if (!is.null(weight)) check_string(weight, "weight")
  k <- if (is.null(k)) 0L else check_whole(k, "k")
  plan <- new_plan(formula, args, reduction, axis_of(index), k, weight)
  plan$label <- formula
  plan$definition <- list(formula = formula, args = args, sum_scheme = sum_scheme)
  if (!grepl("_Reduction\\s*\\(", formula)) {
    details <- c(formula, if (k > 0) paste("k =", k), if (!is.null(weight)) weight)
    name <- if (is.null(reduction)) "Sum" else reduction
    plan$label <- sprintf("%s over %s of %s", name, index, toString(details))
  }
  new_kernel(plan)
}

axis_of <- function(index) {
  if (identical(index, "j")) return(1L)
  as.integer(check_choice(index, "index", c("i", "j")) == "j")
}

new_kernel <- function(plan) {
  force(plan)
  kernel <- function(input, inner_dim = "col", ...) run_kernel(plan, input, inner_dim, list(...))
  structure(kernel, class = c("kreduce_kernel", "function"))
}

# Saved kernels call this by name.
run_kernel <- function(plan, input, inner_dim, options) {
  check_format(plan$format)
  if ((missing(input) || is.null(input)) && !is.null(plan$definition)) return(plan$definition)
  points_in_columns <- check_choice(inner_dim, "inner_dim", c("col", "row")) == "row"
  run_plan(plan, match_inputs(plan, input, points_in_columns), options, points_in_columns)
}

plan_of <- function(operator, name = "operator") {
  check(operator, inherits(operator, "kreduce_kernel"), name, "a result of keops_kernel()")
  plan <- environment(operator)$plan
  check_format(plan$format)
  plan
}

derive_kernel <- function(operator, var, forward) {
  plan <- plan_of(operator)
  several <- !forward && is.vector(var) && length(var) > 1
  wanted <- if (several) var else list(var)
  positions <- vapply(wanted, variable_position, 1L, plan = plan, name = "var")
  if (!forward && !several && is.numeric(var)) note_position(positions, plan$variables$name)
  derivative <- derive_plan(plan, positions, forward)
  kind <- if (forward) "forward derivative" else "gradient"
  names <- toString(plan$variables$name[positions])
  derivative$label <- sprintf("%s in %s of %s", kind, names, plan$label)
  new_kernel(derivative)
}

is_derivative <- function(plan) grepl("^(forward derivative|gradient) in ", plan$label)

keops_grad <- function(operator, var) derive_kernel(operator, var, forward = FALSE)

keops_jvp <- function(operator, var) derive_kernel(operator, var, forward = TRUE)

keops_saving <- function(operator) {
  plan <- plan_of(operator)
  if (is_derivative(plan)) return(operator)
  if (!is.null(plan$runner)) fail("unsupported", "indices have no derivative to save results for")
  saving <- describe_plan(.Call(C_plan_saving, plan$handle))
  saving$binding <- plan$binding
  saving$saving <- TRUE
  saving$label <- paste0(plan$label, ", saving its results")
  new_kernel(saving)
}

keops_compile <- function(operator, ...) {
  runner <- runner_of(plan_of(operator))
  with_settings(list(...), function(settings) .Call(C_plan_compile, runner, settings))
  invisible(operator)
}

keops_explain <- function(operator, part = NULL, ...) {
  runner <- runner_of(plan_of(operator))
  if (!is.null(part)) check_string(part, "part")
  show_text(with_settings(list(...), function(settings) {
    .Call(C_plan_explain, runner, part, settings)
  }))
}

keops_memory <- function(operator, input, ...) {
  plan <- plan_of(operator)
  inputs <- match_inputs(plan, input)
  with_ranges(bound_options(plan, list(...)), function(ranges, settings) {
    .Call(C_plan_memory, runner_of(plan), inputs, ranges, settings)
  })
}

print.kreduce_kernel <- function(x, ...) {
  plan <- plan_of(x)
  inputs <- sprintf("%s=%s(%d)", plan$variables$name, plan$variables$category, plan$variables$dim)
  inputs <- paste0(inputs, ifelse(as.logical(plan$variables$integer), ":int", ""))
  writeLines(c(paste("<kreduce kernel>", plan$label), paste("inputs:", toString(inputs))))
  invisible(x)
}
