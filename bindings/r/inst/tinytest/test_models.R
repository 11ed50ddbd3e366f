# Models with their defaults, and R's generics.
source("dense.R", local = TRUE)

r_squared <- function(found, truth) 1 - sum((found - truth)^2) / sum((truth - mean(truth))^2)

# Raw units: metres, and targets far from 0 whose noise has variance 25.
metres <- stats::runif(200, 0, 5000)
truth <- 3000 + 100 * sin(metres / 800)
noisy <- truth + stats::rnorm(200, sd = 5)
model <- gaussian_process(metres, noisy)
expect_true(r_squared(fitted(model), truth) > 0.995 && abs(sigma(model) - 5) < 1)
expect_equal(model$kernel, "matern52")
known <- gaussian_process(metres, noisy, noise = 25, fixed = "noise")
expect_true(r_squared(fitted(known), truth) > 0.995)
expect_true(r_squared(fitted(nystrom_ridge(metres, noisy)), truth) > 0.995)
line <- gaussian_process(1:10, 3 * 1:10, "linear")
expect_equal(predict(line, c(1, 10)), c(3, 30), tolerance = 1e-3)
square_law <- gaussian_process(1:10, (1:10)^2, "polynomial")
expect_equal(predict(square_law, c(1, 10)), c(1, 100), tolerance = 0.01)

held_out <- seq_len(506) %% 5 == 0
boston <- nystrom_ridge(medv ~ ., MASS::Boston[!held_out, ])
expect_true(r_squared(predict(boston, MASS::Boston[held_out, ]), MASS::Boston$medv[held_out]) > 0.8)

# The coefficients reproduce the predictions, also where float32 cannot hold them.
smooth <- gaussian_process(metres, truth, "gaussian", precision = "float32")
for (fit in list(model, smooth, boston)) {
  centers <- model_arrays(fit)$points
  asked <- centers[1:20, , drop = FALSE] * 1.01
  k <- kernel_matrix(fit$kernel, asked, centers, fit$parameters$scale)
  found <- fit$intercept + c(fit$parameters$variance, 1)[1] * k %*% coef(fit)
  colnames(asked) <- fit$features
  expect_equal(c(found), unname(predict(fit, asked)), tolerance = 1e-6)
}

# set.seed governs the default seed.
drawn <- function(state, ...) {
  set.seed(state)
  model_arrays(nystrom_ridge(metres, noisy, scale = 500, penalty = 1e-3, centers = 5, ...))$points
}
expect_identical(drawn(1), drawn(1))
expect_false(identical(drawn(1), drawn(2)))
expect_identical(drawn(1, seed = 3), drawn(2, seed = 3))

# The generics answer as they do for lm.
air <- airquality[1:40, ]
for (fit in list(gaussian_process, nystrom_ridge)) {
  for (action in list(stats::na.omit, stats::na.exclude)) {
    model <- fit(Ozone ~ Wind + Temp, air, na.action = action)
    linear <- stats::lm(Ozone ~ Wind + Temp, air, na.action = action)
    expect_equal(fitted(model) + residuals(model), fitted(linear) + residuals(linear))
    expect_equal(predict(model), fitted(model))
    expect_equal(model$fitted.values, predict(model, air[!is.na(air$Ozone), ]))
    gaps <- transform(air[9:4, ], Wind = replace(Wind, 2, NA))
    names_from <- function(m) names(predict(m, gaps, na.action = action))
    expect_equal(names_from(model), names_from(linear))
    expect_equal(deviance(model), sum(residuals(model)^2, na.rm = TRUE))
    for (generic in list(nobs, stats::na.action, case.names, stats::formula, stats::weights)) {
      expect_equal(generic(model), generic(linear))
    }
  }
  expect_equal(variable.names(model), c("Wind", "Temp"))
  expect_equal(stats::model.matrix(model), stats::model.matrix(linear)[, -1])
  expect_equal(variable.names(stats::update(model, . ~ . - Temp)), "Wind")
  expect_error(df.residual(model), class = "kreduce_unsupported_error")

  several <- fit(y, cbind(p = b[, 1], q = 9 * b[, 2]))
  expect_equal(fitted(several) + residuals(several), cbind(p = b[, 1], q = 9 * b[, 2]))
  expect_equal(deviance(several), colSums(residuals(several)^2))
}
expect_error(sigma(several), class = "kreduce_unsupported_error")

previous <- options(na.action = "na.exclude")
model <- gaussian_process(Ozone ~ Wind, air, noise = 1:40, fixed = "noise")
options(previous)
expect_equal(model$noise, which(!is.na(air$Ozone)))
expect_equal(which(is.na(predict(model, se.fit = TRUE)$se.fit)), which(is.na(fitted(linear))))

# A point with NA needs no weight, and one that is left out takes its weight along.
band <- function(...) predict(model, interval = "prediction", ...)
expected <- band(gaps[-2, ], weights = ~Wind)
expect_equal(rownames(expected), rownames(gaps)[-2])
expect_equal(band(gaps, weights = ~Wind)[-2, ], expected)
expect_equal(band(gaps, weights = ~Wind, na.action = stats::na.omit), expected)
expect_identical(attributes(stats::formula(model)), attributes(Ozone ~ Wind))

# Values that multiply the same term count once. The noise and the mean are two more.
freedom <- function(...) attr(logLik(gaussian_process(dist ~ speed, cars[1:15, ], ...)), "df") - 2
expect_equal(freedom("linear"), 1)
expect_equal(freedom("linear", scale = 1, fixed = "scale"), 1)
expect_equal(freedom("polynomial"), 2)
expect_equal(freedom(kernel_polynomial(offset = 1, fixed = "offset")), 2)
expect_equal(freedom(kernel_matern() * kernel_linear()), 2)
expect_equal(freedom(kernel_matern() + kernel_linear()), 3)
