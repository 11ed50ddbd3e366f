# Model formulas, and predictors that are not plain numbers.
source("dense.R", local = TRUE)

# Raw units of all kinds, with defaults.
start <- as.POSIXct("2024-03-30 12:00", tz = "Europe/Paris")
survey <- function(n) {
  data <- data.frame(
    metres = stats::runif(n, 4e5, 5e5), depth = stats::runif(n),
    time = start + stats::runif(n, 0, 3e5), soil = sample(c("clay", "sand", "loam"), n, TRUE),
    wet = stats::runif(n) < 0.5
  )
  effects <- sin(data$metres / 2e4) + 2 * data$depth^2 + cos(as.double(data$time - start, "days"))
  data$truth <- 500 + effects + 2 * (data$soil == "sand") - data$wet
  transform(data, z = data$truth + stats::rnorm(n, sd = 0.1))
}
known <- survey(150)
asked <- survey(40)
formula <- z ~ metres + depth + time + soil + wet
for (fit in list(nystrom_ridge, gaussian_process)) {
  model <- fit(formula, known)
  means <- predict(model, asked)
  expect_true(sqrt(mean((means - asked$truth)^2)) < 0.25 * stats::sd(asked$truth))
  other <- transform(asked, soil = factor(soil, c("sand", "peat", "loam", "clay")))[7:1]
  attr(other$time, "tzone") <- "Asia/Tokyo"
  expect_equal(predict(model, other), means)
  other$time <- as.POSIXlt(other$time, tz = "America/Lima")
  expect_equal(predict(model, other), means)
  expect_equal(predict(model, rbind(asked, NA), na.action = stats::na.omit), means)
  expect_equal(predict(model, asked[3, ]), means[3])
  expect_equal(predict(kreduce_read(kreduce_bytes(model)), model.matrix(model)), predict(model))
  expect_equal(predict(model, within(asked, soil[2] <- NA)), replace(means, 2, NA))
  expect_error(predict(model, transform(asked, soil = "peat")), "factor soil has new level peat")
  expect_error(predict(model, transform(asked, time = as.Date(time))), "time must be POSIXct")
  expect_error(predict(model, transform(asked, time = 1)), "time must be POSIXct")
  expect_stdout(print(summary(model)), "time in secs")
}
expect_equal(variable.names(model)[4:7], c("soilclay", "soilloam", "soilsand", "wet"))
expect_equal(attr(logLik(model), "df"), 10)
expect_equal(length(gaussian_process(depth ~ long + lat, quakes[1:30, ])$parameters$scale), 1)

# A data frame is coded as a formula's variables are. Lengths on times may be durations.
held <- function(...) gaussian_process(..., variance = 2, noise = 0.1, fixed = TRUE)
day <- as.difftime(24, units = "hours")
scales <- list(soil = 2, time = day, depth = 0.5)
coded <- with(known, cbind(depth, time, outer(soil, c("clay", "loam", "sand"), "==")))
plain <- predict(held(unname(coded), known$z, scale = c(0.5, 86400, 2, 2, 2)))
named <- stats::setNames(plain, 1:150)
expect_equal(predict(held(z ~ depth + time + soil, known, scale = scales), known), named)
expect_equal(predict(held(known[2:4], known$z, scale = scales), known), plain)
ridge <- function(...) predict(nystrom_ridge(..., scale = scales, centers = known[1:9, ]), asked)
expect_equal(unname(ridge(z ~ depth + time + soil, known)), ridge(known[2:4], known$z))
days <- c(0, 1, 3, 4, 9, 10)
means <- predict(held(days, b[1:6, 1], scale = 1), 2:3)
as_date <- function(days) as.Date("2020-01-01") + days
expect_equal(predict(held(as_date(days), b[1:6, 1], scale = day), as_date(2:3)), means)
waits <- held(as.difftime(days, units = "days"), b[1:6, 1], scale = 1)
expect_equal(predict(waits, 2:3 * day), means)
grades <- ordered(days, 0:10)
expect_equal(predict(held(grades, b[1:6, 1], scale = 1), c("2", "3")), means)
expect_error(held(days, b[1:6, 1], scale = day), "cannot be a duration")
expect_error(gaussian_process(time ~ depth, known), "response holds dates or times")

