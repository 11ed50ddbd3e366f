\name{rkeops_use_cpu}
\alias{rkeops_use_cpu}
\alias{rkeops_use_gpu}
\alias{rkeops_use_float32}
\alias{rkeops_use_float64}
\alias{rkeops_enable_verbosity}
\alias{rkeops_disable_verbosity}
\alias{get_rkeops_options}
\alias{set_rkeops_options}
\alias{get_rkeops_cache_dir}
\alias{set_rkeops_cache_dir}
\alias{stat_rkeops_cache_dir}
\alias{clean_rkeops}
\alias{check_rkeops}
\alias{install_rkeops}
\alias{helloWorld}
\title{The Options of rkeops}
\description{
For \link[=rkeops]{scripts written for rkeops}. These read and change \code{\link{kreduce_settings}} and
\code{options(kreduce.precision)}, and so hold for every later call.
}
\usage{
rkeops_use_cpu(ncore = NULL)
rkeops_use_gpu(device = -1)
rkeops_use_float32()
rkeops_use_float64()
rkeops_enable_verbosity()
rkeops_disable_verbosity()
get_rkeops_options(option = NULL)
set_rkeops_options(input = NULL)
get_rkeops_cache_dir()
set_rkeops_cache_dir(cache_dir = NULL, verbose = TRUE)
stat_rkeops_cache_dir(verbose = TRUE, startup = FALSE)
clean_rkeops(verbose = TRUE, all = TRUE, remove_cache_dir = FALSE)
check_rkeops(verbose = TRUE, warn = verbose)
install_rkeops(...)
helloWorld()
}
\arguments{
\item{ncore}{The most threads. \code{NULL} or 0 restores the default.}
\item{device}{The number of a GPU, where -1 is the first. Without any GPU, calls stay on the CPU, with a warning.}
\item{option}{Some of \code{"backend"}, \code{"device_id"}, \code{"precision"}, \code{"cache_dir"},
  \code{"verbosity"}, \code{"debug"} and \code{"formula_only"}. The two before the last have no effect, and the last
  must be \code{FALSE}.}
\item{input}{A list of those. \code{NULL} restores kreduce's defaults.}
\item{cache_dir}{The folder for compiled kernels.}
\item{verbose, warn}{Whether to give a message.}
\item{all}{Whether to remove the compiled kernels. Nothing else is removed.}
\item{startup, remove_cache_dir, ...}{Unused.}
}
\value{
The \code{get} functions give the values, and \code{stat_rkeops_cache_dir} gives the size of the cache as text.
\code{check_rkeops} and \code{helloWorld} run a small sum, and say whether it was right. \code{install_rkeops} has
nothing to install.
}
\examples{
rkeops_use_float32()
get_rkeops_options("precision")
set_rkeops_options()
check_rkeops()
}
