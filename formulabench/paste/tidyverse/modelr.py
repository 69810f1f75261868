"""modelr's columns of predictions and residuals, and moderndive's table of coefficients."""

from formulabench.paste.tidyverse.quoting import define

define(
    "One model",
    """
    add_predictions <- function(data, model, var = "pred", type = NULL) {
        data[[var]] <- unname(if (is.null(type)) predict(model, data) else predict(model, data, type = type))
        data
    }
    add_residuals <- function(data, model, var = "resid") {
        data[[var]] <- eval(formula(model)[[2]], data) - unname(predict(model, data))
        data
    }
    get_regression_table <- function(model, conf.level = 0.95, digits = 3) {
        found <- tidy(model, conf.int = TRUE, conf.level = conf.level)
        names(found) <- c("term", "estimate", "std_error", "statistic", "p_value", "lower_ci", "upper_ci")
        found[-1] <- round(found[-1], digits); found$term[found$term == "(Intercept)"] <- "intercept"
        as_tibble(found)
    }
    get_regression_points <- function(model, digits = 3) {
        found <- model.frame(model); found[[paste0(names(found)[1], "_hat")]] <- unname(model$fitted.values)
        found$residual <- unname(resid(model)[rownames(found)]); doubles <- vapply(found, is.double, TRUE)
        found[doubles] <- round(found[doubles], digits); as_tibble(cbind(ID = seq_len(nrow(found)), found))
    }
    fortify <- function(model, data = model.frame(model)) cbind(data, .hat = hatvalues(model),
        .sigma = influence(model)$sigma, .cooksd = cooks.distance(model), .fitted = predict(model),
        .resid = resid(model), .stdresid = rstandard(model))
    data_grid <- function(data, ...) {
        given <- as.list(substitute(list(...)))[-1]; env <- parent.frame(); labels <- vapply(given, deparse1, "")
        if (!is.null(names(given))) labels <- ifelse(nzchar(names(given)), names(given), labels)
        stopifnot(!".model" %in% labels, !inherits(data, "grouped_df")); data <- as.list(data)
        for (i in seq_along(given)) data[[labels[i]]] <- eval(given[[i]], data, env)
        do.call(crossing, data[labels])
    }
    seq_range <- function(x, n) seq(min(x, na.rm = TRUE), max(x, na.rm = TRUE), length.out = n)
    """,
)
