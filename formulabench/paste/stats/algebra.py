"""The linear algebra that courses on collinearity show, in terms of `svd` and `qr`."""

from formulabench.paste.tidyverse.quoting import define

GROUP = "Diagnostics"
define(
    GROUP,
    """
    prcomp <- function(x, center = TRUE, scale. = FALSE) {
        z <- scale(as.matrix(x), center, scale.); parts <- svd(z); axes <- parts$v
        dimnames(axes) <- list(colnames(z), paste0("PC", seq_along(parts$d)))
        structure(class = "prcomp", list(sdev = parts$d / sqrt(max(1, nrow(z) - 1)), rotation = axes,
            center = attr(z, "scaled:center") %||% FALSE, scale = attr(z, "scaled:scale") %||% FALSE, x = z %*% axes))
    }
    alias <- function(object) {
        x <- model.matrix(object); lost <- is.na(coef(object)[colnames(x)])
        found <- list(Model = formula(object))
        if (any(lost)) found$Complete <- zapsmall(t(qr.coef(qr(x[, !lost, drop = FALSE]), x[, lost, drop = FALSE])))
        found
    }
    hat <- function(x, intercept = TRUE) {
        parts <- qr(if (intercept) cbind(1, x) else x)
        unname(rowSums(qr.Q(parts)[, seq_len(parts$rank), drop = FALSE]^2))
    }
    """,
)
define(
    GROUP,
    r"""
    print <- function(x, ...) {
        cat("Standard deviations (1, .., p=", length(x$sdev), "):\n", sep = ""); print(x$sdev, ...)
        cat("\nRotation (n x k) = (", paste(dim(x$rotation), collapse = " x "), "):\n", sep = "")
        print(x$rotation, ...); invisible(x)
    }
    summary <- function(object) {
        share <- object$sdev^2 / sum(object$sdev^2)
        object$importance <- rbind(`Standard deviation` = setNames(object$sdev, colnames(object$rotation)),
            `Proportion of Variance` = round(share, 5), `Cumulative Proportion` = round(cumsum(share), 5))
        structure(object, class = "summary.prcomp")
    }
    predict <- function(object, newdata = NULL) {
        if (is.null(newdata)) return(object$x)
        if (!is.null(rownames(object$rotation))) newdata <- newdata[, rownames(object$rotation), drop = FALSE]
        scale(as.matrix(newdata), object$center, object$scale) %*% object$rotation
    }
    plot <- function(x, main = NULL, ...)
        invisible(barplot(x$sdev^2, names.arg = colnames(x$rotation), ylab = "Variances", main = main))
    """,
    of="prcomp",
)
define(
    GROUP,
    r"""
    print <- function(x, ...) { cat("Importance of components:\n"); print(x$importance, digits = 4); invisible(x) }
    """,
    of="summary.prcomp",
)
