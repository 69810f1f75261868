import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.resampling import holdout
from formulabench.resampling.cv_models import CVModel
from tests.checks import assert_close

N = 60
FOLDS = np.arange(N) % 4


@pytest.fixture
def data():
    g = np.random.default_rng(1)
    d = pd.DataFrame({"x": g.uniform(1, 3, N), "z": g.normal(size=N), "f": np.resize(list("abc"), N)})
    d["y"] = np.exp(1 + 0.4 * d.x + 0.1 * d.z + 0.2 * (d.f == "b") + g.normal(0, 0.1, N))
    d["count"], d["yes"] = g.poisson(d.y), (d.z + 2 * g.normal(size=N) > 0).astype(int)
    d["w"], d["gappy"] = g.integers(0, 4, N).astype(float), d.z.where(g.random(N) > 0.1)
    d["year"], d["lone"], d["site"] = 2e6 + d.x, np.arange(N) == 7, np.arange(N) // 5
    return d.set_axis(np.arange(N) // 2)  # repeated labels


def refitted(search, data, folds, undo=lambda p: p, forward=False):
    """Each row's prediction, the long way."""
    out = np.full(len(data), np.nan)
    for fold in np.unique(folds)[forward:]:
        fit = search(data[folds < fold if forward else folds != fold])
        out[folds == fold] = undo(fb.predict(fit, data[folds == fold], type="response"))
    return out


@pytest.fixture
def refits(monkeypatch):
    calls, refit = [], CVModel.refit
    monkeypatch.setattr(CVModel, "refit", lambda *arguments: calls.append(1) or refit(*arguments))
    return calls


MODELS = [  # with whether a shortcut is exact
    ("y ~ x * f + z", {}, True),
    ("y ~ 0 + factor(f) + x + offset(z)", {}, True),
    ("y ~ poly(x, 3) * f + scale(z)", {"weights": "w"}, True),
    ("y ~ x + I(2 * x) + gappy", {}, True),
    ("y ~ year + z", {"subset": "z > -1"}, True),
    ("log(y) ~ x + f", {}, True),
    ("y ~ 0 + poly(x, 2)", {}, False),
    ("y ~ scale(x):z", {}, False),
    ("y ~ ns(x, 3)", {"weights": "w"}, False),
    ("y ~ I((x - mean(x))^2)", {}, False),
    ("y ~ I(x > median(x))", {}, False),
    ("y ~ 0 + centred(x)", {"env": {"centred": lambda x: x - x.max() / 2}}, False),
]


@pytest.mark.parametrize("way", ["folds", "loo", "rolling"])
@pytest.mark.parametrize(("formula", "options", "exact"), MODELS)
def test_linear_models_equal_plain_refitting(data, refits, formula, options, exact, way):
    fit, options = fb.lm(formula, data, **options), dict(options)
    used = data[data.z > -1] if options.pop("subset", None) else data.dropna() if "gappy" in formula else data
    places = np.arange(len(used))
    folds, how = {
        "folds": (places % 4, {"folds": places % 4}),
        "loo": (places, {"k": "loo"}),
        "rolling": (places * 3 // len(used), {"rolling": True, "k": 2}),
    }[way]
    undo = np.exp if "log" in formula else np.positive
    predicted = refitted(lambda rows: fb.lm(formula, rows, **options), used, folds, undo, way == "rolling")
    losses, weights = (used.y - predicted) ** 2, used.w if "weights" in options else np.ones(len(used))
    expected = np.average(losses[losses.notna()], weights=weights[losses.notna()])
    assert fb.cross_validate(fit, **how)["loss"].item() == pytest.approx(expected, rel=1e-7)
    assert bool(refits) != exact


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_a_row_with_a_leverage_of_one_is_refitted_alone(data, refits):
    search = lambda rows: fb.lm("y ~ x + I(lone + 0)", rows)  # noqa: E731
    expected = np.mean((data.y - refitted(search, data, np.arange(N))) ** 2)
    assert fb.cross_validate(search(data), k="loo")["loss"].item() == pytest.approx(expected)
    assert len(refits) == 1


@pytest.mark.parametrize(
    "search",
    [
        lambda d: fb.glm("y ~ x + f", d, 'Gamma("log")'),
        lambda d: fb.ridge("y ~ x + z", d),
        lambda d: fb.rlm("y ~ x + z", d),
        lambda d: fb.rq("y ~ x + z", d),
    ],
)
def test_other_kinds_equal_plain_refitting(data, search):
    expected = np.mean(np.abs(data.y - refitted(search, data, FOLDS)))
    assert fb.cross_validate(search(data), folds=FOLDS, loss="absolute")["loss"].item() == pytest.approx(expected)


def test_an_estimated_power_is_estimated_in_each_fold(data):
    squares = []
    for fold in range(4):
        fit, held = fb.lm("y ~ x", data[fold != FOLDS], box_cox="auto"), data[fold == FOLDS]
        squares += list((held.y - (fit.box_cox * fit.predict(held) + 1) ** (1 / fit.box_cox)) ** 2)
    loss = fb.cross_validate(fb.lm("y ~ x", data, box_cox="auto"), folds=FOLDS)["loss"].item()
    assert loss == pytest.approx(np.mean(squares))


def test_losses_of_a_binary_response(data):
    search = lambda rows: fb.glm("yes ~ z", rows, "binomial")  # noqa: E731
    p, y = refitted(search, data, FOLDS), data.yes.to_numpy()
    log_loss = -np.mean(np.log(np.where(y, p, 1 - p)))
    for loss, expected in [
        (None, 2 * log_loss),
        ("log", log_loss),
        ("brier", np.mean((y - p) ** 2)),
        ("misclassification", np.mean(y != (p > 0.5))),
        (lambda y, p: np.abs(y - p) ** 3, np.mean(np.abs(y - p) ** 3)),
    ]:
        assert fb.cross_validate(search(data), folds=FOLDS, loss=loss)["loss"].item() == pytest.approx(expected)


def test_differences_are_paired_even_if_the_fits_hold_their_rows_in_different_orders(data):
    data = data.reset_index(drop=True)
    a, b = ((data.y - refitted(lambda d, f=f: fb.lm(f, d), data, FOLDS)) ** 2 for f in ("y ~ z", "y ~ x"))
    table = fb.cross_validate({"a": fb.lm("y ~ z", data), "b": fb.lm("y ~ x", data[::-1])}, folds=FOLDS)
    assert_close(table.to_numpy(), [[a.mean(), a.sem(), (a - b).mean(), (a - b).sem()], [b.mean(), b.sem(), 0, 0]])


def test_a_rare_level_is_predicted_without_its_term_and_costs_no_model_a_row(data):
    data["f"] = data.f.where(~data.lone, "rare")
    plain = refitted(lambda rows: fb.lm("y ~ x", rows), data, FOLDS)
    with_f = plain.copy()
    with_f[~data.lone] = refitted(lambda rows: fb.lm("y ~ x + f", rows), data[~data.lone], FOLDS[~data.lone])
    for fitter in (fb.lm, lambda *given: fb.ridge(*given, penalty=0)):  # by the shortcut, and by refitting
        table = fb.cross_validate({"plain": fitter("y ~ x", data), "rare": fitter("y ~ x + f", data)}, folds=FOLDS)
        assert_close(table["loss"].to_numpy(), [np.mean((data.y - p) ** 2) for p in (plain, with_f)])
        assert "level of f would be missing" in str(table) and "on 60 rows" in str(table)


def test_a_row_outside_a_folds_intervals_costs_no_model_a_row(data):
    models = {"line": fb.lm("y ~ x", data), "steps": fb.lm("y ~ z + cut(x, 3)", data)}
    steps = refitted(lambda rows: fb.lm("y ~ z + cut(x, 3)", rows), data, FOLDS)
    assert np.isnan(steps).any()
    steps = np.where(np.isnan(steps), refitted(lambda rows: fb.lm("y ~ z", rows), data, FOLDS), steps)
    table, alone = (fb.cross_validate(each, folds=FOLDS) for each in (models, models["line"]))
    assert_close(table["loss"].to_numpy(), [alone["loss"].item(), np.mean((data.y - steps) ** 2)])
    assert "no cut(x, 3)" in str(table)


def test_a_level_that_first_appears_later_does_not_leak_into_the_past(data):
    data["f"] = np.where(np.isin(np.arange(N), [25, 50]), "late", data.f)
    table = fb.cross_validate(fb.lm("y ~ x + f", data), rolling=True, k=2)
    middle, first, last = data.iloc[20:40].query("f != 'late'"), data.iloc[[25]], data.iloc[40:]
    blocks = [(middle, "y ~ x + f", 20), (first, "y ~ x", 20), (last, "y ~ x + f", 40)]
    errors = [rows.y - fb.lm(formula, data.iloc[:end]).predict(rows) for rows, formula, end in blocks]
    assert table["loss"].item() == pytest.approx(np.mean(np.concatenate(errors) ** 2))


def held_out_rows(data, **options):
    """What each fold holds out, seen from inside a search."""
    data, seen = data.reset_index(drop=True), []
    fb.cross_validate(lambda rows: seen.append(data.drop(rows.index)) or fb.lm("y ~ x", rows), data=data, **options)
    return seen[1:]  # the first run is on all the rows


def test_random_folds_are_even_and_follow_the_seed(data):
    def labels(**options):
        return [list(rows.index) for rows in held_out_rows(data, k=7, **options)]

    assert sorted(np.concatenate(labels())) == list(range(N))
    assert {len(fold) for fold in labels()} == {8, 9}
    assert labels() == labels() != labels(seed=1)
    assert labels(repeats=2)[:7] != labels(repeats=2)[7:]


def test_repeats_average_their_losses(data):
    data = data.reset_index(drop=True)
    held = held_out_rows(data, k=3, repeats=2)
    errors = np.concatenate([rows.y - fb.lm("y ~ x", data.drop(rows.index)).predict(rows) for rows in held])
    assert fb.cross_validate(fb.lm("y ~ x", data), k=3, repeats=2)["loss"].item() == pytest.approx(np.mean(errors**2))


def test_groups_stay_together_strata_are_even_and_time_runs_forward(data):
    grouped = held_out_rows(data, k=4, groups="site")
    assert [(rows.site.nunique(), len(rows)) for rows in grouped] == [(3, 15)] * 4
    assert all(set(rows.f.value_counts()) == {4} for rows in held_out_rows(data, k=5, stratify="f"))
    assert all((rows.y > data.y.median()).sum() == 5 for rows in held_out_rows(data, k=6, stratify=True))
    unseen = held_out_rows(data.sample(frac=1, random_state=0), k=3, rolling="site")
    assert [sorted(set(rows.site)) for rows in unseen] == [list(range(start, 12)) for start in (3, 6, 9)]


def test_a_search_is_repeated_in_each_fold_beside_a_workbench(data):
    def search(rows):
        return fb.step(fb.lm("y ~ x + z + f + w + yes", rows), trace=False)

    wb = fb.Workbench(data)
    wb.register("gappy", "y ~ x + gappy")
    used, folds = data.dropna(), FOLDS[data.gappy.notna()]
    expected = np.mean((used.y - refitted(search, used, folds)) ** 2)
    for given in (data, None):
        table = fb.cross_validate(wb, {"stepwise": search}, data=given, folds=FOLDS)
        assert table.loc["stepwise", "loss"] == pytest.approx(expected)


def test_a_selected_fit_is_said_to_be_flattered(cars):
    assert "flatters" in str(fb.cross_validate(fb.step(fb.lm("mpg ~ wt + drat", cars), trace=False)))


def test_a_model_that_fails_in_a_fold_is_named_and_the_others_show(data):
    def fussy(rows):
        return fb.lm("y ~ x" if len(rows) == N else "y ~ absent", rows)

    table = fb.cross_validate({"fussy": fussy, "plain": fb.lm("y ~ x", data)}, data=data)
    assert table["loss"].isna().to_dict() == {"fussy": True, "plain": False}
    assert "fussy could not be cross-validated. In fold 1: Unknown column 'absent'" in str(table)


@pytest.mark.parametrize("options", [{"k": 3}, {"k": 3, "groups": "site"}, {"k": 2, "rolling": True}, {"folds": "yes"}])
def test_partitions_give_the_answers_of_memory(data, options):
    dd = pytest.importorskip("dask.dataframe")
    data = data.assign(f=data.f.where(~data.lone, "rare")).reset_index(drop=True)
    parts = dd.from_pandas(data, npartitions=4)
    tables = []
    for rows in (data[data.site // 3 != 1], parts[parts.site // 3 != 1]):  # which empties a partition
        wb = fb.Workbench(rows)
        wb.register({"merged": "log(y) ~ x + f + gappy", "refitted": "y ~ I((x - mean(x))^2) + x"}, weights="w")
        wb.register("gamma", "y ~ x", family="Gamma", weights="w")
        tables.append(wb.cross_validate(**options))
    assert_close(*tables, 1e-9)
    assert tables[0].notes == tables[1].notes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": 1}, "from 2 to 60"),
        ({"k": 61}, "from 2 to 60"),
        ({"k": 2.5}, "whole number"),
        ({"repeats": 0}, "repeats"),
        ({"seed": -1}, "seed"),
        ({"folds": [1, 2]}, "each of the 60 rows"),
        ({"folds": "gappy"}, "missing"),
        ({"folds": np.ones(N)}, "only one value"),
        ({"folds": FOLDS, "k": 3}, "Give one"),
        ({"k": "loo", "repeats": 2}, "not random"),
        ({"groups": "sight"}, "Did you mean 'site'"),
        ({"groups": "f"}, "each level of f"),
        ({"loss": "sqared"}, "Did you mean 'squared'"),
        ({"loss": "log"}, "from 0 to 1"),
        ({"loss": lambda y, p: np.mean(y - p)}, "one value for each row"),
        ({"data": pd.DataFrame()}, "for searches"),
    ],
)
def test_bad_options_are_refused(data, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.cross_validate(fb.lm("y ~ x + f", data), **options)


def test_bad_company_is_refused(data, monkeypatch):
    with pytest.raises(fb.FormulaBenchError, match="Give data="):
        fb.cross_validate(lambda rows: fb.lm("y ~ x", rows))
    with pytest.raises(fb.FormulaBenchError, match="different response"):
        fb.cross_validate(fb.lm("y ~ x", data), lambda rows: fb.lm("z ~ x", rows))
    with pytest.raises(fb.FormulaBenchError, match="no deviance in common"):
        fb.cross_validate(fb.lm("count ~ x", data), fb.glm("count ~ x", data, "poisson"), loss="deviance")
    monkeypatch.setattr(holdout, "MAX_REFITS", 50)
    with pytest.raises(fb.FormulaBenchError, match="60 times"):
        fb.cross_validate(fb.glm("count ~ ns(x, 2)", data, "poisson"), k="loo")


@pytest.mark.filterwarnings("ignore:K has been set")
@pytest.mark.parametrize("k", [4, 10, 32])
@pytest.mark.parametrize(
    ("formula", "family", "weights"),
    [
        ("mpg ~ poly(wt, 2) + factor(cyl)", "gaussian", None),
        ("log(mpg) ~ wt + offset(hp / 1000)", "gaussian", "carb"),
        ("mpg ~ splines::ns(wt, 3)", "gaussian", None),
        ("vs ~ mpg", "binomial", None),
        ("cbind(carb, gear) ~ wt", "binomial", None),
    ],
)
def test_cv_glm_agrees_with_r(r, cars, formula, family, weights, k):
    fit = fb.glm(formula.replace("splines::", ""), cars, family, weights=weights)
    m = f"m <- glm({formula}, {family}, mtcars, weights = {weights or 'NULL'}); set.seed(3)"
    for cost, written in [(None, ""), (lambda y, p: np.max(np.abs(y - p)), "function(y, p) max(abs(y - p)), ")]:
        fb.set_seed(3)
        found = fb.cv_glm(cars, fit, cost, k)
        expected = r(
            f"{m}; cv <- suppressWarnings(boot::cv.glm(mtcars, m, {written}K = {k})); c(cv$delta, cv$K, runif(1))"
        )
        assert_close([*found.delta, found.K, *fb.runif(1)], expected, 1e-6)


def test_cv_glm_goes_on_where_r_stops(cars):
    with pytest.warns(fb.FormulaBenchWarning, match=r"factor\(carb\)"):
        found = fb.cv_glm(cars, fb.glm("mpg ~ wt + factor(carb)", cars))
    others = fb.rstandard(fb.lm("mpg ~ wt + factor(carb)", cars), type="predictive")[cars.carb < 6]
    assert found.delta[0] == pytest.approx((others**2).mean())
    air = fb.data("airquality")
    fit = fb.lm("Ozone ~ Wind", air)
    assert fb.cv_glm(air, fit).delta[0] == pytest.approx(fb.compare(fit)["PRESS_RMSE"].item() ** 2)


def test_cv_glm_refuses_bad_input(cars):
    fit = fb.glm("mpg ~ wt", cars)
    for call, words in [
        (lambda: fb.cv_glm(cars, fit, K=1), "from 2 to 32"),
        (lambda: fb.cv_glm(cars.head(), fit), "own data"),
        (lambda: fb.cv_glm(cars, fit, lambda y, p: y - p, 4), "one number"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=words):
            call()


def test_cv_glm_needs_the_rows_of_the_fit():
    cars = fb.data("mtcars")
    with pytest.raises(fb.FormulaBenchError, match="other values"):
        fb.cv_glm(cars[12:], fb.glm("mpg ~ hp", cars[:20]))
