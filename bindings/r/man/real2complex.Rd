\name{real2complex}
\alias{real2complex}
\alias{imag2complex}
\alias{exp1j}
\alias{Complex.kreduce_tensor}
\title{Complex Lazy Tensors}
\description{
Complex arrays and numbers make complex lazy tensors, which mix with real ones. These functions give
\code{x + 0i}, \code{1i * x} and \code{exp(1i * x)}.
}
\usage{
real2complex(x)
imag2complex(x)
exp1j(x)
}
\arguments{
\item{x}{A real lazy tensor.}
}
\details{
Complex tensors have arithmetic, whole powers, \code{exp}, \code{abs}, \code{Re}, \code{Im}, \code{Mod}, \code{Arg},
\code{Conj}, the unweighted norms, and the functions that take and join components. \code{|} does not conjugate.
Their sums, products and entries are complex arrays. One can also be the weight of
\code{\link{sumsoftmaxweight}}, and \code{solve} takes a Hermitian one. Any other use is an error.
}
\value{
A complex lazy tensor.
}
\examples{
times <- sort(runif(200))
transform <- exp1j(-2 * pi * Vi(1:20) * Vj(times))
which.max(Mod(transform \%*\% cos(2 * pi * 9 * times)))
}
