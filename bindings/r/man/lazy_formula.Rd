\name{lazy_formula}
\alias{lazy_formula}
\alias{square}
\alias{rsqrt}
\alias{relu}
\alias{inv}
\alias{xlogx}
\alias{sinxdivx}
\alias{sinc}
\alias{sigmoid}
\alias{erf}
\alias{erfc}
\alias{mod}
\alias{clamp}
\alias{normalize}
\alias{weightedsqnorm}
\alias{sqnorm2}
\alias{norm2}
\alias{sqdist}
\alias{weightedsqdist}
\alias{concat}
\alias{components}
\alias{Ops.kreduce_tensor}
\alias{Math.kreduce_tensor}
\alias{is.na.kreduce_tensor}
\title{Operations on Lazy Tensors}
\description{
Build lazy tensors from others. \code{lazy_formula} reaches every operator of the formula language.
}
\usage{
lazy_formula(.formula, ..., .complex = FALSE)
square(x)
rsqrt(x)
relu(x)
inv(x)
xlogx(x)
sinxdivx(x)
sinc(x)
sigmoid(x)
erf(x)
erfc(x)
mod(x, a, b = 0)
clamp(x, a = -Inf, b = Inf)
normalize(x)
weightedsqnorm(x, s)
sqnorm2(x)
norm2(x)
sqdist(x, y)
weightedsqdist(x, y, s)
concat(x, y, ...)
components(x, from, to = from)
}
\arguments{
\item{.formula}{A string in the formula language, over the names in \code{...}.}
\item{..., x, y}{Lazy tensors or numbers.}
\item{.complex}{Whether the result is complex. The formula sees real and imaginary parts in turn.}
\item{a, b}{For \code{clamp}, the lower and the upper bound. \code{mod} shifts \code{x} by a multiple of
  \code{a}, to lie from \code{b} up to \code{a + b}.}
\item{s}{The weight: a scalar, a diagonal, or a matrix as one vector.}
\item{from, to}{The first and the last component to keep, from 1. By itself, \code{from} may also hold
  several numbers or names.}
}
\details{
Arithmetic, comparisons, \code{&}, \code{!}, \code{xor} and \code{is.na} work on each component, with R's
rules for \code{NA}, and a width of 1 is repeated as needed. \code{x | y} is "or" between comparisons, and
between logical values and any others where either has width 1. Otherwise it is the dot product, as in
rkeops.

A plain number or vector becomes a parameter, so a new
value compiles nothing. Wrap a vector that has a value for each point in \code{\link{Vi}} or \code{\link{Vj}}.

Of R's functions, tensors have \code{abs}, \code{sign}, \code{sqrt}, \code{floor}, \code{ceiling}, \code{trunc},
\code{round}, \code{exp}, \code{expm1}, \code{log}, \code{log1p}, \code{log2}, \code{log10}, \code{cos}, \code{sin},
\code{tan}, \code{acos}, \code{asin}, \code{atan}, \code{cosh}, \code{sinh} and \code{tanh}, and also
\code{\link[=kreduce-masks]{ifelse}}, \code{atan2}, \code{pmin} and \code{pmax}.

\code{rsqrt} is one over the root, but 0 at 0, and \code{relu} is the greater of \code{x} and 0.
\code{inv} is \code{1 / x}, \code{xlogx} is \code{x * log(x)}, \code{sinxdivx} is \code{sin(x) / x}, and \code{sinc} is
that of \code{pi * x}. The last three take their limits at 0. \code{sigmoid} is the logistic function, \code{erf}
is the error function, and \code{erfc} is 1 less that.
\code{normalize}, \code{sqnorm2}, \code{norm2} and \code{sqdist} are Euclidean. \code{concat} joins components.
}
\value{
A lazy tensor. From \code{square} to \code{erfc}, plain numbers give plain numbers.
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
r <- norm2(Vi(x) - Vj(y))
sum(relu(1 - r)^2, "j")
sum(lazy_formula("Erf(r / s)", r = r, s = 0.5), "j")
}
