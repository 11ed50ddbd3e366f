\name{grad}
\alias{grad}
\title{Gradient of a Lazy Reduction}
\description{
The gradient of \code{sum(gradin * result)} in a variable, where \code{result} is a reduction of \code{x}.
}
\usage{
grad(x = f, gradin, opstr, var, index, k = NULL, weight = NULL, ..., f)
}
\arguments{
\item{x, f}{A lazy tensor, under either name.}
\item{gradin}{An array shaped like the values of the reduction, or \code{\link{Vi}} or \code{\link{Vj}} of one.}
\item{opstr}{The name of the reduction, such as \code{"Sum"}.}
\item{var}{The very result of \code{\link{Vi}}, \code{\link{Vj}} or \code{\link{Pm}} that \code{x} was
  built from. Its uses under \code{t} count too. It may be a \code{\link{Vij}} or a \code{\link{Table}}, or a list
  of several, which share their passes over the pairs. A number counts from 0, as in \link{rkeops}.}
\item{index, k, weight}{As for \code{\link{lazy_reduce}}.}
\item{...}{Options of the call: see \link{kreduce-options}.}
}
\value{
An array shaped like the variable, or a list of them. For a complex variable, it holds the gradients in
the real and the imaginary part.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
x_i <- Vi(x)
grad(exp(-sqdist(x_i, Vj(y))), rep(1, 5), "Sum", x_i, "j")
}
