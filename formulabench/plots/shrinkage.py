"""Pictures of a path of penalties: its coefficients, and its cross-validated error."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from formulabench.errors import FormulaBenchError, one_of
from formulabench.models.abilities import PenaltyPath
from formulabench.plots import style
from formulabench.plots.diagnostic import plot_diagnostics
from formulabench.plots.dispatch import picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COUNTS = 9  # of coefficients, along the top
_X_LABELS = {"lambda": "Penalty (lambda)", "norm": "L1 norm", "dev": "Share of the deviance explained"}


@picture.register(PenaltyPath)
def plot_penalties(
    fit: PenaltyPath,
    which: str | int | Iterable[int] | None = None,
    *,
    xvar: str = "lambda",
    label: bool = True,
    type: str | None = None,
    id_n: int | None = 3,
    add_smooth: bool = True,
    main: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """The coefficients' "path" or the cross-validated "error". Numbers give the panels of the residuals."""
    if which is None and type is None and len(fit.lambda_) > 1:
        which = "error" if fit.cross_validated else "path"
    if not isinstance(which, str):
        return plot_diagnostics(fit, which, type=type, id_n=id_n, add_smooth=add_smooth, main=main, ax=ax)
    which, xvar = one_of("plot of a path", which, ["path", "error"]), one_of("xvar", xvar, _X_LABELS)
    x = {"lambda": fit.lambda_, "norm": fit.beta.abs().sum().to_numpy(), "dev": fit.dev_ratio}[xvar]
    if xvar == "lambda":
        x = np.where(x > 0, x, np.nan)  # a logarithmic axis has no place for 0
    if np.isfinite(x).sum() < 2:
        raise FormulaBenchError("The fit has only one penalty above 0, so it has no path. Leave out lambda_=.")
    figure, axes = style.panel(ax)
    if xvar == "lambda":
        style.log_scale(axes, "x", (np.nanmin(x), np.nanmax(x)))
    shown = _errors(axes, fit, x) if which == "error" else _coefficients(axes, fit, x, label)
    if which == "error" or fit.cross_validated:
        for rule, dashes in (("lambda.min", "--"), ("lambda.1se", ":")):
            at = fit.errors.choice(rule)
            line = axes.axvline(x[at], color=style.GREY, linestyle=dashes, linewidth=1.2)
            shown[f"{rule} = {fit.lambda_[at]:.3g}"] = line
    _count_along_top(axes, fit, x)
    style.label(axes, main, _X_LABELS[xvar], fit.errors.name if which == "error" else "Coefficient")
    if shown:
        style.key(figure, shown, ax)
    style.footnote(figure, fit.caveats(), ax)
    return figure


def _errors(ax: "Axes", fit: PenaltyPath, x: Any) -> dict[str, Any]:
    look: dict[str, Any] = {"color": style.RED, "ecolor": "#BBBBBB", "elinewidth": 1, "markersize": 3}
    return {"Mean and standard error": ax.errorbar(x, fit.errors.mean, fit.errors.se, fmt="o", **look)}


def _coefficients(ax: "Axes", fit: PenaltyPath, x: Any, label: bool) -> dict[str, Any]:
    """The first to enter have a colour and a name. Any others are grey."""
    beta = fit.beta[fit.beta.ne(0).any(axis=1)]
    order = np.lexsort([-beta.abs().max(axis=1).to_numpy(), beta.ne(0).to_numpy().argmax(axis=1)])
    first, others = beta.iloc[order[: len(style.COLORS)]], beta.iloc[order[len(style.COLORS) :]]
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    grey = ax.plot(x, others.to_numpy().T, color="#C8C8C8", linewidth=0.8) if len(others) else []
    lines = [ax.plot(x, row, color=style.color(i))[0] for i, row in enumerate(first.to_numpy())]
    names = [*first.index, f"{len(others):,} more"]
    return dict(zip(names, lines + grey[:1], strict=False)) if label else {}


def _count_along_top(ax: "Axes", fit: PenaltyPath, x: Any) -> None:
    places = np.log(x) if ax.get_xscale() == "log" else x
    even = np.linspace(np.nanmin(places), np.nanmax(places), _COUNTS)
    at, top = np.unique(np.nanargmin(np.abs(places - even[:, None]), axis=1)), ax.secondary_xaxis("top")
    top.set_xticks(x[at], [str(count) for count in fit.beta.ne(0).sum().iloc[at]], fontsize="small")
    top.minorticks_off()
    top.set_xlabel("Coefficients that are not zero", fontsize="small")
