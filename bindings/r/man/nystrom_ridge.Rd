\name{nystrom_ridge}
\alias{nystrom_ridge}
\alias{nystrom_ridge.default}
\alias{nystrom_ridge.formula}
\title{Nystrom Kernel Ridge Regression}
\description{
Kernel ridge regression of n points on m centres. It minimises
\eqn{|K_{nm} a - y|^2 / n + \lambda a' K_{mm} a}{|Knm a - y|^2 / n + penalty a'Kmm a}, and never
stores the n by m matrix. \code{NULL} leaves a choice to the library, which takes the kernel's parameters
from the data. It then also centres the targets, unless the option \code{standardize} says otherwise.
}
\usage{
nystrom_ridge(x, ...)
\method{nystrom_ridge}{formula}(x, data = NULL, kernel = NULL, ..., subset = NULL,
  weights = NULL, centers = NULL, formula = x,
  na.action = getOption("na.action"))
\method{nystrom_ridge}{default}(x, y, kernel = NULL, ..., weights = NULL,
  scale = NULL, penalty = NULL, centers = NULL, parameters = list(),
  per_coordinate = NULL, degree = NULL)
}
\arguments{
\item{x}{A model formula. Or the points, as the rows of a matrix or data frame. Factors, dates and times are
  coded as for \code{\link{gaussian_process}}.}
\item{y}{The targets: a vector, or columns that share the kernel.}
\item{data}{Where the variables of the formula are, and those of \code{subset} and \code{weights}.}
\item{formula}{Another name for \code{x}.}
\item{subset, na.action}{Which rows to use, and what to do with those that have \code{NA}, as for \code{\link{lm}}.}
\item{weights}{Each multiplies a point's squared error, and n becomes their sum.}
\item{kernel}{One of \code{names(kreduce_list("kernels"))}, or a \link[=kernel_matern]{composite kernel}.
  Or a \code{\link{keops_kernel}} that sums
  a scalar formula, whose inputs are a \code{Vi}, a \code{Vj} and then any number of \code{Pm}.
  \code{NULL} is the library's default, \code{"gaussian"}.}
\item{scale}{The length scale of a named kernel, or one for each coordinate. Its names, and
  those of \code{centers}, are \link[=kreduce-package]{matched to the columns} of the points.}
\item{per_coordinate}{Whether a named kernel has a length scale for each coordinate, as it does if none is given.}
\item{parameters}{A named list of the kernel's other parameters.}
\item{degree}{That of \code{"polynomial"}, or the q of \code{"piecewise_polynomial"}.}
\item{...}{Options of the solver and of the call: see \link{kreduce-options}.}
\item{penalty}{The weight of the ridge term.}
\item{centers}{How many of the points to draw at random. Or a matrix or data frame of centres, which for
  a formula may hold its variables.}
}
\value{
A model with the fields \code{kernel}, \code{parameters} and \code{report}, with
\link[=predict.kreduce_nystrom]{predictions} and the \link[=model_generics]{generics} of \code{lm}.
}
\seealso{\code{\link{model_arrays}}}
\examples{
model <- nystrom_ridge(depth ~ long + lat, quakes, weights = stations, centers = 100)
model
predict(model, quakes[1:3, ])
}
