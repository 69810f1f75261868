"""Bindings for what goes with what: autocorrelations, and normal draws and densities in several dimensions."""

import math
from typing import Any

import numpy as np

from formulabench import rng
from formulabench.errors import FormulaBenchError, one_of, warn
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import define
from formulabench.rlang.calls import PLOT, binder
from formulabench.rlang.coercion import numeric_matrix
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Environment, Promise
from formulabench.rlang.limits import Refusal, checked_length
from formulabench.rlang.values import cells
from formulabench.rlang.vectors import Double, from_array, is_frame, is_matrix, list_of

bind = binder("Time series")


@bind("acf", "~x lag.max type plot !na.action !demean main ?...", silent=None, writes=(PLOT,))
def acf(
    session: Session,
    env: Environment,
    x: Promise,
    lag_max: int | None = None,
    type: str = "correlation",
    plot: bool = True,
    main: Any = None,
) -> Any:
    from statsmodels.tsa.stattools import acovf, levinson_durbin

    type = one_of("type", type, ["correlation", "covariance", "partial"])
    if (is_matrix(series := x.force()) or is_frame(series)) and cells(session.built_in("ncol", env, series))[0] > 1:
        raise Refusal("acf() takes one series at a time.")
    if len(values := cells(series)) < 2 or not np.isfinite(values).all():
        raise FormulaBenchError("acf() needs two values or more, and no missing ones.")
    count = int(np.clip(10 * np.log10(len(values)) if lag_max is None else lag_max, type == "partial", len(values) - 1))
    found, lags = acovf(values, nlag=count), np.arange(count + 1) / cells(session.built_in("frequency", env, series))
    if type == "partial":
        if count > 5_000:
            raise Refusal("Partial autocorrelations go up to 5,000 lags.")
        found, lags = levinson_durbin(found, count, isacov=True)[2][1:], lags[1:]
    found = found / found[0] if type == "correlation" else found
    parts = {"acf": Double(found).shaped((len(lags), 1, 1)), "type": to_r(type), "n.used": to_r(len(values))}
    parts |= {"lag": Double(lags).shaped((len(lags), 1, 1)), "series": to_r(x.label)}
    out = list_of(parts.values(), parts).having({"class": ("acf",)})
    if plot:
        session.built_in("plot", env, out, main=main)
    session.visible = not plot
    return out


@bind("pacf", "~x lag.max plot !na.action main ?...", silent=None, writes=(PLOT,))
def pacf(session: Session, env: Environment, x: Promise, **given: Any) -> Any:
    return session.built_in("acf", env, x=x, type="partial", **given)


define(
    "Time series",
    r"""
    print <- function(x, ...) {
        kind <- switch(x$type, partial = "Partial autocorrelations", paste0("Auto", x$type, "s"))
        cat("\n", kind, " of series ", sQuote(x$series), ", by lag\n\n", sep = "")
        values <- if (x$type == "covariance") signif(c(x$acf), 3) else round(c(x$acf), 3)
        print(setNames(values, format(c(x$lag), digits = 3, trim = TRUE))); invisible(x)
    }
    plot <- function(x, main = NULL, ...) {
        band <- if (x$type != "covariance") c(-1, 1) * qnorm(0.975) / sqrt(x$n.used)
        plot(c(x$lag), c(x$acf), type = "h", ylim = range(x$acf, band, 0), xlab = "Lag",
            ylab = if (x$type == "partial") "Partial ACF" else "ACF", main = main %||% paste("Series", x$series))
        abline(h = c(0, band), lty = c(1, 2, 2))
    }
    """,
    of="acf",
)


@binder("Random numbers")("rmvnorm", "n mean sigma", draws=True)
def rmvnorm(n: int, mean: Any = None, sigma: Any = None) -> Any:
    """Unlike `mvrnorm`, it draws a row at a time, and takes the symmetric root."""
    spread = np.eye(math.isqrt(checked_length(mean.size**2))) if sigma is None else numeric_matrix(sigma)
    centre = np.zeros(len(spread)) if mean is None else cells(mean)
    if spread.shape != (len(centre),) * 2 or not np.abs(spread - spread.T).max() <= 1e-8 * np.abs(spread).max():
        raise FormulaBenchError("sigma must be a symmetric matrix, with a row for each value of mean.")
    values, vectors = np.linalg.eigh(spread)
    if values[0] < -1e-8 * abs(values[-1]):
        warn("sigma is not a covariance matrix. Its negative eigenvalues are taken as 0.")
    normal = rng.rnorm(checked_length(n * len(centre))).reshape(n, len(centre))
    return from_array(centre + normal @ (vectors * np.sqrt(values.clip(0))) @ vectors.T, [None, mean and mean.names])


define(
    "Summaries of data",
    """
    kde2d <- function(x, y, h = 4 * c(bw.nrd(x), bw.nrd(y)), n = 25, lims = c(range(x), range(y))) {
        stopifnot(length(x) == length(y), is.finite(x + y)); h <- rep_len(h, 2) / 4; n <- rep_len(n, 2)
        across <- seq(lims[1], lims[2], length.out = n[1]); up <- seq(lims[3], lims[4], length.out = n[2])
        z <- tcrossprod(dnorm(outer(across, x, "-"), sd = h[1]), dnorm(outer(up, y, "-"), sd = h[2])) / length(x)
        list(x = across, y = up, z = unname(z))
    }
    """,
)
