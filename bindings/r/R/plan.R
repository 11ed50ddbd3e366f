# A plan of the library, with what R needs to call it. Kernels and lazy tensors both run these.

categories <- c("Vi", "Vj", "Pm", "pair", "unused", "indices", "Table", "Vij")
integer_category <- 16L # is added to that of a variable that is declared :int

category_code <- function(category, integer = FALSE) {
  match(category, categories) - 1L + integer * integer_category
}

# `runner` is the handle that calls go to, where that is not the plan's own.
describe_plan <- function(handle, runner = NULL) {
  variables <- .Call(C_plan_variables, handle)
  variables$integer <- variables$category >= integer_category
  variables$category <- categories[variables$category %% integer_category + 1]
  list(format = saved_format, handle = handle, runner = runner, variables = variables)
}

new_plan <- function(formula, aliases, reduction = NULL, axis = 1L, k = 0L, weight = NULL) {
  create <- function(formula, reduction) {
    .Call(C_plan_create, formula, paste(aliases, collapse = ", "), reduction, axis, k, weight)
  }
  handle <- create(formula, reduction)
  # The index of a term that is NA must be NA, and only the values can tell.
  paired_formula <- sub("\\bArg(K?M(in|ax))_Reduction\\b", "\\1_Arg\\1_Reduction", formula)
  paired_reduction <- if (!is.null(reduction)) sub("^Arg(.*)", "\\1_Arg\\1", reduction)
  is_paired <- paired_formula == formula && identical(paired_reduction, reduction)
  plan <- describe_plan(handle, if (!is_paired) create(paired_formula, paired_reduction))
  # Unless the formula reads the indices, its points may be taken in any order: see groups.R.
  if (!any(grepl("\\bIndex[IJ]\\s*\\(", c(formula, weight)))) {
    plan$sortable <- list(origin = handle, results = "pair")
  }
  plan
}

derive_plan <- function(plan, positions, forward = FALSE) {
  derivative <- describe_plan(.Call(C_plan_derive, plan$handle, as.integer(positions), forward))
  derivative$gradients <- if (forward) plan$gradients else plan$variables$name[positions]
  derivative$binding <- plan$binding
  derivative$sortable <- plan$sortable
  if (!forward && !is.null(plan$sortable)) {
    derivative$sortable$results <- plan$variables$category[positions]
  }
  derivative
}

runner_of <- function(plan) if (is.null(plan$runner)) plan$handle else plan$runner

# `names` are the caller's for the library's, in errors.
run_plan <- function(plan, inputs, options, points_in_columns = FALSE, names = NULL) {
  options <- bound_options(plan, options)
  if (is_unsorted(options[["ranges"]])) {
    check_group_sizes(plan, inputs, options$ranges, points_in_columns)
    if (!is.null(plan$sortable)) {
      return(run_in_group_order(plan, inputs, options, points_in_columns, names))
    }
  }
  result <- with_ranges(options, function(ranges, settings) {
    if (!is.null(names)) settings <- renamed(settings, names)
    .Call(C_plan_run, runner_of(plan), inputs, points_in_columns, ranges, settings)
  })
  if (!is.null(plan$saving)) return(with_saved_names(result))
  if (is.list(result) && is.integer(result[[2]])) note_index_base()
  if (!is.null(plan$runner)) return(result[[2]])
  if (!is.null(attr(result, "columns"))) return(new_pairs(result))
  if (is.list(result)) {
    names(result) <- if (is.null(plan$gradients)) c("values", "indices") else plan$gradients
  }
  result
}

with_saved_names <- function(result) {
  if (!is.list(result)) result <- list(result)
  stats::setNames(result, c("values", sprintf("saved%d", seq_len(length(result) - 1))))
}

variable_position <- function(plan, variable, name) {
  names <- plan$variables$name
  if (is_string(variable) && variable %in% names) return(match(variable, names))
  wanted <- sprintf("one of %s, or a position from 1 to %d", toString(names), length(names))
  if (is_whole(variable) && variable == 0) wanted <- paste(wanted, "(rkeops counts from 0)")
  as.integer(check(variable, is_whole(variable) && variable %in% seq_along(names), name, wanted))
}

