\name{keops_grad}
\alias{keops_grad}
\alias{keops_jvp}
\alias{keops_saving}
\title{Derivatives of a Kernel}
\description{
\code{keops_grad} gives the reverse derivative of a kernel, and \code{keops_jvp} the forward one.
\code{keops_saving} gives a kernel whose derivatives need not repeat its pass over the pairs.
}
\usage{
keops_grad(operator, var)
keops_jvp(operator, var)
keops_saving(operator)
}
\arguments{
\item{operator}{A result of \code{\link{keops_kernel}} or \code{\link{keops_grad}}.}
\item{var}{The name of an input, or its position from 1. (\link{rkeops} counts from 0, and a message says so.)
\code{keops_grad} also takes a vector of several.}
}
\value{
A kernel, which can be differentiated again. It takes the same inputs and ranges, and one array more.
For \code{keops_grad} that is a cotangent shaped like the values, and the result is shaped like the
input. For \code{keops_jvp} it is a tangent shaped like the input, and the result is the change in the
values.

In several inputs the result is a named list of gradients, which share their passes over the pairs.
The reverse derivative of that kernel takes a cotangent for each.

The kernel from \code{keops_saving} gives a list: its \code{values}, then what it saved. Its derivatives take
the saved arrays, without their names, between the inputs and the cotangent or tangent.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
b <- matrix(runif(16), 8)
op <- keops_kernel("Exp(-g * SqDist(x, y)) * b",
                   c("x=Vi(3)", "y=Vj(3)", "b=Vj(2)", "g=Pm(1)"))
keops_grad(op, "x")(list(x, y, b, 0.5, matrix(1, 5, 2)))
keops_grad(op, c("x", "g"))(list(x, y, b, 0.5, matrix(1, 5, 2)))
keops_jvp(op, "g")(list(x, y, b, 0.5, 1))
}
