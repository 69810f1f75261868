"""`best` prefers the true predictors to noise whatever the kinds, and one model never reorders the others."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

import formulabench as fb
from tests.checks import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
N = 400
TREE = DecisionTreeRegressor(min_samples_leaf=30)
CENTRE = [("y", {}), ("y", {"model": "ridge"}), ("y", {"model": "rlm"}), ("y", {"model": "rq"}), ("y", {"model": TREE})]
POSITIVE = [("log(y)", {}), ("sqrt(y)", {}), ("y", {"box_cox": "auto"}), ("y", {"family": 'Gamma("log")'})]
COUNTS = [("y", {"family": "poisson"}), ("y", {"family": "quasipoisson"}), ("y", {"model": "glm_nb"})]
SHIFTED = [("y", {}), ("log(y + 1)", {}), ("sqrt(y)", {})]
BINARY = [("y", {"family": family}) for family in ("binomial", 'binomial("cloglog")', "quasibinomial", "gaussian")]
BINARY += [("y", {"model": sm.Probit}), ("y", {"model": RandomForestClassifier(10, min_samples_leaf=30)})]
UPPER = [(response, {"model": "rq", "tau": 0.9}) for response in ("y", "I(10 * y)")]
UPPER += [("-y", {"model": "rq", "tau": 0.1}), ("y", {"model": sm.QuantReg, "q": 0.9})]
FAMILIES = {  # how y follows x, which is uniform on 0 to 1; and the models to try
    "normal": (lambda g, x: 10 + 4 * x + g.normal(size=N), CENTRE + POSITIVE),
    "heteroscedastic": (lambda g, x: 20 + 8 * x + g.normal(size=N) * (0.2 + 3 * x), CENTRE + POSITIVE),
    "spread alone": (lambda g, x: g.normal(size=N) * (0.2 + 3 * x), UPPER),
    "heavy-tailed": (lambda g, x: 6 * x + g.standard_cauchy(N), CENTRE[2:4]),
    "skewed": (lambda g, x: np.exp(3 * x + g.normal(0, 0.6, N)), CENTRE + POSITIVE),
    "Poisson": (lambda g, x: g.poisson(np.exp(3 * x)), COUNTS + SHIFTED + CENTRE[2:]),
    "overdispersed": (lambda g, x: g.poisson(np.exp(3 * x) * g.gamma(2, 1 / 2, N)), COUNTS + SHIFTED),
    "zero-heavy counts": (lambda g, x: g.poisson(0.05 + 2 * x**2), COUNTS + SHIFTED),
    "zero-heavy amounts": (lambda g, x: (g.random(N) < x) * g.gamma(8, (1 + 4 * x) / 8), SHIFTED + CENTRE[1::3]),
    "binary": (lambda g, x: (g.random(N) < 0.05 + 0.9 * x).astype(int), BINARY),
}
UNBOUNDED = [("log(y + 1e-6)", {}), ("log(y + 1e-200)", {}), ("I(y + 1e-6)", {"family": 'Gamma("log")'})]


def draw(family, seed):
    g = np.random.default_rng(seed)
    x = g.random(N)
    return pd.DataFrame({"x": x, "noise": g.normal(size=N), "y": FAMILIES[family][0](g, x)})


def fitted(data, right, models):
    return {f"{right}{i}": fb.fit_model(f"{y} ~ {right}", data, **options) for i, (y, options) in enumerate(models)}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", FAMILIES)
def test_the_true_predictor_beats_noise_across_kinds_and_transforms(family, seed):
    data, models = draw(family, seed), FAMILIES[family][1]
    true, noise = fitted(data, "x", models), fitted(data, "noise", models + UNBOUNDED * int(data.y.min() == 0))
    assert fb.best(noise | true).name in true
    assert fb.best(noise | true, validation=draw(family, 99)).name in true
    for name, fit in true.items():
        assert fb.best({**noise, name: fit}).name == name


@pytest.mark.parametrize("family", ["skewed", "overdispersed", "zero-heavy counts"])
def test_a_model_that_beats_each_other_alone_wins_among_any_of_them(family):
    data = draw(family, 5).head(80)
    fits = fitted(data, "x + noise", FAMILIES[family][1][2:7]) | fitted(data, "poly(x, 2)", FAMILIES[family][1][:3])
    pairs = {
        frozenset(pair): fb.best({name: fits[name] for name in pair}).name for pair in itertools.combinations(fits, 2)
    }
    checked = 0
    for names in [*itertools.combinations(fits, len(fits) - 1), *itertools.combinations(reversed(fits), 3)]:
        for name in names:
            if all(pairs[frozenset([name, other])] == name for other in names if other != name):
                assert fb.best({each: fits[each] for each in names}).name == name
                checked += 1
    assert checked >= 40


def test_the_right_errors_without_the_right_terms_do_not_win():
    data = draw("skewed", 0)
    result = fb.verdict({"line": fb.lm("y ~ x", data), "noise": fb.lm("log(y) ~ noise", data)})
    assert (result.best, result.votes["AICc"], result.votes["BIC"]) == ("line", "noise", "noise")
    assert "explain nothing" in str(result) and "discarded" not in str(result)


def test_a_model_without_a_likelihood_does_not_silence_the_others(cars):
    fits = {"weight": fb.lm("mpg ~ wt", cars), "power": fb.lm("mpg ~ wt + hp", cars)}
    joined = {**fits, "median": fb.rq("mpg ~ qsec", cars), "weighted": fb.lm("mpg ~ qsec", cars, weights="carb")}
    assert_close(fb.compare(joined)[["AICc", "BIC"]][:2], fb.compare(fits)[["AICc", "BIC"]])
    assert fb.verdict(joined).votes == {"AICc": "power", "BIC": "power", "cv": "power"}


def test_an_id_factor_costs_the_others_no_rows_and_never_wins():
    data = draw("normal", 0).assign(id=[f"p{min(i, N - 10)}" for i in range(N)])
    fits = {"flat": fb.lm("y ~ 1", data), "line": fb.lm("y ~ x", data)}
    table = fb.cross_validate({**fits, "ids": fb.lm("y ~ x + id", data)})
    assert_close(table[:2], fb.cross_validate(fits))
    assert np.isnan(table.loc["ids", "loss"]) and "each level of id" in str(table)
    assert fb.best({**fits, "ids": fb.lm("y ~ x + id", data)}).name == "line"


def test_quantiles_are_judged_by_their_own_loss_and_only_at_one_tau():
    data = draw("spread alone", 0)
    full = fb.rq("y ~ x + noise", data, tau=0.9)
    assert fb.step(full, by="cv", trace=False).formula == fb.dredge(full, by="cv").best().formula == "y ~ x"
    assert fb.compare(full)["check_loss"].item() == pytest.approx(full.rho / N)
    for other in (fb.rq("y ~ x", data), fb.lm("y ~ x", data), fb.rq("-y ~ x", data, tau=0.9)):
        for rank in (fb.compare, fb.best, fb.verdict, fb.cross_validate):
            with pytest.raises(fb.FormulaBenchError, match=r"0\.9 quantile.*tau"):
                rank(full, other)
    with pytest.raises(fb.FormulaBenchError, match="mean or the median"):
        fb.best(full, fb.rq("y ~ 1", data, tau=0.9), by="RMSE")


def test_counts_of_different_distributions_are_judged_by_their_held_out_likelihood():
    data, folds = draw("overdispersed", 0), np.arange(N) % 3
    fits = {"poisson": fb.glm("y ~ x", data, "poisson"), "nb": fb.glm_nb("y ~ x", data)}

    def log_masses(fit, rows):
        mu = fb.predict(fit, rows, type="response")
        law = stats.nbinom(fit.theta, fit.theta / (fit.theta + mu)) if hasattr(fit, "theta") else stats.poisson(mu)
        return law.logpmf(rows.y)

    held = [
        [log_masses(fb.update(fit, data=data[folds != k]), data[folds == k]) for k in range(3)] for fit in fits.values()
    ]
    assert_close(fb.cross_validate(fits, folds=folds)["loss"].to_numpy(), [-2 * np.concatenate(x).mean() for x in held])
    later = draw("overdispersed", 1)
    expected = [-2 * log_masses(fit, later).mean() for fit in fits.values()]
    assert_close(fb.compare(fits, validation=later)["validation_loss"].to_numpy(), expected)
    assert fb.best(fits["poisson"], fb.glm("y ~ x", data, "quasipoisson")).family.name == "quasipoisson"


def test_held_out_densities_carry_the_jacobian():
    data, folds = draw("skewed", 0), np.arange(N) % 2
    fits = [(fb.lm("log(y) ~ x", data[folds != k]), data[folds == k]) for k in range(2)]
    logs = [
        stats.lognorm(np.sqrt(m.deviance / m.nobs), scale=np.exp(m.predict(rows))).logpdf(rows.y) for m, rows in fits
    ]
    table = fb.cross_validate(fb.lm("log(y) ~ x", data), fb.lm("y ~ x", data), folds=folds, loss="likelihood")
    assert table["loss"].iloc[0] == pytest.approx(-2 * np.mean(logs))


def test_overdispersion_is_flagged_where_it_matters_and_only_there():
    for family, flagged in [("overdispersed", True), ("Poisson", False)]:
        data = draw(family, 0)
        small, large = (fb.glm(formula, data, "poisson") for formula in ("y ~ 1", "y ~ x"))
        of_one = [fb.summary, fb.anova, fb.drop1, fb.Anova, fb.confint, fb.coeftest, fb.tidy, fb.model_table, fb.dredge]
        shown = [show(large) for show in of_one] + [fb.step(large, trace=False).anova, fb.linearHypothesis(large, "x")]
        shown += [
            show(small, large) for show in (fb.anova, fb.AIC, fb.BIC, fb.compare, fb.verdict, fb.drop_in_deviance)
        ]
        assert {"overdispersed" in str(each) for each in shown} == {flagged}
        assert ("AICc" in fb.verdict(small, large).votes) != flagged
        assert "overdispersed" not in f"{fb.coeftest(large, vcov=fb.vcovHC)}{fb.summary(large, dispersion=5)}"
    grouped = pd.DataFrame({"yes": [1, 19, 2, 18, 0, 20], "x": np.arange(6)})
    assert "overdispersed" in str(fb.summary(fb.glm("cbind(yes, 20 - yes) ~ x", grouped, "binomial")))
    weighted = grouped.assign(y=[0, 1, 2, 3, 4, 5], n=[140, 270, 270, 180, 90, 40])  # a Poisson sample, as a table
    assert fb.glm("y ~ 1", weighted, "poisson", weights="n").overdispersion is None


@pytest.mark.parametrize("shift", ["1", "1e-6"])
def test_a_pile_of_ties_earns_no_likelihood(shift):
    data = draw("zero-heavy counts", 0)
    fits = {"plain": fb.lm("y ~ x", data)} | {
        right: fb.lm(f"log(y + {shift}) ~ {right}", data) for right in ("noise", "x")
    }
    assert fb.compare(fits, statistics="AICc")["AICc"].notna().tolist() == [True, False, False]
    assert fb.best(fits, by="AICc").name == "plain" and "tied at 0" in " ".join(
        fb.compare(fits, statistics="AICc").notes
    )
    assert fb.verdict(fits["noise"], fits["x"]).votes["AICc"] == "Model 2"  # on one scale, the ties favour neither


def test_one_zero_earns_no_likelihood_under_a_tiny_shift():
    data = draw("skewed", 0).assign(y=lambda d: d.y.where(d.index > 0, 0))
    cards = [fb.compare(fb.lm("y ~ x", data), fb.lm(f"log(y + {c}) ~ x", data), statistics="AIC") for c in (1, 1e-9)]
    assert [card["AIC"].notna().tolist() for card in cards] == [[True, True], [True, False]]


def test_validation_rows_decide_and_the_winner_is_never_discarded():
    data = draw("skewed", 0)
    later = data.assign(y=fb.fitted(fb.lm("y ~ x", data)) + data.noise)
    fits = {"raw": fb.lm("y ~ x", data), "log": fb.lm("log(y) ~ x", data)}
    result = fb.verdict(fits, validation=later)
    assert (result.best, result.votes["AICc"], result.votes["BIC"]) == ("raw", "log", "log")
    assert "discarded" in str(fb.verdict(fits))
    assert "discarded" not in f"{result}{fb.verdict(fits, by='validation_RMSE', validation=later)}"


@pytest.mark.parametrize("factor", ["f", "factor(f)", "relevel(factor(f), 'b')"])
def test_validation_rows_with_a_new_level_are_predicted_without_the_term(factor):
    data = draw("normal", 0).assign(f=np.resize(list("ab"), N))
    later = draw("normal", 1).assign(f=np.resize(["a", "b", "c", None], N))
    fits = {"noise": fb.lm("y ~ noise", data), "factor": fb.lm(f"y ~ x * {factor}", data)}
    seen, new = later[later.f.isin(["a", "b"])], later[later.f == "c"]
    errors = pd.concat([seen.y - fits["factor"].predict(seen), new.y - fb.lm("y ~ x", data).predict(new)])
    card = fb.compare(fits, validation=later)
    assert card.loc["factor", "validation_RMSE"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert card.loc["factor", "choice"] == "best" and "in 100 of the validation rows" in " ".join(card.notes)
    strangers = later.assign(f=np.resize(list("ccb"), N))
    assert fb.best(fits, validation=strangers).name == "noise"
    with pytest.raises(fb.FormulaBenchError, match="has not seen"):
        fb.compare(fits["factor"], validation=strangers)


def test_too_narrow_errors_do_not_bar_a_model_with_the_same_terms():
    g = np.random.default_rng(3)
    data = pd.DataFrame({"f": np.resize(list("abcd"), 150), "y": g.poisson(20 * g.gamma(1, 1, 150))})
    rivals = {"zip": sm.ZeroInflatedPoisson, "poisson": sm.Poisson, "nb": "glm_nb"}
    assert fb.best({name: fb.fit_model("y ~ f", data, model) for name, model in rivals.items()}).name == "nb"


@pytest.mark.parametrize("seed", range(8))
def test_few_skewed_rows_do_not_hand_the_win_to_noise(seed):
    g = np.random.default_rng(seed)
    data = pd.DataFrame({"x": g.normal(size=40), "noise": g.normal(size=40)})
    data["y"] = np.exp(1.5 * data.x + g.normal(size=40))
    assert fb.best({"x": fb.lm("y ~ x", data), "noise": fb.lm("log(y) ~ noise", data)}).name == "x"


def test_grouped_errors_are_clustered(r):
    chicks = fb.data("ChickWeight").assign(fold=lambda d: d.Chick.cat.codes)
    errors = fb.cross_validate(fb.lm("weight ~ Time", chicks), groups="Chick", k="loo")
    expected = r(
        "d <- as.data.frame(ChickWeight); e <- numeric(nrow(d)); for (k in levels(d$Chick)) { out <- d$Chick == k; "
        "e[out] <- (d$weight[out] - predict(lm(weight ~ Time, d[!out, ]), d[out, ]))^2 }; "
        "c(mean(e), sqrt(sandwich::vcovCL(lm(e ~ 1), cluster = d$Chick)[1]))"
    )
    assert_close(errors[["loss", "se"]].to_numpy()[0], expected)


@pytest.mark.parametrize("rho", [0, 0.9])
def test_rolling_errors_match_the_spread_of_the_loss(rho):
    """Over many series, the standard error is close to the standard deviation of the loss itself."""
    g, found = np.random.default_rng(0), []
    for _ in range(60):
        y = list(itertools.accumulate(g.normal(size=1500), lambda last, shock: rho * last + shock))
        found.append(fb.cross_validate(fb.lm("y ~ 0", {"y": y}), rolling=True)[["loss", "se"]].to_numpy()[0])
    losses, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(losses.std(), rel=0.2)
