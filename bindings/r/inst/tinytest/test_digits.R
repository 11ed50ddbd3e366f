# No conversion loses digits silently.
source("dense.R", local = TRUE)

# Where float32 would merge values, the call is in float64.
same <- function(keys, ...) sum((Vi(keys) == Vj(keys)) * Vj(c(1, 2)), "j", ...)
close <- list(20000000:20000001, 1.7e9 + 0:1, 1e6 + c(0, 0.01), c(1e-60, 2e-60), c(1e50, 1e60))
for (keys in close) {
  expect_equal(same(keys, precision = "float32"), matrix(1:2), info = toString(keys))
}
expect_equal(sum(Vi(1.7e9) - 1700000001, "j", precision = "float32"), matrix(-1))
far <- x + rep(c(0, 1e7, 0), each = 7)
input <- list(t(far), t(far), t(x[, 1:2]), 0.5)
expect_equal(product(input, "row", precision = "float32"), product(input, "row"))
expect_identical(sum(Vi(0.1) * 1, "j", precision = "float32"), matrix(13421773 / 2^27))

seconds <- 1.7e9 + 0:49
wave <- sin(0:49 / 5)
model <- gaussian_process(seconds, wave, precision = "float32")
expect_equal(predict(model, seconds), wave, tolerance = 0.01)
model <- gaussian_process(0:49, 1e8 + wave, precision = "float32")
expect_equal(predict(model, 0:49) - 1e8, wave, tolerance = 0.01)

# An integer64 is read as such, in a formula too, and whether or not its package is loaded.
integer64 <- function(low, high = 0L) {
  bits <- writeBin(as.integer(rbind(low, high)), raw(), endian = "little")
  structure(readBin(bits, "double", length(low), endian = "little"), class = "integer64")
}
expect_equal(as.matrix(Vi(integer64(c(5, -1, 0), c(1, -1, NA)))), matrix(c(2^32 + 5, -1, NA)))
expect_error(Vi(integer64(1, 2^21)), "beyond 2\\^53", class = "kreduce_dtype_error")
data <- data.frame(wave = replace(wave, 3, NA))
data$step <- integer64(0:49)
stepped <- predict(gaussian_process(wave ~ step, data), data)
expect_equal(unname(stepped), wave, tolerance = 0.01)

# The number of a date or a time depends on its unit, so it cannot stand for a plain number.
start <- as.Date("2020-01-01")
model <- gaussian_process(wave ~ step, data)
for (times in list(start + 0:49, as.POSIXct(start + 0:49), as.difftime(0:49, units = "days"))) {
  expect_error(Vi(times), "depend on a unit", class = "kreduce_dtype_error")
  expect_error(predict(model, data.frame(step = times)), "step must be numeric")
}
expect_error(predict(model, data.frame(step = factor(1:2))), "step must be numeric")
