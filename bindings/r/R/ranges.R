# Ranges: which pairs take part.

range_array_names <- c("ranges_i", "slices_i", "redranges_j", "ranges_j", "slices_j", "redranges_i")

new_ranges <- function(handle) {
  structure(list(format = saved_format, handle = handle), class = "kreduce_ranges")
}

ranges_handle <- function(ranges) {
  if (is.null(ranges)) return(NULL)
  is_good <- inherits(ranges, "kreduce_ranges")
  check(ranges, is_good, "ranges", "a result of ranges_from_blocks() or its like")
  check_format(ranges$format)
  if (is_unsorted(ranges)) ranges_from_runs(ranges)$handle else ranges$handle
}

ranges_from_blocks <- function(ranges_i, slices_i, redranges_j, ranges_j = NULL, slices_j = NULL,
                               redranges_i = NULL) {
  arrays <- list(ranges_i, slices_i, redranges_j, ranges_j, slices_j, redranges_i)
  if (all(vapply(arrays[4:6], is.null, NA))) arrays <- arrays[1:3]
  arrays <- Map(as_integers, arrays, range_array_names[seq_along(arrays)])
  new_ranges(.Call(C_ranges_create, arrays))
}

ranges_from_mask <- function(blocks_i, blocks_j, mask) {
  i <- as_integers(blocks_i, "blocks_i")
  j <- as_integers(blocks_j, "blocks_j")
  mask <- as_integers(mask, "mask")
  new_ranges(with_settings(list(), function(settings) {
    .Call(C_ranges_from_mask, i, j, mask, settings)
  }))
}

ranges_from_grid <- function(x, y = x, cell_size, radius) {
  x <- as_points(x, "x")
  y <- matched_points(y, colnames(x), "y", strict = FALSE)
  cell_size <- check_number(cell_size, "cell_size")
  radius <- check_number(radius, "radius")
  grid <- with_settings(list(), function(settings) {
    .Call(C_ranges_from_grid, x, y, cell_size, radius, settings)
  })
  grid$ranges <- new_ranges(grid$ranges)
  grid
}

range_arrays <- function(ranges, count) {
  arrays <- .Call(C_ranges_arrays, ranges_handle(ranges), count)
  stats::setNames(arrays, range_array_names[seq_len(count)])
}

ranges_arrays <- function(ranges) {
  range_arrays(check(ranges, !is.null(ranges), "ranges", "a set of ranges"), 6L)
}

t.kreduce_ranges <- function(x) {
  if (is_unsorted(x)) return(ranges_from_groups(x$codes$j, x$codes$i))
  new_ranges(.Call(C_ranges_create, unname(range_arrays(x, 6L)[c(4:6, 1:3)])))
}

print.kreduce_ranges <- function(x, ...) {
  if (is_unsorted(x)) {
    writeLines(sprintf(
      "<kreduce ranges> %d unsorted groups, of %d points of i and %d of j",
      length(unique(unlist(x$codes, use.names = FALSE))), length(x$codes$i), length(x$codes$j)
    ))
    return(invisible(x))
  }
  arrays <- range_arrays(x, 3L)
  writeLines(sprintf(
    "<kreduce ranges> %d blocks of i, which meet %d intervals of j",
    nrow(arrays$ranges_i), nrow(arrays$redranges_j)
  ))
  invisible(x)
}
