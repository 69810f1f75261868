"""The descriptions of a sample in psych and mosaic, rephrased in base R."""

from formulabench.paste.tidyverse.quoting import define

define(
    "Summaries of data",
    """
    describe <- function(x) {
        if (is.null(dim(x))) x <- data.frame(X1 = x)
        x <- as.data.frame(x); coded <- !sapply(x, is.numeric)
        rows <- lapply(x, function(v) {
            v <- as.numeric(if (is.character(v)) factor(v) else v); v <- v[!is.na(v)]; z <- (v - mean(v)) / sd(v)
            c(n = length(v), mean = mean(v), sd = sd(v), median = median(v), trimmed = mean(v, trim = 0.1),
                mad = mad(v), min = min(v), max = max(v), range = max(v) - min(v), skew = mean(z^3),
                kurtosis = mean(z^4) - 3, se = sd(v) / sqrt(length(v)))
        })
        labels <- paste0(names(x), ifelse(coded, "*", ""))
        found <- data.frame(vars = seq_along(x), do.call(rbind, rows), row.names = labels)
        structure(found, class = c("describe", "data.frame"))
    }
    favstats <- function(x, data = NULL) {
        one <- function(v) {
            q <- unname(quantile(v, na.rm = TRUE))
            data.frame(min = q[1], Q1 = q[2], median = q[3], Q3 = q[4], max = q[5], mean = mean(v, na.rm = TRUE),
                sd = sd(v, na.rm = TRUE), n = sum(!is.na(v)), missing = sum(is.na(v)), row.names = "")
        }
        if (!inherits(x, "formula")) return(one(x))
        rows <- model.frame(x, data, na.action = na.pass); stopifnot(ncol(rows) == length(x) - 1)
        if (ncol(rows) == 1) return(one(rows[[1]]))
        parts <- lapply(split(rows[[1]], rows[[2]]), one)
        found <- data.frame(names(parts), do.call(rbind, parts), row.names = NULL); names(found)[1] <- names(rows)[2]
        found
    }
    """,
)
define(
    "",
    "print <- function(x, digits = 2, ...) { print(round(`class<-`(x, 'data.frame'), digits)); invisible(x) }",
    of="describe",
)
