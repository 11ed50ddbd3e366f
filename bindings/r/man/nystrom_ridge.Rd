\name{nystrom_ridge}
\alias{nystrom_ridge}
\alias{nystrom_ridge.default}
\alias{nystrom_ridge.formula}
\alias{predict.kreduce_nystrom}
\alias{print.kreduce_nystrom}
\title{Nystrom Kernel Ridge Regression}
\description{
Kernel ridge regression of n points on m centres. It minimises
\eqn{|K_{nm} a - y|^2 / n + \lambda a' K_{mm} a}{|Knm a - y|^2 / n + penalty a'Kmm a}, and never
stores the n by m matrix. The option \code{standardize = TRUE} centres the targets first.
}
\usage{
nystrom_ridge(x, ...)
\method{nystrom_ridge}{formula}(x, data = NULL, ...)
\method{nystrom_ridge}{default}(x, y, kernel = "gaussian", ..., scale = NULL,
  penalty = 1e-05, centers = min(1000, NROW(x)), parameters = list(), degree = 0)
\method{predict}{kreduce_nystrom}(object, newdata, ...)
}
\arguments{
\item{x}{The points, as the rows of a matrix or data frame. Or a model formula of numeric predictors.}
\item{y}{The targets: a vector, or columns that share the kernel.}
\item{data}{Where the variables of the formula are. Rows with \code{NA} follow \code{options("na.action")}.}
\item{kernel}{One of \code{names(kreduce_list("kernels"))}. Or a \code{\link{keops_kernel}} that sums
  a scalar formula, whose inputs are a \code{Vi}, a \code{Vj} and then any number of \code{Pm}.}
\item{scale}{The length scale of a named kernel, or one for each coordinate. \code{NULL} is 1.}
\item{parameters}{A named list of the kernel's other parameters.}
\item{degree}{That of \code{"polynomial"}, or the q of \code{"piecewise_polynomial"}.}
\item{...}{Options of the solver and of the call: see \link{kreduce-options}.}
\item{penalty}{The weight of the ridge term.}
\item{centers}{How many of the points to draw, with the option \code{seed}. Or a matrix of centres.}
\item{object}{A fitted model.}
\item{newdata}{The points to predict at. Columns are matched by name if both they and those of the
  fit have names. A point with \code{NA} gets \code{NA}.}
}
\value{
A model with the fields \code{parameters} and \code{report}, and methods for \code{predict}, \code{print} and
\code{coef}. \code{predict} gives values shaped like \code{y}.
}
\seealso{\code{\link{model_arrays}}}
\examples{
model <- nystrom_ridge(depth ~ long + lat, quakes, scale = 3, centers = 50, penalty = 1e-3)
model
predict(model, quakes[1:3, ])
}
