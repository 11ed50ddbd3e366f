\name{kreduce-options}
\alias{kreduce-options}
\title{Options of a Call}
\description{
Reductions and solvers take these by name. A lazy tensor can also carry them: see
\code{\link{lazy_options}}. \code{kreduce_list("options")} gives the library's own descriptions and defaults.

\code{options(kreduce.NAME = )} changes the default of \code{precision}, \code{prune}, \code{tolerance},
\code{accuracy}, \code{instruction_set} or \code{progress}. \code{\link{kreduce_settings}} changes those of
\code{devices}, \code{threads} and \code{memory_budget}.
}
\section{Every call}{
\describe{
\item{\code{ranges}}{Which pairs take part in a reduction or a solve: see \code{\link{ranges_from_blocks}}.}
\item{\code{precision}}{\code{"float64"}, or the faster \code{"float32"}, which works on a rounded copy.
  A call stays in float64 if that copy would merge values: where it would change one beyond 2^24, such
  as an id or a time, or move one by more than 1e-5 of its column's spread. A model rounds only its
  points. Results are doubles. The default is \code{getOption("kreduce.precision", "float64")}.}
\item{\code{prune}}{\code{TRUE}, the default, lets the library skip pairs that cannot change the result.}
\item{\code{tolerance}}{Lets it skip more: the error of each row is then at most this share of the sum
  of its terms' magnitudes. The default is 0.}
\item{\code{accuracy}}{Lets the far field do a sum in linear time, with at most this relative error in
  the 2-norm over the rows of each component. The default, 0, means exact.}
\item{\code{devices}}{\code{"cpu"}, or some of \code{\link{kreduce_gpus}}, which share the call.}
\item{\code{threads}}{The most threads to use. The result does not depend on it.}
\item{\code{memory_budget}}{Bytes of working memory on each device.}
\item{\code{instruction_set}}{The widest to use, from \code{kreduce_list("instruction_sets")}.}
\item{\code{progress}}{\code{TRUE} draws a bar on standard error. A function gets the share that is done,
  about every 30 ms, and 1 at the end; an error in it stops the call. The default is
  \code{getOption("kreduce.progress")}, and failing that a bar after two seconds in an interactive
  session. Any call can be interrupted.}
}
}
\section{Solvers}{
\describe{
\item{\code{tolerance}}{The relative residual at which a solver stops.}
\item{\code{prune_tolerance}}{What a reduction calls \code{tolerance}.}
\item{\code{max_iterations}}{The most steps of conjugate gradients.}
\item{\code{preconditioner}, \code{preconditioner_rank}}{Chosen by the library unless given.}
\item{\code{method}, \code{probes}}{How a Gaussian process is solved, and how many random vectors
  estimate its log-determinant.}
\item{\code{accuracy}}{Lets a solve multiply by the far field.}
\item{\code{fit_iterations}}{The most steps of the search for a Gaussian process's parameters. With 0
  they stay as given.}
\item{\code{seed}}{Draws the probes and the centres. By default a fit takes it from R's generator, so
  \code{set.seed} governs it. \code{gp_likelihood} and solves have a fixed default, so that an optimiser
  sees the same function at each call.}
}
}
\examples{
x <- matrix(runif(15), 5)
y <- matrix(runif(24), 8)
k <- kernel_matrix("gaussian", x, y, scale = 0.1)
sum(k, "j", precision = "float32", tolerance = 1e-4, threads = 1)
sum(k, "j", progress = function(done) message(100 * done, " percent"))
}
