# A model's kernel, as the library takes it.

# Gives its plan's handle, and a value or NULL for each of its parameters. `kind` is that of the
# model to be fitted, if there is one.
model_kernel <- function(kind, kernel, design, parameters, per_coordinate = NULL, degree = NULL,
                         bounds = list()) {
  if (!is.null(per_coordinate)) check_flag(per_coordinate, "per_coordinate")
  check_bounds(bounds)
  chosen <- if (is_covariance(kernel)) {
    if (!is.null(degree)) fail("argument", "degree goes with a kernel's name: give it to the part")
    composite_kernel(kind, kernel, design, parameters, per_coordinate, bounds)
  } else if (is.null(kernel) || is_string(kernel)) {
    named_kernel(kind, kernel, design, parameters, per_coordinate, degree)
  } else {
    formula_kernel(kernel, design, parameters)
  }
  variables <- chosen$plan$variables
  sizes <- stats::setNames(variables$dim, variables$name)[-(1:2)]
  unknown <- setdiff(names(chosen$values), names(sizes))
  if (length(unknown) > 0) refuse_parameter(unknown[1], names(sizes))
  bounds <- c(bounds, chosen$bounds[setdiff(names(chosen$bounds), names(bounds))])
  chosen$bounds <- Map(bound_numbers, bounds, names(bounds), chosen$slots[names(bounds)])
  if (!inherits(kernel, "kreduce_kernel")) {
    signed <- c(chosen$values, lapply(chosen$bounds[names(bounds) != "noise"], `[`, 2))
    for (at in seq_along(signed)) .Call(C_covariance_check, names(signed)[at], signed[[at]])
  }
  chosen$values <- lapply(stats::setNames(nm = names(sizes)), function(name) chosen$values[[name]])
  c(chosen, list(handle = chosen$plan$handle, sizes = sizes))
}

kernel_numbers <- function(parameters, slots) {
  Map(parameter_numbers, parameters, names(parameters), slots[names(parameters)])
}

whole_slots <- function(design, names, kind) {
  lapply(stats::setNames(nm = names), parameter_slot, design = design, kind = kind)
}

named_kernel <- function(kind, name, design, parameters, per_coordinate, degree) {
  slots <- whole_slots(design, coordinate_parameters(), c(name, "")[1])
  values <- kernel_numbers(parameters, slots)
  if (is.null(per_coordinate)) per_coordinate <- needs_own_scales(design, kind, names(values))
  text <- choose_kernel(kind, name, NCOL(design$x), lengths(values), per_coordinate, degree)
  list(plan = new_plan(text$formula, text$args), label = text$name, values = values, slots = slots)
}

formula_kernel <- function(kernel, design, parameters) {
  wanted <- "a name, a kernel such as kernel_matern(), or a keops_kernel()"
  plan <- plan_of(check(kernel, inherits(kernel, "kreduce_kernel"), "kernel", wanted))
  slots <- whole_slots(design, plan$variables$name, NULL)
  list(plan = plan, label = plan$label, values = kernel_numbers(parameters, slots), slots = slots)
}

# A name is that of a column, or of a variable with all its columns.
column_positions <- function(columns, design) {
  count <- NCOL(design$x)
  if (is.null(columns)) return(seq_len(count))
  if (!is.character(columns) || length(columns) == 0) {
    is_good <- is.numeric(columns) && length(columns) > 0 && all(columns %in% seq_len(count))
    wanted <- sprintf("names, or positions from 1 to %d", count)
    return(as.integer(check(columns, is_good, "a kernel's columns", wanted)))
  }
  unlist(lapply(columns, function(name) {
    found <- union(which(design$variables == name), which(colnames(design$x) == name))
    if (length(found) > 0) return(found)
    known <- if (is.null(design$variables)) "no names" else toString(unique(design$variables))
    fail("argument", "the kernel acts on column ", name, ", but the points have ", known)
  }))
}

# The library's covariance, with what the names of each part's parameters begin with.
new_composite <- function(kernel, positions, per_coordinate) {
  parts <- covariance_parts(kernel)
  handles <- Map(parts, positions, per_coordinate, f = function(part, at, own_scales) {
    scale_dim <- if (!is.null(own_scales)) as.integer(!own_scales)
    columns <- if (!is.null(part$columns)) at
    .Call(C_covariance_create, part$kind, part$name, columns, scale_dim, part$order)
  })
  handle <- fold_covariance(kernel, handles, function(node, operands) {
    .Call(C_covariance_combine, node$operator, operands[[1]], c(operands, node$power)[[2]])
  })
  list(handle = handle, prefixes = .Call(C_covariance_prefixes, handle, length(parts)))
}

