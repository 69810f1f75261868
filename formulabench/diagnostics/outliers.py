"""Tables of the rows that deserve a second look."""

from typing import Any

import numpy as np
import pandas as pd

from formulabench.design.source import Dataset
from formulabench.diagnostics.influence import Deletion, measured, rstudent
from formulabench.engine.columns import Array
from formulabench.kinds import as_fit
from formulabench.models.abilities import Deviance, needing
from formulabench.models.distributions import t_tails
from formulabench.models.estimate import FittedRows
from formulabench.options import checks_options, real_number
from formulabench.tables import Table
from formulabench.tables.numbers import format_number


def _influential(cook: Array, rank: int, df: float) -> Array:
    """True where the row moves the coefficients beyond their 50% confidence region."""
    from scipy.special import fdtri

    return cook > fdtri(rank, df, 0.5)


def large_influence(measures: Any, rank: Any, df: float, count: int) -> dict[str, Array]:
    """For each of the measures by name, whether it is beyond R's limit."""
    large, df = {name: np.abs(measures[name]) > 1 for name in measures}, df or np.nan
    large |= {"dffit": np.abs(measures["dffit"]) > 3 * np.sqrt(rank / df), "hat": measures["hat"] > 3 * rank / count}
    return large | {
        "cov.r": np.abs(1 - measures["cov.r"]) > 3 * rank / df,
        "cook.d": _influential(measures["cook.d"], rank, df),
    }


@checks_options
def influence_measures(model: Any) -> Any:
    """For each row, its dfbetas, dffits, covratio, Cook's distance and leverage. `inf` marks it if any is large.

    >>> table = fb.influence_measures(fb.lm("mpg ~ wt", fb.data("mtcars")))
    >>> list(table), int(table["inf"].sum())
    (['dfb.1_', 'dfb.wt', 'dffit', 'cov.r', 'cook.d', 'hat', 'inf'], 6)
    """
    fit = needing(Deviance, as_fit(model), "influence_measures()")
    sizes = fit.rank, fit.df_residual, fit.nobs

    def measures(rows: Deletion) -> dict[str, Array]:
        out = {f"dfb.{'1_' if n == '(Intercept)' else n}": x for n, x in rows.dfbeta(scaled=True).items()}
        out |= {"dffit": rows.dffits(), "cov.r": rows.covratio(), "cook.d": rows.cooks_distance(), "hat": rows.hat}
        return out | {"inf": np.any(list(large_influence(out, *sizes).values()), axis=0)}

    table = measured(fit, "influence_measures()", measures)
    if not isinstance(fit.design.source, Dataset):
        return table
    return Table.of(table, heading=["Influence measures of", f"\t {fit.call} :", ""], digits=3)


@checks_options
def outliers(model: Any, threshold: float = 3) -> Table:
    """The rows with a studentized residual beyond `threshold`, or with great influence, the most extreme first.

    Nothing is removed. If a row proves to be a mistake, give the table or its labels to `wb.exclude`.

    >>> fb.outliers(fb.lm("stack.loss ~ .", fb.data("stackloss")))[["rstudent", "reason"]].round(2).to_dict("index")
    {20: {'rstudent': -3.33, 'reason': 'large residual'}}
    """
    fit = needing(Deviance, as_fit(model), "outliers()")
    real_number("threshold", threshold, lambda x: x > 0, "above 0, such as 3")
    rank, df, deletion, noisy = fit.rank, fit.df_residual, Deletion.of(fit), not fit.exact

    def of_part(rows: FittedRows) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            each = deletion(rows)
            t, cook = each.rstudent(), each.cooks_distance()
        far, influential, alone = np.abs(t) > threshold, _influential(cook, rank, df), each.hat == 1
        at = np.flatnonzero((far | influential) & noisy | alone)
        kinds = [alone[at], far[at] & influential[at], far[at]]
        reason = np.select(kinds, ["leverage of 1", "large residual, influential", "large residual"], "influential")
        columns = {"rstudent": t[at], "hat": each.hat[at], "cook.d": cook[at], "reason": reason}
        return pd.DataFrame(columns, rows.frame.index[at])

    found = pd.concat(fit.reduce(of_part)).sort_values("rstudent", key=np.abs, ascending=False, kind="stable")
    left = np.inf if fit.parameters.asymptotic else df - 1
    found.insert(1, "Bonferroni p", np.minimum(1, fit.nobs * t_tails(found["rstudent"].to_numpy(), left)))
    expected = format_number(float(f"{fit.nobs * t_tails(threshold, left):.2g}"))
    chance = f"Among {fit.nobs:,} rows with normal errors, chance alone puts about {expected} beyond {threshold:g}."
    advice = "No row was removed. To leave out a mistake, use wb.exclude(rows, reason=...)."
    notes = [chance, advice if len(found) else "No outliers.", *fit.caveats()]
    return Table.of(found, heading=[f"Possible outliers of {fit.formula}", ""], notes=notes, digits=4)


def outlier_test(model: Any, cutoff: float = 0.05, most: int = 10) -> Table:
    """car's `outlierTest`: the rows whose studentized residual is significant after Bonferroni's adjustment."""
    fit = needing(Deviance, as_fit(model), "outlierTest()")
    t = rstudent(fit).dropna().sort_values(key=np.abs, ascending=False, kind="stable")
    p = t_tails(t.to_numpy(), np.inf if fit.parameters.asymptotic else fit.df_residual - 1)
    table = pd.DataFrame(
        {"rstudent": t, "unadjusted p-value": p, "Bonferroni p": np.where(len(t) * p > 1, np.nan, len(t) * p)}
    )
    if count := min(most, np.count_nonzero(len(t) * p <= cutoff)):
        return Table.of(table[:count], digits=5)
    heading = [f"No Studentized residuals with Bonferroni p < {cutoff:g}", "Largest |rstudent|:"]
    return Table.of(table[:1], heading=heading, digits=5)
