# The format of objects that pass through saveRDS. Each has a field `format`, and in format 1:
#
#   kernel   a closure that calls run_kernel(), whose environment holds the list `plan`
#   ranges   a list
#   model    a list
#   tensor   an S4 object with a graph of environments
#
# Their handles keep a plan's text, the arrays of ranges or a model's bytes: see src/handles.c.
# A change to any of these needs a new number, a reader for the old one and a new fixture.
saved_format <- 1L

check_format <- function(format) {
  if (!identical(format, saved_format)) {
    fail(
      "format", "this object was saved in format ", toString(format), ", but this release ",
      "of the kreduce package reads format ", saved_format, ": install a later release"
    )
  }
}
