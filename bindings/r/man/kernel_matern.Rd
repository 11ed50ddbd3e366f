\name{kernel_matern}
\alias{kernel_matern}
\alias{kernel_gaussian}
\alias{kernel_laplacian}
\alias{kernel_rational_quadratic}
\alias{kernel_periodic}
\alias{kernel_linear}
\alias{kernel_polynomial}
\alias{kernel_piecewise_polynomial}
\alias{kernel_constant}
\alias{Ops.kreduce_covariance}
\title{Kernels That Add and Multiply}
\description{
The parts of a kernel for \code{\link{gaussian_process}}, \code{\link{nystrom_ridge}},
\code{\link{gp_likelihood}} and \code{\link{kernel_matrix}}. They combine by \code{+}, \code{*} and whole
powers, where a number stands for a constant. A parameter that is \code{NULL} is chosen from the data. A
Gaussian process starts from one that is given, and ridge regression keeps it.
}
\usage{
kernel_matern(scale = NULL, variance = NULL, nu = NULL, ...)
kernel_gaussian(scale = NULL, variance = NULL, ...)
kernel_laplacian(scale = NULL, variance = NULL, ...)
kernel_rational_quadratic(scale = NULL, variance = NULL, alpha = NULL, ...)
kernel_periodic(scale = NULL, variance = NULL, period = NULL, ...)
kernel_linear(scale = NULL, variance = NULL, ...)
kernel_polynomial(scale = NULL, variance = NULL, offset = NULL,
  degree = NULL, ...)
kernel_piecewise_polynomial(scale = NULL, variance = NULL, degree = NULL, ...)
kernel_constant(variance = NULL, ...)
}
\arguments{
\item{scale, period}{One value, or one for each column. On dates and times, a length may be a \code{difftime}.
  The scale of \code{kernel_periodic} has no unit.}
\item{variance}{A factor on the part. A fit gives one to each term of a sum.}
\item{nu}{The smoothness, 2.5 by default. It is not fitted.}
\item{alpha}{How far the rational quadratic kernel is a single Gaussian, which it tends to as this grows.}
\item{offset}{What the polynomial kernel adds to the dot product.}
\item{degree}{That of the polynomial, or the q of Wendland's piecewise polynomial. It is not fitted.}
\item{...}{Any of these, by name:
\describe{
\item{\code{columns}}{Those that the part acts on, by position or by name. A factor's name stands for all its columns.}
\item{\code{per_coordinate}}{Whether each of them has its own scale.}
\item{\code{fixed}}{The names of the parameters that a fit leaves alone, or \code{TRUE} for all that are given.}
\item{\code{bounds}}{A named list of pairs \code{c(lowest, highest)} for a Gaussian process.}
\item{\code{name}}{What the names of its parameters begin with, as in \code{cycle_period}. By default that is
  \code{gaussian_}, then \code{gaussian2_} and so on, or nothing for a kernel of one part.}
}}
}
\value{
A kernel. The field \code{kernel} of a model is the same kernel with its fitted values, or a list of them where
targets differ in their variances.
}
\examples{
months <- seq(as.Date("1920-01-15"), by = "month", length.out = 48)
weather <- data.frame(month = months, temperature = nottem[1:48])
year <- as.difftime(365.25, units = "days")
kernel <- kernel_periodic(period = year, fixed = "period") + kernel_matern(nu = 0.5)
model <- gaussian_process(temperature ~ month, weather, kernel)
model$kernel
as.matrix(kernel_matrix(model$kernel, months[1:3]))
}
