\name{diagonal}
\alias{diagonal}
\alias{\%*\%,kreduce_tensor,ANY-method}
\alias{\%*\%,ANY,kreduce_tensor-method}
\alias{\%*\%,kreduce_tensor,kreduce_tensor-method}
\alias{crossprod,kreduce_tensor,ANY-method}
\alias{crossprod,ANY,kreduce_tensor-method}
\alias{crossprod,kreduce_tensor,kreduce_tensor-method}
\alias{rowSums,kreduce_tensor-method}
\alias{colSums,kreduce_tensor-method}
\alias{[.kreduce_tensor}
\alias{as.matrix.kreduce_tensor}
\alias{as.array.kreduce_tensor}
\alias{t.kreduce_tensor}
\alias{dim.kreduce_tensor}
\title{A Lazy Tensor as a Matrix}
\description{
A tensor of width 1 is a matrix with a row for each i and a column for each j. It has \code{\%*\%} on
either side, \code{crossprod}, \code{rowSums}, \code{colSums}, \code{t}, \code{dim} and
  \code{\link{solve.kreduce_tensor}}. Subscripts, \code{as.matrix}, \code{as.array} and
\code{diagonal} compute its entries, and take no ranges. The sums and \code{crossprod} also take
\link{kreduce-options}. \code{crossprod} of two lazy matrices is an ordinary one, and stores 64 columns of the
second at a time.
}
\usage{
diagonal(x, ...)
\method{[}{kreduce_tensor}(x, i, j, drop = TRUE)
\method{as.matrix}{kreduce_tensor}(x, ...)
\method{as.array}{kreduce_tensor}(x, ...)
}
\arguments{
\item{x}{A lazy tensor.}
\item{i, j}{Numeric or logical subscripts. Only the entries that they choose are computed.}
\item{drop}{Whether to drop dimensions of length 1.}
\item{...}{Options of the call: see \link{kreduce-options}.}
}
\value{
An ordinary array. A batch comes first in it, and a width above 1 last.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
k <- kernel_matrix("matern32", x, y)
k \%*\% runif(8)
rowSums(k)
crossprod(k, x)
t(k)[1:2, ]
diagonal(kernel_matrix("linear", x))
}
