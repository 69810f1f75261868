"""Radial basis functions, with centres picked by regularised orthogonal least squares (Chen, Chng and Alkadhimi, 1996).

Each candidate centre gives a column. The one that most lowers the penalised sum of squares is taken, and the others are
made orthogonal to it. The penalty is on the coefficients of those orthogonal columns, so a later centre never changes
an earlier one's. All of this needs only the R factor of the candidates and the response.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulabench.design.learning import Design
from formulabench.engine.columns import Array
from formulabench.engine.r_factor import householder, merge
from formulabench.engine.solve import LM_TOLERANCE
from formulabench.engine.threads import cached_property, one_blas_thread
from formulabench.errors import FormulaBenchError, one_of
from formulabench.kinds.ridge_regression import penalty_by_gcv
from formulabench.models.abilities import Leverage
from formulabench.models.codec import read_numbers, write_numbers
from formulabench.models.estimate import RESIDUAL_TYPES, Estimate, FittedRows, leave_one_out
from formulabench.models.fit import Fit
from formulabench.models.fitting import fit_model
from formulabench.models.parameters import Label, Parameters
from formulabench.models.records import Record
from formulabench.models.spec import Spec
from formulabench.options import real_number, whole_number

KERNELS: dict[str, Callable[[Array], Array]] = {  # of the squared distance, in widths
    "multiquadric": lambda squares: np.sqrt(1 + squares),
    "inverse_multiquadric": lambda squares: 1 / np.sqrt(1 + squares),
    "gaussian": lambda squares: np.exp(-squares),
    "thin_plate": lambda squares: squares * np.log(np.where(squares > 0, squares, 1)) / 2,
}
CANDIDATES, CENTRES = 300, 50  # the most rows that are offered as centres; and by default, the most that are taken
TUNING_ROWS = 2_000  # the width is chosen on a fixed sample of this many
_WIDTHS = np.geomspace(1 / 16, 4, 7)  # times the root of the number of columns, each of which runs from -1 to 1
_ROUNDS = 4  # of picking centres for a penalty, and then a penalty for those centres
_BLOCK = 4_000  # rows


class Basis(NamedTuple):
    kernel: str
    width: float
    centres: Array  # in the units of the model matrix
    scales: Array  # for each of its columns, 2 over the range; or 0, if it does not vary
    intercept: bool

    def blocks(self, x: Array) -> Iterator[tuple[slice, Array]]:
        """The columns for some rows of the model matrix, a block at a time."""
        from scipy.spatial.distance import cdist

        origin, scales = self.centres[0], self.scales / self.width
        for at in range(0, len(x), _BLOCK):
            rows = slice(at, at + _BLOCK)
            squares = cdist((x[rows] - origin) * scales, (self.centres - origin) * scales, "sqeuclidean")
            yield rows, np.hstack([np.ones((len(squares), int(self.intercept))), KERNELS[self.kernel](squares)])

    def r_factor(self, x: Array, y: Array, sqrt_weights: Array) -> Array:
        out = np.zeros((len(self.centres) + self.intercept + 1,) * 2)
        for rows, columns in self.blocks(x):
            out = merge([out, householder(np.column_stack([columns, y[rows]]) * sqrt_weights[rows, None])])
        return out


class Selection(NamedTuple):
    gcv: float
    chosen: list[int]  # among the candidates, in the order taken
    penalty: float


def _gcv(squares: Array, effects: Array, total: float, penalty: float, rows: int, free: int) -> Array:
    """After each of some orthogonal columns, from their squared lengths and the response's effects along them."""
    shrinkage = squares / (squares + penalty)
    rss = np.maximum(total - np.cumsum(effects**2), 0) + np.cumsum(((1 - shrinkage) * effects) ** 2)
    return rows * rss / (rows - free - np.cumsum(shrinkage)) ** 2


def _forward(r_factor: Array, free: int, penalty: float, most: int) -> tuple[list[int], Array, Array]:
    """The candidates in the order taken; and for each, its orthogonal column's squared length, and its effect."""
    x, y = r_factor[free:, free:-1].copy(), r_factor[free:, -1]  # below the intercept's row, the columns are centred
    least, taken = LM_TOLERANCE**2 * (r_factor[:, free:-1] ** 2).sum(axis=0), list[int]()
    lengths, effects = [], []
    for _ in range(most):
        squares, products = np.einsum("ij,ij->j", x, x), y @ x
        if not (usable := squares > least).any():
            break
        j = int(np.argmax(np.where(usable, products**2 / np.where(usable, squares + penalty, 1), -1)))
        axis = x[:, j] / np.sqrt(squares[j])
        taken.append(j)
        lengths.append(squares[j])
        effects.append(axis @ y)
        x -= np.outer(axis, axis @ x)
        y = y - axis * (axis @ y)
    return taken, np.array(lengths), np.array(effects)


