source("dense.R", local = TRUE)
source("saved_objects.R", local = TRUE)

# The answers that were saved have no row names.
unlabelled <- function(found) {
  rapply(found, function(x) if (is.matrix(x)) `rownames<-`(x, NULL) else unname(x), how = "replace")
}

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
expect_working(readRDS("format-1.rds"), "format 1")
expect_working(readRDS("format-2.rds")$objects, "format 2")

# Format 1 kept the figures of the scaled targets. They are read in the data's units.
old <- readRDS("format-1-models.rds")
target <- 100 + 50 * b[, 1]
unit <- model_arrays(old$models$gp)$target_scale^2
covariance <- unit * (2 * dense_matern52(y, y, 1) + diag(0.1, 11))
weights <- solve(covariance, target - mean(target))
likelihood <- -(sum(weights * target) - mean(target) * sum(weights) +
  c(determinant(2 * pi * covariance)$modulus)) / 2
model <- old$models$gp
expect_equal(model$parameters, list(scale = 1, variance = 2 * unit))
expect_equal(c(model$noise, model[["noise"]], sigma(model)^2), rep(0.1 * unit, 3))
expect_equal(c(logLik(model), model$report$log_likelihood), rep(likelihood, 2))
expect_equal(coef(model), weights)
expect_equal(model$intercept, mean(target))
expect_equal(fitted(model), target - 0.1 * unit * weights)
expect_equal(model$resid, target - fitted(model))
expect_equal(c(deviance(model), nobs(model)), c(sum((target - fitted(model))^2), 11))
expect_stdout(print(model), sprintf("noise: %s", signif(0.1 * unit, 4)))
two <- old$models$two
expect_equal(fitted(two) + residuals(two), unname(cbind(target, b[, 2])), tolerance = 1e-5)
expect_equal(two$noise[1, 1], 0.1 * unit, tolerance = 1e-5)
ridge <- old$models$nystrom
cross <- exp(-0.5 * dense_sqdist(x, model_arrays(ridge)$points))
expect_equal(c(ridge$intercept + cross %*% coef(ridge)), old$predictions$nystrom)
expect_error(residuals(ridge), "kept only its centres", class = "kreduce_unsupported_error")
expect_error(fitted(ridge), "kept only its centres", class = "kreduce_unsupported_error")
for (saved in list(old, readRDS("format-2.rds"))) {
  found <- unlabelled(lapply(saved$models, predict, data.frame(x)))
  expect_equal(found, saved$predictions, tolerance = 1e-6)
}
expect_equal(unname(with(saved$models$nystrom, fitted.values + residuals)), target)
holed <- replace(distances, cbind(2, 1:11), NA)
expect_equal(as.matrix(old$near | t(t(old$far))), (holed < 0.3 | holed > 0.8) + 0)

# tests/r/save-with-release made this file with release 0.1.0, which also gave the answers in it.
release <- readRDS("release-0.1.0.rds")
expect_equal(eval(release$use, release$others), release$results)
grDevices::pdf(NULL)
for (name in names(release$models)) {
  model <- release$models[[name]]
  found <- list(predict(model, release$asked))
  if (name != "ridge") {
    found <- list(predict(model, release$asked, se.fit = TRUE), predict(model), logLik(model))
    targets <- as.matrix(fitted(model) + residuals(model))
    ozone <- c(stats::na.omit(if (name == "formula") airquality[1:30, 1] else release$known$Ozone))
    expect_equal(targets[, 1], ozone, tolerance = 1e-4, info = name)
    # That release did not count the ratio of two targets' spreads.
    attr(found[[3]], "df") <- attr(found[[3]], "df") - (name == "targets")
    expect_equal(nrow(simulate(model, 2, newdata = release$asked)), 5)
  }
  tolerance <- if (name == "single") 1e-4 else 1e-7
  expect_equal(unlabelled(found), release$answers[[name]], tolerance = tolerance, info = name)
  expect_stdout(print(summary(model)), "kernel: ")
  expect_identical(plot(model), model)
  expect_identical(coef(kreduce_read(kreduce_bytes(model)))[1:5], coef(model)[1:5])
}
invisible(grDevices::dev.off())

# Format 3 keeps how a model's predictors are coded.
coded <- readRDS("format-3.rds")
for (model in list(coded$model, unserialize(serialize(coded_model(), NULL)))) {
  expect_equal(unlabelled(coded_answers(model)), unlabelled(coded$answers), tolerance = 1e-7)
}

# A session that has not loaded the package.
script <- "s <- readRDS(commandArgs(TRUE)); cat(dim(s$tensor %*% 1:7), s$gp$n, class(s$kernel))"
arguments <- c("--vanilla", "-e", shQuote(script), shQuote(file))
printed <- system2(file.path(R.home("bin"), "Rscript"), arguments, stdout = TRUE, env = "R_TESTS=")
expect_equal(printed, "11 1 11 kreduce_kernel function")

# A later format, and damage, are refused.
later <- readRDS(file)
later$ranges$format <- later$gp$format <- later$tensor@format <- 99L
environment(later$kernel)$plan$format <- 99L
expect_error(later$kernel(list(x, y, b, 0.5)), "format 99", class = "kreduce_format_error")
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
