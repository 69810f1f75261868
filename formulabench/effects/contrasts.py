"""Contrasts among adjusted means, and the scale on which both are shown."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from formulabench.collection.validity import has_ancillary
from formulabench.effects.adjustments import read_adjustment
from formulabench.effects.quantities import Estimates, Quantities, original_scale, spelled, unchanged
from formulabench.engine.columns import Array
from formulabench.engine.links import Link
from formulabench.errors import FormulaBenchError, listing, one_of, unknown
from formulabench.models.estimate import IDENTITY
from formulabench.models.fit import Fit
from formulabench.models.scales import Scale
from formulabench.options import Names, check_options, checks_options, listed
from formulabench.rlang.values import level_label

MAX_CONTRASTS = 20_000
_ADJUSTMENTS = {"pairwise": "tukey", "revpairwise": "tukey", "consec": "mvt", "poly": "none", "eff": "fdr"}
_ADJUSTMENTS |= dict.fromkeys(["trt.vs.ctrl", "trt.vs.ctrlk", "dunnett"], "dunnett")
_DEGREES = ["linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6"]


class BackTransform(NamedTuple):
    """From the linear predictor to the response in its original units."""

    link: Link
    scale: Scale
    heading: str

    @property
    def name(self) -> str:
        """Empty if there is nothing to undo."""
        steps = [{"^": "power"}.get(name, name) for name, _ in self.scale.steps if name not in "+*"]
        steps = steps or ["rescaled"] * (not self.scale.plain)
        return " of ".join([self.link.name] * (self.link != IDENTITY) + steps[::-1])

    @property
    def aside(self) -> str:
        return f", on the {self.name} scale" if self.name else ""

    @property
    def ratio(self) -> str | None:
        """What a difference becomes, if it is the logarithm of something."""
        if self.scale.plain:
            return {"log": "ratio", "logit": "odds.ratio"}.get(self.link.name)
        logarithm = [name for name, _ in self.scale.steps] in (["log"], ["log", "*"])
        return "ratio" if logarithm and self.link == IDENTITY else None

    def undo(self, eta: Array) -> tuple[Array, Array]:
        original = self.scale.inverse(mu := self.link.inverse(eta))
        return original, self.link.mu_eta(eta, mu) / np.exp(self.scale.log_slope(original))

    def undo_difference(self, difference: Array) -> tuple[Array, Array]:
        return (np.exp(difference),) * 2 if self.scale.plain else self.undo(difference)

    def note(self, undone: bool) -> str:
        if undone:
            return f"Back-transformed from the {self.name} scale, on which the means and tests are made."
        return f'On the {self.name} scale. For the response itself, give type="response".'


def back_transform(fit: Fit) -> BackTransform:
    estimate, heading = fit.estimate, {"count": "rate", "binomial": "prob"}.get(fit.response, "response")
    scale = (
        original_scale(fit.recipe)
        if fit.scale.base.text in fit.recipe.assigned and fit.response == "numeric"
        else fit.scale
    )
    link = estimate.link if estimate.types[0] == "link" and not fit.recipe.categorical else IDENTITY
    return BackTransform(link, scale, heading if fit.family and not has_ancillary(fit) else "response")


def headings(quantities: Quantities, estimate: str, tests: bool) -> dict[str, str]:
    """R's, which tell the normal distribution from t."""
    normal = not np.isfinite(quantities.tests["df"]).any()
    limits = ("asymp.LCL", "asymp.UCL") if normal else ("lower.CL", "upper.CL")
    out = {"estimate": estimate, "std.error": "SE", "df": "df", "conf.low": limits[0], "conf.high": limits[1]}
    return out | ({"statistic": f"{'z' if normal else 't'}.ratio", "p.value": "p.value"} if tests else {})


class Means(Estimates):
    """A table that `contrast` and `pairs` take."""

    _metadata: ClassVar[list[str]] = [*Estimates._metadata, "within", "as_ratios"]
    within: tuple[str, ...] = ()  # the columns within whose groups contrasts are made
    as_ratios: str | None = None  # the heading of a contrast, if it is shown as a ratio


