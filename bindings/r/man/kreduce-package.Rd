\name{kreduce-package}
\alias{kreduce-package}
\alias{kreduce}
\alias{kreduce_error}
\title{Reductions over All Pairs, Without the Matrix}
\description{
kreduce reduces a formula over all pairs of points, in linear memory. Write the formula as text with
\code{\link{keops_kernel}}, or as R expressions with \code{\link{LazyTensor}}. Built on these are
\code{\link{keops_solve}}, \code{\link{gaussian_process}} and \code{\link{nystrom_ridge}}.
}
\section{Data}{
Points are the rows of a matrix. Double arrays are read in place. Integer and logical arrays, and
data frames of such columns, are converted. A vector holds points of one coordinate. Further
dimensions come first, and make a batch of problems. Indices count from 1.

An \code{integer64} is converted exactly, and is an error beyond 2^53. Models
\link[=gaussian_process]{code factors, dates and times}. In a reduction those are an error: turn them into
numbers in a unit of your choice.
}
\section{Names of columns}{
Where both sides have names, columns are matched by them. New data, centres, a \code{scale} and a
\code{period} must have the names of a model's points, and the first two may have others. Two sets of
points, as in \code{\link{kernel_matrix}}, go by position if they have no name in common. The operands of a
lazy tensor, and the inputs of a kernel, are put in the order of the first that has the same names.
\code{unname} makes any of these go by position.
}
\section{Missing values}{
\code{NA} propagates, though it may come back as \code{NaN}, so test with \code{is.na}. An index is \code{NA}
where there is no term, or where the term is itself \code{NA}. The K smallest or largest terms take
numbers before \code{NA}. In the text of a formula, comparisons, \code{Sign} and the like give a number
for \code{NA}, whereas the operators of lazy tensors give \code{NA}. Solvers refuse it.
}
\section{Saving and forking}{
Kernels, ranges, lazy tensors and models survive \code{saveRDS}, and later releases read them. They
also pass to and from the workers of \code{parallel::mclapply}.
}
\section{Errors}{
Errors have the class \code{kreduce_error}, and before it \code{kreduce_KIND_error}. The kinds are
\code{argument}, \code{formula}, \code{shape}, \code{dtype}, \code{ranges}, \code{option}, \code{limit},
\code{memory}, \code{cancelled}, \code{device}, \code{format}, \code{unsupported}, \code{internal},
\code{nonlinear}, \code{not_finite}, \code{indefinite} and \code{dependency}. A solver that stops short
of its tolerance gives a warning of class \code{kreduce_convergence_warning}.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
distances <- sqdist(Vi(x), Vj(y))
argKmin(distances, 2, "j")
tryCatch(distances \%*\% 1:3, kreduce_shape_error = conditionMessage)
}
