import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.engine import stack
from formulabench.search.scorer import Scorer
from tests.checks import assert_close, assert_prints
from tests.search.problems import parts, problem, slow_step, statistic, terms_of

FAMILIES = ["binomial", "poisson", 'Gamma(link="log")']
SETUP = "m <- mtcars; m$cyl <- factor(m$cyl); m$w2 <- 2 * m$wt"


def aic(fit):
    return fb.extractAIC(fit)[1]


def assert_same_walk(chosen, terms, path):
    assert set(map(parts, terms_of(chosen))) == set(map(parts, terms))
    assert_close(chosen.anova.iloc[:, -1], path, 1e-7)


@pytest.fixture
def m(cars):
    return cars.assign(cyl=cars["cyl"].astype("category"), w2=2 * cars["wt"])


@pytest.mark.parametrize(
    ("seed", "family"), [*((s, None) for s in range(16)), *((s, FAMILIES[s % 3]) for s in range(20, 32))]
)
def test_every_direction_equals_refitting(seed, family):
    case = problem(seed, family)
    full = case.full
    assert_same_walk(fb.step(full, trace=False), *slow_step(case, terms_of(full), aic, adds=False))
    assert_same_walk(fb.step(full, direction="both", trace=False), *slow_step(case, terms_of(full), aic))
    small = fb.update(full, str(full.design.plan.formula.with_terms([])))  # on more rows than the scope allows
    chosen = fb.step(small, scope=full, k=1, trace=False)
    assert_same_walk(chosen, *slow_step(case, [], lambda fit: fb.extractAIC(fit, k=1)[1]))
    assert chosen.nobs == full.nobs and "complete for its whole scope" in str(chosen.summary())


@pytest.mark.parametrize("by", ["PRESS_RMSE", "PRESS_R2", "weighted_PRESS", "AICc", "BIC", "adj_R2", "GCV", "MAD"])
@pytest.mark.parametrize("seed", [1, 3, 4, 5, 6])
def test_any_statistic_equals_refitting(seed, by):
    case, sign = problem(seed), -1 if "R2" in by else 1
    terms, path = slow_step(case, terms_of(case.full), lambda fit: sign * statistic(fit, by))
    assert_same_walk(fb.step(case.full, direction="both", by=by, trace=False), terms, sign * np.array(path))


@pytest.mark.parametrize("by", ["PRESS_RMSE", "RMSE"])
def test_a_transformed_response_is_judged_as_on_the_scorecard(cars, by):
    chosen = fb.step(fb.lm("log(mpg) ~ wt + hp + drat + gear", cars, weights="carb - 1"), by=by, trace=False)
    assert len(chosen.anova) > 1
    assert_close(chosen.anova[by].iloc[-1], statistic(chosen, by))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (
            "lm(mpg ~ wt + w2 + cyl + hp + drat, m), scope = ~ . + qsec + wt:cyl + hp:wt",
            lambda m: fb.step(fb.lm("mpg ~ wt + w2 + cyl + hp + drat", m), "~ . + qsec + wt:cyl + hp:wt"),
        ),
        (
            "glm(am ~ wt + hp + cyl + drat:wt, poisson, m), steps = 1",
            lambda m: fb.step(fb.glm("am ~ wt + hp + cyl + drat:wt", m, "poisson"), steps=1),
        ),
        (
            'lm(mpg ~ hp, m), ~ wt * cyl + hp, scale = 6, direction = "forward"',
            lambda m: fb.step(fb.lm("mpg ~ hp", m), "~ wt * cyl + hp", scale=6, direction="for"),
        ),
        (
            "lm(mpg ~ hp * drat + qsec + wt, m), list(lower = ~ hp:drat), k = 8",
            lambda m: fb.step(fb.lm("mpg ~ hp * drat + qsec + wt", m), {"lower": "~ hp:drat"}, k=8),
        ),
        (
            "lm(mpg ~ cyl + hp + wt + qsec, m, weights = gear), ~ .^2",
            lambda m: fb.step(fb.lm("mpg ~ cyl + hp + wt + qsec", m, weights="gear"), "~ .^2"),
        ),
    ],
)
def test_the_trace_path_and_result_are_rs(r, m, capsys, theirs, ours):
    chosen = ours(m)
    answer = r(f"{SETUP}; o <- capture.output(s <- step({theirs})); list(o, coef(s), s$anova[-1], s$anova$Step)")
    assert_prints(capsys.readouterr().out, answer[0])
    assert_close(chosen.coefficients, answer[1], 1e-6)
    assert_close(chosen.anova, answer[2], 1e-6)
    assert chosen.anova["Step"].tolist() == answer[3]


def test_a_glm_skips_terms_that_cannot_win(monkeypatch, capsys):
    monkeypatch.setattr(stack, "_MAX_PRODUCTS", 0)  # as on many rows
    generator, counts = np.random.default_rng(1), []
    data = pd.DataFrame(generator.normal(size=(400, 8))).add_prefix("x")
    data["y"] = data.iloc[:, :4].sum(axis=1) + generator.logistic(size=400) > 0
    full, fits = fb.glm("y ~ .", data, "binomial"), Scorer.fits
    monkeypatch.setattr(
        Scorer, "fits", lambda self, models, order: counts.append(len(models)) or fits(self, models, order)
    )
    traced, tried = fb.step(full), sum(counts)
    assert_close(fb.step(full, trace=False).anova["AIC"], traced.anova["AIC"])
    assert sum(counts) - tried < 0.7 * tried


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_separation_does_not_mislead_the_warm_starts(cars):
    full = fb.glm("am ~ wt + qsec + hp + drat + vs", cars, "binomial")
    table = fb.dredge(full, by="AIC")
    slow = [fb.glm(formula, cars, "binomial").aic for formula in table["formula"]]
    assert_close(table["AIC"], slow, 1e-6)
    assert_close(fb.step(full, trace=False).aic, min(slow), 1e-6)


