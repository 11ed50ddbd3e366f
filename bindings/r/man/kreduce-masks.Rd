\name{kreduce-masks}
\alias{kreduce-masks}
\alias{ifelse}
\alias{atan2}
\alias{step}
\alias{step.kreduce_tensor}
\alias{pmin}
\alias{pmax}
\title{Functions of R That Also Take Lazy Tensors}
\description{
R's own versions of these take no methods, so the package masks them. Without a lazy tensor each calls
R's own: \code{\link[base]{ifelse}}, \code{\link[base]{atan2}}, \code{\link[stats]{step}}, \code{\link[base]{pmin}} or
\code{\link[base]{pmax}}. In a package, import them or write \code{kreduce::pmin}.
}
\usage{
ifelse(test, yes, no)
atan2(y, x)
step(object, ...)
pmin(..., na.rm = FALSE)
pmax(..., na.rm = FALSE)
}
\arguments{
\item{test}{A lazy condition. A lazy number chooses \code{yes} where it is at least 0, as in rkeops. One that
  was computed from a condition could be meant either way, and is an error.}
\item{yes, no, y, x, ...}{Lazy tensors or numbers.}
\item{object}{A lazy tensor, whose step is 1 where it is at least 0, and otherwise 0.}
\item{na.rm}{Whether a number wins over \code{NA}.}
}
\value{
A lazy tensor, or what R's own function gives.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
d <- sqdist(Vi(x), Vj(y))
rowSums(pmin(d, 0.5))
min(ifelse(d > 0.1, d, Inf), "j")
}
