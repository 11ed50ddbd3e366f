\name{ranges_from_blocks}
\alias{ranges_from_blocks}
\alias{ranges_from_groups}
\alias{ranges_from_mask}
\alias{ranges_from_grid}
\alias{ranges_arrays}
\alias{print.kreduce_ranges}
\alias{t.kreduce_ranges}
\title{Ranges: Which Pairs Take Part}
\description{
Ranges restrict a reduction to blocks of pairs, and its time falls with their number. Pass them as
the option \code{ranges}. An interval is a row \code{c(first, last)}, counted from 1. \code{t} exchanges i
and j.
}
\usage{
ranges_from_blocks(ranges_i, slices_i, redranges_j,
                   ranges_j = NULL, slices_j = NULL, redranges_i = NULL)
ranges_from_groups(labels_i, labels_j = labels_i)
ranges_from_mask(blocks_i, blocks_j, mask)
ranges_from_grid(x, y = x, cell_size, radius)
ranges_arrays(ranges)
}
\arguments{
\item{ranges_i}{Blocks of i, as intervals that do not overlap.}
\item{slices_i}{For each block, how many intervals of j it and those before it meet.}
\item{redranges_j}{Those intervals, block after block.}
\item{ranges_j, slices_j, redranges_i}{The same for reductions over i. They are worked out unless given.}
\item{labels_i, labels_j}{Numbers, strings or factors, in any order. Points of equal label are paired.}
\item{blocks_i, blocks_j}{Intervals of i and of j.}
\item{mask}{A logical matrix that says which of them meet.}
\item{x, y}{Points, to be sorted into cubic cells.}
\item{cell_size}{The side of a cell.}
\item{radius}{Every pair within this distance is kept, and some that lie further.}
\item{ranges}{A result of the other functions.}
}
\details{
Where the points of a group do not lie together, a call sorts a copy of its inputs, and gives results and
indices in the order of the originals. A bound kernel, a kernel or a solve that reads \code{IndexI()} or
\code{IndexJ()}, \code{keops_saving} and \code{keops_solve_grad} take the points as they lie. That is slower,
and is an error beyond 1e7 intervals.
}
\value{
Ranges, which serve both indices and derivatives. \code{ranges_from_grid} gives
\code{list(ranges, order_x, order_y)}, and its ranges apply to \code{x[order_x, ]} and \code{y[order_y, ]}.
\code{ranges_arrays} gives the six arrays as a list.
}
\examples{
# The two nearest flowers of the same species. The first is the flower itself.
d <- sqdist(Vi(iris[1:4]), Vj(iris[1:4]))
species <- ranges_from_groups(iris$Species)
tail(argKmin(d, 2, "j", ranges = species))
ranges_arrays(species)$ranges_i
}
