"""modelr's columns of predictions and residuals."""

from formulabench.paste.tidyverse.quoting import define

define(
    "modelr",
    """
    add_predictions <- function(data, model, var = "pred", type = NULL) {
        data[[var]] <- unname(if (is.null(type)) predict(model, data) else predict(model, data, type = type))
        data
    }
    add_residuals <- function(data, model, var = "resid") {
        data[[var]] <- eval(formula(model)[[2]], data) - unname(predict(model, data))
        data
    }
    seq_range <- function(x, n) seq(min(x, na.rm = TRUE), max(x, na.rm = TRUE), length.out = n)
    """,
)
