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

solve_plan <- function(plan, inputs, unknown, alpha, start, options) {
  alpha <- as.vector(as_doubles(alpha, "alpha"))
  start <- as_optional_doubles(start, "start")
  result <- with_ranges(solver_options(options), function(ranges, settings) {
    .Call(C_solve_system, plan$handle, inputs, unknown, alpha, start, ranges, settings)
  })
  if (length(dim(inputs[[unknown]])) < 2) dim(result$solution) <- NULL
  c(list(solution = result$solution), read_report(result$report))
}

# What a tensor carries as `tolerance` is that of pruning.
carried_solver_options <- function(x, given) {
  names(x@options)[names(x@options) == "tolerance"] <- "prune_tolerance"
  options_of(x, given)
}

keops_solve <- function(a, b, alpha = 0, unknown = NULL, start = NULL, ...) {
  if (!is_tensor(a)) {
    plan <- plan_of(a, "a")
    unknown <- variable_position(plan, if (is.null(unknown)) "b" else unknown, "unknown")
    return(solve_plan(plan, match_inputs(plan, b), unknown, alpha, start, list(...)))
  }
  if (!is.null(unknown)) fail("argument", "unknown is for a kernel, and not for a lazy tensor")
  b_j <- new_variable(b, "Vj", "b")
  call <- prepare_reduction(check_scalar_entries(a, "a solve") * b_j, "Sum")
  unknown <- which(vapply(call$nodes, identical, NA, node_of(b_j)))
  solve_plan(call$plan, call$inputs, unknown, alpha, start, carried_solver_options(a, list(...)))
}

solve.kreduce_tensor <- function(a, b, ...) {
  if (missing(b)) fail("argument", "b is missing: the inverse itself is never formed")
  keops_solve(a, b, ...)$solution
}

solve.kreduce_kernel <- solve.kreduce_tensor
