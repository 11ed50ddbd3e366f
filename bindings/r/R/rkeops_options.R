# The names of rkeops 2 for the options and the cache, over the settings and options() of kreduce.

rkeops_option_names <- c(
  "backend", "device_id", "precision", "verbosity", "debug", "cache_dir", "formula_only"
)

get_rkeops_options <- function(option = NULL) {
  for (name in option) check_choice(name, "option", rkeops_option_names)
  settings <- kreduce_settings()
  on_gpu <- grepl("cuda", settings$devices)
  values <- list(
    backend = if (on_gpu) "GPU" else "CPU",
    device_id = if (on_gpu) as.integer(sub(".*cuda:(\\d+).*", "\\1", settings$devices)) else -1L,
    precision = precision_of(list()), verbosity = as.integer(getOption("kreduce.verbosity", 1)),
    debug = 0L, cache_dir = settings$cache_dir, formula_only = FALSE
  )
  if (is.null(option)) values else if (length(option) == 1) values[[option]] else values[option]
}

set_rkeops_options <- function(input = NULL) {
  if (is.null(input)) {
    options(kreduce.precision = NULL, kreduce.verbosity = NULL)
    kreduce_settings(devices = NULL, cache_dir = NULL)
    return(invisible())
  }
  check_named(check(input, is.list(input), "input", "a named list"), "options")
  for (name in names(input)) check_choice(name, "an option's name", rkeops_option_names)
  if (isTRUE(input$formula_only)) {
    fail("unsupported", "formula_only is not available: keops_explain() shows a kernel's formula")
  }
  given <- utils::modifyList(get_rkeops_options(), input)
  check_choice(given$backend, "backend", c("CPU", "GPU"))
  device <- check_whole(given$device_id, "device_id")
  precision <- precision_of(given)
  if (any(c("backend", "device_id") %in% names(input))) use_backend(given$backend, device)
  if ("cache_dir" %in% names(input)) kreduce_settings(cache_dir = input$cache_dir)
  options(kreduce.precision = precision, kreduce.verbosity = given$verbosity)
  invisible()
}

use_backend <- function(backend, device) {
  if (backend == "CPU") return(kreduce_settings(devices = "cpu"))
  gpu <- paste0("cuda:", max(device, 0))
  if (length(kreduce_gpus()) > 0) return(kreduce_settings(devices = gpu))
  warning("no GPU can be used, so calls stay on the CPU: see kreduce_diagnostics()", call. = FALSE)
}

rkeops_use_cpu <- function(ncore = NULL) {
  threads <- if (!is.null(ncore) && check_whole(ncore, "ncore") != 0) ncore
  kreduce_settings(threads = threads)
  set_rkeops_options(list(backend = "CPU"))
}

rkeops_use_gpu <- function(device = -1) {
  set_rkeops_options(list(backend = "GPU", device_id = check_whole(device, "device")))
}

rkeops_use_float32 <- function() set_rkeops_options(list(precision = "float32"))

rkeops_use_float64 <- function() set_rkeops_options(list(precision = "float64"))

rkeops_enable_verbosity <- function() set_rkeops_options(list(verbosity = 1))

rkeops_disable_verbosity <- function() set_rkeops_options(list(verbosity = 0))

get_rkeops_cache_dir <- function() get_rkeops_options("cache_dir")

set_rkeops_cache_dir <- function(cache_dir = NULL, verbose = TRUE) {
  set_rkeops_options(list(cache_dir = cache_dir))
  if (verbose) message("kreduce keeps its kernels in ", get_rkeops_cache_dir())
}

stat_rkeops_cache_dir <- function(verbose = TRUE, startup = FALSE) {
  folder <- get_rkeops_cache_dir()
  bytes <- sum(file.size(list.files(folder, full.names = TRUE, recursive = TRUE)), na.rm = TRUE)
  size <- format(structure(bytes, class = "object_size"), units = "auto")
  if (verbose) message(folder, " holds ", size)
  size
}

# The folder may be the user's own, so only kernels are ever removed.
clean_rkeops <- function(verbose = TRUE, all = TRUE, remove_cache_dir = FALSE) {
  if (!check_flag(all, "all")) return(invisible())
  kreduce_clear_cache()
  if (verbose) message("kreduce has removed its compiled kernels")
}

check_rkeops <- function(verbose = TRUE, warn = verbose) {
  works <- identical(c(sum(Vi(1:2) * Vj(1:3), "j")), c(6, 12))
  if (warn) message("kreduce ", if (works) "is ready" else "gave a wrong sum")
  works
}

helloWorld <- function() invisible(check_rkeops())

install_rkeops <- function(...) message("kreduce needs no Python, so there is nothing to install")
