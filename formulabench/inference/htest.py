"""The result of a test, which prints as R's `htest` does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from formulabench.models.distributions import check_level
from formulabench.models.summaries import Printout, named_vector
from formulabench.tables import render
from formulabench.tables.numbers import format_column, format_number, format_p

RELATIONS = {"two.sided": "not equal to", "less": "less than", "greater": "greater than"}


@dataclass(frozen=True, repr=False)
class HTest(Printout):
    """`parameter` holds its degrees of freedom. `alternative` is in words, and `more` has what is not printed."""

    method: str
    data_name: str
    symbol: str  # blank if it has no statistic
    statistic: float
    parameter: dict[str, float]
    p_value: float
    alternative: str = ""
    estimate: dict[str, float] = field(default_factory=dict)
    conf_int: tuple[float, float] | None = None
    conf_level: float = 0.95
    more: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        p, numbers = format_p([self.p_value])[0], {self.symbol: self.statistic, **self.parameter}
        parts = [f"{name} = {format_number(value, 5)}" for name, value in numbers.items() if name]
        parts += [f"p-value {p if p.startswith('<') else f'= {p}'}"]
        ending = [f"alternative hypothesis: {self.alternative}"] if self.alternative else []
        if self.conf_int is not None:
            ending += [f"{100 * self.conf_level:g} percent confidence interval:"]
            ending += [" " + " ".join(format_column(self.conf_int))]
        if self.estimate:
            ending += ["sample estimates:", named_vector(list(self.estimate), list(self.estimate.values()), 7)]
        title = [f"\t{line}" for line in render.wrap([self.method])]
        return "\n".join([*title, "", f"data:  {self.data_name}", ", ".join(parts), *ending])


def claim(name: str, alternative: str, null: float) -> str:
    """An alternative hypothesis, in R's words."""
    return f"true {name} is {RELATIONS[alternative]} {format_number(null)}"


def side(alternative: str) -> Any:
    """As SciPy spells it."""
    return alternative.replace(".", "-")


def tail(law: Any, statistic: float, alternative: str) -> float:
    tails = {"less": law.cdf(statistic), "greater": law.sf(statistic)}
    return float(tails.get(alternative, 2 * min(tails.values())))


def interval(limit: Callable[[float], float], alternative: str, level: float) -> tuple[float, float]:
    """From the upper limit that holds with a given probability. One end is open under a one-sided alternative."""
    check_level(level)
    low, high = {"less": (0, level), "greater": (1 - level, 1)}.get(alternative, ((1 - level) / 2, (1 + level) / 2))
    return limit(low), limit(high)
