\name{matvecmult}
\alias{matvecmult}
\alias{vecmatmult}
\alias{tensorprod}
\alias{cross}
\alias{kron}
\alias{tensordot}
\alias{bspline}
\alias{softdtw_sqdist}
\title{Matrices and Series in the Components}
\description{
Operations on the components of each pair, which may hold a matrix row after row, or a tensor with its
last axis fastest.
}
\usage{
matvecmult(m, v)
vecmatmult(v, m)
tensorprod(x, y)
cross(x, y)
kron(x, y, dim_x, dim_y)
tensordot(x, y, dim_x, dim_y, axes_x, axes_y, places = NULL)
bspline(knots, x, degree = 0)
softdtw_sqdist(x, y, gamma)
}
\arguments{
\item{m, v}{A matrix and a vector, as lazy tensors or numbers.}
\item{x, y}{Lazy tensors or numbers.}
\item{dim_x, dim_y}{The shapes of the tensors that they hold.}
\item{axes_x, axes_y}{The axes to contract, counted from 1.}
\item{places}{Where each remaining axis, first of \code{x} and then of \code{y}, goes in the result.}
\item{knots, degree}{The knots, as components, and the degree of the splines.}
\item{gamma}{The softness, above 0.}
}
\details{
\code{tensorprod} is the outer product, \code{cross} the cross product in three dimensions, and \code{kron} the
Kronecker product. \code{bspline} gives every B-spline basis function at the scalar \code{x}.
\code{softdtw_sqdist} is soft dynamic time warping between two series.
}
\value{
A lazy tensor.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
rotation <- rbind(c(0, -1, 0), c(1, 0, 0), c(0, 0, 1))
sum(matvecmult(c(t(rotation)), Vi(x) - Vj(y)), "j")
sum(cross(Vi(x), Vj(y)), "j")
}
