"""Other libraries' models, against those libraries called directly and against our own kinds."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.miscmodels.ordinal_model import OrderedModel

import formulabench as fb
from tests.checks import assert_close
from tests.kinds.test_contract import CLEAN as DATA

X = fb.model_matrix("~ x + f", DATA)


@pytest.mark.parametrize(
    ("response", "theirs", "ours"),
    [
        ("y", {"model": sm.OLS, "offset": "o"}, {"offset": "o"}),
        ("y", {"model": sm.WLS, "weights": "w"}, {"weights": "w"}),
        ("yes", {"model": sm.Logit}, {"family": "binomial"}),
        ("count", {"model": sm.Poisson, "offset": "o"}, {"family": "poisson", "offset": "o"}),
        ("cbind(count, 3)", {"model": sm.GLM, "family": sm.families.Binomial()}, {"family": "binomial"}),
        ("amount", {"model": sm.GLM, "family": 'Gamma("log")'}, {"family": 'Gamma("log")'}),
    ],
)
@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
def test_a_statsmodels_class_is_our_model_of_the_same(response, theirs, ours):
    one, other = (fb.fit_model(f"{response} ~ x + I(2 * x) + f", DATA, **options) for options in (theirs, ours))
    assert_close(fb.coef(one), fb.coef(other), 1e-4)
    assert_close(fb.vcov(one), fb.vcov(other), 1e-3)
    assert_close(*(fb.predict(fit, DATA, type="response", se_fit=True) for fit in (one, other)), 1e-3)
    assert_close(*fb.AIC(one, other).to_numpy(), 1e-6)
    assert_close(*fb.cross_validate(one, other, k=3)["loss"], 1e-4)


def test_gee_has_its_robust_errors():
    fit = fb.fit_model(
        "count ~ x + f", DATA, sm.GEE, groups="id", family="poisson", cov_struct=sm.cov_struct.Exchangeable()
    )
    direct = sm.GEE(
        DATA["count"], X, DATA.id, family=sm.families.Poisson(), cov_struct=sm.cov_struct.Exchangeable()
    ).fit()
    assert_close(fb.coeftest(fit).to_numpy(), np.transpose([direct.params, direct.bse, direct.tvalues, direct.pvalues]))
    assert np.isnan(fb.AIC(fit)) and "cov_struct = Exchangeable()" in fit.call
    wald = direct.wald_test(np.eye(4)[2:], scalar=True)
    assert fb.Anova(fit, test_statistic="Wald").loc["f", "Chisq"] == pytest.approx(wald.statistic)


def test_glsar_estimates_its_autocorrelation():
    series = DATA.assign(y=DATA.x + DATA.z.cumsum())
    direct = sm.GLSAR(series.y, X, 1).iterative_fit(100, 1e-8)
    fit = fb.fit_model("y ~ x + f", series, sm.GLSAR)
    assert_close(fb.coef(fit), direct.params)
    assert fit.result.model.rho[0] > 0.8 and np.isnan(fb.AIC(fit))


def test_a_cox_model_has_no_intercept_and_is_ranked_only_against_its_like():
    wb = fb.Workbench(DATA)
    wb.register({"small": "amount ~ x", "large": "amount ~ x + f"}, model=sm.PHReg, status="dead", ties="efron")
    small, large = (
        sm.PHReg(DATA.amount, X[names], DATA.dead * 1, ties="efron").fit() for names in (["x"], list(X)[1:])
    )
    assert_close(fb.coef(wb["large"]), pd.Series(large.params, ["x", "fb", "fc"]))
    assert wb.anova()["LR stat."].iloc[1] == pytest.approx(2 * (large.llf - small.llf))
    assert wb.best().name == wb.AIC()["AIC"].idxmin()
    assert_close(fb.coef(fb.update(wb["large"], status="dead + 1")), fb.coef(wb["large"]))  # R's other coding
    for other, cause in [
        (fb.lm("amount ~ x", DATA), "different things"),
        (fb.update(wb["small"], status="z > 0"), "status"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=cause):
            fb.AIC(wb["large"], other)
    with pytest.raises(fb.FormulaBenchError, match="relative hazard"):
        wb.cross_validate()


def test_a_mixed_model_has_a_likelihood_only_without_reml():
    options = {"model": sm.MixedLM, "groups": "f"}
    restricted, full = fb.fit_model("y ~ x", DATA, **options), fb.fit_model("y ~ x", DATA, reml=False, **options)
    assert np.isnan(fb.AIC(restricted)) and "reml=False" in str(fb.summary(restricted))
    assert fb.AIC(full) == pytest.approx(sm.MixedLM(DATA.y, X.iloc[:, :2], DATA.f).fit(reml=False).aic)


def test_a_multinomial_model_names_its_levels():
    fit = fb.fit_model("grade ~ x + f", DATA, sm.MNLogit)
    direct = sm.MNLogit(DATA.grade.cat.codes, X).fit(disp=0)
    assert fb.coef(fit)["high:x"] == pytest.approx(direct.params.loc["x", 1])
    assert fb.tidy(fit).set_index("term").loc["high:fb", "std.error"] == pytest.approx(direct.bse.loc["fb", 1])
    assert list(fb.predict(fit)) == list(DATA.grade.cat.categories[direct.predict().argmax(axis=1)])


def test_a_linear_estimator_has_our_coefficients_and_the_users_is_left_alone():
    estimator = LinearRegression()
    for formula in ("y ~ x * f", "y ~ 0 + f", "y ~ 1"):
        assert_close(
            fb.coef(fb.fit_model(formula, DATA, estimator, weights="w")), fb.coef(fb.lm(formula, DATA, weights="w"))
        )
    assert not hasattr(estimator, "coef_") and estimator.fit_intercept
    logistic = fb.fit_model("yes ~ x + f", DATA, LogisticRegression, C=1e12, tol=1e-10)
    assert_close(fb.fitted(logistic), fb.fitted(fb.glm("yes ~ x + f", DATA, "binomial")), 1e-5)


def test_a_forest_challenges_a_glm_on_the_same_folds():
    g = np.random.default_rng(0)
    data = pd.DataFrame({"a": g.normal(size=300), "b": g.normal(size=300)}).assign(y=lambda d: d.a * d.b > 0)
    wb = fb.Workbench(data)
    wb.register("glm", "y ~ a + b", family="binomial")
    wb.register("forest", "y ~ a + b", model=RandomForestClassifier(20))
    folds, held = np.arange(300) % 3, np.zeros(300)
    for k in range(3):
        forest = RandomForestClassifier(20, random_state=0).fit(data.loc[folds != k, ["a", "b"]], data.y[folds != k])
        held[folds == k] = forest.predict_proba(data.loc[folds == k, ["a", "b"]])[:, 1]
    assert wb.cross_validate(folds=folds).loc["forest", "loss"] == pytest.approx(np.mean((data.y - held) ** 2))
    assert wb.best().name == "forest"


def test_an_estimator_that_memorises_its_rows_does_not_win():
    wb = fb.Workbench(DATA)
    wb.register("line", "y ~ x + f")
    wb.register("nearest", "y ~ z", model=make_pipeline(StandardScaler(), KNeighborsRegressor(1)))
    assert wb.best().name == "line"


def test_an_estimator_of_a_quantile_is_judged_as_one():
    boosted = fb.fit_model("y ~ x", DATA, GradientBoostingRegressor(loss="quantile", alpha=0.9, n_estimators=5))
    assert "check loss (tau = 0.9)" in str(fb.cross_validate(boosted, fb.rq("y ~ x", DATA, tau=0.9), k=3))


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x", {"model": sm.GEE, "grups": "id"}, "Did you mean 'groups'"),
        ("y ~ x", {"model": sm.GEE}, "GEE could not be fitted.*groups"),
        ("y ~ x", {"model": sm.OLS, "weights": "w"}, "takes no weights"),
        ("y ~ x", {"model": sm.Logit}, "between 0 and 1"),
        ("amount ~ x", {"model": sm.PHReg, "status": "w"}, "0 for a censored time"),
        ("y ~ x", {"model": Ridge(), "alhpa": 1}, "Did you mean 'alpha'"),
        ("y ~ x", {"model": Ridge(-1)}, "Ridge could not be fitted.*alpha"),
        ("y ~ x", {"model": KNeighborsRegressor(), "weights": "w"}, "takes no weights"),
        ("count ~ x", {"model": RandomForestClassifier()}, r"factor\(\)"),
        ("yes ~ x", {"model": SVC()}, "CalibratedClassifierCV"),
        ("y ~ x", {"model": StandardScaler()}, "neither numbers nor probabilities"),
        ("y ~ x", {"model": np.mean}, "statsmodels class"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.fit_model(formula, DATA, **options)


def test_python_models_are_never_saved(tmp_path):
    wb = fb.Workbench(DATA)
    wb.register("forest", "y ~ x", model=RandomForestRegressor(2))
    for owner in (wb, wb["forest"]):
        with pytest.raises(fb.FormulaBenchError, match="Python code"):
            owner.save(tmp_path / "saved.json")
    assert not list(tmp_path.iterdir())


SPREAD = DATA.assign(count=np.random.default_rng(0).negative_binomial(1, 0.2, len(DATA)))


def test_a_statsmodels_glm_has_a_dispersion_and_is_flagged_without_one():
    ours, theirs = (fb.fit_model("count ~ x", SPREAD, model, family="quasipoisson") for model in ("glm", sm.GLM))
    assert_close(fb.vcov(theirs), fb.vcov(ours), 1e-3)
    assert_close(fb.weights(theirs, "working"), fb.weights(ours, "working"), 1e-3)
    assert fb.sigma(theirs) == pytest.approx(fb.sigma(ours), 1e-3)
    assert fb.fit_model("count ~ x", SPREAD, sm.Poisson).overdispersion == pytest.approx(fb.sigma(ours) ** 2, 1e-3)


def test_the_columns_of_a_second_part_follow_the_rows():
    fit = fb.fit_model("count ~ x", SPREAD, sm.ZeroInflatedPoisson, exog_infl="cbind(1, z)")
    direct = sm.ZeroInflatedPoisson(SPREAD["count"], X.iloc[:, :2], sm.add_constant(SPREAD.z)).fit(maxiter=1000, disp=0)
    assert list(fb.coef(fit).index) == ["inflate_(Intercept)", "inflate_z", "(Intercept)", "x"]
    assert_close(fit.predict(SPREAD[::-1]).to_numpy(), direct.predict()[::-1], 1e-5)
    with pytest.raises(fb.FormulaBenchError, match="takes a matrix"):
        fb.fit_model("count ~ x", SPREAD, sm.ZeroInflatedPoisson, exog_infl="1 + z")


@pytest.mark.filterwarnings("ignore")
def test_further_parameters_are_named_for_what_they_are():
    hurdle = fb.fit_model("count ~ x", SPREAD, HurdleCountModel, dist="negbin")
    assert list(fb.coef(hurdle).index) == ["zero:(Intercept)", "zero:x", "(Intercept)", "x", "alpha"]
    ordered = fb.fit_model("f ~ x", DATA, OrderedModel)
    assert list(fb.coef(ordered).index) == ["x", "a/b", "log(b/c - a/b)"]
    counts = [fb.fit_model("count ~ x", SPREAD, model) for model in (sm.NegativeBinomial, "glm_nb")]
    assert_close(*(fit.predict(SPREAD) for fit in counts), 1e-3)


def test_refits_leave_a_gee_and_its_options_alone():
    structure = sm.cov_struct.Exchangeable()
    fit = fb.fit_model("y ~ x", DATA, sm.GEE, groups="id", cov_struct=structure)
    correlation = fit.result.cov_struct.dep_params
    fb.cross_validate(fit, k=3)
    assert (fit.result.cov_struct.dep_params, structure.dep_params) == (correlation, 0)


@pytest.mark.filterwarnings("ignore")
def test_models_that_predict_no_row_are_ranked_by_no_loss():
    small, large = (fb.fit_model(f"yes ~ {x}", DATA, ConditionalLogit, groups="id") for x in ("x", "x + z"))
    assert fb.AIC(large) == pytest.approx(4 - 2 * large.result.llf) and fb.anova(small, large).notna().iloc[1].all()
    for fit in (large, fb.fit_model("y ~ x", DATA, sm.tsa.ARIMA), fb.fit_model("y ~ x", DATA, sm.tsa.AutoReg, lags=1)):
        assert fb.compare(fit)["n"].item() == len(DATA)
        with pytest.raises(fb.FormulaBenchError, match="no loss"):
            fb.cross_validate(fit)


def test_a_wrapped_estimator_keeps_its_quantile_and_a_linear_one_its_link():
    upper = GradientBoostingRegressor(loss="quantile", alpha=0.9, n_estimators=3)
    for wrapped in (GridSearchCV(upper, {"max_depth": [1]}, cv=2), make_pipeline(TransformedTargetRegressor(upper))):
        assert fb.fit_model("y ~ x", DATA, wrapped).tau == 0.9
    assert fb.fit_model("y ~ x", DATA, RandomForestRegressor(2, criterion="absolute_error")).tau == 0.5
    assert not fb.fit_model("count ~ x", DATA, PoissonRegressor()).additive
