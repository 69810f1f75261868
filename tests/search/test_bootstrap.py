from collections import Counter

import numpy as np
import pytest

import formulabench as fb


def test_the_counts_are_those_of_the_searches(cars, capsys):
    seen = []

    def search(rows):
        seen.append((rows, fb.step(fb.lm("mpg ~ wt + hp + drat + gear", rows))))
        return seen[-1][1]

    result = fb.stability(search, cars, times=25, seed=3)
    (whole, chosen), *samples = seen
    assert whole.equals(cars) and all(len(rows) == 32 > rows.index.nunique() for rows, _ in samples)
    assert result.terms["count"].to_dict() == Counter(t for _, fit in samples for t in fit.formula[6:].split(" + "))
    assert result.models.set_index("formula")["count"].to_dict() == Counter(fit.formula for _, fit in samples)
    assert result.models.loc[result.models["chosen"], "formula"].tolist() == [chosen.formula]
    assert np.isclose(result.models["share"].sum(), 1) and capsys.readouterr().out == ""
    assert str(fb.stability(search, cars, times=25, seed=3)) == str(result)


def test_the_order_of_terms_does_not_make_another_model(cars):
    formulas = iter(["mpg ~ wt * hp", "mpg ~ hp * wt", "mpg ~ wt * hp"])
    result = fb.stability(lambda rows: fb.lm(next(formulas), rows), cars, times=2)
    assert result.models["count"].tolist() == [2] and list(result.terms.index) == ["wt", "hp", "wt:hp"]


def test_failed_samples_are_reported(cars):
    rare = cars.assign(kind=np.where(np.arange(32) == 0, "rare", "common"))
    result = fb.stability(lambda rows: fb.lm("mpg ~ kind", rows), rare, times=20)
    assert result.terms.loc["kind", "share"] == 1 and 0 < result.terms.loc["kind", "count"] < 20
    assert "only one level" in " ".join(result.terms.notes)


def test_refusals(cars):
    with pytest.raises(fb.FormulaBenchError, match="function from data to a fit"):
        fb.stability(fb.lm("mpg ~ wt", cars), cars)
    with pytest.raises(fb.FormulaBenchError, match="times"):
        fb.stability(lambda rows: fb.lm("mpg ~ wt", rows), cars, times=0)