composite_kernel <- function(kind, kernel, design, parameters, per_coordinate, bounds) {
  parts <- covariance_parts(kernel)
  positions <- lapply(parts, function(part) column_positions(part$columns, design))
  prefixes <- new_composite(kernel, positions, list(NULL))$prefixes
  whole <- function(items) {
    do.call(c, Map(items, prefixes, f = function(own, prefix) {
      stats::setNames(as.list(own), sprintf("%s%s", prefix, names(own)))
    }))
  }
  slots <- whole(Map(parts, positions, f = function(part, at) {
    sapply(names(part$values), parameter_slot, design = design, kind = part$kind, positions = at,
           simplify = FALSE)
  }))
  values <- whole(lapply(parts, function(part) part$values[given_names(part$values)]))
  values[names(parameters)] <- parameters
  numbers <- kernel_numbers(values, slots)
  own_scales <- Map(parts, positions, prefixes, f = function(part, at, prefix) {
    asked <- c(part$per_coordinate, per_coordinate)[1]
    given <- names(part$values)[paste0(prefix, names(part$values)) %in% names(values)]
    if (is.null(asked)) needs_own_scales(design, kind, given, at) else asked
  })
  own_bounds <- whole(lapply(parts, `[[`, "bounds"))
  # To bound a variance is to ask for one.
  named <- union(names(numbers), if (identical(kind, "gp")) names(c(bounds, own_bounds)))
  counts <- vapply(named, function(name) length(numbers[[name]]), 1L)
  handle <- new_composite(kernel, positions, own_scales)$handle
  text <- with_split_args(.Call(C_covariance_text, handle, kind, NCOL(design$x), counts))
  list(
    plan = new_plan(text$formula, text$args), formula = text$formula, label = kernel,
    values = numbers, given = values, slots = slots, prefixes = prefixes, bounds = own_bounds,
    fixed = names(whole(lapply(parts, function(part) stats::setNames(nm = part$fixed))))
  )
}

check_all_given <- function(kernel) {
  absent <- setdiff(names(kernel$values), given_names(kernel$values))
  if (length(absent) > 0) fail("argument", "the kernel needs a value for ", toString(absent))
  kernel
}

# A composite with the values that were fitted, which suits a table in any order. Where targets
# differ in their variances, there is one for each.
fitted_covariance <- function(kernel, values, features) {
  rows <- Find(is.matrix, values)
  if (!is.null(rows)) {
    return(lapply(stats::setNames(seq_len(nrow(rows)), rownames(rows)), function(target) {
      own <- lapply(values, function(x) if (is.matrix(x)) unname(x[target, ]) else x)
      fitted_covariance(kernel, own, features)
    }))
  }
  parts <- Map(covariance_parts(kernel$label), kernel$prefixes, f = function(part, prefix) {
    for (name in names(part$values)) {
      value <- values[[paste0(prefix, name)]]
      unit <- unique(kernel$slots[[paste0(prefix, name)]]$units)
      if (length(unit) == 1 && !is.na(unit)) value <- as.difftime(value, units = unit)
      part$values[name] <- list(value)
    }
    if (is.numeric(part$columns) && are_names(features)) part$columns <- features[part$columns]
    part
  })
  with_parts(kernel$label, parts)
}

# What kernel_matrix() gives for a composite.
covariance_matrix <- function(kernel, x, y, parameters) {
  design <- as_design(x, "x", drop_levels = FALSE)
  y <- matched_points(coded_like(y, design$coding, "y"), colnames(design$x), "y", strict = FALSE)
  if (NCOL(y) != NCOL(design$x)) {
    fail("shape", "x has ", NCOL(design$x), " coordinates but y has ", NCOL(y))
  }
  chosen <- check_all_given(model_kernel(NULL, kernel, design, kernel_parameters(parameters)))
  values <- Map(chosen$values, chosen$sizes, names(chosen$sizes), f = function(value, size, name) {
    if (length(value) %in% c(1, size)) return(Pm(rep_len(value, size)))
    fail("shape", name, " has ", length(value), " values, but must have 1 or ", size)
  })
  combine(chosen$formula, c(list(x = Vi(unname(design$x)), y = Vj(unname(y))), values))
}