def _select(r_factor: Array, rows: int, free: int, most: int, fixed: float | None) -> Selection:
    total, found = float(np.sum(r_factor[free:, -1] ** 2)), list[Selection]()
    penalty = 1e-6 * r_factor[0, 0] ** 2 / rows if fixed is None else fixed  # a first guess, in the weights' units
    for _ in range(_ROUNDS if fixed is None else 1):
        order, squares, effects = _forward(r_factor, free, penalty, most)
        if not order:
            return Selection(np.inf, [], penalty)
        count = int(_gcv(squares, effects, total, penalty, rows, free).argmin()) + 1
        if found and order[:count] == found[-1].chosen:
            break
        squares, effects = squares[:count], effects[:count]
        if fixed is None:
            y = np.append(effects, np.sqrt(max(total - effects @ effects, 0)))
            penalty = penalty_by_gcv(np.eye(count + 1, count) * np.sqrt(squares), y, rows - free)
        found.append(Selection(_gcv(squares, effects, total, penalty, rows, free)[-1], order[:count], penalty))
    return min(found)


@dataclass(frozen=True, eq=False)
class RadialEstimate(Estimate):
    basis: Basis

    residual_types = RESIDUAL_TYPES

    def _by_block(self, rows: FittedRows, work: Callable[[Array], Array]) -> Array:
        return np.concatenate([[], *(work(columns) for _, columns in self.basis.blocks(rows.x))])

    def predict(self, rows: FittedRows, type: str, coefficients: Array | None = None) -> Array:
        chosen = self.parameters.estimates if coefficients is None else coefficients
        return rows.plus_offset(self._by_block(rows, lambda columns: columns @ chosen))

    def variances(self, rows: FittedRows, type: str = "link") -> Array:
        return self._by_block(rows, lambda columns: ((columns @ self.parameters.unscaled_factor) ** 2).sum(axis=1))

    def jacobian(self, rows: FittedRows, type: str, weights: Any) -> Array:
        from scipy.sparse import csc_array

        weights = csc_array(weights)  # whose columns can be sliced
        return sum(weights[:, at] @ columns for at, columns in self.basis.blocks(rows.x))  # type: ignore[return-value]


