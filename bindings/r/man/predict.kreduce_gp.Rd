\name{predict.kreduce_gp}
\alias{predict.kreduce_gp}
\alias{predict.kreduce_nystrom}
\alias{simulate.kreduce_gp}
\title{Predictions, Intervals and Draws}
\description{
The posterior of a Gaussian process at its fitted parameters. Ridge regression gives only the means.
}
\usage{
\method{predict}{kreduce_gp}(object, newdata = NULL, se.fit = FALSE, interval = "none",
  level = 0.95, ..., weights = NULL, include_noise = FALSE,
  covariance = FALSE, type = "response",
  na.action = stats::na.pass)
\method{predict}{kreduce_nystrom}(object, newdata = NULL, se.fit = FALSE,
  interval = "none", level = 0.95, ..., type = "response",
  na.action = stats::na.pass)
\method{simulate}{kreduce_gp}(object, nsim = 1, seed = NULL, newdata = NULL, ...,
  weights = NULL, include_noise = TRUE)
}
\arguments{
\item{object}{A fitted model.}
\item{newdata}{The points to predict at, whose columns are \link[=kreduce-package]{matched by name}. A point
  with \code{NA} gets \code{NA}. By default, the points of the fit.}
\item{se.fit}{Whether to give the standard deviations.}
\item{interval}{\code{"confidence"} for the function, \code{"prediction"} for a new observation, or \code{"none"}.}
\item{level}{The probability of an interval.}
\item{weights}{Those of new observations: numbers, or a one-sided formula in \code{newdata}. They are 1 by
  default, and the points of the fit keep their own.}
\item{include_noise}{Whether deviations, covariances and draws are those of observations, and not of the
  function. Where each point of the fit had its own \code{noise}, a new one gets their mean.}
\item{covariance}{Whether to give the joint covariance of the points.}
\item{na.action}{What to do with rows of \code{newdata} that have \code{NA}.}
\item{type}{Only \code{"response"}.}
\item{nsim, seed}{The number of draws, and their seed as for \code{\link{simulate}}.}
\item{...}{Options of the solver and of the call: see \link{kreduce-options}.}
}
\value{
\code{predict} gives the means, shaped like the targets. With an interval it gives a matrix with the columns
\code{fit}, \code{lwr} and \code{upr}. With \code{se.fit} or \code{covariance} it gives a list of that as
\code{fit}, and those. For several targets, intervals and covariances have a last dimension for them.
The rows are named like those of \code{newdata}, or of the fit. Without a formula, a data frame's automatic
row names are dropped.

\code{simulate} gives a data frame with one column for each joint draw.
}
\examples{
model <- gaussian_process(dist ~ speed, cars, trend = "linear")
fast <- data.frame(speed = c(20, 25, 30))
predict(model, fast, se.fit = TRUE, interval = "confidence")
predict(model, fast, covariance = TRUE)$covariance
simulate(model, 2, seed = 1, newdata = fast)
}
