# The formats that all languages share.
source("dense.R", local = TRUE)

again <- function(object) {
  file <- kreduce_write(object, tempfile())
  expect_identical(readBin(file, "raw", 1e6), kreduce_bytes(object))
  read <- unserialize(serialize(kreduce_read(file), NULL))
  expect_identical(kreduce_bytes(read), kreduce_bytes(object))
  read
}

# Plans.
expect_true(startsWith(rawToChar(kreduce_bytes(product)), "kreduce plan 1\n"))
expect_equal(again(product)(list(x, y, b, 0.5)), gaussian %*% b)
inputs <- list(x, y, b, 0.5, x[, 1:2])
both <- keops_grad(product, c("b", "g"))
expect_identical(again(both)(inputs), both(inputs))
change <- keops_jvp(both, "g")
expect_identical(again(change)(c(inputs, 1)), change(c(inputs, 1)))
nearest <- keops_kernel("ArgMin_Reduction(SqDist(x, y), 0)", points)
holed <- replace(y, 2, NA)
expect_equal(c(again(nearest)(list(x, holed))), replace(apply(distances, 2, which.min), 2, NA))
for (precision in c("float64", "float32")) {
  index <- keops_bind(nearest, list(x = x), precision = precision)
  expect_identical(again(index)(list(holed)), nearest(list(x, holed)))
}
saving <- keops_saving(keops_kernel("SqDist(x, y)", points, "Min"))
expect_identical(again(saving)(list(x, y)), saving(list(x, y)))
slopes <- keops_grad(keops_bind(product, list(y = y, g = 0.5)), "b")
expect_equal(again(slopes)(list(x, b, x[, 1:2])), t(gaussian) %*% x[, 1:2])

# The manual's example of the text, as an editor on Windows would leave it.
text <- c(
  "\ufeffkreduce plan 1", r'(formula "d = x - y;\n\x09-s * Square(d)")',
  r'(aliases "x=Vi(1), y=Vj(1), b=Vj(1), s=Pm(1)")', r'(reduction "SumSoftMaxWeight")', "axis 0",
  "k 0", r'(formula2 "x * b")', "vjp 2", "jvp 4", "crc32 12756709"
)
read <- kreduce_read(charToRaw(paste0(text, "\r\n", collapse = "")))
expect_equal(strsplit(rawToChar(kreduce_bytes(read)), "\n")[[1]][-1], text[-1])

# Models.
held <- function(...) gaussian_process(..., scale = 1, variance = 2, noise = 1, fit_iterations = 0)
models <- list(held(y, b[, 1]), held(y, b, trend = "linear"), nystrom_ridge(y, b[, 1], scale = 1))
for (model in models) {
  read <- again(model)
  expect_identical(class(read), class(model))
  expect_identical(predict(read, x), predict(model, x))
  expect_identical(read[c("parameters", "coefficients")], model[c("parameters", "coefficients")])
}
first_lines <- vapply(models, function(model) rawToChar(kreduce_bytes(model)[1:15]), "")
expect_equal(first_lines[1:2], paste("kreduce model", 1:2))
expect_equal(predict(again(models[[2]]), x, se.fit = TRUE), predict(models[[2]], x, se.fit = TRUE))

for (object in list(product, index, model)) {
  bytes <- kreduce_bytes(object)
  expect_error(kreduce_read(head(bytes, -5)), class = "kreduce_format_error")
  expect_error(kreduce_read(replace(bytes, 50, as.raw(1))), class = "kreduce_format_error")
}
expect_error(kreduce_read(raw()), class = "kreduce_format_error")
expect_error(kreduce_read(tempfile()), "no file")
expect_error(kreduce_bytes(Vi(x)), "a fitted model or a keops_kernel")
