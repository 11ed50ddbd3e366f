\name{lazy_grad}
\alias{lazy_grad}
\alias{lazy_diff}
\alias{grad_matrix}
\alias{divergence}
\alias{laplacian}
\title{Derivatives for Each Pair}
\description{
Lazy derivatives of a tensor, whose Jacobian in \code{var} is J. \code{\link{grad}} differentiates a reduction.
}
\usage{
lazy_grad(x, var, gradin = 1)
lazy_diff(x, var, tangent)
grad_matrix(x, var)
divergence(x, var)
laplacian(x, var)
}
\arguments{
\item{x}{A lazy tensor.}
\item{var}{A result of \code{\link{Vi}}, \code{\link{Vj}} or \code{\link{Pm}} that \code{x} was built from.}
\item{gradin}{A lazy tensor or numbers, as wide as \code{x}.}
\item{tangent}{The same, as wide as \code{var}.}
}
\value{
A lazy tensor. In the order above: the transpose of J times \code{gradin}, J times \code{tangent}, J row after
row, its trace, and the trace of the Hessian of a scalar.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
x_i <- Vi(x)
potential <- rsqrt(sqdist(x_i, Vj(y)))
forces <- sum(-lazy_grad(potential, x_i), "j")
zapsmall(cbind(forces, rowSums(laplacian(potential, x_i))))
}
