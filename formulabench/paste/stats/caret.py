"""caret's split of the rows and its scores of predictions, rephrased in base R."""

from formulabench.paste.tidyverse.quoting import define

define(
    "Resampling",
    """
    createDataPartition <- function(y, times = 1, p = 0.5, list = TRUE, groups = min(5, length(y))) {
        if (is.numeric(y)) y <- cut(y, unique(quantile(y, seq(0, 1, length.out = max(2, groups)))),
            include.lowest = TRUE)
        stopifnot(!anyNA(y)); strata <- split(seq_along(y), y, drop = TRUE)
        found <- lapply(seq_len(times), function(time) sort(unlist(use.names = FALSE,
            lapply(strata, function(rows) if (length(rows) > 1) sample(rows, ceiling(length(rows) * p)) else rows))))
        names(found) <- paste0("Resample", gsub(" ", "0", format(seq_len(times))))
        if (list) found else do.call(cbind, found)
    }
    """,
    draws=True,
)
define(
    "Classification",
    """
    RMSE <- function(pred, obs, na.rm = FALSE) sqrt(mean((pred - obs)^2, na.rm = na.rm))
    MAE <- function(pred, obs, na.rm = FALSE) mean(abs(pred - obs), na.rm = na.rm)
    R2 <- function(pred, obs) cor(obs, pred)^2
    postResample <- function(pred, obs) {
        if (is.factor(obs)) return(confusionMatrix(factor(pred, levels(obs)), obs)$overall[1:2])
        obs <- obs[!is.na(pred)]; pred <- pred[!is.na(pred)]
        c(RMSE = RMSE(pred, obs), Rsquared = cor(pred, obs, use = "complete.obs")^2, MAE = MAE(pred, obs))
    }
    confusionMatrix <- function(data, reference = NULL, positive = NULL, dnn = c("Prediction", "Reference"),
            mode = "sens_spec") {
        if (is.table(data)) {
            if (is.character(reference)) positive <- reference
        } else {
            stopifnot(is.factor(data), is.factor(reference), levels(data) %in% levels(reference))
            data <- table(factor(data, levels(reference)), reference, dnn = dnn)
        }
        classes <- rownames(data); two <- length(classes) == 2
        if (is.null(positive) && two) positive <- classes[1]
        stopifnot(identical(classes, colnames(data)), positive %in% classes)
        counts <- matrix(as.numeric(data), nrow(data)); n <- sum(counts)
        hits <- diag(counts); said <- rowSums(counts); real <- colSums(counts); rest <- n - said - real + hits
        chance <- sum(said * real) / n^2; limits <- binom.test(sum(hits), n)$conf.int
        gaps <- abs(counts - t(counts))[upper.tri(counts)]; pairs <- (counts + t(counts))[upper.tri(counts)]
        overall <- c(Accuracy = sum(hits) / n, Kappa = (sum(hits) / n - chance) / (1 - chance),
            AccuracyLower = limits[1], AccuracyUpper = limits[2], AccuracyNull = max(real) / n,
            AccuracyPValue = pbinom(sum(hits) - 1, n, max(real) / n, lower.tail = FALSE),
            McnemarPValue = pchisq(sum((gaps - two * (gaps > 0))^2 / pairs), length(pairs), lower.tail = FALSE))
        each <- cbind(Sensitivity = hits / real, Specificity = rest / (n - real), `Pos Pred Value` = hits / said,
            `Neg Pred Value` = rest / (n - said), Precision = hits / said, Recall = hits / real,
            F1 = ifelse(hits > 0, 2 * hits / (said + real), NA), Prevalence = real / n, `Detection Rate` = hits / n,
            `Detection Prevalence` = said / n, `Balanced Accuracy` = (hits / real + rest / (n - real)) / 2)
        rownames(each) <- paste("Class:", classes)
        structure(class = "confusionMatrix", list(positive = positive, table = data, overall = overall,
            byClass = if (two) each[match(positive, classes), ] else each, mode = mode))
    }
    """,
)
define(
    "",
    r"""
    print <- function(x, ...) {
        cat("Confusion Matrix and Statistics\n\n"); print(x$table)
        lines <- function(labels, values) cat("", sprintf("%23s : %s", labels, values), sep = "\n")
        o <- x$overall; shown <- function(x) vapply(x, format, "", digits = 4)
        lines(c("Accuracy", "95% CI", "No Information Rate", "P-Value [Acc > NIR]", "Kappa", "Mcnemar's Test P-Value"),
            c(shown(o[1]), sprintf("(%.4f, %.4f)", o[3], o[4]), shown(o[c(5, 6, 2, 7)])))
        kept <- switch(x$mode, sens_spec = -(5:7), prec_recall = -(1:4), 1:11)
        if (is.matrix(x$byClass)) {
            cat("\nStatistics by Class:\n\n"); print(round(t(x$byClass[, kept]), 4))
        } else {
            lines(names(x$byClass)[kept], sprintf("%.4f", x$byClass[kept])); lines("'Positive' Class", x$positive)
        }
        invisible(x)
    }
    """,
    of="confusionMatrix",
)
