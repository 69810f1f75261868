import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.engine.r_factor import householder
from formulabench.engine.solve import solve
from tests.checks import assert_close


@pytest.mark.parametrize("rows", [1, 40, 64, 100, 300])
def test_aliased_columns_are_found_from_left_to_right(rows):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=(rows, 200)), rng.normal(size=rows)
    aliased = np.unique([0, *range(60, 135), *rng.choice(200, 30)])
    for j in aliased:
        x[:, j] = x[:, :j] @ rng.normal(size=j) / 10
    kept = np.setdiff1d(range(200), aliased)[:rows]
    solution = solve(householder(np.column_stack([x, y])))
    assert solution.kept.tolist() == kept.tolist()
    assert_close(solution.coefficients[kept], np.linalg.lstsq(x[:, kept], y)[0], 1e-7)
    assert solution.rss == pytest.approx(np.sum((y - x @ solution.coefficients) ** 2), abs=1e-12)
    assert np.abs(x @ solution.null_space).max() < 1e-9


def test_many_more_intervals_than_rows():
    data = pd.DataFrame({"x": np.arange(20.0).repeat(2), "y": np.arange(40.0)})
    assert_close(fb.fitted(fb.lm("y ~ cut(x, 60000)", data)).to_numpy(), (2 * data.x + 0.5).to_numpy())


def test_a_lack_of_memory_is_named(cars, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("formulabench.kinds.linear.solve", fail)
    with pytest.raises(fb.FormulaBenchError, match="not enough memory"):
        fb.lm("mpg ~ wt", cars)


def test_dense_contrasts_have_a_limit():
    with pytest.raises(fb.FormulaBenchError, match="up to 2,000 levels"):
        fb.lm("y ~ ordered(y)", {"y": np.arange(2001.0)})
