# R's part of the suite. check.py describes it.
library(kreduce, warn.conflicts = FALSE)

numbers <- function(file) readBin(file, "double", file.size(file) / 8)
x <- matrix(numbers("x.bin"), ncol = 2, byrow = TRUE)
y <- numbers("y.bin")
new <- matrix(numbers("new.bin"), ncol = 2, byrow = TRUE)

write_all <- function() {
  kernel <- kernel_matern(nu = 1.5, columns = 1) +
    kernel_gaussian(columns = 2) * kernel_periodic(period = 3, columns = 2)
  kreduce_write(gaussian_process(x, y, kernel = kernel, trend = "linear", seed = 1), "r.composite")
  kreduce_write(gaussian_process(x, y, seed = 1), "r.default")
  kreduce_write(nystrom_ridge(x, y, centers = 40, seed = 1), "r.ridge")
  aliases <- c("x=Vi(2)", "y=Vj(2)", "b=Vj(1)", "g=Pm(1)")
  kreduce_write(keops_kernel("Sum_Reduction(Exp(-g * SqDist(x, y)) * b, 1)", aliases), "r.plan")
}

read_all <- function(writer) {
  saved <- function(name) kreduce_read(paste0(writer, ".", name))
  posterior <- function(name) predict(saved(name), new, se.fit = TRUE)[c("fit", "se.fit")]
  results <- list(
    posterior("composite"), posterior("default"), predict(saved("ridge"), new),
    saved("plan")(list(new, x, y, 0.5))
  )
  writeBin(unlist(results, use.names = FALSE), paste0("r-", writer, ".bin"))
}

for (job in commandArgs(TRUE)) if (job == "write") write_all() else read_all(job)