def _polynomials(count: int) -> list[list[int]]:
    """Orthogonal, at equal steps, in the smallest whole numbers."""
    found = [[Fraction(1)] * count]
    for degree in range(1, min(count, len(_DEGREES) + 1)):
        row = [Fraction(x**degree) for x in range(count)]
        for lower in found:
            share = Fraction(sum(a * b for a, b in zip(row, lower, strict=True)), sum(b * b for b in lower))
            row = [a - share * b for a, b in zip(row, lower, strict=True)]
        found.append(row)
    whole = [[int(x * math.lcm(*(x.denominator for x in row))) for x in row] for row in found[1:]]
    return [[x // math.gcd(*row) for x in row] for row in whole]


def _by_position(row: Any, names: list[str]) -> Any:
    """Coefficients that are given by their levels, in the order of the means. A level that is left out has 0."""
    if not isinstance(row, Mapping) and (not isinstance(row, pd.Series) or isinstance(row.index, pd.RangeIndex)):
        return row
    given = {level_label(level): value for level, value in row.items()}
    check_options(given, names, "level")
    return [given.get(name, 0) for name in names]


def _coefficients(method: Any, names: list[str], ref: Any, sign: str) -> dict[str, Any]:
    """The coefficients of each contrast, by its label."""
    count, unit = len(names), np.eye(len(names))
    if isinstance(method, Mapping):
        method = {label: _by_position(row, names) for label, row in method.items()}
        for label, row in method.items():
            if np.shape(row) != (count,) or np.asarray(row).dtype.kind not in "fiu":
                raise FormulaBenchError(f"The contrast {label!r} needs a number for each of {listing(names)}.")
        return dict(method)
    if method == "poly":
        return dict(zip(_DEGREES, _polynomials(count), strict=False))
    if method == "eff":
        return {f"{name} effect": row - 1 / count for name, row in zip(names, unit, strict=True)}
    control = count - 1 if method == "trt.vs.ctrlk" else ref
    pairs = {
        "pairwise": itertools.combinations(range(count), 2),
        "revpairwise": ((i, j) for i in range(count) for j in range(i)),
        "consec": ((i, i - 1) for i in range(1, count)),
    }.get(method, ((i, control) for i in range(count) if i != control))
    names = [f"({name})" if set(name) & set("+-*/") else name for name in names]
    return {f"{names[i]} {sign} {names[j]}": unit[i] - unit[j] for i, j in pairs}


def level_names(labels: pd.DataFrame) -> list[str]:
    """A level that is a number carries the name of its variable, as in cyl4."""
    columns = [spelled(labels[[name]], names=False) for name in labels]
    numeric = [pd.to_numeric(pd.Series(column), errors="coerce").notna().all() for column in columns]
    prefixes = [name if flag else "" for name, flag in zip(labels, numeric, strict=True)]
    return [" ".join(map("".join, zip(prefixes, row, strict=True))) for row in zip(*columns, strict=True)]


def _control(ref: Any, labels: pd.DataFrame, names: list[str]) -> int:
    spellings = [names, spelled(labels, names=False)]
    if ref is None:
        return 0
    for each in spellings:
        if level_label(ref) in each:
            return each.index(level_label(ref))
    raise unknown("level for ref=", level_label(ref), spellings[1])


@checks_options
def contrast(
    means: Any,
    method: Any = "eff",
    by: Names = (),
    *,
    ref: Any = None,
    adjust: str | None = None,
    level: float | None = None,
) -> Any:
    """Contrasts among means or effects, within each of their groups or those of `by`.

    `method` is "pairwise", "revpairwise", "trt.vs.ctrl" (against the level `ref`, by default the first), "trt.vs.ctrlk"
    (the last), "consec", "poly", "eff", or a dict of your own coefficients. Each has emmeans' default for `adjust`.

    >>> means = fb.emmeans(fb.lm("weight ~ group", fb.data("PlantGrowth")), "group")
    >>> fb.contrast(means, {"treated - control": [-1, 0.5, 0.5]})
      contrast          estimate    SE df lower.CL upper.CL t.ratio p.value
    0 treated - control    0.0615 0.2414 27  -0.4339   0.5569  0.2547  0.8009
    Confidence level: 0.95.
    """
    if isinstance(means, Mapping) and means and all(isinstance(each, Means) for each in means.values()):
        if "emmeans" not in means:  # those of several models
            return {
                name: contrast(each, method, by, ref=ref, adjust=adjust, level=level) for name, each in means.items()
            }
        means = means["emmeans"]
    if not isinstance(means, Means):
        raise FormulaBenchError("Contrasts need a whole table of means or effects. Pick levels with at=.")
    given, labels = means.quantities, means.quantities.labels.reset_index(drop=True)
    check_options(by := list(means.within) if by == () else listed(by), labels.columns, "variable for by=")
    groups = list(labels.groupby(by, sort=False, observed=True).indices.values()) if by else [np.arange(len(labels))]
    compared = labels.drop(columns=by).iloc[(groups := sorted(groups, key=min))[0]]
    if len({tuple(spelled(labels.drop(columns=by).iloc[each])) for each in groups}) > 1:
        raise FormulaBenchError("The groups do not all have the same rows, so one set of contrasts cannot serve them.")
    if (count := len(compared)) < 2:
        raise FormulaBenchError("There is only one mean in each group. For a covariate, give its values with at=.")
    kind = "own" if isinstance(method, Mapping) else one_of("method", str(method).replace("_", "."), _ADJUSTMENTS)
    if "pairwise" in kind and len(groups) * math.comb(count, 2) > MAX_CONTRASTS:
        raise FormulaBenchError(f"That is over {MAX_CONTRASTS:,} contrasts. Compare within groups, or with a control.")
    names, ratio = level_names(compared), means.as_ratios
    rows = _coefficients(
        method if kind == "own" else kind, names, _control(ref, compared, names), "/" if ratio else "-"
    )
    matrix = np.array(list(rows.values()), float).reshape(-1, count)
    ratio = ratio if np.allclose(matrix.sum(axis=1), 0) else None
    adjust = read_adjustment(adjust or _ADJUSTMENTS.get(kind, "none"))
    adjust = "sidak" if adjust == "tukey" and "pairwise" not in kind else adjust  # as in emmeans
    shown = labels[by].iloc[np.repeat([each[0] for each in groups], len(rows))].reset_index(drop=True)
    within = [f" ({each})" * bool(each) for each in spelled(shown)]
    heading = next(name for name in ("contrast", "hypothesis", f"hypothesis {len(by)}") if name not in by)
    shown.insert(0, heading, list(map(str, rows)) * len(groups))
    scale, notes = back_transform(given.fit), list(given.notes)
    if given.transform is not unchanged and not ratio:
        notes[-1] = f"Contrasts are on the {scale.name} scale. For the response itself, use avg_comparisons()."
    quantities = replace(
        given,
        what=f"contrasts of {given.what}",
        labels=shown,
        names=list(map("".join, zip(shown.iloc[:, 0], within, strict=True))),
        totals=np.vstack([_combined(matrix, given.totals[each]) for each in groups]),
        notes=notes,
        level=given.level if level is None else level,
        transform=scale.undo_difference if ratio else unchanged,
        adjust=adjust,
        families=np.split(np.arange(len(shown)), len(groups)),
        means=count,
        measure=ratio.replace(".", " ").capitalize() if ratio else f"Contrast of {given.what}{scale.aside}",
        null=0,
        no_effect=float(bool(ratio)),
        logarithmic=not ratio and (given.logarithmic or (given.transform is not unchanged and bool(scale.ratio))),
        undone=given.undone and (bool(ratio) or given.transform is unchanged),
    )
    out = Means.showing(quantities, headings(quantities, ratio or "estimate", tests=True))
    out.within, out.as_ratios = tuple(by), "ratio" if ratio else None
    return out


def _combined(matrix: Array, totals: Array) -> Array:
    """A mean that has no value spoils only the contrasts that use it."""
    lacking = np.isnan(totals).any(axis=1)
    return np.where(matrix[:, lacking].any(axis=1, keepdims=True), np.nan, matrix @ np.nan_to_num(totals))


@checks_options
def pairs(
    means: Any, by: Names = (), *, reverse: bool = False, adjust: str | None = None, level: float | None = None
) -> Any:
    """Every difference between the results of `emmeans` or `emtrends`, by default with Tukey's adjustment.

    >>> fit = fb.lm("weight ~ group", fb.data("PlantGrowth"))
    >>> fb.pairs(fb.emmeans(fit, "group"))
      contrast    estimate     SE df lower.CL upper.CL t.ratio p.value
    0 ctrl - trt1    0.371 0.2788 27  -0.3202   1.0622   1.331  0.3909
    1 ctrl - trt2   -0.494 0.2788 27  -1.1852   0.1972  -1.772  0.1980
    2 trt1 - trt2   -0.865 0.2788 27  -1.5562  -0.1738  -3.103  0.0120
    Intervals and p-values are adjusted by the tukey method, for a family of 3 means.
    Confidence level: 0.95.
    """
    return contrast(means, "revpairwise" if reverse else "pairwise", by, adjust=adjust, level=level)
