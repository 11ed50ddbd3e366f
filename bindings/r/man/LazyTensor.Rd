\name{LazyTensor}
\alias{LazyTensor}
\alias{Vi}
\alias{Vj}
\alias{Pm}
\alias{lazy_options}
\alias{kreduce_tensor-class}
\alias{print.kreduce_tensor}
\alias{show,kreduce_tensor-method}
\title{Lazy Tensors}
\description{
A lazy tensor stands for a vector of numbers at each pair (i, j), whose length is its width.
\link[=lazy_formula]{Operators} combine tensors without computing anything, until a
\link[=lazy_reduce]{reduction} or a \link[=diagonal]{matrix product} asks for numbers.
}
\usage{
LazyTensor(x, index = NA)
Vi(x)
Vj(x)
Pm(x)
lazy_options(x, ...)
}
\arguments{
\item{x}{For \code{Vi} and \code{Vj}, a matrix or data frame with a row for each i or j. For
  \code{Pm}, a vector that all pairs share. Dimensions before those are a batch. For
  \code{lazy_options}, a lazy tensor.}
\item{index}{\code{"i"} for \code{Vi}, \code{"j"} for \code{Vj}, or \code{NA} for \code{Pm}.}
\item{...}{\link{kreduce-options} for the tensor to carry, which is how \code{\%*\%} gets
  any. They pass to each tensor built from this one, and apply to the whole of it. Options given to a
  call come first, and \code{NULL} removes one.}
}
\value{
A lazy tensor. It shares the memory of \code{x}.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
k <- exp(-sum((Vi(x) - Vj(y))^2) / 2)
k
lazy_options(k, precision = "float32") \%*\% runif(8)
}
