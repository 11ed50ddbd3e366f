# The call of large_call.c, from R. Its time includes allocating the result.
# Usage: Rscript large_call.R [n [float32|float64]]. Prints the best of 5 warm times, in seconds.
library(kreduce)

arguments <- commandArgs(trailingOnly = TRUE)
n <- if (length(arguments) > 0) as.integer(arguments[1]) else 30000
precision <- if (length(arguments) > 1) arguments[2] else "float32"

points <- function(dim, seed) outer(seq_len(n), sqrt(seed + seq_len(dim))) %% 1
input <- list(x = points(3, 4), y = points(3, 9), b = points(1, 1))
op <- keops_kernel("Exp(-SqDist(x, y)) * b", c("x=Vi(3)", "y=Vj(3)", "b=Vj(1)"))

seconds <- replicate(6, {
  start <- Sys.time()
  op(input, precision = precision, prune = FALSE)
  as.double(Sys.time() - start, units = "secs")
})
cat(sprintf("%.6f\n", min(seconds[-1])))
