\name{lazy_reduce}
\alias{lazy_reduce}
\alias{Summary.kreduce_tensor}
\alias{argmin}
\alias{argmax}
\alias{min_argmin}
\alias{max_argmax}
\alias{Kmin}
\alias{Kmax}
\alias{argKmin}
\alias{argKmax}
\alias{Kmin_argKmin}
\alias{Kmax_argKmax}
\alias{logsumexp}
\alias{sumsoftmaxweight}
\title{Reductions of Lazy Tensors}
\description{
Reduce a lazy tensor over i or j. \code{sum(x, index)}, \code{min(x, index)} and \code{max(x, index)} do so
too, and \code{lazy_reduce} takes any reduction by name.
}
\usage{
argmin(x, index = NA, ...)
argmax(x, index = NA, ...)
min_argmin(x, index, ...)
max_argmax(x, index, ...)
Kmin(x, K, index, ...)
Kmax(x, K, index, ...)
argKmin(x, K, index, ...)
argKmax(x, K, index, ...)
Kmin_argKmin(x, K, index, ...)
Kmax_argKmax(x, K, index, ...)
logsumexp(x, index, weight = NULL, ...)
sumsoftmaxweight(x, index, weight, ...)
lazy_reduce(x, reduction, index, k = NULL, weight = NULL, ...)
}
\arguments{
\item{x}{A lazy tensor.}
\item{index}{\code{"j"} leaves a row for each i, and \code{"i"} one for each j. Without it,
  \code{sum}, \code{min}, \code{max}, \code{argmin} and \code{argmax} work across the components of each
  pair, and give a lazy tensor.}
\item{K, k}{How many terms to keep.}
\item{weight}{A lazy tensor that multiplies \code{exp(x)}.}
\item{reduction}{One of \code{names(kreduce_list("reductions"))}.}
\item{...}{Options of the call: see \link{kreduce-options}.}
}
\details{
\code{logsumexp} is the logarithm of the sum of \code{exp(x) * weight}, and \code{sumsoftmaxweight} is that
sum over the sum of \code{exp(x)}. Neither overflows. Of equal terms the lowest index wins.
\code{sum}, \code{min} and \code{max} take \code{na.rm}.
}
\value{
A matrix of values or of integer indices, or both as \code{list(values, indices)}. An index is \code{NA}
where a term is missing or \code{NA}.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
d <- sqdist(Vi(x), Vj(y))
sum(exp(-d), index = "j")
logsumexp(-d / 0.01, "i")
Kmin_argKmin(d, 2, "j")
}
