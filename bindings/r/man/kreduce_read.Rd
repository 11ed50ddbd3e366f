\name{kreduce_read}
\alias{kreduce_read}
\alias{kreduce_write}
\alias{kreduce_bytes}
\title{Exchange Kernels and Models with Other Languages}
\description{
These use the formats that kreduce reads and writes in Python, Julia, Fortran and C, on any machine and
in every later release. A kernel is written as the text of its plan, or as bytes if it has bound inputs.
}
\usage{
kreduce_write(object, file)
kreduce_bytes(object)
kreduce_read(file)
}
\arguments{
\item{object}{A fitted model, or a result of \code{\link{keops_kernel}}, \code{\link{keops_grad}},
  \code{\link{keops_jvp}} or \code{\link{keops_bind}}.}
\item{file}{A path. \code{kreduce_read} also takes a raw vector.}
}
\details{
A model in this format takes plain numbers by position: the columns of \code{model.matrix(model)}. It
has no formula, names, targets or likelihood. To keep those, use \code{\link{saveRDS}}.
}
\value{
\code{kreduce_bytes} gives a raw vector, and \code{kreduce_read} a model or a kernel. Damaged bytes
give an error of class \code{kreduce_format_error}.
}
\examples{
file <- tempfile()
kreduce_write(gaussian_process(dist ~ speed, cars), file)
predict(kreduce_read(file), c(10, 20))
unlink(file)

cat(rawToChar(kreduce_bytes(keops_kernel("SqDist(x, y)", c("x=Vi(3)", "y=Vj(3)")))))
}
