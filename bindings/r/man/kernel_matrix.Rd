\name{kernel_matrix}
\alias{kernel_matrix}
\alias{kernel_formula}
\title{Named Kernels}
\description{
A kernel from the library's catalogue, as a lazy matrix or as a formula.
}
\usage{
kernel_matrix(name, x, y = x, scale = 1, ..., degree = NULL)
kernel_formula(name, dim, per_coordinate = FALSE, degree = NULL)
}
\arguments{
\item{name}{One of \code{names(kreduce_list("kernels"))}. \code{kernel_matrix} also takes a
  \link[=kernel_matern]{composite kernel} that has all its values, on points that are not lazy tensors.}
\item{x, y}{The points of the rows and of the columns, as arrays or lazy tensors. Their columns,
  and the values of \code{scale} and \code{period}, are \link[=kreduce-package]{matched by name}.}
\item{scale}{One length scale, or one for each coordinate.}
\item{...}{The kernel's own parameter, by name: \code{alpha}, \code{period} or \code{offset}. A
  \code{variance} multiplies the kernel.}
\item{degree}{That of \code{"polynomial"}, or the q of \code{"piecewise_polynomial"}. The library
  has a default for each.}
\item{dim}{The number of coordinates.}
\item{per_coordinate}{Whether each coordinate has its own scale.}
}
\value{
A lazy tensor, or \code{list(formula, args)} for \code{\link{keops_kernel}}.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
kernel_matrix("rational_quadratic", x, y, scale = 0.3, alpha = 2) \%*\% runif(8)
kernel_formula("matern52", 3)
}