def test_other_kinds_and_criteria(cars):
    breaks = fb.data("warpbreaks")
    chosen = fb.step(fb.glm_nb("breaks ~ wool * tension", breaks), k=6, trace=False)
    slow = [fb.glm_nb(f"breaks ~ {right}", breaks) for right in ("wool * tension", "wool + tension", "tension")]
    assert_close(chosen.anova["AIC"], [fb.extractAIC(fit, k=6)[1] for fit in slow], 1e-7)
    quasi = fb.glm("carb ~ hp + drat + vs + am", cars, "quasipoisson")
    with pytest.raises(fb.FormulaBenchError, match='by="QAIC"'):
        fb.step(quasi)
    chosen = fb.step(quasi, by="QAIC", trace=False)
    assert_close(chosen.anova["QAIC"].iloc[-1], fb.compare(chosen, quasi, statistics="QAIC")["QAIC"].iloc[0], 1e-6)
    chosen = fb.step(fb.lm("mpg ~ wt + hp + drat", cars[:20]), by="validation_RMSE", validation=cars[20:], trace=False)
    errors = cars["mpg"][20:] - chosen.predict(cars[20:])
    assert_close(chosen.anova["validation_RMSE"].iloc[-1], np.sqrt(np.mean(errors**2)))


def test_penalised_and_robust_models(cars):
    chosen = fb.step(fb.ridge("mpg ~ wt + drat", cars), trace=False)
    assert_close(chosen.anova["AIC"], [fb.ridge(formula, cars).aic for formula in ("mpg ~ wt + drat", "mpg ~ wt")])
    assert "aliased" not in " ".join(chosen.notes)
    with pytest.raises(fb.FormulaBenchError, match='by="cv"'):
        fb.step(fb.rlm("mpg ~ wt + drat", cars))
    chosen = fb.step(fb.rlm("mpg ~ wt + drat", cars), by="RMSE", trace=False)
    assert_close(chosen.anova["RMSE"].iloc[-1], statistic(fb.rlm("mpg ~ wt", cars), "RMSE"))


def test_a_box_cox_power_is_held(cars):
    start = fb.lm("mpg ~ wt", cars, box_cox="auto")
    chosen = fb.step(start, "~ . + hp + drat", trace=False)
    assert chosen.box_cox == start.box_cox and chosen.formula == "mpg ~ wt + hp"
    assert_close(chosen.anova["AIC"].iloc[-1], aic(chosen))


def test_the_result_can_be_registered_and_says_how_it_was_chosen():
    air = fb.data("airquality").assign(Month=lambda d: d["Month"].astype(str))
    wb = fb.Workbench(air)
    wb.register("all", "Ozone ~ .", contrasts={"Month": "contr.sum"})
    wb.register("chosen", pickle.loads(pickle.dumps(chosen := wb.step("all", k=10, trace=False))))
    assert (wb["chosen"].formula, wb["chosen"].nobs) == ("Ozone ~ Wind + Temp", 111)
    assert all("ignore the selection" in str(fit.summary()) for fit in (chosen, wb["chosen"]))
    assert wb["all"].anova is None and "selection" not in str(wb["all"].summary())


def test_more_terms_than_rows():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 13))).add_prefix("x")
    full = fb.lm("x0 ~ .", data)
    with pytest.raises(fb.FormulaBenchError, match="go forward"):
        fb.step(full)
    chosen = fb.step(fb.lm("x0 ~ 1", data), full, k=0.1, trace=False)
    assert chosen.df_residual == 1 and "as many coefficients as there are rows" in " ".join(chosen.notes)


def test_an_exact_fit_sheds_its_needless_terms(cars):
    exact = cars.assign(mpg=3 * cars["wt"] - cars["hp"] / 7)
    assert fb.step(fb.lm("mpg ~ .", exact), trace=False).formula == "mpg ~ hp + wt"


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_candidates_that_do_not_converge_are_reported(cars):
    chosen = fb.step(fb.glm("am ~ wt + hp + drat", cars, "binomial", maxit=2), trace=False)
    assert "did not converge" in " ".join(chosen.anova.notes)


@pytest.mark.parametrize(("family", "by"), [(None, None), (None, "PRESS_RMSE"), ("poisson", None)])
def test_data_in_partitions(family, by):
    case = problem(1, family)
    ours, plain = (
        fb.step(case.fit("x + u", data), "~ . + z", by=by, trace=False)
        for data in (dd.from_pandas(case.data, npartitions=2), case.data)
    )
    assert ours.formula == plain.formula
    assert_close(ours.anova.iloc[:, -1], plain.anova.iloc[:, -1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scope": "~ wt"}, "upper scope lacks: hp"),
        ({"scope": {"lower": "~ qsec"}}, "model lacks: qsec"),
        ({"scope": {"uper": "~ ."}}, "'upper'"),
        ({"scope": "~ . + qsce"}, "'qsec'"),
        ({"scope": ["~ 1", "~ ."]}, "dict"),
        ({"direction": "up"}, "direction"),
        ({"k": -1}, "zero or more"),
        ({"k": 3, "by": "BIC"}, "not both"),
        ({"by": "DW"}, "does not rank"),
        ({"by": "AUC"}, "binomial"),
        ({"by": "validation_RMSE"}, "validation="),
    ],
)
def test_refusals(cars, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.step(fb.lm("mpg ~ wt + hp", cars), **options)
