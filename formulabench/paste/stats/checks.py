"""Checks and extracts of performance, arm and pscl, which only rephrase other functions."""

from formulabench.paste.tidyverse.quoting import define

define(
    "Diagnostics",
    """
    check_normality <- function(x) {
        if (inherits(x, "glm")) stop("check_normality() takes a linear model. For a GLM, use check_model().")
        structure(shapiro.test(rstandard(x))$p.value, class = "check_of_model",
            says = c("Warning: Non-normality of residuals detected", "OK: residuals appear as normally distributed"))
    }
    check_heteroscedasticity <- function(x) structure(ncvTest(x)$p, class = "check_of_model", says = c(
        "Warning: Heteroscedasticity (non-constant error variance) detected",
        "OK: Error variance appears to be homoscedastic"))
    check_overdispersion <- function(x) {
        stopifnot(inherits(x, "glm"), family(x)$family %in% c("poisson", "quasipoisson"))
        total <- sum(residuals(x, "pearson")^2, na.rm = TRUE); df <- df.residual(x)
        data.frame(chisq_statistic = total, dispersion_ratio = total / df, residual_df = df,
            p_value = pchisq(total, df, lower.tail = FALSE))
    }
    check_collinearity <- function(x) {
        found <- vif(x); if (!is.null(dim(found))) found <- setNames(found[, 1], rownames(found))
        data.frame(Term = names(found), VIF = unname(found), Tolerance = 1 / unname(found))
    }
    """,
)
define(
    "",
    r"""
    print <- function(x, ...) {
        p <- as.vector(unclass(x)); shown <- if (p < 0.001) "< .001" else sprintf("= %.3f", p)
        cat(attr(x, "says")[1 + (p >= 0.05)], " (p ", shown, ").\n", sep = ""); invisible(x)
    }
    """,
    of="check_of_model",
)
define(
    "One model",
    """
    se.fixef <- function(object) sqrt(diag(vcov(object)))
    se.ranef <- function(object) {
        effects <- ranef(object); all <- as.data.frame(effects)
        Map(function(x, group) matrix(all$condsd[all$grpvar == group], nrow(x), dimnames = dimnames(x)),
            effects, names(effects))
    }
    se.coef <- function(object)
        if (inherits(object, "lm")) se.fixef(object) else c(list(fixef = unname(se.fixef(object))), se.ranef(object))
    sigma.hat <- function(object) { stopifnot(class(object)[1] == "lm"); sigma(object) }
    variable.names <- function(object) names(which(!is.na(coef(object))))
    S <- function(object) summary(object)
    getCall <- function(x) x$call
    """,
)
define("Text", "fround <- function(x, digits) format(round(x, digits), nsmall = digits)")
define(
    "Diagnostics",
    """
    glm.diag <- function(glmfit) {
        sd <- if (family(glmfit)$family %in% c("gaussian", "Gamma")) sqrt(summary(glmfit)$dispersion) else 1
        h <- hatvalues(glmfit); res <- residuals(glmfit, "deviance") / sd
        rp <- residuals(glmfit, "pearson") / (sd * sqrt(1 - h))
        list(res = sign(res) * sqrt(res^2 + h * rp^2), rd = res / sqrt(1 - h), rp = rp,
            cook = h * rp^2 / ((1 - h) * glmfit$rank), h = h, sd = sd)
    }
    pR2 <- function(object) {
        own <- as.numeric(logLik(object)); n <- nobs(object)
        null <- do.call(update, list(object, . ~ 1), envir = parent.frame())
        stopifnot(nobs(null) == n); null <- as.numeric(logLik(null)); cox <- 1 - exp(2 * (null - own) / n)
        c(llh = own, llhNull = null, G2 = 2 * (own - null), McFadden = 1 - own / null, r2ML = cox,
            r2CU = cox / (1 - exp(2 * null / n)))
    }
    """,
)
