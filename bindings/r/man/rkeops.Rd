\name{rkeops}
\alias{rkeops}
\alias{sum_reduction}
\alias{min_reduction}
\alias{max_reduction}
\alias{argmin_reduction}
\alias{argmax_reduction}
\alias{min_argmin_reduction}
\alias{max_argmax_reduction}
\alias{Kmin_reduction}
\alias{argKmin_reduction}
\alias{Kmin_argKmin_reduction}
\alias{logsumexp_reduction}
\alias{sumsoftmaxweight_reduction}
\alias{reduction.LazyTensor}
\alias{unaryop.LazyTensor}
\alias{binaryop.LazyTensor}
\alias{ternaryop.LazyTensor}
\alias{elem}
\alias{elemT}
\alias{extract}
\alias{extractT}
\alias{one_hot}
\alias{clampint}
\alias{is.LazyTensor}
\alias{is.ComplexLazyTensor}
\alias{is.LazyParameter}
\alias{is.ComplexLazyParameter}
\alias{is.LazyVector}
\alias{is.LazyMatrix}
\alias{is.int}
\title{Scripts Written for rkeops}
\description{
A script for rkeops 2 runs with \code{library(kreduce)}. These are the names that only such scripts need.
\code{\link{rkeops_use_cpu}} has those for its options.
}
\usage{
sum_reduction(x, index, ...)
min_reduction(x, index, ...)
max_reduction(x, index, ...)
argmin_reduction(x, index, ...)
argmax_reduction(x, index, ...)
min_argmin_reduction(x, index, ...)
max_argmax_reduction(x, index, ...)
Kmin_reduction(x, K, index, ...)
argKmin_reduction(x, K, index, ...)
Kmin_argKmin_reduction(x, K, index, ...)
logsumexp_reduction(x, index, weight = NULL, ...)
sumsoftmaxweight_reduction(x, index, weight, ...)
reduction.LazyTensor(x, opstr, index, opt_arg = NULL, ...)

elem(x, m)
elemT(x, m, n)
extract(x, m, d)
extractT(x, m, d)
one_hot(x, D)
clampint(x, y, z)

unaryop.LazyTensor(x, opstr, opt_arg = NA, opt_arg2 = NA, res_type = NA, dim_res = NA)
binaryop.LazyTensor(x, y, opstr, is_operator = FALSE, dim_check_type = "sameor1",
                    res_type = NA, dim_res = NA, opt_arg = NA)
ternaryop.LazyTensor(x, y, z, opstr, dim_check_type = "sameor1", dim_res = NA)

is.LazyTensor(x)
is.ComplexLazyTensor(x)
is.LazyParameter(x)
is.ComplexLazyParameter(x)
is.LazyVector(x)
is.LazyMatrix(x)
is.int(x)
}
\arguments{
\item{x, y, z}{Lazy tensors or numbers. For \code{clampint}, \code{y} and \code{z} are whole bounds.}
\item{index, K, weight, ...}{As for \code{\link{lazy_reduce}}.}
\item{opstr}{The name of a reduction, or of an operator of the formula language.}
\item{opt_arg, opt_arg2}{Its further arguments.}
\item{m}{The place of a component, counted from 0.}
\item{n, d, D}{The width of the result.}
\item{is_operator}{Whether \code{opstr} stands between its operands.}
\item{res_type}{\code{"LazyTensor"} or \code{"ComplexLazyTensor"}, where the operands do not tell.}
\item{dim_check_type, dim_res}{Unused: the library checks widths and works them out.}
}
\details{
\code{elem} and \code{extract} take components, and \code{elemT} and \code{extractT} put them among zeros.
\code{one_hot} is zeros with 1 at the place \code{x}, from 0. A lazy matrix depends on i or j, a lazy vector
on neither, and a lazy parameter is such a vector of one number. \code{is.int} tests for one whole number.
}
\section{Differences}{
\itemize{
\item Indices count from 1: those of \code{argmin} and all its kin, and a position in \code{\link{keops_grad}}.
  Remove the script's \code{+ 1}. Subtract 1 from an index that goes on to \code{one_hot}. A missing neighbour
  is \code{NA}. A message says so at the first index of a session, and at each position that rkeops would take
  for another input. \code{options(kreduce.rkeops_notes = FALSE)} turns both off.
\item The precision is float64 until \code{rkeops_use_float32} is called.
\item A complex result is a complex array, and components and norms act on complex numbers.
\item A gradient is shaped like its variable, and its cotangent like the reduction's result. rkeops agrees
  where the variable follows the index that the reduction keeps. Elsewhere its cotangent is an error here, unless
  there are as many i as j: then the shapes agree, and the numbers differ.
\item Each call of \code{Vi} or \code{Vj} makes a variable of its own, even for the same matrix.
\item \code{round}, \code{^}, \code{log} with a base, the argument names of \code{atan2}, and \code{\%*\%} with a
  plain vector follow R. \code{\%*\%} of two lazy matrices is an error.
\item \code{rsqrt(0)} is 0, for a plain number too.
\item \code{NA} terms are not skipped.
\item A lazy tensor is no list, so \code{$formula}, \code{$data} and \code{$dimres} are errors.
}
}
\value{
A reduction gives an array or a list of two, a test gives \code{TRUE} or \code{FALSE}, and the others give a
lazy tensor.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
x_i <- LazyTensor(x, index = "i")
y_j <- LazyTensor(y, index = "j")
sum_reduction(inv(1 + sqdist(x_i, y_j)) * step(elem(x_i - y_j, 0)), "j")
}
