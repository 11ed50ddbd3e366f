source("dense.R", local = TRUE)

# Inputs, in order or by name.
expect_equal(product(list(x, y, b, 0.5)), gaussian %*% b)
expect_equal(product(list(g = 0.5, b = b, x = x, y = y)), gaussian %*% b)
expect_equal(product(list(x, g = 0.5, y, b)), gaussian %*% b)
expect_equal(product(list(x, y, b, matrix(0.5))), gaussian %*% b)
expect_equal(product(list(t(x), t(y), t(b), 0.5), inner_dim = "row"), gaussian %*% b)
expect_equal(product(list(as.data.frame(x), as.data.frame(y), b, 0.5)), gaussian %*% b)
whole <- matrix(1:22, 11)
expect_equal(product(list(x, y, whole, 1L)), gaussian^2 %*% whole)
expect_equal(product(list(x[0, ], y, b, 0.5)), matrix(0, 0, 2))
expect_equal(product(list(x, as.data.frame(y)[0, ], b[0, ], 0.5)), matrix(0, 7, 2))
gap <- keops_kernel("Sum_Reduction(Var(0,1,0) * Var(2,1,1), 1)")
expect_equal(gap(list(1:3, NULL, c(1, 4))), matrix(c(5, 10, 15)))

single <- product(list(x, y, b, 0.5), precision = "float32")
expect_equal(single, gaussian %*% b, tolerance = 1e-6)
expect_false(isTRUE(all.equal(single, gaussian %*% b, tolerance = 1e-12)))

# A large double matrix is not copied: the call's peak is far below its size.
large <- matrix(0.5, 2e5, 3)
weights <- matrix(1, 2e5, 2)
before <- gc(reset = TRUE)["Vcells", "used"]
product(list(x, large, weights, 0.5))
expect_true(gc()["Vcells", "max used"] - before < 1e5)

# Every reduction of the library, over both indices.
least <- function(v) sort(v)[1:4]
greatest <- function(v) sort(v, decreasing = TRUE)[1:4]
first <- function(v) order(v)[1:4]
last <- function(v) order(-v)[1:4]
for (index in c("j", "i")) {
  terms <- if (index == "j") distances else t(distances)
  w <- stats::runif(ncol(terms))
  each <- function(f) by_row(terms, f)
  both <- function(f, g) list(values = each(f), indices = each(g))
  expected <- list(
    Sum = each(sum), Min = each(min), Max = each(max), ArgMin = each(which.min),
    ArgMax = each(which.max), Min_ArgMin = both(min, which.min), Max_ArgMax = both(max, which.max),
    KMin = each(least), KMax = each(greatest), ArgKMin = each(first), ArgKMax = each(last),
    KMin_ArgKMin = both(least, first), KMax_ArgKMax = both(greatest, last),
    LogSumExp = log(exp(terms) %*% rep(1, length(w))), LogSumExpWeight = log(exp(terms) %*% w),
    SumSoftMaxWeight = exp(terms) %*% w / rowSums(exp(terms)),
    SoftMax = exp(terms) %*% w / rowSums(exp(terms)),
    Max_SumShiftExp = each(function(v) c(max(v), sum(exp(v - max(v))))),
    Max_SumShiftExpWeight = each(function(v) c(max(v), sum(exp(v - max(v)) * w)))
  )
  others <- setdiff(names(kreduce_list("reductions")), names(expected))
  expect_equal(others, c("Where", "Dense", "Diagonal"))
  for (name in names(expected)) {
    op <- keops_kernel(
      "SqDist(x, y)", c(points, sprintf("w=V%s(1)", index)), name, index,
      k = if (grepl("KM", name)) 4, weight = if (grepl("Weight|SoftMax", name)) "w"
    )
    expect_equal(op(list(x, y, w)), expected[[name]], info = paste(name, index))
  }
}
expect_equal(keops_kernel("SqDist(x, y)", points, "Dense")(list(x, y))[, , 1], distances)

# NA propagates, and a missing neighbour is NA.
holed <- replace(x, 2, NA)
for (precision in c("float64", "float32")) {
  result <- product(list(holed, y, b, 0.5), precision = precision)
  expect_equal(is.na(result), row(result) == 2)
}
result <- product(list(x, y, replace(whole, 1, NA), 0.5))
expect_equal(is.na(result), col(result) == 1)
nearest <- keops_kernel("ArgKMin_Reduction(SqDist(x, y), 4, 1)", points)
expect_identical(nearest(list(x, y[1:3, ])), cbind(by_row(distances[, 1:3], order), NA))
expect_identical(nearest(list(holed, y)), replace(by_row(distances, first), cbind(2, 1:4), NA))
closest <- keops_kernel("SqDist(x, y)", points, "ArgMin")
expect_identical(closest(list(x, replace(y, 5, NA))), matrix(NA_integer_, 7, 1))

