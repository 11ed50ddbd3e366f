# What concerns the whole process: loading, settings, caches and diagnostics.

.onLoad <- function(libname, pkgname) { # nolint: object_name_linter.
  abi <- .Call(C_abi_versions)
  if (abi[["library"]] != abi[["package"]]) {
    fail(
      "dependency", "this package was built for ABI ", abi[["package"]], " of libkreduce, but the ",
      "library that was loaded has ABI ", abi[["library"]], ": install the package again"
    )
  }
  memory$table <- hashtab()
  # step() evaluates in the frame that called it, so nothing may stand between the two.
  registerS3method("step", "default", stats::step, topenv())
  set_setting("cache_dir", NULL)
}

# R asks packages to keep to their own folder, and while they are checked to a temporary one.
default_cache_dir <- function() {
  if (!is.na(Sys.getenv("KREDUCE_CACHE_DIR", NA))) return(NULL)
  if (nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))) return(file.path(tempdir(), "kreduce"))
  tools::R_user_dir("kreduce", "cache")
}

set_setting <- function(name, value) {
  if (name == "cache_dir" && is.null(value)) value <- default_cache_dir()
  .Call(C_setting_set, name, if (!is.null(value)) path.expand(option_text(value, name)))
}

read_all <- function(names, read) lapply(stats::setNames(nm = as.character(names)), read)

kreduce_list <- function(kind) {
  structure(.Call(C_list_names, check_string(kind, "kind")), class = "Dlist")
}

kreduce_settings <- function(...) {
  changes <- list(...)
  if (length(changes) == 1 && is.null(names(changes)) && is.list(changes[[1]])) {
    changes <- changes[[1]]
  }
  names <- names(check_named(changes, "settings"))
  read <- function(name) .Call(C_setting_get, name)
  if (...length() == 0) return(read_all(names(kreduce_list("settings")), read))
  previous <- read_all(names, read)
  for (name in names) set_setting(name, changes[[name]])
  invisible(previous)
}

kreduce_statistics <- function() {
  unlist(read_all(names(kreduce_list("statistics")), function(name) .Call(C_statistic, name)))
}

kreduce_gpus <- function() sprintf("cuda:%d", seq_len(.Call(C_gpu_count)) - 1L)

kreduce_clear_cache <- function() invisible(.Call(C_cache_clear))

kreduce_release_memory <- function() {
  clrhash(memory$table)
  invisible(.Call(C_release_memory))
}

kreduce_diagnostics <- function() show_text(.Call(C_diagnostics))

show_text <- function(text) {
  writeLines(sub("\n$", "", text))
  invisible(text)
}
