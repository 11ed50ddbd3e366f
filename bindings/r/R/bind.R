# Kernels with some of their inputs bound.

keops_bind <- function(operator, input, inner_dim = "col", ...) {
  plan <- plan_of(operator)
  variables <- plan$variables
  points_in_columns <- check_choice(inner_dim, "inner_dim", c("col", "row")) == "row"
  is_list <- is.list(input) && !is.data.frame(input) && length(input) > 0
  check(input, is_list, "input", "a named list of arrays")
  positions <- match(names(check_named(input, "inputs")), variables$name)
  if (anyNA(positions)) {
    unknown <- names(input)[is.na(positions)][1]
    fail("argument", "the kernel has no input ", unknown, ": it takes ", toString(variables$name))
  }
  part <- replace(plan, "variables", list(lapply(variables, `[`, positions)))
  arrays <- match_inputs(part, input, points_in_columns)
  options <- check_named(list(...), "options")
  bind_to <- function(handle) {
    with_settings(options[names(options) != "ranges"], function(settings) {
      .Call(C_plan_bind, handle, positions, arrays, points_in_columns, settings)
    })
  }
  runner <- bind_to(runner_of(plan))
  bound <- if (is.null(plan$runner)) {
    describe_plan(runner$handle)
  } else {
    describe_plan(bind_to(plan$handle)$handle, runner$handle)
  }
  options$precision <- paste0("float", runner$bits)
  labels <- Map(input_labels, input, part$variables$category, points_in_columns)
  has_columns <- part$variables$dim > 1 & !part$variables$category %in% c("Table", "Vij")
  labels <- Filter(Negate(is.null), unname(labels[has_columns]))
  bound$binding <- list(names = names(input), labels = labels, options = options)
  bound$gradients <- plan$gradients
  bound$saving <- plan$saving
  bound$label <- sprintf("%s, with %s bound", plan$label, toString(names(input)))
  new_kernel(bound)
}

# The options of a call, with those that were bound.
bound_options <- function(plan, options) {
  lasting <- plan$binding$options
  if (is.null(lasting)) return(options)
  asked <- check_named(options, "options")[["precision"]]
  if (!is.null(asked) && !identical(asked, lasting$precision)) {
    fail("option", "the inputs were bound in ", lasting$precision, ": bind them anew")
  }
  c(options, lasting[setdiff(names(lasting), names(options))])
}

refuse_bound <- function(plan, names) {
  for (name in intersect(names, plan$binding$names)) {
    fail("argument", name, " is bound, so it cannot be passed too: bind it anew")
  }
}

keops_bound_memory <- function(operator) {
  plan <- plan_of(operator)
  handles <- c(plan$handle, plan$runner)
  bytes <- Reduce(`+`, lapply(handles, function(handle) .Call(C_plan_bound_memory, handle)))
  c(host = bytes[1], gpu = bytes[2])
}
