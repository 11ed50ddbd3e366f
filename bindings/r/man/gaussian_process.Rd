\name{gaussian_process}
\alias{gaussian_process}
\alias{gaussian_process.default}
\alias{gaussian_process.formula}
\alias{gp_likelihood}
\title{Gaussian Process Regression and Kriging}
\description{
\code{gaussian_process} fits an exact Gaussian process. It maximises the marginal likelihood over the
kernel's parameters and the noise, from the values given and from values chosen from the data.
\code{gp_likelihood} evaluates the log marginal likelihood at given values, with a mean of 0.
All that is given or read is in the data's units, and \code{NULL} leaves a choice to the library.
}
\usage{
gaussian_process(x, ...)
\method{gaussian_process}{formula}(x, data = NULL, kernel = NULL, ..., subset = NULL,
  weights = NULL, noise = NULL, formula = x,
  na.action = getOption("na.action"))
\method{gaussian_process}{default}(x, y, kernel = NULL, ..., weights = NULL,
  scale = NULL, variance = NULL, noise = NULL, parameters = list(),
  per_coordinate = NULL, degree = NULL, fixed = character(),
  bounds = list(), trend = NULL, standardize = NULL)
gp_likelihood(x, y, kernel = NULL, ..., noise, scale = NULL,
  variance = NULL, parameters = list(), degree = NULL, gradient = FALSE)
}
\arguments{
\item{x}{A model formula. Or the points, as the rows of a matrix or data frame.}
\item{y}{The targets: a vector, or columns that share the kernel.}
\item{data}{Where the variables of the formula are, and those of \code{subset}, \code{weights} and \code{noise}.}
\item{formula}{Another name for \code{x}.}
\item{subset, na.action}{Which rows to use, and what to do with those that have \code{NA}, as for \code{\link{lm}}.}
\item{weights}{As for \code{lm}, each divides the variance of a point's noise. A point of weight 0 is left out.}
\item{kernel}{One of \code{names(kreduce_list("kernels"))}, or a \link[=kernel_matern]{composite kernel}. Or a
  \code{\link{keops_kernel}} that sums a scalar formula, whose inputs are a \code{Vi}, a \code{Vj} and then
  any number of \code{Pm}. \code{NULL} is the library's default, \code{"matern52"}.}
\item{scale}{The length scale of a named kernel, or one for each coordinate. Its names are
  \link[=kreduce-package]{matched to the columns} of the points. See also Predictors.}
\item{parameters}{A named list of the kernel's other parameters.}
\item{degree}{That of \code{"polynomial"}, or the q of \code{"piecewise_polynomial"}.}
\item{...}{Options of the solver and of the call, such as \code{method} and \code{progress}: see \link{kreduce-options}.}
\item{variance}{The factor that multiplies a named kernel. \code{gp_likelihood} has none unless it is given.}
\item{noise}{The variance of the noise: one value, or one for each point. A fit scales them all alike,
  unless they are \code{fixed}.}
\item{per_coordinate}{Whether the kernel has a length scale for each coordinate. By default the columns of a
  matrix share one. Those of a formula or a data frame share one only if they are alike: none spreads over
  3 times as far as another, and none has just two values.}
\item{fixed}{The names of the parameters to leave as given, which may include \code{"noise"}. \code{TRUE}
  names all that are given.}
\item{bounds}{A named list of pairs \code{c(lowest, highest)}, where \code{NA} leaves an end open. A fit that
  ends on a bound warns.}
\item{trend}{\code{"constant"} for ordinary kriging, or \code{"linear"} for universal kriging. The uncertainty
  of its coefficients is part of every variance.}
\item{standardize}{Whether each target is fitted about its mean and in its own spread, as it is by default.}
\item{gradient}{Whether to give the gradient in each parameter and in the noise.}
}
\section{Predictors}{
\tabular{ll}{
A factor, or text \tab A column of 0 and 1 for each level, or one column for two levels \cr
An ordered factor \tab The rank of its level, from 0 \cr
Logical \tab 0 and 1 \cr
\code{Date} \tab Days \cr
\code{POSIXct} \tab Seconds, whatever its time zone \cr
\code{difftime} \tab The unit that it had in the fit
}
New data must have the same types, and no new levels. A length on dates or times may be a \code{difftime}.
A \code{scale} or a \code{period} may also be a list, with one item for each variable.
}
\value{
\code{gaussian_process} gives a model, with \link[=predict.kreduce_gp]{predictions} and
the \link[=model_generics]{generics} of \code{lm}. It has the fields \code{kernel}, \code{parameters},
\code{noise}, \code{intercept} and \code{report}. A value that differs between targets is a matrix, with a
row for each. With a trend, \code{trend} has its level at the mean of the points and then its slopes, and
\code{trend_error} has their standard errors.

\code{gp_likelihood} gives a list with \code{value}, its \code{standard_error}, \code{converged}, a
\code{message} and, if asked for, the list \code{gradient}.
}
\seealso{\code{\link{nystrom_ridge}}, \code{\link{kreduce_write}}}
\examples{
model <- gaussian_process(len ~ dose + supp, ToothGrowth, subset = len > 5)
summary(model)
predict(model, data.frame(dose = 1.5, supp = c("OJ", "VC")), interval = "prediction")
gp_likelihood(cars$speed, cars$dist, scale = 20, variance = 3000, noise = 200)$value
}
