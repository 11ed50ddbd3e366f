# Columns are matched by name wherever both sides have names.
source("dense.R", local = TRUE)

colnames(x) <- colnames(y) <- c("a", "b", "c")
shuffled <- y[, c(3, 1, 2)]
scale <- c(a = 0.5, b = 1, c = 2)
w <- b[, 1]

# Kernel matrices.
dense <- dense_matern52(x, y, scale)
entries <- function(...) as.matrix(kernel_matrix("matern52", ...))
expect_equal(entries(x, shuffled, rev(scale)), dense)
expect_equal(entries(data.frame(x), data.frame(note = "", shuffled), rev(scale)), dense)
expect_equal(entries(Vi(x), Vj(shuffled), Pm(rev(scale))), dense)
expect_equal(entries(unname(x), y, data.frame(t(rev(scale)))), dense)
expect_equal(entries(x, `colnames<-`(y, c("p", "q", "r")), unname(scale)), dense)
expect_equal(entries(x, y, c("50%" = 2)), dense_matern52(x, y, 2))
periodic <- function(period) as.matrix(kernel_matrix("periodic", x, y, period = period))
expect_equal(periodic(rev(scale)), periodic(unname(scale)))
expect_error(entries(x, `colnames<-`(y, c("b", "c", "d"))), "y has no column a")
expect_error(entries(x, y, c(a = 1, b = 2, d = 3)), "scale has no column c")
expect_error(entries(x, y, c(a = 1)), "scale has no column b, c")
expect_error(entries(w, w, 1:3), "scale has 3 values", class = "kreduce_shape_error")

# Lazy tensors and kernels. A gradient has the columns of its own variable.
y_j <- Vj(shuffled)
scaled <- dense_sqdist(t(t(x) / scale), t(t(y) / scale))
expect_equal(as.matrix(sum(((Vi(x) - y_j) / rev(scale))^2)), scaled)
expect_equal(as.matrix(Vi(x) | y_j), x %*% t(y))
expect_equal(as.array(concat(Vi(x), y_j))[1, , 4:6], unname(shuffled))
expect_equal(grad(Vi(x) | y_j, rep(1, 7), "Sum", y_j, "j")[1, ], unname(colSums(x)[c(3, 1, 2)]))
expect_equal(product(list(x, data.frame(shuffled), b, 0.5)), gaussian %*% b)
expect_equal(product(list(t(x), t(shuffled), t(b), 0.5), inner_dim = "row"), gaussian %*% b)
expect_error(keops_grad(product, "y")(list(x, shuffled, b, 0.5, x[, 1:2])), "another order")
grid <- function(y) ranges_arrays(ranges_from_grid(x, y, 0.2, 0.2)$ranges)
expect_equal(grid(shuffled), grid(y))

# Models.
ridge <- function(...) predict(nystrom_ridge(..., penalty = 1e-3), quakes[31:40, ])
in_order <- ridge(depth ~ long + lat, quakes, scale = 3:4, centers = unname(quakes[1:30, 2:1]))
expect_true(all(abs(in_order - quakes$depth[31:40]) < 250))
some <- quakes[1:30, ]
named <- c(lat = 4L, long = 3L)
expect_equal(ridge(depth ~ long + lat, quakes, scale = named, centers = some[1:2]), in_order)
expect_equal(ridge(quakes[2:1], quakes$depth, scale = named, centers = some), in_order)
expect_equal(ridge(depth ~ I(2 * long) + lat, quakes, scale = c(6, 4), centers = some), in_order)
made_up <- stats::setNames(quakes[1:30, 2:1], c("Var1", "Var2"))
expect_equal(ridge(depth ~ long + lat, quakes, scale = 3:4, centers = made_up), in_order)
expect_error(ridge(depth ~ long + lat, quakes, centers = quakes[1:30, 4:5]), "no column long, lat")

held <- function(...) gaussian_process(..., variance = 2, noise = 0.1, fit_iterations = 0)
model <- held(y, w, "periodic", scale = 1, parameters = list(period = rev(scale)))
expect_equal(model$parameters$period, scale)
slopes <- function(scale) {
  gp_likelihood(y, w, scale = scale, variance = 2, noise = 0.1, gradient = TRUE)$gradient$scale
}
expect_equal(slopes(rev(scale)), rev(slopes(scale)))
expect_equal(unname(slopes(scale)), slopes(unname(scale)))

# New data.
nested <- data.frame(a = y[, 1], m = I(y[, 2:3]))
model <- held(nested, w, scale = scale[[2]])
expect_equal(predict(model, nested[2:1]), predict(model))
expect_error(predict(held(cbind(a = w, y[, 2]), w), cbind(w + 1, a = w)), "another order")
expect_error(predict(held(y, w), cbind(y, a = 0)), "column a twice")
model <- nystrom_ridge(w ~ y, scale = rev(scale), centers = shuffled[1:5, ])
expected <- predict(nystrom_ridge(y, w, scale = scale, centers = y[1:5, ]), x)
expect_equal(unname(predict(model, list(y = x[, 3:1]))), expected)
spaced <- data.frame("a b" = y[, 1], c = y[, 3], w = w, check.names = FALSE)
expect_equal(held(w ~ ., spaced, scale = c(c = 2, "a b" = 1))$parameters$scale, c("a b" = 1, c = 2))
u <- y[, 1]
v <- y[, 2]
expect_error(predict(held(w ~ u), data.frame(z = v)), "no column u")
expect_error(predict(held(w ~ I(u * v)), data.frame(u = u + 1)), "no column v")
