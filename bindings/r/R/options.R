# The options of one call, and its progress.

option_text <- function(value, name) {
  is_plain <- is.character(value) || is.numeric(value) || is.logical(value)
  check(value, is_plain && !anyNA(value), name, "text, a number, TRUE or FALSE")
  if (is.logical(value)) value <- tolower(value)
  if (is.numeric(value)) value <- sprintf("%.17g", as.double(value))
  paste(value, collapse = ",")
}

precision_of <- function(options) {
  precision <- options[["precision"]]
  if (is.null(precision)) precision <- getOption("kreduce.precision")
  if (is.null(precision)) return("float64")
  check_choice(precision, "precision", c("float64", "float32"))
}

given_or_default <- function(options, name, default) {
  if (is.null(options[[name]])) getOption(paste0("kreduce.", name), default) else options[[name]]
}

# options() can change the defaults of these. Settings hold those of threads, devices and memory.
default_options <- c(
  kreduce.prune = "prune", kreduce.tolerance = "tolerance", kreduce.accuracy = "accuracy",
  kreduce.instruction_set = "instruction_set"
)

# The library knows the names of its options, and refuses the others. src/call.c reads the result.
call_settings <- function(options, progress) {
  bits <- if (precision_of(options) == "float32") 32L else 64L
  if (!is.null(options[["index_base"]])) fail("option", "indices always count from 1 in R")
  if (!is.null(options[["ranges"]])) fail("unsupported", "this function takes no ranges")
  text <- c(index_base = "1")
  for (default in names(default_options)) {
    value <- getOption(default)
    if (!is.null(value)) text[[default_options[[default]]]] <- option_text(value, default)
  }
  for (name in names(options)) {
    if (name == "precision" || name == "progress" || is.null(options[[name]])) next
    text[[name]] <- option_text(options[[name]], name)
  }
  list(text, bits, progress)
}

without_progress <- function(settings) replace(settings, 3, list(NULL))

# Calls action(settings), and sees the progress through to its end.
with_settings <- function(options, action) {
  check_named(options, "options")
  progress <- options[["progress"]]
  if (is.null(progress)) progress <- getOption("kreduce.progress", NA)
  if (!is.function(progress)) {
    is_good <- is.logical(progress) && length(progress) == 1
    if (!is_good) check(progress, FALSE, "progress", "TRUE, FALSE or a function")
    is_shown <- if (is.na(progress)) interactive() else progress
    if (!is_shown) return(action(call_settings(options, NULL)))
    bar <- progress_bar(delay = if (is.na(progress)) 2 else 0)
    on.exit(bar$close())
    progress <- bar$update
  }
  result <- action(call_settings(options, progress))
  progress(1)
  result
}

# Calls action(ranges, settings), with the handle of the option `ranges`.
with_ranges <- function(options, action) {
  ranges <- ranges_handle(check_named(options, "options")[["ranges"]])
  if (!is.null(ranges)) options[["ranges"]] <- NULL
  with_settings(options, function(settings) action(ranges, settings))
}

# In a solver, `tolerance` is that of the solve, and that of pruning goes by another name.
solver_options <- function(options) {
  renamed <- c(tolerance = "solve_tolerance", prune_tolerance = "tolerance")
  known <- names(check_named(options, "options")) %in% names(renamed)
  names(options)[known] <- renamed[names(options)[known]]
  options
}

# A bar on standard error, which appears once the call has taken `delay` seconds.
progress_bar <- function(delay) {
  due <- proc.time()[["elapsed"]] + delay
  bar <- NULL
  update <- function(done) {
    if (is.null(bar) && proc.time()[["elapsed"]] >= due) {
      bar <<- utils::txtProgressBar(style = 3, file = stderr())
    }
    if (!is.null(bar)) utils::setTxtProgressBar(bar, done)
  }
  list(update = update, close = function() if (!is.null(bar)) close(bar))
}
