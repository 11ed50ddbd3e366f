source("dense.R", local = TRUE)

k_ij <- exp(-0.5 * sqdist(Vi(x), Vj(y)))

expect_pairs <- function(ranges, kept) {
  restricted <- lazy_options(k_ij, ranges = ranges)
  expect_equal(product(list(x, y, b, 0.5), ranges = ranges), (gaussian * kept) %*% b)
  expect_equal(sum(restricted, "i"), matrix(colSums(gaussian * kept)))
  expect_equal(t(restricted) %*% x, t(gaussian * kept) %*% x)
}

# Intervals count from 1, and include both ends.
blocks <- ranges_from_blocks(rbind(c(1, 2), c(4, 7)), c(2, 3), rbind(c(1, 2), c(9, 11), c(2, 5)))
kept <- matrix(FALSE, 7, 11)
kept[1:2, c(1:2, 9:11)] <- TRUE
kept[4:7, 2:5] <- TRUE
expect_pairs(blocks, kept)
expect_pairs(do.call(ranges_from_blocks, ranges_arrays(blocks)), kept)
expect_identical(ranges_arrays(blocks)$ranges_i, rbind(1:2, c(4L, 7L)))
expect_identical(
  argmax(k_ij, "j", ranges = blocks), matrix(replace(max.col(gaussian * kept, "first"), 3, NA))
)
e <- random(7, 2)
gradient <- keops_grad(product, "b")(list(x, y, b, 0.5, e), ranges = blocks)
expect_equal(gradient, t(gaussian * kept) %*% e)
expect_stdout(print(blocks), "2 blocks of i, which meet 3 intervals")

group_i <- rep(c(1, 2, 4), c(2, 4, 1))
group_j <- rep(1:3, c(5, 3, 3))
expect_pairs(ranges_from_groups(group_i, group_j), outer(group_i, group_j, "=="))
as_factor <- function(group) factor(letters[group], letters[1:4])
by_factor <- ranges_from_groups(as_factor(group_i), as_factor(group_j))
expect_pairs(by_factor, outer(group_i, group_j, "=="))

mask <- rbind(c(TRUE, FALSE, TRUE), c(FALSE, FALSE, TRUE))
masked <- ranges_from_mask(rbind(c(1, 3), c(4, 7)), rbind(c(1, 5), c(6, 8), c(9, 11)), mask)
expect_pairs(masked, mask[rep(1:2, 3:4), group_j])

restored <- lapply(list(blocks, masked), function(ranges) unserialize(serialize(ranges, NULL)))
expect_error(
  lazy_options(k_ij, ranges = restored[[1]]) + lazy_options(k_ij, ranges = restored[[2]]),
  "different values of the option ranges"
)

p <- random(300, 2)
q <- random(200, 2)
grid <- ranges_from_grid(p, q, cell_size = 0.2, radius = 0.1)
expect_identical(sort(grid$order_y), 1:200)
near <- sqdist(Vi(p[grid$order_x, ]), Vj(q[grid$order_y, ])) < 0.1^2
counts <- rowSums(dense_sqdist(p, q) < 0.1^2)
expect_equal(c(sum(near, "j", ranges = grid$ranges)), counts[grid$order_x])
expect_true(max(sum(near * 0 + 1, "j", ranges = grid$ranges)) < 200)

expect_error(ranges_from_blocks(cbind(0, 2), 1, cbind(1, 2)), class = "kreduce_ranges_error")
expect_error(ranges_from_blocks(cbind(1, 2.5), 1, cbind(1, 2)), "ranges_i must hold whole numbers")
expect_error(ranges_from_blocks(cbind(1, 2), 1, cbind(1, 2), cbind(1, 2)), "slices_j")
expect_error(ranges_from_groups(c(NA, 1L)), "must not hold NA")
expect_error(sum(t(k_ij), "j", ranges = blocks), "out of bounds", class = "kreduce_ranges_error")
expect_error(sum(k_ij, "j", ranges = list(1, 2, 3)), "ranges must be")
expect_error(lazy_options(k_ij, ranges = blocks)[1, 1], class = "kreduce_error")