# Batches come first, and broadcast.
many <- random(5, 7, 3)
widths <- matrix(1:5)
result <- product(list(many, y, b, widths))
expect_equal(dim(result), c(5, 7, 2))
for (k in 1:5) expect_equal(result[k, , ], exp(-k * dense_sqdist(many[k, , ], y)) %*% b)

# Derivatives.
inputs <- list(x = x, y = y, b = b, g = 0.5)
cotangent <- random(7, 2)
dense_product <- function(v) exp(-v$g * dense_sqdist(v$x, v$y)) %*% v$b
for (name in names(inputs)) {
  loss <- function(value) sum(cotangent * dense_product(replace(inputs, name, list(value))))
  gradient <- keops_grad(product, name)(c(inputs, list(cotangent)))
  expect_equal(gradient, numeric_gradient(loss, inputs[[name]]), tolerance = 1e-7, info = name)
}
expect_equal(keops_grad(product, 3)(c(inputs, list(cotangent))), t(gaussian) %*% cotangent)
expect_equal(keops_jvp(product, "g")(c(inputs, 2)), -2 * (distances * gaussian) %*% b)
alone <- function(name) keops_grad(product, name)(c(inputs, list(cotangent)))
for (wanted in list(c("y", "x"), c("g", "b", "x", "y"))) {
  several <- unserialize(serialize(keops_grad(product, wanted), NULL))
  expect_equal(several(c(inputs, list(cotangent))), sapply(wanted, alone, simplify = FALSE))
}
expect_error(keops_grad(product, c("x", "y", "x")), "gradient in x is asked for twice")
expect_error(keops_grad(product, c("x", "zeta")), "zeta")
second <- keops_grad(keops_grad(product, "g"), "g")(c(inputs, list(cotangent, 1)))
expect_equal(second, sum(cotangent * (distances^2 * gaussian) %*% b))
four <- keops_kernel("SqDist(x, y)", points, "KMin", k = 4)
ranks <- random(7, 4)
expect_equal(
  keops_grad(four, "x")(list(x, y, ranks)),
  numeric_gradient(function(x) sum(ranks * by_row(dense_sqdist(x, y), least)), x),
  tolerance = 1e-7
)

# Options reach the library.
expect_equal(
  product(inputs, threads = 1, devices = "cpu", memory_budget = 1e9, prune = FALSE), gaussian %*% b
)
expect_equal(product(inputs, tolerance = 1e-9), gaussian %*% b, tolerance = 1e-9)
expect_equal(product(inputs, accuracy = 1e-9), gaussian %*% b, tolerance = 1e-9)
expect_error(product(inputs, accuracy = -1), "accuracy", class = "kreduce_option_error")
expect_error(product(inputs, tolerance = -1), "tolerance", class = "kreduce_option_error")
expect_error(product(inputs, prune = "perhaps"), "prune", class = "kreduce_option_error")
expect_error(product(inputs, thread = 1), "threads", class = "kreduce_option_error")
expect_error(product(inputs, index_base = 0), class = "kreduce_option_error")
expect_error(product(inputs, memory_budget = 1), class = "kreduce_memory_error")
expect_error(product(inputs, devices = "cuda:99"), class = "kreduce_device_error")
expect_true(keops_memory(product, inputs) > 1)
expect_equal(product(inputs, memory_budget = keops_memory(product, inputs)), gaussian %*% b)

# Bad input names its cause.
expect_error(keops_kernel("Exp(x - z)", points), "z", class = "kreduce_formula_error")
expect_error(keops_kernel(NA), "formula must be a string", class = "kreduce_argument_error")
expect_error(keops_kernel("x", points, index = 1), "\"i\" or \"j\"")
expect_error(product(list(x, y)), "4 inputs \\(x, y, b, g\\), not 2")
expect_error(product(x), "list of arrays")
expect_error(product(list(x, y, b, gamma = 1)), "no input gamma")
expect_error(product(list(x = x, x = y, b, 1)), "x is given twice")
expect_error(product(list(t(x), y, b, 0.5)), "shape 3 x 7", class = "kreduce_shape_error")
expect_error(product(list(x, y, b, 1i)), "input g", class = "kreduce_dtype_error")
expect_error(product(list(iris[3:5], y, b, 1)), "column Species", class = "kreduce_dtype_error")
expect_error(keops_grad(product, 0), "position from 1 to 4")
expect_error(keops_grad(nearest, "x"), class = "kreduce_unsupported_error")
expect_error(keops_grad(sum, "x"), "keops_kernel")

expect_stdout(print(keops_grad(product, "y")), "gradient in y of Sum over j of Exp")
expect_stdout(keops_explain(product, "formula"), "[Ee]xp")
