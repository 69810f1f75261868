"""`session.RData` is written by `write_files.R`."""

import gzip
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata

import formulabench as fb
from tests.checks import assert_close

SESSION = Path(__file__).parent / "files" / "session.RData"
IN_R = 'local({{load("tests/datasets/files/session.RData"); {}}})'


@pytest.fixture
def d():
    return fb.read_data(SESSION)


def test_the_frame_is_found_among_models_and_functions(d):
    assert list(d) == ["y", "g", "h", "k", "code", "id", "at", "wait", "until"]
    with pytest.raises(fb.FormulaBenchError, match="Unknown data frame 'fit'"):
        fb.read_data(SESSION, table="fit")


def test_a_workspace_of_many_objects(tmp_path):
    objects = {f"v{i}": 1.0 for i in range(600)} | {"d": pd.DataFrame({"x": [1.5, 2]}, [1, 2])}
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)  # for the writer alone
    try:
        rdata.write_rda(tmp_path / "many.rda", objects)
    finally:
        sys.setrecursionlimit(limit)
    assert fb.read_data(tmp_path / "many.rda")["x"].tolist() == [1.5, 2]


def test_numbers_made_text_are_as_r_writes_them(d):
    assert d["code"].fillna("gap").tolist()[:6] == ["1", "gap", "0.3", "1e+05", "NaN", "-Inf"]
    assert d["id"].fillna("gap").tolist()[:3] == ["100000", "gap", "1"]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set")
def test_a_time_without_a_zone_is_local_as_in_r(monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "America/New_York")
            time.tzset()
            assert str(fb.read_data(SESSION)["at"][0]) == "2024-01-31 21:30:00-05:00"
    finally:
        time.tzset()


def test_far_dates_are_kept(d):
    assert str(d["until"][0]) == "9999-12-31 00:00:00"
    assert d["until"].isna().tolist() == [False] * 8 + [True]


@pytest.mark.parametrize(
    "formula", ["y ~ g", "y ~ h + k", "y ~ g * h", "y ~ factor(g)", 'y ~ relevel(g, "b")', "y ~ wait"]
)
def test_fits_are_those_of_r_with_the_factors_own_contrasts(r, d, formula):
    found = fb.coef(fb.lm(formula, d))
    assert list(found.index) == r(IN_R.format(f"names(coef(lm({formula}, d)))"))
    assert_close(found, r(IN_R.format(f"unname(coef(lm({formula}, d)))")))


def test_own_contrasts_give_way_to_others_and_to_lost_levels(d):
    assert list(fb.coef(fb.lm("y ~ g", d, contrasts={"g": "contr.treatment"})).index[1:]) == ["gb", "gc"]
    with pytest.warns(fb.FormulaBenchWarning, match="contrasts of g are dropped"):
        assert list(fb.coef(fb.lm("y ~ g", d, subset='g != "c"')).index[1:]) == ["gb"]


@pytest.mark.parametrize("factor", ["g", "h"])
@pytest.mark.parametrize(
    "script",
    [
        "m <- lm(y ~ F, d)",
        "m <- lm(y ~ as.factor(F), d)",
        "d$z <- 1; m <- lm(y ~ F, subset(d, z > 0))",
        "d$copy <- d$F; m <- lm(y ~ copy, d)",
        "m <- lm(d$y ~ d$F)",
        "attach(d); m <- lm(y ~ F)",
        "e <- data.frame(y = d$y, f = d$F); names(e)[2] <- 'u'; m <- lm(y ~ u, e)",
    ],
)
def test_own_contrasts_last_through_a_script(d, script, factor):
    found = fb.run_r(script.replace("F", factor), data={"d": d})["m"]
    assert_close(fb.coef(found).to_numpy(), fb.coef(fb.lm(f"y ~ {factor}", d)).to_numpy())
    assert_close(fb.predict(found).to_numpy(), fb.fitted(fb.lm(f"y ~ {factor}", d)).to_numpy())


def test_a_script_shows_own_contrasts_until_the_factor_is_made_anew(d):
    found = fb.run_r("own <- contrasts(d$g); d$g <- factor(d$g); m <- lm(y ~ g, d)", data={"d": d})
    assert np.asarray(found["own"]).tolist() == [[1, 0], [0, 1], [-1, -1]]
    assert list(fb.coef(found["m"]).index[1:]) == ["gb", "gc"]


@pytest.mark.parametrize("key", ["g", "h", "k"])
def test_own_contrasts_last_through_a_parquet_folder(d, tmp_path, key):
    d[["y", "g", "h", "k"]].to_parquet(tmp_path, partition_cols=[key])
    for formula in "y ~ g", "y ~ h + k":
        pd.testing.assert_series_equal(fb.coef(fb.lm(formula, tmp_path)), fb.coef(fb.lm(formula, d)))


def test_own_contrasts_go_with_an_assigned_copy(d, tmp_path):
    wb = fb.Workbench(d, env={"given": d.g})
    wb.assign(a="g", b=d.g, c="given", g="factor(g)")
    wb.register({name: f"y ~ {name}" for name in "abcg"})
    wb.save(tmp_path / "wb.json")
    fb.load(tmp_path / "wb.json", d).save(tmp_path / "again.json")
    for each in wb, fb.load(tmp_path / "again.json", d):
        assert [fb.coef(fit).index[1] for fit in each.values()] == ["a1", "b1", "c1", "gb"]
        assert_close(each.predict("a", fb.as_raw(d)), fb.fitted(wb["a"]))
    assert fb.coef(fb.lm("y ~ g", d)).index[1] == "g1"


def test_own_contrasts_last_through_a_workbench_and_its_file(d, tmp_path):
    wb = fb.Workbench(d.iloc[1:])
    wb.assign(twice="2 * y")
    wb.exclude([4])
    wb.register("m", "twice ~ g")
    wb.save(tmp_path / "wb.json")
    for fit in wb["m"], fb.load(tmp_path / "wb.json", d.iloc[1:])["m"]:
        assert list(fb.coef(fit).index[1:]) == ["g1", "g2"]
        assert_close(fb.predict(fit, pd.DataFrame({"g": ["c"]})), [2 * np.mean([2.2, 7.5, 2.8])])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("series", {"time": [2020.25, 2020.5, 2020.75, 2021, 2021.25], "series": [3, 1, 4, 1, 5]}),
        ("crossed", {"g": list("abcabc"), "k": list("111222"), "Freq": [2, 2, 0, 1, 1, 3]}),
        ("pairs", {"x": [1, 2], "y": [2.5, 4]}),
    ],
)
def test_other_tables_become_frames(name, expected):
    assert fb.read_data(SESSION, table=name).to_dict("list") == expected


def test_a_matrix_keeps_its_names():
    found = fb.read_data(SESSION, table="grid").fillna("gap")
    assert found.to_dict() == {"left": {"r1": "a", "r2": "b"}, "right": {"r1": "c", "r2": "gap"}}


@pytest.mark.parametrize("length", [3, 40, 999, -5])
def test_a_file_that_is_cut_short_is_refused(tmp_path, length):
    (tmp_path / "cut.rda").write_bytes(gzip.decompress(SESSION.read_bytes())[:length])
    with pytest.raises(fb.FormulaBenchError, match="damaged"):
        fb.read_data(tmp_path / "cut.rda")
