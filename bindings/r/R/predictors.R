# Factors, dates and times as the numbers that a kernel sees.

# What a model must remember to code other data alike. Plain numbers need nothing.
variable_coding <- function(values) {
  if (is.ordered(values)) return(list(type = "ordered", levels = levels(values)))
  if (is.factor(values)) return(list(type = "factor", levels = levels(values)))
  if (is.character(values) && is.null(dim(values))) return(variable_coding(factor(values)))
  if (inherits(values, "Date")) return(list(type = "Date", units = "days"))
  if (inherits(values, "difftime")) return(list(type = "difftime", units = units(values)))
  if (inherits(values, "POSIXt")) {
    list(type = "POSIXt", units = "secs", zone = attr(values, "tzone")[1])
  }
}

frame_coding <- function(frame) Filter(Negate(is.null), lapply(frame, variable_coding))

without_unused_levels <- function(frame) {
  unordered <- vapply(frame, function(values) is.factor(values) && !is.ordered(values), NA)
  frame[unordered] <- lapply(frame[unordered], droplevels)
  frame
}

# Each level has a column, so that all levels are equally far apart. Two levels need only one.
coded_levels <- function(values, coding, name) {
  labels <- as.character(values)
  codes <- match(labels, coding$levels)
  unseen <- unique(labels[is.na(codes) & !is.na(labels)])
  if (length(unseen) > 0) {
    fail(
      "argument", "factor ", name, " has new level", if (length(unseen) > 1) "s", " ",
      toString(unseen, width = 60), ": the known ones are ", toString(coding$levels, width = 60)
    )
  }
  if (coding$type == "ordered" || length(coding$levels) <= 2) return(codes - 1)
  columns <- matrix(0, length(codes), length(coding$levels), dimnames = list(NULL, coding$levels))
  columns[cbind(seq_along(codes), codes)] <- 1
  columns[is.na(codes), ] <- NA
  columns
}

coded_variable <- function(values, coding, name) {
  if (!is.null(coding$levels)) return(coded_levels(values, coding, name))
  found <- variable_coding(values)$type
  if (!identical(found, coding$type) && !(is.logical(values) && all(is.na(values)))) {
    wanted <- if (is.null(coding)) "numeric" else sub("POSIXt", "POSIXct", coding$type)
    fail("dtype", name, " must be ", wanted, ", as it was before, not ", class(values)[1])
  }
  if (is.null(found)) return(as_doubles(values, name))
  if (found == "difftime") as.double(values, units = coding$units) else as.double(values)
}

# The inverse, for the axis of a plot.
decoded_times <- function(numbers, coding) {
  switch(c(coding$type, "")[1], Date = .Date(numbers), POSIXt = .POSIXct(numbers, coding$zone),
         numbers)
}

coded_frame <- function(frame, coding, variables = names(frame)) {
  for (name in variables) frame[[name]] <- coded_variable(frame[[name]], coding[[name]], name)
  frame
}

# A design is the points `x`, and for each column the variable that it comes from and its unit of
# time. In a table, each variable may have a unit of its own.
new_design <- function(x, variables = colnames(x), coding = list(), is_table = FALSE) {
  units <- rep(NA_character_, NCOL(x))
  for (name in names(coding)) units[variables == name] <- c(coding[[name]]$units, NA)[1]
  design <- list(x = x, variables = variables, units = units, coding = coding, is_table = is_table)
  structure(design, class = "kreduce_design")
}

as_design <- function(x, name, drop_levels = TRUE) {
  if (inherits(x, "kreduce_design")) return(x)
  if (!is.data.frame(x)) {
    coding <- variable_coding(if (is.factor(x) && !is.ordered(x) && drop_levels) factor(x) else x)
    if (is.null(coding)) return(new_design(as_points(x, name)))
    x <- coded_variable(x, coding, name)
    return(new_design(x, rep("x", NCOL(x)), list(x = coding)))
  }
  coding <- frame_coding(if (drop_levels) without_unused_levels(x) else x)
  if (length(coding) > 0 && !are_names(names(x))) {
    fail("argument", "each column of ", name, " needs a name of its own")
  }
  x <- coded_frame(x, coding, names(coding))
  new_design(as_points(x, name), rep(names(x), vapply(x, NCOL, 1L)), coding, is_table = TRUE)
}

# Other data, coded as a design was.
coded_like <- function(data, coding, name) {
  if (length(coding) == 0) return(data)
  if (is.null(dim(data)) && length(coding) == 1) return(coded_variable(data, coding[[1]], name))
  if (!is.data.frame(data)) fail("argument", name, " must be a data frame of the same variables")
  absent <- setdiff(names(coding), names(data))
  if (length(absent) > 0) fail("argument", name, " has no column ", toString(absent))
  coded_frame(data, coding, names(coding))
}

# The library would number the rows that are left after R has dropped some.
check_finite <- function(values, name, rows = seq_len(NROW(values))) {
  if (is.finite(sum(values))) return(values)
  at <- arrayInd(which(!is.finite(values))[1], c(NROW(values), NCOL(values)))
  if (anyNA(at)) return(values)
  column <- if (NCOL(values) > 1 || !is.null(colnames(values))) {
    paste(" and column", names_or_numbers(colnames(values), NCOL(values))[at[2]])
  }
  fail("not_finite", name, " has ", as.matrix(values)[at], " in row ", rows[at[1]], column)
}
