\name{model_generics}
\alias{model_generics}
\alias{coef.kreduce_model}
\alias{fitted.kreduce_model}
\alias{residuals.kreduce_model}
\alias{deviance.kreduce_model}
\alias{formula.kreduce_model}
\alias{nobs.kreduce_model}
\alias{print.kreduce_model}
\alias{summary.kreduce_model}
\alias{plot.kreduce_model}
\alias{logLik.kreduce_gp}
\alias{sigma.kreduce_gp}
\title{Generics for Fitted Models}
\description{
For results of \code{\link{gaussian_process}} and \code{\link{nystrom_ridge}}, \code{fitted},
\code{residuals}, \code{deviance}, \code{weights}, \code{nobs}, \code{case.names}, \code{variable.names},
\code{model.matrix} and \code{update} answer as they do for \code{\link{lm}}. So do \code{formula},
\code{na.action} and \code{model.frame} for the fit of a formula. With \code{na.exclude}, the rows that were
left out get \code{NA}.
}
\usage{
\method{summary}{kreduce_model}(object, ...)
\method{plot}{kreduce_model}(x, which = NULL, target = 1, ...)
}
\arguments{
\item{object, x}{A fitted model.}
\item{which}{The pictures to draw, by default all that apply: 1 for residuals against fitted values, 2 for
  their normal quantiles, and 3 for the fit in one or two dimensions. They show at most 10,000 points.}
\item{target}{Which of several targets to draw, by name or position.}
\item{...}{Graphical parameters, for \code{plot}.}
}
\details{
\code{coef} gives one coefficient for each of the model's points. A prediction is \code{model$intercept}
plus the kernel between the new points and those, at \code{model$parameters}, times the coefficients.
If \code{\link{model_arrays}} has a \code{point_mean}, subtract it from both sets of points first. A linear
trend adds the new points times its slopes.

A Gaussian process computes its fitted values when they are first asked for. \code{sigma} is the standard
deviation of its noise, for a weight of 1. \code{logLik} is that of the targets as given, and its \code{df}
counts the values that were fitted. Those that only multiply the same term count as one, such as the variance
and the scale of a linear kernel. With a trend it is the restricted likelihood, so compare by \code{AIC} only
models with the same trend. Ridge regression has neither, and \code{df.residual} is an error for both.

A model that release 0.1.0 saved has no call, and no record of the rows that were left out. A Nystrom
model of that release kept only its centres, so its fitted values and residuals are an error.
}
\value{
\code{summary} gives a list with \code{parameters}, \code{residuals}, \code{r.squared} of the fitted values and
the solver's \code{report}. For a Gaussian process it has \code{sigma} and \code{logLik}, and the table
\code{coefficients} of a trend.
}
\examples{
model <- gaussian_process(Ozone ~ Wind + Temp, airquality, na.action = na.exclude)
head(residuals(model))
c(nobs(model), deviance(model), sigma(model))
AIC(model, update(model, . ~ . - Wind))
plot(model, which = 3)
}
