# Linear solves, and the reports of all solvers.

# The figures that this kind of call gives, then the message.
read_report <- function(report) {
  figures <- as.list(report$values[!is.nan(report$values)])
  figures$converged <- !identical(figures$converged, 0)
  if (!figures$converged) {
    warning(warningCondition(report$message, class = "kreduce_convergence_warning"))
  }
  c(figures, message = report$message)
}

# Settings whose errors use R's names. `names` has those, and is named by the library's.
renamed <- function(settings, names) {
  structure(settings, renamed = paste(names(names), names, sep = "=", collapse = ","))
}

# Calls action(ranges, settings), with a solver's own names for its options and arguments.
with_solver <- function(options, names, action) {
  names <- c(names, solve_tolerance = "tolerance", tolerance = "prune_tolerance")
  with_ranges(solver_options(options), function(ranges, settings) {
    action(ranges, renamed(settings, names))
  })
}

# What a tensor carries as `tolerance` is that of pruning.
carried_solver_options <- function(x, given) {
  names(x@options)[names(x@options) == "tolerance"] <- "prune_tolerance"
  options_of(x, given)
}

# The plan of a system, its inputs, the position of the unknown, and the options of its solver.
linear_system <- function(a, b, unknown, options, for_gradient = FALSE) {
  if (!is_tensor(a)) {
    plan <- plan_of(a, "a")
    # Like any derivative, this one needs the columns of its inputs in one order.
    if (for_gradient) plan$label <- "gradient in the inputs of a solve"
    unknown <- variable_position(plan, if (is.null(unknown)) "b" else unknown, "unknown")
    return(list(plan = plan, inputs = match_inputs(plan, b), unknown = unknown, options = options))
  }
  if (!is.null(unknown)) fail("argument", "unknown is for a kernel, and not for a lazy tensor")
  # On real and imaginary parts, a Hermitian matrix is a symmetric one.
  complex <- is_complex_tensor(a) || is.complex(b)
  if (for_gradient && complex) fail("unsupported", "the gradient of a solve needs a real a and b")
  b_j <- new_variable(b, "Vj", "b", complex = complex)
  sizes <- c(node_of(b_j)$columns, node_of(a)$columns)
  if (isTRUE(sizes[1] != sizes[2])) {
    fail("shape", "b has ", sizes[1], " rows, but a has ", sizes[2], " columns")
  }
  system <- prepare_reduction(check_scalar_entries(a, "a solve") * b_j, "Sum")
  system$unknown <- which(vapply(system$nodes, identical, NA, node_of(b_j)))
  system$options <- carried_solver_options(a, options)
  system
}

# The variables of a tensor have names that its user never saw.
system_names <- function(system) {
  names <- c("the solution" = "solution", "the cotangent" = "gradin")
  if (is.null(system$nodes)) return(names)
  variables <- system$plan$variables$name
  names[paste("the input", variables)] <- "an array of a"
  names[c("the right-hand side", variables[system$unknown])] <- "b"
  names
}

# The library gives a last dimension of 1 where the input had none.
like_input <- function(result, input) {
  dim(result) <- if (length(dim(input)) > 1) dim(input)
  result
}

# A result in the form that the user gave input number `at` in.
like_variable <- function(result, system, at) {
  result <- like_input(result, system$inputs[[at]])
  if (isTRUE(system$flipped[at])) result <- transpose_pairs(result)
  if (isTRUE(system$nodes[[at]]$complex)) from_parts(result) else result
}

keops_solve <- function(a, b, alpha = 0, unknown = NULL, start = NULL, ...) {
  system <- linear_system(a, b, unknown, list(...))
  alpha <- as.vector(as_doubles(alpha, "alpha"))
  complex <- isTRUE(system$nodes[[system$unknown]]$complex)
  if (!is.null(start)) start <- as_reals(start, complex, "start")
  system <- in_group_order(c(system, list(alpha = alpha, start = start)))
  result <- with_solver(system$options, system_names(system), function(ranges, settings) {
    .Call(
      C_solve_system, system$plan$handle, system$inputs, system$unknown, system$alpha, system$start,
      ranges, settings
    )
  })
  solution <- like_variable(result$solution, system, system$unknown)
  if (!is.null(system$places)) solution <- take_points(solution, system$places)
  if (complex) solution <- like_input(solution, b)
  c(list(solution = solution), read_report(result$report))
}

# For each entry of `var`, its positions among the inputs. A variable of a tensor has two where it
# occurs both as it is and transposed.
gradient_positions <- function(system, var) {
  if (is.null(system$nodes)) {
    positions <- lapply(var, variable_position, plan = system$plan, name = "var")
    return(stats::setNames(positions, system$plan$variables$name[unlist(positions)]))
  }
  lapply(if (is_tensor(var)) list(var) else var, input_positions, call = system)
}

keops_solve_grad <- function(a, b, solution, gradin, var = NULL, alpha = 0, unknown = NULL, ...) {
  system <- linear_system(a, b, unknown, list(...), for_gradient = TRUE)
  alpha <- as.vector(as_doubles(alpha, "alpha"))
  solution <- as_doubles(solution, "solution")
  check_group_sizes(system$plan, system$inputs, system$options[["ranges"]])
  gradin <- as_doubles(gradin, "gradin")
  positions <- gradient_positions(system, var)
  wanted <- unique(c(system$unknown, unlist(positions, use.names = FALSE)))
  result <- with_solver(system$options, system_names(system), function(ranges, settings) {
    .Call(
      C_solve_gradients, system$plan$handle, system$inputs, system$unknown, alpha, solution, gradin,
      wanted, ranges, settings
    )
  })
  found <- Map(like_variable, result$gradients[-1], list(system), wanted)
  by_variable <- lapply(positions, function(at) Reduce(`+`, found[match(at, wanted)]))
  gradients <- list(b = found[[1]], alpha = result$gradients[[1]], var = by_variable)
  c(gradients, read_report(result$report))
}

solve.kreduce_tensor <- function(a, b, ...) {
  if (missing(b)) fail("argument", "b is missing: the inverse itself is never formed")
  keops_solve(a, b, ...)$solution
}

solve.kreduce_kernel <- solve.kreduce_tensor
