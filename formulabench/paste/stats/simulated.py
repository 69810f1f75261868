"""Bindings for DHARMa's simulated residuals, and their tests and plots in base R."""

from typing import Any

from formulabench.diagnostics.simulation import scaled_residuals
from formulabench.inference.htest import HTest
from formulabench.kinds import as_fit
from formulabench.paste.session import Session
from formulabench.paste.stats.resampling import own_stream
from formulabench.paste.tidyverse.quoting import define
from formulabench.paste.unfollowed import lose_stream
from formulabench.rlang.calls import PLOT, binder, method
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Environment, Promise
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, flag

bind = binder("Diagnostics")
_FIELDS = {
    "observed": "observedResponse", "simulated": "simulatedResponse", "predicted": "fittedPredictedResponse",
    "scaled": "scaledResiduals",
}  # fmt: skip


_SEED = to_r(123)


@bind("simulateResiduals", "fittedModel n refit !integerResponse plot seed ~re.form use.u", writes=(PLOT,))
def simulate_residuals(
    session: Session,
    env: Environment,
    fitted_model: Any,
    n: int = 250,
    refit: bool = False,
    plot: bool = False,
    seed: Any = _SEED,
    re_form: Promise | None = None,
    use_u: bool = False,
) -> Any:
    if refit or (re_form and re_form.node.text not in ("NULL", "NA", "~0")) or not seed or seed.type == "logical":
        raise Refusal("simulateResiduals() takes refit = FALSE, a number as seed, and re.form = NULL or NA.")
    fit, same_groups = as_fit(fitted_model), use_u or bool(re_form and re_form.node.text == "NULL")
    with own_stream(session, env, int(cells(seed)[0])) as draw:
        found = scaled_residuals(fit, n, draw, same_groups)
    fields: dict[str, Any] = {_FIELDS[name]: x for name, x in found.items()}
    fields |= {"nObs": len(found["scaled"]), "nSim": n, "integerResponse": not fit.family.normal}
    out = to_r(fields).having({"class": ("DHARMa",)})
    if plot:
        session.built_in("plot", env, out)
    return out


def _simulations(session: Session, env: Environment, x: Any) -> Any:
    return x if hasattr(x, "attributes") else session.built_in("simulateResiduals", env, x)


@binder("")(".simulation.test", "x statistic name alternative plot", writes=(PLOT,))
def _test(session: Session, env: Environment, x: Any, statistic: Any, name: str, alternative: str, plot: Any) -> HTest:
    """Where a statistic of the responses lies among those of the simulations."""
    x = _simulations(session, env, x)
    observed = cells(session.apply(statistic, [(None, x.get("observedResponse")), (None, x)], None, env)).item()
    simulated = cells(session.built_in("apply", env, x.get("simulatedResponse"), 2, statistic, x))
    tails = {"greater": (simulated >= observed).mean(), "less": (simulated <= observed).mean()}
    if flag(plot):
        ends = [min(observed, simulated.min()), max(observed, simulated.max())]
        session.built_in("hist", env, simulated, xlim=to_r(ends), main="", xlab="Simulated values, and the observed")
        session.built_in("abline", env, v=observed, col="red", lwd=2)
    p, title = tails.get(alternative, min(1, 2 * min(tails.values()))), "DHARMa test against simulations of the model"
    return HTest(title, "simulationOutput", name, observed / simulated.mean(), {}, p, alternative)


@method("plot", "DHARMa", "x form ?...", silent=True)
def _plot(session: Session, env: Environment, x: Any, form: Any = None) -> None:
    old = session.built_in("par", env, mfrow=to_r([1, 2]))
    session.built_in("plotQQunif", env, x)
    session.built_in("plotResiduals", env, x, form)
    session.built_in("par", env, old)
    lose_stream(session, "the plot of DHARMa's residuals")


_SIDES = 'alternative = c("two.sided", "greater", "less"), plot = TRUE'
_RESIDUALS = 'x <- simulationOutput; if (!inherits(x, "DHARMa")) x <- simulateResiduals(x); u <- x$scaledResiduals'
define(
    "Diagnostics",
    f"""
    testDispersion <- function(simulationOutput, {_SIDES}) .simulation.test(simulationOutput,
        function(y, x) var(y - x$fittedPredictedResponse), "dispersion", match.arg(alternative), plot)
    testZeroInflation <- function(simulationOutput, {_SIDES}) .simulation.test(simulationOutput,
        function(y, x) sum(y == 0), "ratioObsSim", match.arg(alternative), plot)
    testGeneric <- function(simulationOutput, summary, {_SIDES}) .simulation.test(simulationOutput,
        function(y, x) summary(y), "ratioObsSim", match.arg(alternative), plot)
    testUniformity <- function(simulationOutput, plot = TRUE) {{
        {_RESIDUALS}; if (plot) plotQQunif(x)
        ks.test(u, "punif")
    }}
    plotQQunif <- function(simulationOutput, ...) {{
        {_RESIDUALS}
        plot(seq_along(u) / (length(u) + 1), sort(u), pch = 2, xlab = "Expected", ylab = "Observed",
            main = "QQ plot of residuals")
        abline(0, 1, col = "red")
    }}
    plotResiduals <- function(simulationOutput, form = NULL, ...) {{
        {_RESIDUALS}; label <- if (is.null(form)) "Prediction" else "Predictor"
        if (is.null(form)) form <- x$fittedPredictedResponse
        if (!is.numeric(form)) plot(factor(form), u, xlab = label, ylab = "DHARMa residual") else {{
            along <- rank(form) / max(rank(form)); outside <- u == 0 | u == 1
            plot(along, u, ylim = 0:1, pch = 1 + 7 * outside, col = 1 + outside, ylab = "DHARMa residual",
                xlab = paste(label, "(rank transformed)"))
            if (length(unique(along)) > 4) lines(lowess(along, u, iter = 0), col = "red", lwd = 2)
        }}
        abline(h = 1:3 / 4, lty = 2)
    }}
    """,
    writes=(PLOT,),
)
define(
    "",
    r"""
    residuals <- function(object) object$scaledResiduals
    resid <- function(object) object$scaledResiduals
    hist <- function(x, ...) hist(x$scaledResiduals, seq(-0.02, 1.02, length.out = 53), main = "", xlab = "Residuals")
    print <- function(x, ...) {
        cat("DHARMa residuals from", x$nSim, "simulations\n\nScaled residual values:", head(x$scaledResiduals, 20),
            "...\n")
        invisible(x)
    }
    """,
    of="DHARMa",
)