class RadialFit(Leverage, kind="rbf"):
    about_errors = (
        "Standard errors are Bayesian, with the penalty as a normal prior. They, GCV and PRESS take the centres as "
        "known, so they are optimistic. cross_validate() picks the centres again in each fold."
    )
    picks_columns = True
    estimate: RadialEstimate

    @classmethod
    def configure(
        cls,
        env: Mapping[str, Any],
        kernel: Any = "multiquadric",
        centres: Any = None,
        width: Any = None,
        penalty: Any = None,
    ) -> dict[str, Any]:
        if centres is not None:
            centres = whole_number("centres", centres, 1, CANDIDATES)
        if width is not None:
            width = real_number("width", width, lambda x: 0 < x < np.inf, "above 0")
        if penalty is not None:
            penalty = real_number("penalty", penalty, lambda x: 0 <= x < np.inf, "0 or more")
        return {"kernel": one_of("kernel", kernel, KERNELS), "centres": centres, "width": width, "penalty": penalty}

    @one_blas_thread
    def __init__(self, spec: Spec, design: Design) -> None:
        super().__init__(spec, design)
        (x, data), settings, free = self.arrays(), spec.settings, int(design.recipe.intercept)
        y, sqrt_weights = data.less_offset, np.sqrt(data.weighted(np.ones(len(x))))
        ranges = np.ptp(x, axis=0)
        if len(y) < 4 or not ranges.any():
            raise FormulaBenchError("rbf() needs at least 4 rows, and a predictor that varies. Use lm().")
        few = np.sort(np.random.default_rng(0).permutation(len(y))[:TUNING_ROWS])
        scales = 2 / np.where(ranges > 0, ranges, np.inf)
        basis = Basis(settings["kernel"], 1, _spread_out(x[few], scales), scales, bool(free))
        most = min(settings["centres"] or min(len(y) // 4, CENTRES), len(y) - free - 1)

        def select(width: float, rows: Any) -> tuple[Selection, float, Array]:
            r_factor = basis._replace(width=width).r_factor(x[rows], y[rows], sqrt_weights[rows])
            return _select(r_factor, len(y[rows]), free, most, settings["penalty"]), width, r_factor

        widths = [settings["width"]] if settings["width"] else _WIDTHS * np.sqrt(np.count_nonzero(ranges))
        best = min((select(width, few) for width in widths), key=lambda each: each[0].gcv)
        found, width, r_factor = best if len(few) == len(y) else select(best[1], slice(None))
        if not found.chosen:
            raise FormulaBenchError("At this width, every basis function is constant. Give another width=, or none.")
        self.GCV, self.penalty, self.width = float(found.gcv), float(found.penalty), float(width)
        r_factor = householder(r_factor[:, [*range(free), *(free + j for j in found.chosen), -1]])
        self._solve(r_factor, basis._replace(width=self.width, centres=basis.centres[found.chosen]))

    def _solve(self, r_factor: Array, basis: Basis) -> None:
        """The diagonal of the R factor has the lengths of the orthogonal columns."""
        from scipy.linalg import solve_triangular

        upper, effects, free = r_factor[:-1, :-1], r_factor[:-1, -1], int(basis.intercept)
        shrinkage = upper.diagonal() ** 2 / (upper.diagonal() ** 2 + self.penalty)
        shrinkage[:free] = 1
        self.rank = float(shrinkage.sum())
        self.deviance = float(r_factor[-1, -1] ** 2 + np.sum(((1 - shrinkage) * effects) ** 2))
        labels = [Label("(Intercept)", 0)] * free + [Label(f"centre{k + 1}") for k in range(len(basis.centres))]
        weights = solve_triangular(upper, shrinkage * effects)
        factor = solve_triangular(upper, np.diag(np.sqrt(shrinkage)))
        variance = self.deviance / self.df_residual
        parameters = Parameters(self.recipe, weights, factor, variance, self.df_residual, labels)
        self.estimate = RadialEstimate(self.recipe, parameters, basis, error_variance=variance)

    @property
    def centres(self) -> pd.DataFrame:
        """In the order taken, as rows of the model matrix."""
        free, centres = self.recipe.intercept, self.estimate.basis.centres
        return pd.DataFrame(centres[:, free:], self.parameters.names[free:], self.recipe.names[free:])

    @cached_property
    def PRESS(self) -> float:
        """On the scale of the fit, with the centres, the width and the penalty held."""
        parts = self.reduce(lambda rows: np.sum(leave_one_out(rows.residuals("pearson"), rows.leverage) ** 2))
        return float(sum(parts))

    def details(self) -> dict[str, float]:
        return {
            "Width": self.width,
            "Penalty": self.penalty,
            "Effective parameters": self.rank,
            "Residual standard error": np.sqrt(self.parameters.dispersion),
            "GCV": self.GCV,
            "PRESS": self.PRESS,
        }

    def record(self) -> Record:
        basis = self.estimate.basis
        arrays = {"centres": write_numbers(basis.centres), "scales": write_numbers(basis.scales)}
        return {"basis": basis._asdict() | arrays}

    @classmethod
    def restore(cls, parameters: Parameters, record: Record) -> Estimate:
        basis = Basis(**record["basis"])
        basis = basis._replace(centres=read_numbers(basis.centres), scales=read_numbers(basis.scales))
        return RadialEstimate(parameters.recipe, parameters, basis, error_variance=parameters.dispersion)


def _spread_out(x: Array, scales: Array) -> Array:
    """Distinct rows, each the farthest from those before it."""
    x = np.unique(x, axis=0)
    if len(x) <= CANDIDATES:
        return x
    scaled, distances, taken = (x - x[0]) * scales, np.full(len(x), np.inf), [0]
    while len(taken) < CANDIDATES:
        distances = np.minimum(distances, ((scaled - scaled[taken[-1]]) ** 2).sum(axis=1))
        taken.append(int(distances.argmax()))
    return x[taken]


def rbf(formula: Any, data: Any = None, **options: Any) -> Fit:
    """Fit a response surface: a sum of radial basis functions over the formula's columns, each scaled to [-1, 1].

    `kernel` is "multiquadric", "inverse_multiquadric", "gaussian" or "thin_plate". `centres` is the most to take: by
    default a quarter of the rows, up to 50. GCV chooses their number, and the `width` and `penalty` unless those are
    given. The other options are those of `lm`. The fit has `centres`, `GCV` and `PRESS`, and its `rank` is its
    effective number of parameters.

    >>> fit = fb.rbf("mpg ~ wt + hp", fb.data("mtcars"))
    >>> fb.predict(fit, {"wt": [3], "hp": [150]}).round().tolist()
    [19.0]
    """
    return fit_model(formula, data, "rbf", **options)