# Matches a list to the variables as R matches arguments: by name, and the rest in order.
match_inputs <- function(plan, input, points_in_columns = FALSE) {
  names <- plan$variables$name
  check(input, is.list(input) && !is.data.frame(input), "input", "a list of arrays")
  refuse_bound(plan, names(input))
  if (length(input) != length(names)) {
    fail(
      "argument", "the kernel takes ", length(names), " inputs (", toString(names), "), not ",
      length(input)
    )
  }
  if (!is.null(names(input))) {
    named <- nzchar(names(input))
    places <- match(names(check_named(input[named], "inputs")), names)
    if (anyNA(places)) {
      unknown <- names(input)[named][is.na(places)][1]
      fail("argument", "the kernel has no input ", unknown, ": it takes ", toString(names))
    }
    input[c(places, setdiff(seq_along(names), places))] <- c(input[named], input[!named])
  }
  integer <- seq_along(names) %in% which(as.logical(plan$variables$integer))
  arrays <- Map(
    as_input, unname(input), names, plan$variables$category, plan$variables$dim, integer
  )
  if (points_in_columns) check_columns_are_points(plan, arrays)
  with_names <- length(plan$binding$labels)
  for (x in input) with_names <- with_names + !(is.null(dimnames(x)) && is.null(names(x)))
  if (with_names < 2) return(arrays)
  labels <- Map(input_labels, input, plan$variables$category, points_in_columns)
  labels[plan$variables$dim == 1 | plan$variables$category %in% c("Table", "Vij")] <- list(NULL)
  in_one_order(plan, arrays, labels, points_in_columns)
}

# The library sees these transposed, and would give their shapes that way round.
check_columns_are_points <- function(plan, arrays) {
  counts <- list()
  for (at in which(plan$variables$category %in% c("Vi", "Vj"))) {
    x <- arrays[[at]]
    variable <- lapply(plan$variables, `[`, at)
    shape <- if (length(dim(x)) < 2) c(1, length(x)) else utils::tail(dim(x), 2)
    if (is.null(counts[[variable$category]])) counts[[variable$category]] <- shape[2]
    wanted <- c(variable$dim, counts[[variable$category]])
    if (any(shape != wanted)) {
      fail(
        "shape", "input ", variable$name, " has shape ", shape_text(x), ", but with inner_dim = ",
        "\"row\" it must have shape ", wanted[1], " x ", wanted[2]
      )
    }
  }
}

input_labels <- function(x, category, points_in_columns) {
  if (category == "Pm") return(parameter_names(x))
  if (points_in_columns) rev(dimnames(x))[2][[1]] else column_names(x)
}

# Inputs that have the same columns in another order are put in the order of the first.
in_one_order <- function(plan, arrays, labels, points_in_columns) {
  earlier <- plan$binding$labels
  orders <- common_orders(c(earlier, labels))[length(earlier) + seq_along(labels)]
  for (at in which(lengths(orders) > 0)) {
    # Nothing would tell which order the columns of a tangent or a gradient are in.
    if (is_derivative(plan)) {
      fail(
        "argument", "input ", plan$variables$name[at], " has the columns of an earlier input in ",
        "another order: a derivative needs them in one order"
      )
    }
    in_rows <- points_in_columns && plan$variables$category[at] != "Pm"
    arrays[[at]] <- (if (in_rows) take_points else take_columns)(arrays[[at]], orders[[at]])
  }
  arrays
}

as_input <- function(x, name, category, dim, integer) {
  if (category == "unused") return(numeric())
  if (category == "indices") return(check(x, is.integer(x), name, "the indices that were saved"))
  x <- (if (integer) as_exact_integers else as_doubles)(x, paste("input", name))
  if (category == "Pm" && integer && inherits(x, "integer64")) return(x)
  # One row or column of a matrix is a parameter, and not a batch of them.
  if (category == "Pm" && is.matrix(x) && length(x) == dim && 1 %in% dim(x)) as.vector(x) else x
}
