source("dense.R", local = TRUE)

# The package masks only what must take lazy tensors and cannot have a method.
attached <- c("base", "stats", "utils", "graphics", "grDevices", "methods")
masked <- intersect(ls("package:kreduce"), unlist(lapply(attached, getNamespaceExports)))
generics <- c("colSums", "crossprod", "rowSums")
expect_equal(sort(setdiff(masked, generics)), c("atan2", "ifelse", "pmax", "pmin", "step"))

# On ordinary objects each is R's own.
days <- as.Date("2020-01-01") + c(a = 3, b = NA, c = 1)
calls <- expression(
  ifelse(c(a = TRUE, b = NA), 1L, stop("never needed")), ifelse(x > 0.5, "yes", x), ifelse(-1, 1),
  atan2(x = 1:2, 3), atan2(1i, 2), pmin(x, 0.5), pmax(days, days[3], na.rm = TRUE), pmin("b", "a"),
  pmax(data.frame(x), 0.5), rowSums(data.frame(x)), colSums(array(1:8, rep(2, 3)), dims = 2),
  rowSums(cbind(NA, 1), TRUE), crossprod(x), crossprod(1:7, x)
)
for (call in calls) {
  theirs <- eval(call, list(x = x, days = days), baseenv())
  expect_identical(eval(call), theirs, info = deparse(call))
}
step.lm <- function(...) stop("this is no method") # nolint: object_name_linter.
select <- function(step) {
  own_data <- mtcars[1:20, ]
  step(lm(mpg ~ wt + qsec + drat + gear, own_data), scope = list(lower = ~drat), trace = 0)$anova
}
expect_identical(select(step), select(stats::step))

# Sums and products of a lazy matrix.
k_ij <- exp(-0.5 * sqdist(Vi(x), Vj(y)))
z <- Vi(x) - Vj(y)
expect_equal(rowSums(k_ij), rowSums(gaussian))
expect_equal(colSums(k_ij, threads = 1), colSums(gaussian))
expect_equal(rowSums(z), rowSums(as.array(z)))
expect_equal(colSums(z), colSums(as.array(z)))
batched <- Vi(random(2, 7, 1)) * k_ij
expect_equal(rowSums(batched, dims = 2), rowSums(as.array(batched), dims = 2))
expect_equal(colSums(batched, dims = 2), colSums(as.array(batched), dims = 2))
expect_error(colSums(batched), "dims must be at least 2")
holed <- k_ij * Vj(c(NA, rep(1, 10)))
expect_equal(rowSums(holed, na.rm = TRUE), rowSums(gaussian[, -1]))
expect_equal(min(holed, "j", na.rm = TRUE), by_row(gaussian[, -1], min))
expect_true(all(is.na(rowSums(holed))))
expect_equal(crossprod(k_ij, x), crossprod(gaussian, x))
expect_equal(crossprod(k_ij, Vi(x)), crossprod(gaussian, x))
expect_equal(crossprod(x[, 1], k_ij), crossprod(x[, 1], gaussian))
expect_equal(crossprod(k_ij), crossprod(gaussian))
expect_equal(crossprod(k_ij, Vi(x[, 1]) + Vj(1:67)), crossprod(gaussian, outer(x[, 1], 1:67, "+")))
expect_error(crossprod(k_ij, y), "non-conformable")

# A number as a test goes by its sign, as in rkeops, unless a condition went into it.
expect_equal(as.matrix(ifelse(k_ij - 0.8, 1, 2)), ifelse(gaussian >= 0.8, 1, 2))
expect_error(ifelse((k_ij > 0.5) * (k_ij < 0.9), 1, 2), "test != 0")
expect_equal(step(Vi(c(-1, 0, 2, NA)))[, 1], c(0, 1, 1, NA))
