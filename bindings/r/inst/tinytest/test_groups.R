source("dense.R", local = TRUE)

group_i <- c("b", "a", "c", "b", "a", "b", "a")
group_j <- c("a", "d", "b", "b", "a", "b", "a", "d", "a", "b", "b")
kept <- outer(group_i, group_j, "==")
groups <- ranges_from_groups(group_i, group_j)
x_i <- Vi(x)
d_ij <- sqdist(x_i, Vj(y))
k_ij <- exp(-0.5 * d_ij)
inputs <- list(x, y, b, 0.5)

# Labels of any type and in any order give the same pairs.
numbers <- function(labels) c(a = 2.5, b = -1, c = 1e12, d = 0)[labels]
for (ranges in list(
  groups, ranges_from_groups(factor(group_i), factor(group_j, c("d", "b", "a"))),
  ranges_from_groups(factor(group_i), group_j), unserialize(serialize(groups, NULL)),
  ranges_from_groups(numbers(group_i), numbers(group_j)),
  do.call(ranges_from_blocks, ranges_arrays(groups))
)) {
  expect_equal(product(inputs, ranges = ranges), (gaussian * kept) %*% b)
}
expect_equal(product(lapply(inputs, t), "row", ranges = groups), (gaussian * kept) %*% b)
restricted <- lazy_options(k_ij, ranges = groups)
expect_equal(colSums(restricted), colSums(gaussian * kept))
expect_equal(t(restricted) %*% x, t(gaussian * kept) %*% x)
expect_equal(rowSums(restricted * Vij(distances)), rowSums(gaussian * kept * distances))
over_i <- keops_kernel("Sum_Reduction(SqDist(x, y), 0)", points)
expect_equal(c(over_i(list(x, y), ranges = groups)), colSums(distances * kept))
expect_stdout(print(groups), "4 unsorted groups")

# Indices are those of the points as they were given.
ranked <- by_row(replace(distances, !kept, Inf), order)[, 1:2]
ranked[3, ] <- NA
expect_identical(argKmin(d_ij, 2, "j", ranges = groups), ranked)
expect_identical(Kmin_argKmin(d_ij, 2, "j", ranges = groups)$indices, ranked)
expect_equal(c(sum(IndexJ() * k_ij, "j", ranges = groups)), c((gaussian * kept) %*% 1:11))
indexed <- keops_kernel("IndexJ() * SqDist(x, y)", points)
expect_equal(indexed(list(x, y), ranges = groups), (distances * kept) %*% 1:11)
bound <- keops_bind(product, list(y = y), ranges = groups)
expect_equal(bound(list(x, b, 0.5)), (gaussian * kept) %*% b)

# Lists, batches and derivatives agree with those on the points as they lie.
runs <- do.call(ranges_from_blocks, ranges_arrays(groups))
many <- sqdist(Vi(random(2, 7, 3)), Vj(y))
e <- random(7, 2)
two <- keops_kernel("SqDist(x, y)", points, "KMin", k = 2)
for (run in list(
  function(...) which_pairs(d_ij < 0.6, "i", values = x_i - Vj(y), ...),
  function(...) which_pairs(many < 0.6, "j", ...),
  function(...) Kmin_argKmin(many, 2, "j", ...),
  function(...) keops_grad(product, c("y", "g", "x"))(c(inputs, list(e)), ...),
  function(...) keops_jvp(product, "b")(c(inputs, list(b)), ...),
  function(...) keops_grad(two, "y")(list(x, y, e), ...)
)) {
  expect_equal(run(ranges = groups), run(ranges = runs))
}

# So does a solve.
alike <- ranges_from_groups(group_j)
gram <- exp(-0.5 * dense_sqdist(y, y)) * outer(group_j, group_j, "==")
found <- solve(
  kernel_matrix("gaussian", y), b, alpha = 1:11 / 10, start = b, ranges = alike, tolerance = 1e-12
)
expect_equal(found, solve(gram + diag(1:11 / 10), b))
expect_error(
  solve(kernel_matrix("gaussian", y), replace(b, 5, NA), ranges = alike), "[5, 1]", fixed = TRUE
)

# Scattered groups take linear memory.
labels <- sample(letters[1:3], 2e4, replace = TRUE)
scattered <- ranges_from_groups(labels)
expect_error(ranges_arrays(scattered), "sort the points", class = "kreduce_limit_error")
counts <- sum(Vi(rep(1, 2e4)) * Vj(rep(1, 2e4)), "j", ranges = scattered)
expect_equal(c(counts), as.vector(table(labels)[labels]))

expect_error(sum(k_ij, "j", ranges = t(groups)), "11 labels", class = "kreduce_ranges_error")
expect_error(ranges_from_groups(c("a", NA)), "must not hold NA")
expect_error(ranges_from_groups(iris), "a vector or a factor")