by_soil <- kernel_gaussian(1, columns = "soil") * kernel_periodic(1, 1, day, columns = "time")
model <- gaussian_process(z ~ time + soil, known, by_soil, noise = 0.1, fixed = TRUE)
expect_equal(model$parameters$periodic_period, 86400)
later <- transform(asked, time = time + 7 * day)
expect_equal(predict(model, later), predict(model, asked), tolerance = 1e-6)

# The arguments of lm.
air <- transform(airquality[1:70, ], Month = factor(Month), trust = Day %% 3, id = paste(1:70))
for (fit in list(gaussian_process, nystrom_ridge)) {
  model <- fit(
    data = air, formula = Ozone ~ Wind + Month, subset = Month != 7 & Solar.R > 30,
    weights = trust, na.action = stats::na.exclude, scale = 5
  )
  linear <- stats::lm(
    Ozone ~ Wind + Month, air, Month != 7 & Solar.R > 30, trust, stats::na.exclude
  )
  expect_equal(fitted(model) + residuals(model), fitted(linear) + residuals(linear))
  for (generic in list(nobs, stats::na.action, stats::weights)) {
    expect_equal(generic(model), generic(linear))
  }
  expect_equal(stats::model.frame(model), stats::model.frame(linear), check.attributes = FALSE)
  expect_error(predict(model, air), "new level 7")

  model <- air |> fit(formula = Ozone ~ Wind, scale = 5, seed = 1)
  expect_equal(predict(fit("Ozone ~ Wind", air, scale = 5, seed = 1)), predict(model))
  expect_equal(nobs(stats::update(model, subset = Day < 5)), sum(!is.na(air$Ozone[air$Day < 5])))
  expect_equal(stats::update(model, kernel = "laplacian")$kernel, "laplacian")
  everything <- fit(Ozone ~ . - id, air[c("Ozone", "Wind", "id")], scale = 5, seed = 1)
  windy <- data.frame(Wind = 9, id = "new")
  expect_equal(predict(everything, windy), predict(model, windy))

  broken <- transform(air, Wind = replace(Wind, 12, Inf))
  expect_error(fit(Ozone ~ Temp + Wind, broken), "Inf in row 12 and column Wind")
  expect_error(predict(model, data.frame(Wind = c(NA, 1, Inf))), "newdata has Inf in row 3")
  expect_error(fit(Ozone ~ Wind, air, na.action = stats::na.fail), "missing values")
  expect_error(fit(Ozone ~ Wind, air, subset = Day > 40), "no row is left")
}
model <- held(Ozone ~ Wind, air, scale = 5, na.action = stats::na.exclude)
linear <- stats::lm(Ozone ~ Wind, air, na.action = stats::na.exclude)
expect_equal(is.na(simulate(model, 2))[, "sim_2"], is.na(fitted(linear)))
expect_equal(is.na(predict(model, interval = "prediction")[, "upr"]), is.na(fitted(linear)))
errors <- transform(air, error = Day / 10)
model <- gaussian_process(Ozone ~ Wind, errors, noise = error^2, fixed = "noise", subset = Day > 9)
expect_equal(model$noise, with(errors, error[Day > 9 & !is.na(Ozone)]^2))
local <- list(Wind = 2)
formula <- stats::as.formula("Ozone ~ Wind", baseenv())
expect_equal(gaussian_process(formula, air, noise = local$Wind, fixed = TRUE)$noise, 2)

# Each panel of a plot is a page, and has the axes of the data.
pages <- 0
setHook("plot.new", function() pages <<- pages + 1)
grDevices::pdf(NULL)
plot(held(z ~ time, known, scale = day), main = "Any title")
expect_equal(graphics::par("usr")[1:2], grDevices::extendrange(c(coded[, 2]), f = 0.04))
plot(nystrom_ridge(z ~ depth + time, known, scale = c(1, 1e5)), which = 3)
plot(held(y, cbind(p = b[, 1], q = b[, 2]), scale = 1), target = "q")
expect_equal(pages, 6)
invisible(grDevices::dev.off())
setHook("plot.new", NULL, "replace")
