\name{keops_kernel}
\alias{keops_kernel}
\alias{print.kreduce_kernel}
\title{Make a Kernel from a Formula}
\description{
Makes a function that reduces a formula over all pairs of points. It serves any sizes, and is
compiled when it is first called.
}
\usage{
keops_kernel(formula, args = character(), reduction = NULL, index = "j",
             k = NULL, weight = NULL, sum_scheme = "auto")
}
\arguments{
\item{formula}{A string in the formula language, whose operators \code{kreduce_list("operators")}
  lists. It may name its own reduction, as in \code{"Sum_Reduction(f, 1)"}, where 1 reduces over j and
  0 over i. Then leave out \code{reduction}, \code{index}, \code{k} and \code{weight}.}
\item{args}{The inputs in order: \code{"x=Vi(3)"} has a row of 3 numbers for each i,
  \code{"y=Vj(3)"} one for each j, and \code{"g=Pm(1)"} is a parameter.
  \code{"A=Vij(1)"} has a number for each pair, \code{"T=Table(2)"} has the rows that \code{Lookup} picks,
  and \code{"a=Vi(1):int"} holds exact integers.}
\item{reduction}{One of \code{names(kreduce_list("reductions"))}. \code{NULL} is \code{"Sum"}.}
\item{index}{The index to reduce over, \code{"i"} or \code{"j"}.}
\item{k}{How many terms the \code{KMin} and \code{KMax} families keep.}
\item{weight}{The formula that weights an exponential reduction, or gives the values of \code{"Where"}.}
\item{sum_scheme}{Accepted for \link{rkeops}, also as the third argument, and without effect.}
}
\value{
A \code{function(input, inner_dim = "col", ...)}. \code{input} is a list of arrays, matched to \code{args}
by name and then in order. With \code{inner_dim = "row"} the points of each input are its columns.
The rest are \link{kreduce-options}. Without \code{input}, it gives its \code{formula} and \code{args}.

It returns a matrix with a row for each value of the index that is left: of doubles, of integer
indices, or both as \code{list(values, indices)}. Batch dimensions come before the rows.
\code{\link{which_pairs}} describes the result of \code{"Where"}.
}
\seealso{\code{\link{keops_grad}}, \code{\link{keops_solve}}, \code{\link{kernel_formula}}}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
b <- matrix(runif(16), 8)
op <- keops_kernel("Exp(-g * SqDist(x, y)) * b",
                   c("x=Vi(3)", "y=Vj(3)", "b=Vj(2)", "g=Pm(1)"))
op(list(x, y, b, g = 0.5))

nearest <- keops_kernel("ArgKMin_Reduction(SqDist(x, y), 2, 1)", c("x=Vi(3)", "y=Vj(3)"))
nearest(list(x, y))
}
