"""Plots of car, GGally, gplots and corrplot, rephrased in base graphics."""

from typing import Any

from formulabench.paste.graphics.arguments import Given, graphic
from formulabench.paste.graphics.coordinates import columns, variables
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define, run_code
from formulabench.rlang.calls import PLOT, binder, method
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Language
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse_script
from formulabench.rlang.tree import Call, Chain, operator_of
from formulabench.rlang.vectors import Logical, list_of

GROUP = "Other packages' plots"
_LOOKS = ("main", "xlab", "ylab", "xlim", "ylim", "log", "pch")

_PANELS, _SCATTER, _MATRIX, _CORRELATIONS, _MEANS = parse_script("""
list(
    trends = function(x, y, ..., col = 4) {
        points(x, y, col = col, ...); known <- is.finite(x + y); x <- x[known]; y <- y[known]
        if (length(unique(x)) < 2) return()
        if (line) lines(range(x), mean(y) + cov(x, y) / var(x) * (range(x) - mean(x)), col = col, lwd = 2)
        if (smooth) lines(lowess(x, y), col = col, lty = 2, lwd = 2)
    },
    shape = function(x, ...) {
        d <- density(x, na.rm = TRUE, cut = 0); lines(d$x, min(d$x) + 0.65 * diff(range(d$x)) * d$y / max(d$y), col = 4)
    }
)
if (!is.numeric(x)) do.call(plot, c(list(as.factor(x), y), looks)) else {
    do.call(plot, c(list(x, y, type = "n"), looks)); rows <- split(seq_along(x), by)
    for (k in seq_along(rows)) panels$trends(x[rows[[k]]], y[rows[[k]]], col = k + 3)
    if (length(rows) > 1) legend("topright", legend = names(rows), col = seq_along(rows) + 3, lty = 1)
}
pairs(as.data.frame(x), panel = panels$trends, diag.panel = panels$shape, main = looks$main)
{
    codes <- lapply(Filter(Negate(is.numeric), x), function(f) as.numeric(as.factor(f)))
    is_code <- function(v) any(vapply(codes, identical, TRUE, v)); middle <- function(v) mean(range(v, na.rm = TRUE))
    correlation <- function(x, y, ...) if (is_code(x) || is_code(y)) points(x, y, cex = 0.75) else
        text(middle(x), middle(y), sprintf("%.3f", cor(x, y, use = "complete.obs")))
    pairs(as.data.frame(x), upper.panel = correlation, diag.panel = panels$shape, main = looks$main)
}
{
    groups <- split(y[!is.na(y)], x[!is.na(y)], drop = TRUE); at <- seq_along(groups); means <- sapply(groups, mean)
    half <- sapply(groups, function(y) qt((1 + p) / 2, max(1, length(y) - 1)) * sd(y) / sqrt(length(y)))
    usual <- list(xlim = range(at) + c(-0.5, 0.5), ylim = range(means, means - half, means + half, na.rm = TRUE))
    do.call(plot, c(list(at, means, type = "b", xaxt = "n"), modifyList(usual, looks)))
    segments(at, means - half, at, means + half, col = 4); axis(1, at, names(groups))
}
""")


def _draw(g: Given, code: Any, **values: Any) -> None:
    line, smooth = (to_r(not isinstance(g[key], Logical) or g.flag(key)) for key in ("reg_line", "smooth"))
    panels = run_code(g.session, _PANELS, line=line, smooth=smooth)
    looks = {name: g.values[name] for name in _LOOKS if g.values.get(name) is not None}
    run_code(g.session, code, panels=panels, looks=list_of(looks.values(), looks), **values)


def _variables(g: Given) -> tuple[list[tuple[str, Any]], Any]:
    """Those of the formula `x`, and the groups after its bar."""
    formula, right = g["x"], g["x"].node.children[-1]
    if barred := operator_of(right) == "|":
        sides = [*formula.node.children[:-1], Chain(right.children, ["+"])]
        formula = Language(Chain(sides, ["~"]) if sides[1:] else Call("~", sides), formula.env)
    found = variables(g.having(formula=formula))[1]
    return (found[:-1], found[-1][1]) if barred else (found, None)


def _two(g: Given) -> tuple[Given, dict[str, Any]]:
    if isinstance(g.needed("x"), Language):
        found, by = _variables(g if "data" in g else g.having(data=g["y"]))
    else:
        found, by = [(g.label(name), g.needed(name)) for name in "yx"], g["groups"]
    if len(found) != 2:
        raise Refusal("This plot takes one response and one predictor, as in y ~ x.")
    (ylab, y), (xlab, x) = found
    return g.defaults(xlab=xlab, ylab=ylab), {"x": x, "y": y, "by": by or to_r(1)}


@graphic("scatterplot sp", "x y ... data subset")
def scatterplot(g: Given) -> None:
    g, values = _two(g)
    _draw(g, _SCATTER, **values)


graphic("scatter.smooth", "x y ...")(lambda g: scatterplot(g.having(reg_line=False)))


@graphic("plotmeans", "x y ... data subset p")
def plot_means(g: Given) -> None:
    g, values = _two(g.defaults(p=0.95))
    _draw(g, _MEANS, p=g["p"], **values)


def _matrix(code: Any, g: Given) -> None:
    formula = isinstance(g.needed("x"), Language)
    found = dict(_variables(g)[0] if formula else columns(g["x"]))
    _draw(g, code, x=list_of(found.values(), found))


