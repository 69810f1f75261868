"""What pandas 2 and 3 would silently do differently. CI runs this on both."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from tests.checks import assert_close


def column_types():
    ticks = np.arange(1, 41) * 43_210_987_654_321  # microseconds, of which a float cannot count the nanoseconds
    columns = {
        "text": ["a", None, "nan", np.nan],
        "mixed": [1, "a", 2.5, None],
        "flag": [True, None, False, True],
        "codes": pd.Categorical([1, None, 2, 1], [2, 1]),
        "bins": pd.cut([1, 2, np.nan, 5], 2),
        "day": [date(2020, 1, 1), None, date(1500, 1, 1), date(9999, 12, 31)],
        "waves": pd.Categorical(pd.to_datetime(["2020-01-01", None, "2021-01-01", None])),
    }
    frame = pd.DataFrame(columns).iloc[np.arange(40) % 4].reset_index(drop=True)
    return frame.assign(time=ticks.astype("datetime64[us]"), span=ticks.astype("timedelta64[us]"), y=np.arange(40.0))


@pytest.mark.filterwarnings("error::formulabench.FormulaBenchWarning")
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_a_saved_workbench_knows_its_data_in_any_version_and_resolution(unit):
    data = column_types().astype({"time": f"datetime64[{unit}]", "span": f"timedelta64[{unit}]"})
    path = Path(__file__).parent / "saved" / "column_types.v2.json"  # saved with pandas 3
    assert list(fb.load(path, data)) == ["m"]
    with pytest.warns(fb.FormulaBenchWarning, match="differs in text"):
        fb.load(path, data.assign(text=data.text.fillna("nan")))


def test_edits_to_the_data_and_to_results_never_reach_a_fit(cars):
    def fitted(data):
        return fb.lm("mpg ~ wt", data, weights="hp")

    results = [fb.coef, fb.weights, fb.fitted, fb.residuals, fb.model_matrix, lambda fit: fb.summary(fit).coefficients]
    fit, untouched = fitted(cars), fitted(cars.copy())
    for each in [cars, fb.augment(fit), *(result(fit) for result in results)]:
        each.iloc[0] = 0
    for result in results:
        assert_close(result(fit).to_numpy(), result(untouched).to_numpy())


def test_a_search_that_edits_its_rows_changes_no_others(cars):
    def search(rows):
        fit = fb.lm("mpg ~ wt", rows)
        rows.loc[:, "mpg"] = 0.0
        return fit

    folds = np.arange(32) % 2
    expected = fb.cross_validate(fb.lm("mpg ~ wt", cars), folds=folds)["loss"].item()
    assert_close(fb.cross_validate(search, data=cars, folds=folds)["loss"].item(), expected)


def test_a_gap_in_assigned_text_stays_a_gap():
    wb = fb.Workbench({"g": ["a", None, "nan"]})
    wb.assign(h="as.character(g)")
    assert wb.data.h.isna().tolist() == [False, True, False]


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%Y", "%d%b%Y"])
@pytest.mark.parametrize("years", [(1500, 1600), (2020, 9999)])
def test_dates_beyond_the_reach_of_nanoseconds(tmp_path, written, years):
    days, path = [date(year, 12, 31) for year in years], tmp_path / "dates.csv"
    path.write_text("day,y\n" + "".join(f"{day:{written}},1\n" for day in days))
    wb = fb.Workbench(path)
    wb.assign(again="day", late='day > "1550-01-01"')
    assert wb.data.day.dt.date.tolist() == wb.data.again.dt.date.tolist() == days
    assert wb.data.late.tolist() == [year > 1550 for year in years]
