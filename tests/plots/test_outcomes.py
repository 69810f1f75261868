import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.plots.reading import dots, labels, legend


def test_fitted_and_validation_rows_in_the_original_units(wb, cars):
    predicted, actual = np.exp(wb["log"].predict(cars)).to_numpy(), cars["mpg"].to_numpy()
    against, residuals = wb.plot_predicted().axes, wb.plot_residuals().axes
    for place, rows in enumerate([slice(24), slice(24, None)]):
        assert_close(dots(against[1], place), [actual[rows], predicted[rows]])
        assert_close(dots(residuals[1], place), [predicted[rows], (actual - predicted)[rows]])
    assert len({ax.get_ylim() for ax in residuals}) == 1
    assert labels(residuals[0]) == set(fb.residuals(wb["line"]).abs().nlargest(3).index)
    assert legend(wb.plot_predicted(validation=False)) == []


def test_validation_rows_need_no_weights_and_may_have_gaps(cars):
    fit, new = fb.lm("mpg ~ wt", cars, weights="carb - 1"), {"wt": [2, 3, None], "mpg": [30, None, 20]}
    [ax] = fb.plot_predicted(fit, validation=new).axes
    assert dots(ax).shape == (2, fit.nobs)
    assert_close(dots(ax, 1).ravel(), [30, fit.predict(new)[0]])
    with pytest.raises(fb.FormulaBenchError, match=r"validation data.*'wt'"):
        fb.plot_predicted(fit, validation={"mpg": [1]})


def test_a_yes_or_no_response_gets_a_calibration_curve():
    teeth = fb.data("ToothGrowth")
    fit = fb.glm("supp ~ len", teeth, family="binomial")
    [ax] = fb.plot_predicted(fit).axes
    assert_close(dots(ax), [fb.fitted(fit), teeth["supp"] == "VC"])
    assert ax.get_xlabel() == "Predicted supp" and len(ax.lines) == 2


def test_data_in_partitions_gives_the_same_points(wb, cars):
    dask = pytest.importorskip("dask.dataframe")
    parts = fb.Workbench(*(dask.from_pandas(rows, npartitions=3, sort=False) for rows in (cars[:24], cars[24:])))
    parts.register({name: fit.formula for name, fit in wb.items()})
    for ours, theirs in zip(parts.plot_residuals().axes, wb.plot_residuals().axes, strict=True):
        assert_close(np.hstack([dots(ours), dots(ours, 1)]), np.hstack([dots(theirs), dots(theirs, 1)]))
