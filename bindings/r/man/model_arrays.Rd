\name{model_arrays}
\alias{model_arrays}
\alias{coef.kreduce_model}
\title{The Arrays of a Fitted Model}
\description{
A prediction is the kernel between the new points and \code{points}, times \code{weights}. If the targets
were standardised, it is then scaled by \code{target_scale} and shifted by \code{target_mean}. \code{coef}
gives the weights.
}
\usage{
model_arrays(model)
}
\arguments{
\item{model}{A result of \code{\link{gaussian_process}} or \code{\link{nystrom_ridge}}.}
}
\value{
A named list of copies, with the parameters as \code{parameter.NAME}.
}
\examples{
str(model_arrays(nystrom_ridge(cars$speed, cars$dist, scale = 5, centers = 4)))
}
