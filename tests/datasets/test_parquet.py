import shutil

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.datasets import parquet
from tests.checks import assert_close


@pytest.fixture
def d():
    rng, n = np.random.default_rng(2), 120
    x = rng.normal(size=n)
    event = np.r_[1, (x + rng.normal(size=n) > 0)[1:]]  # so that 1 appears before 0
    return pd.DataFrame({"x": x, "y": x + rng.normal(size=n), "event": pd.Categorical(event)})


def write(frame, folder, names=("a.parquet", "b.parquet"), **options):
    for name, rows in zip(names, np.array_split(range(len(frame)), len(names)), strict=True):
        frame.iloc[rows].to_parquet(folder / name, **options)
    return folder


def assert_same_fit(formula, data, frame, family="gaussian"):
    found, expected = (fb.coef(fb.glm(formula, source, family)) for source in (data, frame))
    pd.testing.assert_series_equal(found, expected, rtol=1e-8)


@pytest.mark.parametrize("opened", [str, dd.read_parquet])
def test_a_categorical_of_numbers_keeps_its_order(d, tmp_path, opened):
    data = opened(write(d, tmp_path))
    assert_same_fit("event ~ x", data, d, "binomial")
    assert_same_fit("y ~ event", data, d)


def test_one_file_keeps_its_categoricals_too(d, tmp_path):
    pd.testing.assert_frame_equal(fb.read_data(write(d, tmp_path, ["d.parquet"]) / "d.parquet"), d)


def test_a_polars_categorical_does_not_take_its_order_from_the_first_row(d, tmp_path):
    pl = pytest.importorskip("polars")
    answers = ["yes" if event else "no" for event in d.event]
    frame = pl.DataFrame({"x": d.x.to_numpy(), "ill": pl.Series(answers, dtype=pl.Categorical)})
    frame.write_parquet(tmp_path / "a.parquet")
    for data in tmp_path, tmp_path / "a.parquet":
        assert_same_fit("factor(ill) ~ x", data, frame, "binomial")


