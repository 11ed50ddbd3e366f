# What a small call costs from R: a Gaussian product on 10 x 10 points, built anew each time.
# Usage: Rscript small_calls.R [calls]. Prints the best of 5 rounds.
library(kreduce, warn.conflicts = FALSE)

arguments <- commandArgs(trailingOnly = TRUE)
calls <- if (length(arguments) > 0) as.integer(arguments[1]) else 1000

x <- matrix(runif(30), 10)
y <- matrix(runif(30), 10)
b <- runif(10)
op <- keops_kernel("Exp(-g * SqDist(x, y)) * b", c("x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"))
built <- exp(-sum((Vi(x) - Vj(y))^2) / 2)
cases <- list(
  "From operators" = function() exp(-sum((Vi(x) - Vj(y))^2) / 2) %*% b,
  "From kernel_matrix" = function() kernel_matrix("gaussian", x, y) %*% b,
  "A tensor that is already built" = function() built %*% b,
  "A keops_kernel" = function() op(list(x, y, b, 0.5))
)

cat("| A Gaussian product on 10 x 10 points | ms (target 0.5) |\n|---|---|\n")
for (name in names(cases)) {
  run <- cases[[name]]
  stopifnot(all.equal(run(), op(list(x, y, b, 0.5))))
  ms <- min(replicate(5, {
    start <- Sys.time()
    for (call in seq_len(calls)) run()
    1000 * as.double(Sys.time() - start, units = "secs") / calls
  }))
  cat(sprintf("| %s | %.3f%s |\n", name, ms, if (ms > 0.5) ", MISSED" else ""))
}
