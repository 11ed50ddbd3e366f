# Saves objects as users make them, with what this release of the package says of them. It uses only
# what release 0.1.0 has. Usage: Rscript release_objects.R FILE.rds
library(kreduce)

set.seed(1)
air <- transform(airquality[1:30, ], calm = Wind < 9)
asked <- transform(airquality[31:35, ], calm = Wind < 9)
known <- na.omit(air)
own <- keops_kernel("v / (1 + g * SqDist(x, y))", c("x=Vi(2)", "y=Vj(2)", "v=Pm(1)", "g=Pm(1)"))
places <- known[c("Wind", "Temp")]
models <- list(
  formula = gaussian_process(Ozone ~ log(Wind) + poly(Temp, 2) + calm, air, per_coordinate = TRUE),
  targets = gaussian_process(places, known[c("Ozone", "Solar.R")], "gaussian"),
  noises = gaussian_process(places, known$Ozone, noise = known$Day / 100),
  single = gaussian_process(places, known$Ozone, precision = "float32"),
  own = gaussian_process(places, known$Ozone, own, parameters = list(v = 1, g = 0.1)),
  ridge = nystrom_ridge(Ozone ~ Wind + Temp, air, scale = 9, centers = 8, standardize = TRUE)
)
answers <- lapply(models, function(model) {
  if (inherits(model, "kreduce_nystrom")) return(list(predict(model, asked)))
  list(predict(model, asked, se.fit = TRUE), predict(model), logLik(model))
})

x <- as.matrix(places)
ranges <- ranges_from_groups(sort(known$Day %/% 10))
others <- list(
  gradient = keops_grad(own, "g"), ranges = ranges,
  nearest = keops_kernel("SqDist(x, y)", c("x=Vi(2)", "y=Vj(2)"), "ArgKMin", k = 2),
  tensor = lazy_options(kernel_matrix("matern32", x, scale = c(3, 9)), ranges = ranges)
)
use <- quote(list(
  gradient(list(x, x, 1, 0.1, x[, 1])), nearest(list(x, x), ranges = ranges), tensor %*% x[, 2],
  solve(tensor, x[, 1], alpha = 1, tolerance = 1e-12)
))
saved <- list(
  models = models, asked = asked, known = known, answers = answers, others = c(others, list(x = x)),
  use = use, results = eval(use, others)
)
saveRDS(saved, commandArgs(trailingOnly = TRUE))
