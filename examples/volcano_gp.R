# Rebuilds the Maunga Whau volcano from noisy heights with a Gaussian process, beside plain R.
# Usage: Rscript volcano_gp.R [picture.png [number of heights, up to 5307]]
library(kreduce)

arguments <- commandArgs(trailingOnly = TRUE)
picture <- if (length(arguments) > 0) arguments[1] else "volcano_gp.png"
n <- if (length(arguments) > 1) as.integer(arguments[2]) else 3000

set.seed(1)
map <- data.frame(north = 10 * c(row(volcano)), west = 10 * c(col(volcano)), height = c(volcano))
survey <- map[sample(nrow(map), n), ]
survey$height <- survey$height + rnorm(n, sd = 2)

timed <- function(label, expression) {
  cat(sprintf("%-52s %7.3f s\n", label, system.time(expression)[["elapsed"]]))
  invisible(expression)
}

model <- timed(
  "kreduce: search for the scale, variance and noise",
  gaussian_process(height ~ north + west, survey)
)
scale <- model$parameters$scale
variance <- model$parameters$variance

# Both sides then do the same job: solve for the weights at those values, and predict the map.
ours <- timed("kreduce: solve and predict", {
  weights <- solve(
    variance * kernel_matrix("matern52", survey[1:2], scale = scale),
    survey$height - mean(survey$height), alpha = model$noise, tolerance = 1e-8
  )
  cross <- variance * kernel_matrix("matern52", map[1:2], survey[1:2], scale = scale)
  mean(survey$height) + cross %*% weights
})

matern52 <- function(a, b) {
  r <- sqrt(5 * (outer(a$north, b$north, "-")^2 + outer(a$west, b$west, "-")^2)) / scale
  variance * (1 + r + r^2 / 3) * exp(-r)
}
plain <- timed("plain R: solve and predict, with dense matrices", {
  root <- chol(matern52(survey, survey) + diag(model$noise, n))
  weights <- backsolve(root, backsolve(root, survey$height - mean(survey$height), transpose = TRUE))
  mean(survey$height) + matern52(map, survey) %*% weights
})

heights <- predict(model, map)
stopifnot(max(abs(ours - plain)) < 1e-3, max(abs(heights - plain)) < 0.1)
print(model)
error <- sqrt(mean((heights - map$height)^2))
cat(sprintf("Root mean square error: %.2f m, from heights with 2 m of noise\n", error))

png(picture, width = 1200, height = 480)
par(mfrow = c(1, 2), mar = c(1, 1, 3, 1))
levels <- seq(80, 210, by = 5)
draw <- function(title) {
  plot(map[1:2], type = "n", asp = 1, axes = FALSE, xlab = "", ylab = "", main = title)
}
shades <- terrain.colors(length(levels) - 1)
draw(sprintf("%d noisy heights", n))
points(survey[1:2], pch = 15, col = shades[cut(survey$height, levels)])
draw("Gaussian process")
surface <- list(x = unique(map$north), y = unique(map$west), z = matrix(heights, nrow(volcano)))
image(surface, col = shades, breaks = levels, add = TRUE)
contour(surface, add = TRUE)
invisible(dev.off())
cat("Wrote", picture, "\n")
