# From the graph of a lazy tensor to a plan and its inputs.

max_variables <- 256
max_remembered <- 1024

# Holds `table`, which .onLoad makes.
memory <- new.env(parent = emptyenv())

remembered <- function(key, compute) {
  value <- gethash(memory$table, key)
  if (is.null(value)) {
    value <- compute()
    if (numhash(memory$table) >= max_remembered) clrhash(memory$table)
    sethash(memory$table, key, value)
  }
  value
}

# Kinds of node that are no variable, as src/glue.h has them.
number_node <- -2L
index_nodes <- c(Vi = -3L, Vj = -4L)

nodes_below <- function(node) .Call(C_graph_sort, list(node))$nodes

is_plain_number <- function(node) {
  isTRUE(node$constant) && !isTRUE(node$integer) && node$width == 1 && is.finite(node$value)
}

# Near the limit on variables, plain numbers go into the formula instead.
with_written_numbers <- function(graph) {
  written <- vapply(graph$nodes, is_plain_number, NA)
  graph$described$kinds[written] <- number_node
  graph$described$numbers <- replace(numeric(length(written)), written, graph$values[written])
  storage.mode(graph$described$numbers) <- "double"
  graph
}

# Where points are taken in another order, each must bring its index along.
with_index_arrays <- function(graph, sizes) {
  for (side in 1:2) {
    places <- graph$described$kinds == index_nodes[side]
    graph$described$kinds[places] <- category_code(names(index_nodes)[side], integer = TRUE)
    graph$values[places] <- list(seq_len(if (is.na(sizes[side])) 1 else sizes[side]))
  }
  graph
}

transpose_pairs <- function(x) {
  rank <- length(dim(x))
  if (rank == 2) t(x) else aperm(x, c(seq_len(rank - 3), rank - 1, rank - 2, rank))
}

# The plan and the inputs of a reduction of x, with the node of each input, and whether that is seen
# transposed. Given the `sizes` of i and j, the indices are inputs too.
prepare_reduction <- function(x, reduction, axis = 1L, k = 0L, weight = NULL, sizes = NULL) {
  graph <- .Call(C_graph_sort, c(node_of(x), if (!is.null(weight)) node_of(weight)))
  if (!is.null(sizes)) graph <- with_index_arrays(graph, sizes)
  if (sum(graph$described$kinds >= 0) > max_variables / 2) graph <- with_written_numbers(graph)
  described <- graph$described
  recipe <- list(described, reduction, axis, k)
  plan <- remembered(recipe, function() {
    text <- .Call(C_graph_text, described)
    new_plan(text$formula, text$aliases, reduction, axis, k, text$weight)
  })
  places <- described$kinds >= 0
  inputs <- graph$values[places]
  flipped <- graph$flipped[places] & plan$variables$category == "Vij"
  if (any(flipped)) inputs[flipped] <- lapply(inputs[flipped], transpose_pairs)
  list(
    recipe = recipe, plan = plan, inputs = inputs, nodes = graph$nodes[places], flipped = flipped
  )
}

# A variable is two inputs where it occurs both as it is and transposed.
input_positions <- function(call, variable) {
  positions <- which(vapply(call$nodes, identical, NA, node_of(variable, "var")))
  if (length(positions) == 0) refuse_variable()
  positions
}

refuse_variable <- function() {
  fail("argument", "var must be a result of Vi(), Vj() or Pm() that the tensor was built from")
}

# The gradient in a variable, from those in the inputs at its `positions`.
variable_gradient <- function(call, positions, gradients) {
  flipped <- call$flipped[positions]
  gradients[flipped] <- lapply(gradients[flipped], transpose_pairs)
  total <- Reduce(`+`, gradients)
  node <- call$nodes[[positions[1]]]
  if (isTRUE(node$complex)) total <- from_parts(total)
  if (node$kind == "Vij" && width_of(node) == 1 && length(node$batch) == 0) {
    dim(total) <- dim(total)[1:2]
  }
  total
}
