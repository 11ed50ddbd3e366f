source("dense.R", local = TRUE)
source("saved_objects.R", local = TRUE)

expect_working <- function(saved, info) {
  kept <- outer(rep(1:2, 3:4), rep(1:2, 5:6), "==")
  covariance <- dense_matern52(y, y, 1) + diag(0.1, 11)
  knm <- exp(-0.5 * dense_sqdist(y, y[1:5, ]))
  weights <- solve(crossprod(knm) / 11 + 0.01 * knm[1:5, ], crossprod(knm, b) / 11)
  expected <- list(
    gaussian %*% b, (gaussian * kept) %*% b, t(gaussian) %*% x[, 1:2],
    by_row(distances, order)[, 1:4], t(gaussian * kept) %*% x,
    dense_matern52(x, y, 1) %*% solve(covariance, b), gaussian[, 1:5] %*% weights
  )
  found <- list(
    saved$kernel(list(x, y, b, 0.5)), saved$kernel(list(x, y, b, 0.5), ranges = saved$ranges),
    saved$gradient(list(x, y, b, 0.5, x[, 1:2])), saved$nearest(list(x, y)), saved$tensor %*% x,
    predict(saved$gp, x), predict(saved$nystrom, x)
  )
  expect_equal(found, expected, info = info)
}

objects <- saved_objects(x, y, b)
file <- tempfile(fileext = ".rds")
saveRDS(objects, file)
expect_working(readRDS(file), "saved by this release")
expect_working(readRDS("format-1.rds"), "the fixture")

# A session that has not loaded the package.
script <- "s <- readRDS(commandArgs(TRUE)); cat(dim(s$tensor %*% 1:7), s$gp$n, class(s$kernel))"
arguments <- c("--vanilla", "-e", shQuote(script), shQuote(file))
printed <- system2(file.path(R.home("bin"), "Rscript"), arguments, stdout = TRUE, env = "R_TESTS=")
expect_equal(printed, "11 1 11 kreduce_kernel function")

# A later format, and damage, are refused.
later <- readRDS(file)
later$ranges$format <- later$gp$format <- later$tensor@format <- 2L
environment(later$kernel)$plan$format <- 2L
expect_error(later$kernel(list(x, y, b, 0.5)), "format 2", class = "kreduce_format_error")
expect_error(product(list(x, y, b, 0.5), ranges = later$ranges), class = "kreduce_format_error")
expect_error(predict(later$gp, x), class = "kreduce_format_error")
expect_error(later$tensor + 1, class = "kreduce_format_error")
bytes <- serialize(product, NULL)
bytes[grepRaw("axis 1", bytes) + 5] <- charToRaw("0")
expect_error(unserialize(bytes)(list(x, y, b, 0.5)), class = "kreduce_format_error")

# Forked workers, while the parent's threads are alive. Objects go in, and new ones come back.
p <- random(3000, 3)
sums <- product(list(p, p, p[, 1:2], 0.5), threads = 2)
results <- parallel::mclapply(1:2, mc.cores = 2, function(k) {
  list(
    sums = product(list(p, p, p[, 1:2], 0.5), threads = 2), objects = saved_objects(x, y, b),
    means = predict(objects$gp, x)
  )
})
for (result in results) {
  expect_identical(result$sums, sums)
  expect_equal(result$means, predict(objects$gp, x))
  expect_working(result$objects, "from a worker")
}
