"""`regsubsets` and `dredge`."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.search import bounding, candidates, dredging
from tests.checks import assert_close
from tests.search.problems import problem, statistic, submodels, terms_of


def noise(rows, count, seed=0):
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(rows, count + 1)) + generator.normal(size=(rows, 1))
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(count))])


def everything(case):
    return {terms: case.refit(terms) for terms in submodels(terms_of(case.full))}


@pytest.mark.parametrize(
    ("seed", "family"),
    [
        *((s, None) for s in range(16)),
        *((s, ["binomial", "poisson", 'Gamma(link="log")'][s % 3]) for s in range(20, 29)),
    ],
)
@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_dredge_equals_refitting(seed, family):
    case = problem(seed, family)
    table, slow = fb.dredge(case.full), everything(case)
    assert_close(table["AICc"], sorted(map(fb.AICc, slow.values())), 1e-7)
    named = [case.fit(formula.partition("~")[2]) for formula in table["formula"]]
    assert_close(table["logLik"], [fit.log_likelihood for fit in named], 1e-7)
    assert_close(table["df"], [fit.likelihood_df for fit in named])
    for name in {"x", "z"} & {*table}:
        assert np.allclose(table[name], [fit.coefficients.get(name, np.nan) for fit in named], 0, 1e-3, equal_nan=True)
    last = terms_of(case.full)[-1]
    some = sorted(fb.BIC(fit) for terms, fit in slow.items() if last in terms and len(terms) <= 7)
    assert_close(fb.dredge(case.full, by="BIC", fixed=last, max_terms=7, top=3)["BIC"], some[:3], 1e-7)
    assert_close(fb.dredge(case.full, top=4)["AICc"], table["AICc"][:4], 1e-7)


@pytest.mark.parametrize("by", ["PRESS_RMSE", "adj_R2", "MAD"])
@pytest.mark.parametrize("seed", [1, 3, 4, 6])
def test_dredge_by_other_statistics(seed, by):
    case = problem(seed)
    slow = sorted((statistic(fit, by) for fit in everything(case).values()), reverse=by == "adj_R2")
    table = fb.dredge(case.full, by=by)
    assert_close(table[by], slow)
    assert "weight" not in table
    assert_close(fb.dredge(case.full, by=by, top=3)[by], slow[:3])


@pytest.mark.parametrize("seed", range(24))
def test_regsubsets_equals_refitting(seed):
    case = problem(seed)
    terms, slow = terms_of(case.full), {terms: fit.deviance for terms, fit in everything(case).items()}

    def best(count, keep=lambda model: True, least=1):
        sizes = range(least, len(terms) + 1)
        return [x for n in sizes for x in sorted(rss for m, rss in slow.items() if len(m) == n and keep(m))[:count]]

    table = fb.regsubsets(f"y ~ {case.right}", case.data, nbest=2, nvmax=None, **case.options)
    assert_close(table["rss"], best(2))
    assert_close(table["rss"], [case.fit(formula.partition("~")[2]).deviance for formula in table["formula"]])
    inside, outside = terms[1], terms[0]
    table = fb.regsubsets(case.full, force_in=inside, force_out=[outside])
    assert_close(table["rss"], best(1, lambda model: inside in model and outside not in model, 2))
    for method, current, change in [("forward", (), 1), ("backward", tuple(terms), -1)]:
        path = [current]
        while near := [m for m in slow if len(m) == len(current) + change and len({*m} ^ {*current}) == 1]:
            path.append(current := min(near, key=slow.get))
        if "twin" not in terms:  # where ties decide the path
            assert_close(fb.regsubsets(case.full, method=method)["rss"], [slow[m] for m in path[::change] if m])


@pytest.mark.parametrize("seed", range(12))
def test_bounds_lose_nothing_among_equally_strong_terms(seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(300, 10)) @ (np.eye(10) + seed / 20 * generator.normal(size=(10, 10)))
    data = pd.DataFrame(x).add_prefix("x").assign(g=generator.choice(list("pqr"), 300))
    data["y"] = x.sum(axis=1) + 2 * (data["g"] == "p") + generator.normal(size=300) / 10 ** (seed % 4)
    full = fb.lm("y ~ .", data)
    every = fb.dredge(full, by="RSS")
    slow = every.groupby(every.iloc[:, 1:12].notna().sum(axis=1))["RSS"].nsmallest(2)[1:]
    assert_close(fb.regsubsets(full, nvmax=None, nbest=2)["rss"], slow.to_numpy())


@pytest.mark.parametrize(("seed", "rows"), [(0, 60), (1, 60), (2, 16), (3, 9)])
def test_bounds_lose_nothing_when_the_work_is_split(monkeypatch, seed, rows):
    full = fb.lm("y ~ . + x0:x1 + x2:x3", noise(rows, 10, seed))
    every = fb.dredge(full, by="RSS")
    monkeypatch.setattr(bounding, "_NODE_VALUES", 500)
    monkeypatch.setattr(candidates, "_CHUNK", 50)
    slow = every.sort_values(["df", "RSS"]).groupby("df").head(3)["RSS"][1:]
    assert_close(fb.regsubsets(full, nvmax=None, nbest=3)["rss"], slow)
    assert_close(fb.dredge(full, by="RSS")["RSS"], every["RSS"])
    assert_close(fb.dredge(full, top=20)["AICc"], fb.dredge(full)["AICc"][:20])


@pytest.mark.parametrize(
    ("theirs", "formula", "options"),
    [
        ("weights = mtcars$carb, nbest = 2, force.in = 3", "", {"weights": "carb", "nbest": 2, "force_in": "qsec"}),
        ("intercept = FALSE", "- 1", {}),
        ("nvmax = 2", "", {"nvmax": 2}),
        ('method = "backward"', "", {"method": "backward"}),
    ],
)
def test_the_measures_are_those_of_leaps(r, cars, theirs, formula, options):
    code = f"s <- summary(leaps::regsubsets(mpg ~ wt + hp + qsec + drat + disp, mtcars, {theirs}))"
    answer = r(f'{code}; as.data.frame(s[c("rss", "rsq", "adjr2", "cp", "bic")])')
    assert_close(fb.regsubsets(f"mpg ~ wt + hp + qsec + drat + disp {formula}", cars, **options), answer)


def test_cp_keeps_the_variance_of_the_full_model_when_terms_are_forced_out(cars):
    table, full = fb.regsubsets("mpg ~ wt + hp + qsec", cars, force_out="wt"), fb.lm("mpg ~ wt + hp + qsec", cars)
    assert_close(table["cp"], table["rss"] / fb.sigma(full) ** 2 - 32 + 2 * (table["size"] + 1))


def test_the_table_is_that_of_mumin(r, cars):
    code = "t <- MuMIn::dredge(lm(mpg ~ wt * hp + qsec, mtcars, na.action = na.fail), fixed = 'wt', m.lim = c(0, 3))"
    answer = r(f'{code}; sapply(as.data.frame(t)[c("(Intercept)", "wt", "qsec", "df", "logLik", "AICc", "weight")], c)')
    assert_close(fb.dredge(fb.lm("mpg ~ wt * hp + qsec", cars), fixed="~ wt", max_terms=3), answer)


def test_rows_of_a_table_give_fits_that_say_they_were_selected(cars):
    table = fb.regsubsets("mpg ~ .", cars)
    for by, place in {
        None: table["bic"].idxmin(),
        "Cp": table["cp"].idxmin(),
        "adjr2": table["adjr2"].idxmax(),
    }.items():
        assert table.best(by).formula == table.loc[place, "formula"]
    assert fb.summary(table) is table
    wb = fb.Workbench(cars)
    wb.register(fb.get_models(table[table["size"] > 5].sort_values("rss"), 2, "size"))
    assert list(wb) == ["size8", "size7"] and "Selected by regsubsets()" in str(wb["size7"].summary())
    assert_close(wb["size7"].deviance, table.loc[7, "rss"])
    for rows in (table[:0], table[["rss"]], table.assign(formula="y ~ 1"), cars):
        with pytest.raises(fb.FormulaBenchError):
            fb.get_models(rows)


def test_a_term_may_have_any_name(cars):
    data = cars.rename(columns={"wt": "weight", "hp": "horse power"})
    table = fb.dredge(fb.lm("mpg ~ weight + `horse power` + qsec", data), fixed=["horse power"])
    assert_close(table["weight"].sum(), 1)
    assert_close(table["`weight`"].iloc[0], table.best().coefficients["weight"])
    assert table["`horse power`"].notna().all()


def test_small_spaces(cars):
    assert fb.dredge(fb.lm("mpg ~ 1", cars), top=2)["formula"].tolist() == ["mpg ~ 1"]
    assert fb.dredge(fb.lm("mpg ~ wt", cars), fixed="wt", top=2)["formula"].tolist() == ["mpg ~ wt"]
    assert fb.dredge(fb.lm("mpg ~ wt", cars), max_terms=0, top=2)["formula"].tolist() == ["mpg ~ 1"]
    assert fb.step(fb.lm("mpg ~ 0", cars), trace=False).rank == 0


def test_troubles_are_reported(cars):
    twice = fb.lm("mpg ~ wt + I(2 * wt) + hp", cars)
    assert "aliased coefficients" in str(fb.dredge(twice)) and "I(2 * wt)" in fb.regsubsets(twice).notes[-1]
    assert all(
        fb.dredge(twice, top=top).best().rank == 3 == len(fb.dredge(twice).best().coefficients) for top in (1, None)
    )
    wide = fb.lm("y ~ .", noise(6, 8))
    table = fb.regsubsets(wide)
    assert table["size"].max() == 4 and table["cp"].isna().all() and "fit perfectly" in str(table)
    assert fb.dredge(wide)["df"].max() == 4 and "as many coefficients" in str(fb.dredge(wide).notes)
    with pytest.raises(fb.FormulaBenchError, match="forward"):
        fb.regsubsets(wide, method="backward")


def test_candidates_are_counted_first():
    data = noise(500, 45)
    first = " + ".join(data.columns[1:22])
    for search, words in [
        (lambda: fb.dredge(fb.lm(f"y ~ {first}", data)), "2,097,152 .* 1,048,576.* top=, max_terms= or fixed="),
        (lambda: fb.dredge(fb.glm(f"y ~ {first}", data), max_terms=6), "82,160 .* 65,536"),
        (lambda: fb.dredge(fb.lm("y ~ (x0 + x1 + x2 + x3 + x4 + x5 + x6)^2", data)), "2,350,602"),
        (lambda: fb.dredge(fb.lm(f"y ~ ({first} + x30 + x31 + x32)^2", data)), "more than 10"),
        (lambda: fb.regsubsets("y ~ .", data, nvmax=None), "35,184,372,088,832 .*nvmax"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=words):
            search()


def test_memory_follows_the_models_kept():
    full = fb.lm("y ~ .", noise(200, 24))
    tracemalloc.start()
    table = fb.dredge(full, top=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 5 and peak < 40e6  # a number for each candidate would be 134 MB


def test_an_interruption_leaves_the_workbench_usable(cars, monkeypatch):
    wb = fb.Workbench(cars)
    wb.register("all", "am ~ wt + hp", family="poisson")
    before = wb.dredge("all")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dredging, "fewer_first", interrupt)
        wb.dredge("all", top=2)
    assert list(wb) == ["all"] and wb.dredge("all").equals(before)


@pytest.mark.parametrize("family", [None, "poisson"])
def test_data_in_partitions(family):
    case = problem(1, family)
    lazy = case.fit("x + a", dd.from_pandas(case.data, npartitions=2))
    passes = lazy.design.source.passes
    assert_close(fb.dredge(lazy)["AICc"], fb.dredge(case.fit("x + a", case.data))["AICc"])
    assert family or lazy.design.source.passes <= passes + 1  # for the logarithms of the weights


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nvmax": 0}, "nvmax"),
        ({"nbest": 1.5}, "whole number"),
        ({"force_in": "wtt"}, "'wt'"),
        ({"force_in": "wt:hp", "force_out": "hp"}, "force_out removes"),
        ({"force_in": "wt", "nvmax": 1}, "nothing to choose"),
        ({"family": "poisson"}, "dredge"),
        ({"nvmx": 3}, "nvmx"),
    ],
)
def test_refusals(cars, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.regsubsets("mpg ~ wt * hp", cars, **options)
