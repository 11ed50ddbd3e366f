\name{LazyTensor}
\alias{LazyTensor}
\alias{Vi}
\alias{Vj}
\alias{Pm}
\alias{Vij}
\alias{Table}
\alias{IndexI}
\alias{IndexJ}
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
LazyTensor(x, index = NA, is_complex = FALSE, integer = FALSE)
Vi(x, is_complex = FALSE, integer = FALSE)
Vj(x, is_complex = FALSE, integer = FALSE)
Pm(x, is_complex = FALSE, integer = FALSE)
Vij(x, is_complex = FALSE, integer = FALSE)
Table(x)
IndexI()
IndexJ()
lazy_options(x, ...)
}
\arguments{
\item{x}{For \code{Vi} and \code{Vj}, a matrix or data frame with a row for each i or j. For
  \code{Pm}, a vector that all pairs share. For \code{Vij}, an M x N matrix or an M x N x D array. For
  \code{Table}, a vector or a matrix of rows. Dimensions before those are a batch. For
  \code{lazy_options}, a lazy tensor.}
\item{index}{\code{"i"} for \code{Vi}, \code{"j"} for \code{Vj}, or \code{NA} for \code{Pm}.}
\item{is_complex}{Makes a \link[=real2complex]{complex tensor} of real numbers. Complex numbers always give one.}
\item{integer}{Keeps whole numbers, or an \code{integer64}, exact in 64 bits. They may not be \code{NA}.}
\item{...}{\link{kreduce-options} for the tensor to carry, which is how \code{\%*\%} gets
  any. They pass to each tensor built from this one, and apply to the whole of it. Options given to a
  call come first, and \code{NULL} removes one.}
}
\details{
\code{Table(x)[row]} is the row of \code{x} that the lazy tensor \code{row} gives for each pair, counted from 1.
It is \code{NA} where there is no such row.

\code{IndexI()} and \code{IndexJ()} are each pair's own i and j. They keep their values under \code{t} and
subscripts. A condition on them, such as a band, skips the pairs that it rules out.

Sums, differences, products, \code{\%\%} and comparisons of integers are exact, and wrap beyond 64 bits.
A plain factor is an integer if it is written as one, such as \code{2L}.
}
\value{
A lazy tensor. It shares the memory of an array of doubles.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
k <- exp(-sum((Vi(x) - Vj(y))^2) / 2)
k
lazy_options(k, precision = "float32") \%*\% runif(8)

argmax(k * (IndexI() != IndexJ()), "j")
strength <- Table(c(1, 10))
rowSums(strength[Vj(rep(1:2, 4))] * k * Vij(matrix(1:40, 5)))
}
