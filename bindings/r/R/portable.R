# Plans and models in the formats that Python, Julia, Fortran and C read and write.

kreduce_bytes <- function(object) {
  if (inherits(object, "kreduce_model")) return(.Call(C_model_bytes, model_handle(object)))
  check(object, inherits(object, "kreduce_kernel"), "object", "a fitted model or a keops_kernel()")
  .Call(C_plan_bytes, plan_of(object)$handle)
}

kreduce_write <- function(object, file) {
  bytes <- kreduce_bytes(object)
  writeBin(bytes, check_string(file, "file"))
  invisible(file)
}

kreduce_read <- function(file) {
  if (!is.raw(file)) {
    check(file, is_string(file), "file", "a path or a raw vector")
    if (!utils::file_test("-f", file)) fail("argument", "there is no file ", file)
    file <- readBin(file, "raw", file.size(file))
  }
  if (begins_with(file, "kreduce model")) read_model(file) else new_kernel(read_plan(file))
}

begins_with <- function(bytes, text) identical(bytes[seq_len(nchar(text))], charToRaw(text))

# The lines of a plan's text, which the library has accepted, by their first word.
plan_lines <- function(text) {
  lines <- strsplit(text, "\r*\n")[[1]][-1]
  stats::setNames(as.list(sub("^\\w+ ", "", lines)), sub(" .*", "", lines))
}

# The text quotes as R does.
unquoted <- function(value) if (!is.null(value)) `Encoding<-`(str2lang(value), "UTF-8")

# The plan is made again by the steps that made it, so that it has all that R keeps beside a handle.
plan_from_text <- function(text) {
  lines <- plan_lines(text)
  plan <- plan_of(keops_kernel(
    unquoted(lines[["formula"]]), unquoted(lines[["aliases"]]),
    reduction = if (lines[["reduction"]] != "\"Sum\"") unquoted(lines[["reduction"]]),
    index = if (lines[["axis"]] == "1") "j" else "i", k = as.integer(lines[["k"]]),
    weight = unquoted(lines[["formula2"]])
  ))
  if (!is.null(lines[["results"]])) plan <- plan_of(keops_saving(new_kernel(plan)))
  for (at in which(names(lines) %in% c("vjp", "jvp"))) {
    positions <- as.integer(strsplit(lines[[at]], " ")[[1]]) + 1L
    plan <- plan_of(derive_kernel(new_kernel(plan), positions, names(lines)[at] == "jvp"))
  }
  plan
}

read_plan <- function(bytes) {
  handle <- .Call(C_plan_read, bytes)
  if (!begins_with(bytes, "kreduce bound plan")) {
    return(plan_from_text(rawToChar(.Call(C_plan_bytes, handle))))
  }
  ends <- c(grepRaw("kreduce plan ", bytes, fixed = TRUE), grepRaw("\ncrc32 ", bytes, fixed = TRUE))
  whole <- plan_from_text(rawToChar(bytes[ends[1]:ends[2]]))
  bound <- describe_plan(handle)
  positions <- which(!whole$variables$name %in% bound$variables$name)
  if (!is.null(whole$runner)) {
    bound$runner <- .Call(C_plan_bind_like, whole$runner, handle, positions)
  }
  bits <- max(.Call(C_plan_bound_bits, handle, positions))
  options <- if (bits > 0) list(precision = if (bits == 64) "float64" else "float32")
  bound$binding <- list(names = whole$variables$name[positions], options = options)
  bound$gradients <- whole$gradients
  bound$saving <- whole$saving
  bound$label <- sprintf("%s, with %s bound", whole$label, toString(bound$binding$names))
  bound
}

# The bytes hold neither the names of the columns nor the targets.
read_model <- function(bytes) {
  handle <- .Call(C_model_read, bytes)
  described <- .Call(C_model_describe, handle)
  variables <- describe_plan(.Call(C_plan_read, described$text))$variables
  shape <- dim(.Call(C_model_estimate, handle, "coefficients"))
  is_gp <- described$kind == "gp"
  model <- list(
    format = saved_format, handle = handle, kernel = unquoted(plan_lines(described$text)$formula),
    n = if (is_gp) shape[1] else NA_integer_, n_features = variables$dim[1], n_centers = shape[1],
    n_targets = shape[2], flat_targets = shape[2] == 1, report = list(converged = TRUE)
  )
  model <- c(model, model_estimates(model, variables$name[-(1:2)], is_gp))
  structure(model, class = c(paste0("kreduce_", described$kind), "kreduce_model"))
}
