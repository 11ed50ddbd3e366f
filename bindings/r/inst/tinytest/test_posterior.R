# Intervals, joint covariances, draws, weights and trends, beside dense algebra and lm.
source("dense.R", local = TRUE)

w <- b[, 1]
held <- function(..., noise = 0.1) {
  gaussian_process(..., scale = 1, variance = 2, noise = noise, fixed = TRUE, standardize = FALSE)
}
posterior <- function(at, noise) {
  cross <- 2 * dense_matern52(at, y, 1)
  gain <- t(solve(2 * dense_matern52(y, y, 1) + diag(noise, 11), t(cross)))
  list(fit = c(gain %*% w), covariance = 2 * dense_matern52(at, at, 1) - gain %*% t(cross))
}
band <- function(exact, noise, level = 0.95) {
  half <- stats::qnorm((1 + level) / 2) * sqrt(diag(exact$covariance) + noise)
  cbind(fit = exact$fit, lwr = exact$fit - half, upr = exact$fit + half)
}

model <- held(y, w)
exact <- posterior(x, 0.1)
expect_equal(predict(model, x, covariance = TRUE), exact)
expect_equal(predict(model, x, interval = "conf", level = 0.8), band(exact, 0, 0.8))
expect_equal(
  predict(model, x, se.fit = TRUE, interval = "prediction"),
  list(fit = band(exact, 0.1), se.fit = sqrt(diag(exact$covariance)))
)
noisy <- predict(model, x, TRUE, "prediction", covariance = TRUE, include_noise = TRUE)
expect_equal(noisy$fit, band(exact, 0.1))
expect_equal(noisy$covariance, exact$covariance + diag(0.1, 7))
expect_equal(noisy$se.fit^2, diag(noisy$covariance))
holed <- predict(model, replace(x, 2, NA), interval = "prediction", covariance = TRUE)
expect_equal(holed$fit[-2, ], band(exact, 0.1)[-2, ])
expect_equal(is.na(holed$covariance), outer(1:7 == 2, 1:7 == 2, "|"))
expect_equal(dim(predict(model, x[0, ], interval = "prediction")), c(0, 3))
both <- predict(held(y, cbind(p = b[, 2], q = w)), x, interval = "prediction", covariance = TRUE)
expect_equal(both$fit[, , "q"], band(exact, 0.1))
expect_equal(both$covariance[, , "q"], exact$covariance)

# Draws have the posterior's moments, and follow R's generator.
for (with_noise in c(TRUE, FALSE)) {
  draws <- as.matrix(simulate(model, 2000, seed = 1, x, include_noise = with_noise))
  wanted <- exact$covariance + diag(0.1 * with_noise, 7)
  expect_true(max(abs(rowMeans(draws) - exact$fit) / sqrt(diag(wanted) / 2000)) < 4)
  expect_true(max(abs(stats::cov(t(draws)) - wanted)) < 0.12 * max(wanted))
}
state <- .Random.seed
expect_identical(simulate(model, 2, seed = 3), simulate(model, 2, seed = 3))
expect_identical(.Random.seed, state)
expect_false(identical(simulate(model)$sim_1, simulate(model)$sim_1))
expect_equal(dim(simulate(held(y, b), 3)$sim_3), c(11, 2))

# Known noises. A new observation gets their mean.
known <- 1:11 / 20
model <- held(y, w, noise = known)
expect_equal(predict(model, interval = "prediction"), band(posterior(y, known), known))
expect_equal(predict(model, x, interval = "prediction"), band(posterior(x, known), mean(known)))
expect_equal(held(w ~ y, noise = known, subset = -1)$noise, known[-1])

# A weight divides the noise, and a weight of 0 leaves a point out.
model <- held(rbind(y, 5), c(w, 9), weights = c(1:11, 0))
exact <- posterior(x, 0.1 / 1:11)
expect_equal(predict(model, x, interval = "prediction"), band(exact, 0.1))
expect_equal(predict(model, x, interval = "prediction", weights = 1:7), band(exact, 0.1 / 1:7))
expect_equal(c(nobs(model), sigma(model)^2), c(11, 0.1))
expect_equal(fitted(model), predict(model, rbind(y, 5)))
ridge <- function(...) predict(nystrom_ridge(..., scale = 1, penalty = 0.01, centers = y[1:5, ]), x)
copies <- rep(1:11, 0:10)
expect_equal(ridge(y, w, weights = 0:10), ridge(y[copies, ], w[copies]), tolerance = 1e-6)

# With a trend and no kernel to speak of, the model is lm's, and its likelihood the restricted one.
data <- transform(cars, trust = rep(c(1, 4), 25), group = factor(rep(1:5, each = 10) %% 3))
linear <- stats::lm(dist ~ speed + group, data, weights = trust)
model <- gaussian_process(
  dist ~ speed + group, data, weights = trust, trend = "linear", scale = 1, variance = 1e-9,
  fixed = TRUE
)
expect_equal(sigma(model), sigma(linear), tolerance = 1e-3)
for (generic in list(fitted, deviance, stats::weights, function(m) residuals(m, "pearson"))) {
  expect_equal(generic(model), generic(linear), tolerance = 1e-6)
}
expect_equal(coef(summary(model))["speed", 1:2], coef(summary(linear))["speed", 1:2], 1e-3)
expect_equal(summary(model)$r.squared, summary(linear)$r.squared, tolerance = 1e-6)
shown <- c("df", "nobs")
expect_equal(attributes(logLik(model))[shown], attributes(logLik(linear, REML = TRUE))[shown])
errors <- function(m) unname(predict(m, data[1:3, ], se.fit = TRUE)$se.fit)
expect_equal(errors(model), errors(linear), tolerance = 1e-3)
expect_stdout(print(summary(model)), "restricted log likelihood")

model <- gaussian_process(dist ~ 1 + speed, data, weights = trust, scale = 1, variance = 1e-9,
                          fixed = TRUE, standardize = FALSE)
linear <- stats::lm(dist ~ 0, data, weights = trust)
expect_equal(c(AIC(model), BIC(model)), c(AIC(linear), BIC(linear)), tolerance = 1e-6)

ridge <- nystrom_ridge(y, w, scale = 1)
for (generic in list(logLik, simulate, function(m) predict(m, x, interval = "confidence"))) {
  expect_error(generic(ridge), "gaussian_process", class = "kreduce_unsupported_error")
}
expect_error(predict(model, interval = "tolerance"), "interval must be")
expect_error(predict(model, interval = "confidence", level = 95), "level must be")
expect_error(held(y, w, weights = 1:10), "weights has 10 values, but there are 11 rows")
expect_error(held(y, w, weights = c(1, -1, 1:9)), "negative in row 2")
expect_error(held(y, w, weights = 1:11, noise = known), "not both")
