source("dense.R", local = TRUE)

settings <- kreduce_settings()[c("threads", "cache_dir")]
x_i <- LazyTensor(x, index = "i")
y_j <- LazyTensor(y, "j", is_complex = FALSE)
d_ij <- sum((x_i - y_j)^2)

# Options.
rkeops_use_float32()
expect_false(isTRUE(all.equal(product(list(x, y, b, 0.5)), gaussian %*% b, tolerance = 1e-12)))
rkeops_use_float64()
expect_equal(product(list(x, y, b, 0.5)), gaussian %*% b, tolerance = 1e-12)
rkeops_use_cpu(ncore = 1)
rkeops_disable_verbosity()
expect_equal(kreduce_settings()$threads, "1")
expect_equal(
  get_rkeops_options(c("backend", "precision", "verbosity")),
  list(backend = "CPU", precision = "float64", verbosity = 0)
)
if (length(kreduce_gpus()) == 0) expect_warning(rkeops_use_gpu(), "stay on the CPU")
folder <- tempfile()
dir.create(folder)
writeLines("kept", file.path(folder, "notes"))
expect_message(set_rkeops_cache_dir(folder), basename(folder))
expect_equal(stat_rkeops_cache_dir(verbose = FALSE), "5 bytes")
expect_error(set_rkeops_options(list(backend = "TPU")), "backend")
expect_error(set_rkeops_options(list(formula_only = TRUE)), class = "kreduce_unsupported_error")
set_rkeops_options()
expect_null(getOption("kreduce.precision"))
kreduce_settings(settings)
expect_true(check_rkeops(FALSE))

# The first index comes with a note, and no later one does.
options(kreduce.rkeops_notes = NULL)
assign("noted_indices", FALSE, envir = kreduce:::memory) # another file may have had the note
expect_message(nearest <- argmin(d_ij, "j"), "from 1")
expect_silent(again <- argmin_reduction(d_ij, "j"))
expect_identical(again, nearest)
expect_message(keops_grad(product, 1), "position 1 is x, .* In rkeops it is y")
expect_message(keops_grad(product, 2), "position 2 is y, .* In rkeops it is b")
options(kreduce.rkeops_notes = FALSE)
expect_equal(capture.output(slope <- keops_grad(product, 1), type = "message"), character())

for (name in c("sum", "min", "max", "argmax", "min_argmin", "max_argmax", "logsumexp")) {
  expect_identical(get(paste0(name, "_reduction"))(d_ij, "j"), get(name)(d_ij, "j"), info = name)
}
for (name in c("Kmin", "argKmin", "Kmin_argKmin")) {
  expect_identical(get(paste0(name, "_reduction"))(d_ij, 4, "j"), get(name)(d_ij, 4, "j"))
}
expect_error(Kmin_reduction(d_ij, 0, "j"), "K must be")
softened <- exp(distances) %*% b / rowSums(exp(distances))
expect_equal(sumsoftmaxweight_reduction(d_ij, "j", Vj(b)), softened)
expect_equal(reduction.LazyTensor(d_ij, "SumSoftMaxWeight", "j", Vj(b)), softened)
expect_equal(reduction.LazyTensor(d_ij, "KMin", "j", 4), by_row(distances, sort)[, 1:4])
expect_equal(x_i %*% y_j, t(t(x) * colSums(y)))

# Places count from 0.
p <- x[2, ]
q <- y[5, ]
cases <- list(
  list(elem(x_i, 0), p[1]), list(extract(y_j, 1, 2), q[2:3]), list(elemT(Pm(7), 1, 3), c(0, 7, 0)),
  list(extractT(x_i, 1, 5), c(0, p, 0)), list(one_hot(Pm(2), 4), c(0, 0, 1, 0)),
  list(inv(x_i), 1 / p), list(xlogx(x_i), p * log(p)), list(sinxdivx(x_i), sin(p) / p),
  list(clampint(4 * x_i, 1, 2), pmin(pmax(4 * p, 1), 2)), list(mod(x_i, 0.3), p %% 0.3),
  list(mod(x_i, 0.3, 1), (p - 1) %% 0.3 + 1), list(weightedsqnorm(x_i, y_j), sum(q * p^2)),
  list(unaryop.LazyTensor(x_i, "Pow", opt_arg = 3), p^3),
  list(binaryop.LazyTensor(x_i, y_j, "-", is_operator = TRUE), p - q),
  list(ternaryop.LazyTensor(x_i - y_j, x_i, y_j, "IfElse"), pmax(p, q)),
  list(Im(unaryop.LazyTensor(x_i, "Imag2Complex", res_type = "ComplexLazyTensor")), p)
)
expect_equal(do.call(concat, lapply(cases, `[[`, 1))[2, 5], unlist(lapply(cases, `[[`, 2)))
expect_error(elem(x_i, 3), "from 0 to 2")
expect_equal(c(square(3), inv(4), relu(-1:1)), c(9, 0.25, 0, 0, 1))

tensors <- list(x_i, Pm(2), Pm(1:3), Pm(1i), Vi(x + 0i))
kinds <- function(test) which(vapply(tensors, test, NA))
expect_equal(kinds(is.LazyMatrix), c(1, 5))
expect_equal(lapply(c(is.LazyVector, is.LazyParameter), kinds), list(2:4, 2))
expect_equal(lapply(c(is.ComplexLazyParameter, is.ComplexLazyTensor), kinds), list(4, 4:5))
expect_equal(c(is.LazyTensor(x), is.LazyTensor(x_i), is.int(3), is.int(3.5)), 1:4 %in% 2:3)

# Gradients.
e_i <- Vi(x[, 1, drop = FALSE])
slopes <- 4 * x[, 1] * (11 * x - matrix(colSums(y), 7, 3, byrow = TRUE))
expect_equal(grad(f = 2 * d_ij, gradin = e_i, opstr = "Sum", var = 0, index = "j"), slopes)
expect_equal(grad(2 * d_ij, e_i, "Sum", 1, "j"), grad(2 * d_ij, e_i, "Sum", y_j, "j"))
expect_error(grad(d_ij * Vi(x), e_i, "Sum", 0, "j"), "pass the variable")

# Kernels.
formula <- "Sum_Reduction(Exp(-lambda * SqNorm2(x - y)) * b, 1)"
args <- c("x = Vi(0,3)", "y = Vj(1,3)", "b = Vj(2,2)", "lambda = Pm(3,1)")
for (op in list(
  keops_kernel(formula, args, sum_scheme = "kahan_scheme"),
  keops_kernel(formula, args, "kahan_scheme")
)) {
  expect_equal(op(list(t(x), t(y), t(b), 0.5), inner_dim = "row"), gaussian %*% b)
  expect_equal(op(), list(formula = formula, args = args, sum_scheme = "kahan_scheme"))
}
expect_error(keops_kernel(formula, args, sum_scheme = "fast"), "sum_scheme")
expect_error(op(list(x, y, b, 0.5), inner_dim = "row"), "x has shape 7 x 3, .* shape 3 x 3")
expect_error(keops_grad(op, 0), "rkeops counts from 0")