graphic("scatterplotMatrix spm", "x data ... subset")(lambda g: _matrix(_MATRIX, g))
graphic("pairs.panels chart.Correlation", "x ... !method")(lambda g: _matrix(_CORRELATIONS, g))


@binder(GROUP)("ggpairs", "data ?mapping columns title ?...")
def ggpairs(session: Session, env: Any, data: Any, columns: Any = None, title: Any = None) -> Any:
    """It is drawn when it is printed, as a ggplot is."""
    chosen = data if columns is None else session.built_in("[", env, data, columns)
    return list_of([chosen, title], ["data", "title"]).having({"class": ("ggmatrix", "gg")})


# A panel stands for the whole, so that `p[2, 1] <- p[2, 1] + part` warns that the part is left out.
method("[", "ggmatrix", "x ?...")(lambda x: x)


@method("[<-", "ggmatrix", "x ?... value")
def _with_panel(x: Any, value: Any) -> Any:
    if value is not x:
        raise Refusal("The panels of ggpairs() cannot be replaced. Draw that plot on its own.")
    return x


@method("print", "ggmatrix", "x ?...", silent=True)
def _print(session: Session, env: Any, x: Any) -> Any:
    session.built_in("pairs.panels", env, x.get("data"), main=x.get("title"))
    return x


define(
    GROUP,
    """
    corrplot <- function(corr, ...) {
        across <- seq_len(ncol(corr)); down <- seq_len(nrow(corr)); colours <- c("#CA5B4D", "white", "#4393C3")
        image(across, down, t(corr)[, rev(down)], zlim = range(-1, 1, corr, na.rm = TRUE), axes = FALSE,
            xlab = "", ylab = "", col = colorRampPalette(colours)(41))
        text(col(corr), nrow(corr) + 1 - row(corr), sprintf("%.2f", corr), cex = min(1, 8 / ncol(corr)))
        axis(1, across, colnames(corr), las = 2); axis(2, rev(down), rownames(corr), las = 2)
    }
    confidenceEllipse <- function(model, which.coef = NULL, levels = 0.95, Scheffe = FALSE, vcov. = vcov(model),
            add = FALSE, col = 4, main = NULL, xlab = names(b)[1], ylab = names(b)[2], L = NULL, dfn = NULL,
            chisq = FALSE, ...) {
        stopifnot(is.null(L))
        if (is.null(which.coef)) which.coef <- 1:2 + (length(coef(model)) > 2 && names(coef(model))[1] == "(Intercept)")
        b <- coef(model)[which.coef]; v <- (if (is.function(vcov.)) vcov.(model) else vcov.)[which.coef, which.coef]
        if (is.null(dfn)) dfn <- if (Scheffe) sum(names(coef(model)) != "(Intercept)") else 2
        turn <- 0:51 * 2 * pi / 51; root <- chol(v[o <- order(-diag(v)), o])[, order(o)]
        rings <- lapply(setNames(levels, levels), function(level) {
            reach <- sqrt(if (chisq) qchisq(level, dfn) else dfn * qf(level, dfn, df.residual(model)))
            `colnames<-`(t(b + reach * t(cbind(cos(turn), sin(turn)) %*% root)), c("x", "y"))
        })
        if (!add) plot(do.call(rbind, rings), type = "n", main = main, xlab = xlab, ylab = ylab)
        for (ring in rings) lines(ring, col = col, lwd = 2)
        points(b[1], b[2], pch = 19, col = col)
        invisible(if (length(rings) > 1) rings else rings[[1]])
    }
    influenceIndexPlot <- function(model, vars = c("Cook", "Studentized", "Bonf", "hat"), ...) {
        t <- rstudent(model); df <- if (inherits(model, "glm")) Inf else df.residual(model) - 1
        all <- list(`Cook's distance` = cooks.distance(model), `Studentized residuals` = t,
            `Bonferroni p-value` = pmin(2 * length(t) * pt(-abs(t), df), 1), `Hat values` = hatvalues(model))
        all <- all[match(tolower(substr(vars, 1, 1)), c("c", "s", "b", "h"))]
        old <- par(mfrow = c(length(all), 1)); on.exit(par(old))
        for (name in names(all)) {
            y <- all[[name]]; plot(y, type = "h", ylab = name); points(y)
            far <- order(if (startsWith(name, "B")) -abs(t) else -abs(y))[1:2]
            text(far, y[far], names(t)[far], pos = 4)
        }
    }
    dfbetasPlots <- function(model, ...) {
        all <- dfbetas(model); all <- all[, colnames(all) != "(Intercept)", drop = FALSE]
        across <- ceiling(sqrt(ncol(all)))
        old <- par(mfrow = c(ceiling(ncol(all) / across), across)); on.exit(par(old))
        for (name in colnames(all)) { plot(all[, name], ylab = name); abline(h = -1:1, lty = 2) }
    }
    subsets <- function(object, statistic = "bic", ...) {
        found <- summary(object); held <- found$which[, colnames(found$which) != "(Intercept)", drop = FALSE]
        size <- rowSums(held); y <- found[[match.arg(statistic, c("bic", "cp", "adjr2", "rsq", "rss"))]]
        plot(size, y, type = "n", xlab = "Subset Size", ylab = paste("Statistic:", statistic))
        text(size, y, apply(held, 1, function(row) paste(substr(colnames(held)[row], 1, 3), collapse = "-")))
    }
    infIndexPlot <- function(...) influenceIndexPlot(...)
    """,
    writes=(PLOT,),
)
