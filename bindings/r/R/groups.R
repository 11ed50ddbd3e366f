# Ranges from labels. The library needs each group to lie together, so where they do not, a call
# runs on sorted copies of its inputs and its results are put back. A plan allows that if it has
#   sortable$origin    the handle of the plan that it is, or that it is a derivative of
#   sortable$results   the category of each result, where "pair" is that of the origin's values

most_runs <- 1e7

plain_labels <- function(x, name) {
  check(x, is.atomic(x) && !is.null(x) && NCOL(x) == 1, name, "a vector or a factor")
  if (inherits(x, "integer64")) x <- as_doubles(x, name)
  if (anyNA(x)) fail("argument", name, " must not hold NA")
  if (is.factor(x)) as.character(x) else as.vector(x)
}

# Numbers for the labels, which ascend on both sides if a usual order of the labels allows it.
group_codes <- function(labels_i, labels_j) {
  labels <- list(i = plain_labels(labels_i, "labels_i"), j = plain_labels(labels_j, "labels_j"))
  seen <- unique(c(labels$i, labels$j))
  for (known in list(union(levels(labels_i), seen), sort(seen, method = "radix"))) {
    codes <- lapply(labels, match, known)
    if (!is.unsorted(codes$i) && !is.unsorted(codes$j)) break
  }
  codes
}

ranges_from_groups <- function(labels_i, labels_j = labels_i) {
  codes <- group_codes(labels_i, labels_j)
  orders <- lapply(codes, order)
  sorted <- new_ranges(with_settings(list(), function(settings) {
    .Call(C_ranges_from_groups, codes$i[orders$i], codes$j[orders$j], settings)
  }))
  if (!is.unsorted(codes$i) && !is.unsorted(codes$j)) return(sorted)
  fields <- list(format = saved_format, codes = codes, orders = orders, sorted = sorted)
  structure(fields, class = "kreduce_ranges")
}

is_unsorted <- function(ranges) inherits(ranges, "kreduce_ranges") && !is.null(ranges[["orders"]])

# The same pairs for the points as they lie: each run of a label meets each run of it.
ranges_from_runs <- function(ranges) {
  runs <- lapply(ranges$codes, function(codes) {
    found <- rle(codes)
    last <- cumsum(found$lengths)
    list(codes = found$values, intervals = cbind(last - found$lengths + 1L, last))
  })
  groups <- seq_len(max(ranges$codes$i, ranges$codes$j))
  met <- split(seq_along(runs$j$codes), factor(runs$j$codes, groups))[runs$i$codes]
  if (sum(as.double(lengths(met))) > most_runs) {
    fail(
      "limit", "this call cannot reorder its points, and the groups are too scattered to use as ",
      "they lie: sort the points by group first"
    )
  }
  intervals <- runs$j$intervals[unlist(met, use.names = FALSE), , drop = FALSE]
  ranges_from_blocks(runs$i$intervals, cumsum(lengths(met)), intervals)
}

check_labelled <- function(x, axes, ranges, name) {
  for (side in names(axes)) {
    count <- if (length(dim(x)) < 2) length(x) else dim(x)[axes[[side]]]
    if (!isTRUE(count == length(ranges$codes[[side]]))) {
      fail(
        "ranges", "labels_", side, " has ", length(ranges$codes[[side]]), " labels, but ", name,
        " has ", count, " values of ", side
      )
    }
  }
}

check_group_sizes <- function(plan, inputs, ranges, points_in_columns = FALSE) {
  if (!is_unsorted(ranges)) return()
  for (at in seq_along(inputs)) {
    axes <- side_axes(inputs[[at]], plan$variables$category[at], points_in_columns)
    check_labelled(inputs[[at]], axes, ranges, "an input")
  }
}

run_in_group_order <- function(plan, inputs, options, points_in_columns, names) {
  ranges <- options$ranges
  options$ranges <- ranges$sorted
  declared <- plan$variables$category
  ranks <- pmax(lengths(lapply(inputs, dim)), 1) - variable_ranks[declared]
  kept <- if (.Call(C_plan_keeps_i, plan$sortable$origin)) "i" else "j"
  kept_axis <- stats::setNames(max(ranks, 0, na.rm = TRUE) + 1, kept)
  axes_of <- function(x, category, in_columns) {
    if (category == "pair") kept_axis else side_axes(x, category, in_columns)
  }
  for (x in inputs[declared == "pair"]) check_labelled(x, kept_axis, ranges, "the cotangent")
  inputs <- Map(inputs, declared, f = function(x, category) {
    take_sides(x, axes_of(x, category, points_in_columns), ranges$orders)
  })
  result <- run_plan(plan, inputs, options, points_in_columns, names)
  places <- lapply(ranges$orders, order)
  reduced_order <- ranges$orders[[setdiff(c("i", "j"), kept)]]
  if (inherits(result, "kreduce_pairs")) {
    return(restored_pairs(result, places[[kept]], reduced_order))
  }
  restore <- function(x, category) {
    if (is.integer(x)) x[] <- reduced_order[c(x)]
    take_sides(x, axes_of(x, category, FALSE), places)
  }
  results <- plan$sortable$results
  if (is.list(result)) Map(restore, result, results) else restore(result, results)
}

# A linear system with its points sorted, and the `places` that put its solution back. One that the
# solver will refuse stays as it is, so that the error names the right row.
in_group_order <- function(system) {
  ranges <- system$options[["ranges"]]
  check_group_sizes(system$plan, system$inputs, ranges)
  if (!is_unsorted(ranges) || is.null(system$plan$sortable)) return(system)
  order <- ranges$orders$i
  is_finite <- function(x) !is.double(x) || all(is.finite(x))
  is_sound <- identical(order, ranges$orders$j) && all(system$alpha >= 0) &&
    all(vapply(c(system$inputs, system[c("alpha", "start")]), is_finite, NA))
  if (!isTRUE(is_sound)) return(system)
  system$inputs <- Map(system$inputs, system$plan$variables$category, f = function(x, category) {
    take_sides(x, side_axes(x, category), ranges$orders)
  })
  if (length(system$alpha) == length(order)) system$alpha <- system$alpha[order]
  if (!is.null(system$start)) {
    check_labelled(system$start, side_axes(system$start, "Vi"), ranges, "start")
    system$start <- take_points(system$start, order)
  }
  system$options$ranges <- ranges$sorted
  system$places <- order(order)
  system
}

# The sort is stable, so the indices of each row still ascend.
restored_pairs <- function(pairs, places, reduced_order) {
  offsets <- aperm(as.array(pairs$offsets))
  table <- matrix(offsets, nrow = length(places) + 1)
  starts <- table[places, , drop = FALSE]
  counts <- table[places + 1, , drop = FALSE] - starts
  picked <- sequence(c(counts), c(starts))
  ends <- matrix(cumsum(counts) + 1L, length(places), ncol(table))
  offsets[] <- rbind(table[1, ], ends)
  pairs$offsets[] <- aperm(offsets)
  pairs$indices <- reduced_order[pairs$indices[picked]]
  if (!is.null(pairs$values)) pairs$values <- take_along(pairs$values, 1, picked)
  pairs
}
