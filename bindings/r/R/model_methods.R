# R's generics for fitted models. Their default methods would answer NULL, and sum(NULL) is 0.

checked_field <- function(model, name) {
  model_handle(model)
  model[[name]]
}

coef.kreduce_model <- function(object, ...) checked_field(object, "coefficients")

fitted.kreduce_model <- function(object, ...) {
  stats::napredict(object[["na.action"]], checked_field(object, "fitted.values"))
}

pearson_residuals <- function(model) {
  values <- checked_field(model, "residuals")
  if (is.null(model[["weights"]])) values else values * sqrt(model$weights)
}

residuals.kreduce_model <- function(object, type = "response", ...) {
  check_choice(type, "type", c("response", "working", "deviance", "pearson"))
  is_weighted <- type %in% c("deviance", "pearson")
  values <- if (is_weighted) pearson_residuals(object) else checked_field(object, "residuals")
  stats::naresid(object[["na.action"]], values)
}

deviance.kreduce_model <- function(object, ...) {
  squares <- pearson_residuals(object)^2
  if (is.matrix(squares)) colSums(squares) else sum(squares)
}

formula.kreduce_model <- function(x, ...) {
  terms <- checked_field(x, "terms")
  if (is.null(terms)) fail("unsupported", "the model has no formula")
  stats::formula(terms)
}

nobs.kreduce_model <- function(object, ...) checked_field(object, "n")

df.residual.kreduce_model <- function(object, ...) {
  fail("unsupported", "a kernel model has no residual degrees of freedom: they are not computed")
}

sigma.kreduce_gp <- function(object, ...) {
  if (is.null(checked_field(object, "weights"))) return(drop(sqrt(object$noise)))
  stats::setNames(sqrt(unit_noise(object)), object$targets)
}

variable.names.kreduce_model <- function(object, ...) {
  names_or_numbers(checked_field(object, "features"), object$n_features)
}

case.names.kreduce_model <- function(object, full = FALSE, ...) {
  values <- as.matrix(stats::residuals(object))
  names <- names_or_numbers(rownames(values), nrow(values))
  if (full) names else names[!seq_along(names) %in% which(stats::weights(object) == 0)]
}

model.matrix.kreduce_model <- function(object, ...) {
  if (!is.null(object[["terms"]]) && has_targets(object)) {
    return(frame_design(stats::model.frame(object), object[["coding"]])$x)
  }
  x <- own_points(object)
  if (is.null(x)) fail("unsupported", "the model keeps only its centres: see model_arrays()")
  `colnames<-`(as.matrix(x), object[["features"]])
}
