# Named kernels.

# NULL leaves a number to the library.
optional_whole <- function(x, name) if (!is.null(x)) check_whole(x, name)

# The parameters that may have a value for each coordinate.
coordinate_parameters <- function() {
  remembered(list("coordinate_parameters"), function() names(kreduce_list("coordinate_parameters")))
}

with_split_args <- function(kernel) {
  kernel$args <- strsplit(kernel$args, "(?<=\\)),\\s*", perl = TRUE)[[1]]
  kernel
}

scale_count <- function(per_coordinate, dim) {
  if (check_flag(per_coordinate, "per_coordinate")) dim else 1L
}

kernel_formula <- function(name, dim, per_coordinate = FALSE, degree = NULL) {
  dim <- check_whole(dim, "dim")
  scale_dim <- scale_count(per_coordinate, dim)
  degree <- optional_whole(degree, "degree")
  with_split_args(.Call(C_kernel_formula, check_string(name, "name"), dim, scale_dim, degree))
}

# The formula, aliases and name that the library chooses for parameters of these named `lengths`.
# `kind` is that of the model to be fitted, or NULL.
choose_kernel <- function(kind, name, dim, lengths, per_coordinate, degree) {
  scale_dim <- if (!is.null(per_coordinate)) scale_count(per_coordinate, dim)
  degree <- optional_whole(degree, "degree")
  with_split_args(.Call(C_kernel_choose, kind, name, dim, scale_dim, degree, lengths))
}

# A tensor with the components `wanted`, if both have names.
matched_tensor <- function(x, wanted, name, strict) {
  order <- column_order(node_of(x)$labels, wanted, name, strict)
  if (is.null(order)) x else take_components(x, order)
}

matrix_parameter <- function(x, name, features, dim) {
  is_spread <- name %in% coordinate_parameters()
  if (is_spread && is_tensor(x)) {
    x <- matched_tensor(x, features, name, claims_columns(node_of(x)$labels, features))
  } else if (is_spread) {
    x <- matched_parameter(if (is.data.frame(x)) x else check_parameter(x, name), features, name)
  }
  x <- as_tensor(x, name)
  if (!node_of(x)$width %in% c(1, if (is_spread) dim)) {
    wanted <- if (is_spread) sprintf("1, or one for each of the %d coordinates", dim) else "1"
    fail("shape", name, " has ", node_of(x)$width, " values, but must have ", wanted)
  }
  x
}

kernel_matrix <- function(name, x, y = x, scale = 1, ..., degree = NULL) {
  if (is_covariance(name)) {
    if (!is.null(degree)) fail("argument", "degree goes with a kernel's name: give it to the part")
    return(covariance_matrix(name, x, y, list(scale = if (!missing(scale)) scale, ...)))
  }
  x_i <- if (is_tensor(x)) x else Vi(x)
  dim <- node_of(x_i)$width
  features <- if (is_tensor(x)) node_of(x)$labels else column_names(x)
  y_j <- if (!is_tensor(y)) {
    Vj(if (length(dim(y)) > 2) y else matched_points(y, features, "y", strict = FALSE))
  } else if (missing(y)) {
    t(x_i)
  } else {
    matched_tensor(y, features, "y", strict = FALSE)
  }
  if (dim != node_of(y_j)$width) {
    fail("shape", "x has ", dim, " coordinates but y has ", node_of(y_j)$width)
  }
  if (is.null(features)) features <- node_of(y_j)$labels
  parameters <- check_named(list(scale = scale, ...), "kernel's parameters")
  widths <- integer()
  for (at in names(parameters)) {
    parameters[[at]] <- matrix_parameter(parameters[[at]], at, features, dim)
    widths[[at]] <- parameters[[at]]@node$width
  }
  operands <- c(list(x = x_i, y = y_j), parameters)
  kernel <- remembered(list(check_string(name, "name"), dim, widths, degree), function() {
    kernel <- choose_kernel(NULL, name, dim, widths, NULL, degree)
    wanted <- sub("\\s*=.*", "", kernel$args)
    if (!setequal(names(operands), wanted)) {
      fail(
        "argument", "the kernel ", name, " takes ", toString(wanted), ", not ",
        toString(names(operands))
      )
    }
    kernel
  })
  combine(kernel$formula, operands)
}
