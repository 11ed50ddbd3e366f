# What every installation must do: a reduction, and a fit of a Gaussian process.
library(kreduce)

x <- 0:199 * 0.03
y <- sin(x) + c(0.1, -0.1)
op <- keops_kernel("Exp(-SqDist(x,y)) * b", c("x=Vi(1)", "y=Vj(1)", "b=Vj(1)"))
stopifnot(abs(op(list(x, x, y)) - exp(-outer(x, x, "-")^2) %*% y) < 1e-10)

model <- gaussian_process(y ~ x, data.frame(x, y))
inner <- data.frame(x = x[11:190])
stopifnot(length(predict(model, inner)) == 180, abs(predict(model, inner) - sin(inner$x)) < 0.03)

mapping <- grep("/libkreduce.so", readLines("/proc/self/maps"), fixed = TRUE, value = TRUE)[1]
cat("kreduce", format(packageVersion("kreduce")), "works in", R.version.string, "\n")
cat("library:", sub("^[^/]*", "", mapping), "\n")
