# Named kernels.

kernel_formula <- function(name, dim, per_coordinate = FALSE, degree = 0) {
  dim <- check_whole(dim, "dim")
  scale_dim <- if (check_flag(per_coordinate, "per_coordinate")) dim else 1L
  degree <- check_whole(degree, "degree")
  kernel <- .Call(C_kernel_formula, check_string(name, "name"), dim, scale_dim, degree)
  kernel$args <- strsplit(kernel$args, "(?<=\\)),\\s*", perl = TRUE)[[1]]
  kernel
}

kernel_matrix <- function(name, x, y = x, scale = 1, ..., degree = 0) {
  x_i <- if (is_tensor(x)) x else Vi(x)
  y_j <- if (!is_tensor(y)) Vj(y) else if (missing(y)) t(x_i) else y
  scale <- as_tensor(scale, "scale")
  kernel <- kernel_formula(name, node_of(x_i)$width, node_of(scale)$width > 1, degree)
  operands <- check_named(list(x = x_i, y = y_j, scale = scale, ...), "kernel's parameters")
  wanted <- sub("\\s*=.*", "", kernel$args)
  if (!setequal(names(operands), wanted)) {
    fail(
      "argument", "the kernel ", name, " takes ", toString(wanted), ", not ",
      toString(names(operands))
    )
  }
  if (node_of(x_i)$width != node_of(y_j)$width) {
    fail("shape", "x has ", node_of(x_i)$width, " coordinates but y has ", node_of(y_j)$width)
  }
  combine(kernel$formula, operands)
}