KEYS = {
    "integers": [9, 10, 2020],
    "fractions": [0.5, 2.0, np.nan, 10.0],
    "truth": [True, False],
    "dates": pd.to_datetime(["2024-01-31", "2023-05-01", "2024-02-02"]),
    "codes": ["007", "07", "7"],
    "text": ["a b", "c/d", "é=1", None],
    "levels": pd.Categorical(["b", "a", "C"]),
    "numbered levels": pd.Categorical([10, 9, 2]),
    "coded levels": pd.Categorical(["01", "02", "10"]),
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_partition_column_has_the_type_that_was_written(d, tmp_path, kind):
    d["key"] = pd.Series(KEYS[kind]).take(np.arange(len(d)) % len(KEYS[kind])).array
    d.to_parquet(tmp_path, partition_cols=["key"])
    assert_same_fit("y ~ x + key", tmp_path, d)


@pytest.mark.parametrize("kind", ["integers", "codes", "truth"])
def test_a_partition_column_without_a_recorded_type(d, tmp_path, kind):
    d["key"] = np.resize(KEYS[kind], len(d))
    dd.from_pandas(d, 2).to_parquet(tmp_path, partition_on=["key"])
    assert_same_fit("y ~ x + key", tmp_path, d)


def test_the_order_of_an_ordered_partition_column_is_asked_for(d, tmp_path):
    d["dose"] = pd.Categorical.from_codes(np.arange(len(d)) % 3, ["lo", "mid", "hi"], ordered=True)
    d.to_parquet(tmp_path, partition_cols=["dose"])
    with pytest.raises(fb.FormulaBenchError, match=r"ordered\(x, levels="):
        fb.lm("y ~ dose", tmp_path)
    assert_same_fit('y ~ ordered(dose, levels = c("lo", "mid", "hi"))', tmp_path, d)


@pytest.mark.parametrize(("opened", "by_dask"), [(str, False), (str, True), (dd.read_parquet, True)])
def test_a_response_asks_for_the_order_that_a_key_has_lost(d, tmp_path, opened, by_dask):
    d["o"] = d.event.cat.rename_categories(["control", "case"])
    if by_dask:
        dd.from_pandas(d, 2).to_parquet(tmp_path, partition_on=["o"])
    else:
        d.to_parquet(tmp_path, partition_cols=["o"])
    wb = fb.Workbench(opened(tmp_path))
    wb.assign(copy="o", code="as.numeric(factor(o)) - 1", known='factor(o, levels = c("control", "case"))')
    for response in "o", "factor(o)", "copy", "code":
        wb.register("m", f"{response} ~ x", family="binomial")
        with pytest.raises(fb.FormulaBenchError, match=r"factor\(o, levels="):
            wb["m"]
    for response in "known", 'factor(o, levels = c("control", "case"))', 'I(o == "case")':
        wb.register("m", f"{response} ~ x", family="binomial")
        assert_close(fb.coef(wb["m"]), fb.coef(fb.glm("o ~ x", d, "binomial")))


@pytest.mark.parametrize("levels", [[0, 1], [False, True]])
def test_a_flag_as_a_key_has_its_own_order(d, tmp_path, levels):
    d["event"] = d.event.cat.rename_categories(levels)
    d.to_parquet(tmp_path, partition_cols=["event"])
    assert_same_fit("event ~ x", tmp_path, d, "binomial")


def test_the_files_that_count_and_their_order(d, tmp_path):
    folder = tmp_path / "_run=1" / ".data"
    (folder / "_temporary").mkdir(parents=True)
    write(d, folder, ["part.2.parquet", "part.10.PARQUET", "part.11"])
    write(d, folder, ["_temporary/a.parquet", ".b.parquet", "_c.parquet"])
    (folder / "README").write_text("Notes")
    assert_close(fb.fitted(fb.lm("y ~ .", folder)).compute(), fb.fitted(fb.lm("y ~ .", d)))


def test_a_large_file_is_split(d, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_PARTITION_BYTES", 1000)
    write(d, tmp_path, ["a.parquet"], row_group_size=25)
    assert parquet.read_folder(tmp_path).npartitions > 2
    pd.testing.assert_series_equal(fb.fitted(fb.lm("y ~ x", tmp_path)).compute(), fb.fitted(fb.lm("y ~ x", d)))


def test_a_first_file_without_rows_or_values(d, tmp_path):
    d["note"] = pd.Series([None] * 60 + ["a", "b"] * 30, dtype=object)
    d[:0].to_parquet(tmp_path / "0.parquet")
    assert_same_fit('y ~ x + I(note == "a")', write(d, tmp_path), d)


@pytest.mark.parametrize("index", [["name"], ["name", "event"]])
def test_a_stored_index(d, tmp_path, index):
    d = d.assign(name=[f"r{i}" for i in range(len(d))]).set_index(index)
    fitted = fb.fitted(fb.lm("y ~ x", write(d, tmp_path))).compute()
    assert_close(fitted.to_numpy(), fb.fitted(fb.lm("y ~ x", d)).to_numpy())
    assert len(index) > 1 or list(fitted.index) == list(d.index)


CHANGES = {
    "fewer rows": lambda d, folder: d[:6].to_parquet(folder / "a.parquet"),
    "other values": lambda d, folder: d[:60].assign(y=d.y[:60].to_numpy()[::-1]).to_parquet(folder / "a.parquet"),
    "gone": lambda d, folder: shutil.move(folder / "a.parquet", folder / "c.parquet"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("opened", [str, dd.read_parquet])
def test_files_that_change_between_fits_are_refused(d, tmp_path, change, opened):
    wb = fb.Workbench(opened(write(d, tmp_path)))
    wb.register("a", "y ~ x")
    first = wb["a"]
    CHANGES[change](d, tmp_path)
    wb.register("b", "y ~ x + event")
    for use in (lambda: wb["b"]), (lambda: fb.residuals(first)):
        with pytest.raises(fb.FormulaBenchError, match=r"a\.parquet"):
            use()
    again = fb.lm("y ~ x + event", opened(tmp_path))
    assert again.nobs == len(pd.read_parquet(tmp_path))
    with pytest.raises(fb.FormulaBenchError, match="different data"):
        fb.anova(first, again)


def test_fits_of_an_unchanged_folder_are_compared(d, tmp_path):
    write(d, tmp_path)
    found, expected = (fb.anova(fb.lm("y ~ 1", data), fb.lm("y ~ x", data)) for data in (tmp_path, d))
    assert_close(found, expected)
