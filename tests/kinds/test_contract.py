"""Every kind through every public function: a checked answer, or a refusal that names the cause.

Each kind is fitted to awkward data, with missing values and a `subset`, and to the same rows cleaned by hand. Whatever
a function gives for one it must give for the other, and `TRUTHS` holds what must be so of the answers themselves.
"""

import contextlib
import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

import formulabench as fb
from formulabench.models.registry import KINDS
from formulabench.rlang.calls import BINDINGS
from tests.checks import assert_close
from tests.kinds.ordinal import OrdinalFit

del KINDS["ordinal"]  # so that the other tests see the package's own kinds alone
pytestmark = pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")


def make_data(n=110):
    g = np.random.default_rng(3)
    d = pd.DataFrame({"x": g.normal(size=n), "f": np.resize(list("abc"), n), "z": g.normal(size=n)})
    signal = 0.7 * d.x + 0.5 * (d.f == "b")
    d["y"], d["amount"] = 5 + signal + g.normal(0, 0.5, n), g.gamma(6, np.exp(signal / 2) / 6)
    d["count"] = g.poisson(np.exp(1 + signal / 2) * g.gamma(4, 1 / 4, n))
    d["yes"] = np.where(signal + g.logistic(size=n) > 0, "yes", "no")
    d["grade"] = pd.cut(signal + g.logistic(size=n), [-99, -0.5, 0.9, 99], labels=["low", "mid", "high"])
    d["w"], d["o"], d["id"], d["dead"] = g.integers(0, 4, n), g.normal(0, 0.1, n), np.arange(n) // 5, g.random(n) < 0.8
    d["keep"] = g.random(n) < 0.9
    d["test"], d["block"] = np.arange(n) % 9, np.arange(n) // 55  # f is the same throughout each test
    d.index = [f"row{i}" for i in range(n)]
    for column, rows in {"x": [3, 40], "y": [7], "amount": [7], "count": [7], "yes": [7], "grade": [7]}.items():
        d.loc[d.index[rows], column] = np.nan
    return d


AWKWARD = make_data()
CLEAN = AWKWARD[AWKWARD.keep].dropna()
FOREST = {"n_estimators": 5, "min_samples_leaf": 5}
MODELS = {  # the response, and the options of `register`
    "lm": ("y", {}),
    "log lm": ("log(y)", {}),
    "box-cox": ("y", {"box_cox": "auto"}),
    "aov": ("y", {"model": "aov"}),
    "responses": ("cbind(y, amount)", {}),
    "logistic": ("yes", {"family": "binomial"}),
    "poisson": ("count", {"family": "poisson"}),
    "quasi": ("count", {"family": "quasipoisson"}),
    "gamma": ("amount", {"family": 'Gamma("log")'}),
    "glm_nb": ("count", {"model": "glm_nb"}),
    "ridge": ("y", {"model": "ridge"}),
    "lasso": ("y", {"model": "cv_glmnet", "nlambda": 8, "nfolds": 3}),
    "logistic elastic net": ("yes", {"model": "glmnet", "family": "binomial", "alpha": 0.5, "lambda_": 0.02}),
    "poisson path": ("count", {"model": "glmnet", "family": "poisson", "lambda_": [0.3, 0.03], "nfolds": 3}),
    "rlm": ("y", {"model": "rlm"}),
    "rq": ("y", {"model": "rq", "tau": 0.8}),
    "gp": ("y", {"model": "gp"}),
    "polr": ("grade", {"model": "polr", "method": "probit"}),
    "multinom": ("grade", {"model": "multinom"}),
    "zeroinfl": ("count", {"model": "zeroinfl"}),
    "hurdle": ("count", {"model": "hurdle", "dist": "negbin"}),
    "betareg": ("I(amount / 10)", {"model": "betareg"}),
    "logistf": ("yes", {"model": "logistf"}),
    "nls": ("y", {"model": "nls", "start": {"a": 5, "b": 0.1, "c": [0.5, 1, 1.5], "d": 0}}),
    "lmList": ("y", {"model": "lmList"}),
    "nlsList": ("y", {"model": "nlsList", "start": {"a": 5, "b": 0.1, "c": 0, "d": 0}}),
    "two_stage": ("y", {"model": "two_stage", "global_": "~ f"}),
    "gam": ("y", {}),
    "logistic gam": ("yes", {"family": "binomial", "method": "REML"}),
    "count gam": ("count", {"family": "poisson", "method": "ML"}),
    "rbf": ("y", {"model": "rbf", "width": 3}),
    "lmer": ("y", {"model": "lmer"}),
    "glmer": ("yes", {"model": "glmer", "family": "binomial"}),
    "glmer_nb": ("count", {"model": "glmer_nb"}),
    "ordinal": ("grade", {"model": "ordinal"}),
    "WLS": ("y", {"model": sm.WLS}),
    "GLSAR": ("y", {"model": sm.GLSAR}),
    "GEE": ("yes", {"model": sm.GEE, "groups": "id", "family": "binomial"}),
    "PHReg": ("amount", {"model": sm.PHReg, "status": "dead"}),
    "NegativeBinomial": ("count", {"model": sm.NegativeBinomial}),
    "MNLogit": ("grade", {"model": sm.MNLogit}),
    "OrderedModel": ("grade", {"model": OrderedModel, "method": "bfgs"}),
    "regressor": ("y", {"model": LinearRegression()}),
    "classifier": ("yes", {"model": LogisticRegression()}),
    "forest": ("y", {"model": RandomForestRegressor(**FOREST)}),
    "forest of classes": ("grade", {"model": RandomForestClassifier(**FOREST)}),
}
CURVES = {"nls": "a * exp(b * x + d * z) + c[f] * x"}  # in place of the terms
CURVES["nlsList"] = 'a * exp(b * x + d * z) + c * (f == "b") | block'
TERMS = {"lmer": "x + f + z + (x | I(id %/% 2))", "glmer": "x + f + z + (1 | id)", "glmer_nb": "x + f + z + (1 | id)"}
TERMS |= {"lmList": "x + f + z | block", "two_stage": "x + z | test"}
TERMS |= {
    "gam": 'x + f + z + s(x) + s(factor(id %/% 6), bs = "re")',
    "logistic gam": "x + f + z + te(o, id, k = 3)",
    "count gam": "x + f + z + s(o, by = f, k = 4)",
}
SETTINGS = {"plain": {}, "weights": {"weights": "w"}, "offset": {"offset": "o"}}
NOT_TAKEN = {  # every other combination must fit
    "weights": {"gp", "GLSAR", "PHReg", "NegativeBinomial", "MNLogit", "OrderedModel"},
    "offset": {"multinom", "MNLogit", "regressor", "classifier", "forest", "forest of classes"},
}


def saved(fit):
    fit.save("fit.json")
    return fb.load("fit.json")


def smaller(fit):
    if fit.kind in CURVES:
        return {"small": fb.update(fit, f". ~ {CURVES[fit.kind].replace(' + d * z', '')}"), "large": fit}
    return {"small": fb.update(fit, ". ~ . - z"), "large": fit}


def table(found):
    """Several responses give one for each."""
    return next(iter(found.values())) if isinstance(found, dict) else found


def registered(fit):
    wb = fb.Workbench(fit.design.source.frame)
    wb.register("m", fit)
    return wb


ONE = "AIC AICc Anova BIC anova bgtest boxcox bptest coef coeftest coefficients compare confint confint_default "
ONE += (
    "cooks_distance covratio deviance df_residual dfbeta dfbetas dffits drop1 dwtest extractAIC fitted fitted_values "
)
ONE += (
    "formula glance hatvalues influence_measures logLik model_matrix model_table nobs outliers predict resettest resid "
)
ONE += "residuals rstandard rstudent sigma tidy vcov vcovCL vcovHC vif weights NeweyWest lrtest waldtest"
ONE += " fixef ranef VarCorr isSingular"
CALLS = {name: getattr(fb, name) for name in ONE.split()} | {
    "add1": lambda fit: fb.add1(fit, "~ . + I(x^2)", test="Chisq"),
    "avg_comparisons": lambda fit: table(fb.avg_comparisons(fit, "f")),
    "avg_predictions": lambda fit: table(fb.avg_predictions(fit)),
    "avg_slopes": lambda fit: table(fb.avg_slopes(fit, "x", by="f")),
    "clustered": lambda fit: fb.tidy(fit, cluster="id"),
    "confusion": lambda fit: fb.confusion(fit, CLEAN),
    "nominal_test": fb.nominal_test,
    "rootogram": lambda fit: fb.rootogram(fit, plot=False),
    "vuong": lambda fit: fb.vuong(fit, fb.update(fit, ". ~ . - z + I(z^2)")),
    "contrast": lambda fit: table(fb.contrast(fb.emmeans(fit, "f"))),
    "datagrid": lambda fit: fb.datagrid(fit, x=0),
    "deltaMethod": lambda fit: fb.deltaMethod(fit, f"2 * `{[*fit.parameters.names, 'x'][0]}`"),
    "emmeans": lambda fit: table(fb.emmeans(fit, "f", type="response")),
    "emtrends": lambda fit: table(fb.emtrends(fit, "f", "x")),
    "pairs": lambda fit: table(fb.pairs(fb.emmeans(fit, "f"))),
    "TukeyHSD": lambda fit: fb.TukeyHSD(fit)["f"],
    "augment": lambda fit: fb.augment(fit).drop(columns="keep", errors="ignore"),
    "best": lambda fit: fb.best(smaller(fit)).name,
    "binned_residuals": fb.binned_residuals,
    "cross-validated AUC": lambda fit: fb.cross_validate(fit, k=3, loss="auc"),
    "dispersiontest": fb.dispersiontest,
    "ncvTest": fb.ncvTest,
    "predict a mean": lambda fit: fb.predict(fit, AWKWARD.head(), type="mean"),
    "predict a new row": lambda fit: fb.predict(fit, AWKWARD.head(), interval="prediction"),
    "quantile residuals": lambda fit: fb.residuals(fit, "quantile"),
    "roc": lambda fit: fb.roc(fit).table,
    "roc on new rows": lambda fit: fb.roc(fit, newdata=AWKWARD).curve,
    "roc_test": lambda fit: fb.roc_test(smaller(fit)).p_value,
    "compare all": lambda fit: fb.compare(smaller(fit), statistics="all", validation=AWKWARD.tail(30)),
    "cross_validate": lambda fit: fb.cross_validate(fit, k=3),
    "cv_glm": lambda fit: fb.set_seed(1) or fb.cv_glm(CLEAN, fit, K=2).delta,
    "dredge": lambda fit: fb.dredge(fit, fixed="~ x + f"),
    "drop_in_deviance": lambda fit: fb.drop_in_deviance(smaller(fit)),
    "get_models": lambda fit: fb.coef(fb.get_models(fb.dredge(fit, fixed="~ x + f"))["model1"]),
    "linearHypothesis": lambda fit: fb.linearHypothesis(fit, np.eye(len(fit.parameters) or 1)[-1:]),
    "load": lambda fit: fb.predict(saved(fit), CLEAN),
    "model_avg": lambda fit: fb.coef(fb.model_avg(smaller(fit))),
    "multiplot values": lambda fit: fb.multiplot(fit, plot=False, standardize=True),
    "predict with errors": lambda fit: fb.predict(fit, AWKWARD.head(), se_fit=True, interval="confidence"),
    "predict terms": lambda fit: fb.predict(fit, type="terms"),
    "regsubsets": lambda fit: fb.regsubsets(fit),
    "step": lambda fit: fb.coef(fb.step(fit, {"lower": "~ x + f"}, trace=False)),
    "summary": lambda fit: re.sub(
        r"(?s)Call:.*?\n\n|(  \()?\d+ observations? deleted.*?\n", "", f"{fb.summary(fit)}\n"
    ),
    "table with intervals": lambda fit: fb.model_table(smaller(fit), statistic="conf_int", foot=["n", "AIC", "RMSE"]),
    "tidy with intervals": lambda fit: fb.tidy(fit, conf_int=True),
    "to_statsmodels": lambda fit: fb.to_statsmodels(fit).params,
    "update": lambda fit: fb.coef(fb.update(fit, ". ~ . - z")),
    "verdict": lambda fit: fb.verdict(smaller(fit)).votes,
    "Workbench": lambda fit: fb.coef(registered(fit)["m"]),
}
PICTURES = {name: getattr(fb, name) for name in ["coefplot", "multiplot", "plot", "plot_fits", "plot_scorecard"]} | {
    "binnedplot": fb.binnedplot,
    "plot of quantile residuals": lambda fit: fb.plot(fit, type="quantile"),
    **{name: getattr(fb, name) for name in ["avPlots", "crPlots", "plot_contour", "termplot"]},
    "plot_predicted": lambda fit: fb.plot_predicted(fit, validation=AWKWARD.tail(30)),
    "plot_residuals": lambda fit: fb.plot_residuals(fit, validation=AWKWARD.tail(30)),
    "report": lambda fit: fb.report(fit, "report.md", diagnostics=False),
}
NOT_OF_FITS = """as_assigned as_raw betareg hurdle logistf multinom polr zeroinfl
Fit FormulaBenchError FormulaBenchWarning Gamma Table add_statistic aov binomial data export fit_model
from_statsmodels gaussian glm glm_nb gp inverse_gaussian lm load_ipython_extension negative_binomial poisson power quasi
quasibinomial quasipoisson read_data ridge rlm rnorm rq run_r runif sample set_seed stability template to_html to_latex
to_markdown to_text trend trend_analysis tweedie"""
NOT_OF_FITS += " cv_glmnet glmnet"
NOT_OF_FITS += " nls rbf gam glmer glmer_nb lmer lmList nlsList two_stage"


def attempt(call, fit):
    """The answer, or the refusal. Any other error fails the test."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return call(fit)
    except fb.FormulaBenchError as refusal:
        assert len(refusal.message.split()) > 5 and not re.search(r"\w+Error|NoneType|nan", refusal.message), refusal
        return refusal


def assert_same(one, other):
    if isinstance(one, fb.FormulaBenchError) or isinstance(other, fb.FormulaBenchError):
        assert type(one) is type(other), (one, other)
    elif isinstance(one, pd.DataFrame | pd.Series):
        same = pd.testing.assert_frame_equal if one.ndim > 1 else pd.testing.assert_series_equal
        same(one, other, check_exact=False, rtol=1e-5, atol=1e-7, check_dtype=False)
    elif isinstance(one, float | tuple | np.ndarray):
        assert_close(one, other, 1e-6)
    else:
        assert str(one) == str(other)


def errors_agree(fit, answers):
    assert_close(np.sqrt(np.diag(answers("vcov"))), answers("tidy")["std.error"].to_numpy())
    assert_close(answers("coeftest").iloc[:, :2].to_numpy(), answers("tidy")[["estimate", "std.error"]].to_numpy())


def intervals_hold_the_estimates(fit, answers):
    limits = fb.confint(fit, method="wald") if fit.recipe.random_groups else answers("confint")  # as tables have them
    (low, high), estimates = limits.to_numpy().T, answers("tidy")["estimate"].to_numpy()[fit.reported]
    assert not ((estimates < low) | (estimates > high)).any()
    assert_close(answers("tidy with intervals")["conf.low"].to_numpy()[fit.reported], low)


def fitted_values_are_predictions(fit, answers):
    assert_close(answers("fitted"), fb.predict(fit, CLEAN, type="response"))


def residuals_are_what_is_left(fit, answers):
    answers("residuals")
    assert_close(fb.residuals(fit, "response") + answers("fitted"), fit.y)


def criteria_follow_from_the_likelihood(fit, answers):
    likelihood = answers("logLik")
    assert_close(answers("AIC"), 2 * likelihood.df - 2 * likelihood)
    assert_close(answers("BIC"), np.log(answers("nobs")) * likelihood.df - 2 * likelihood)
    assert_close(answers("glance")[["AIC", "BIC"]].to_numpy()[0], [answers("AIC"), answers("BIC")])


def densities_add_up_to_the_likelihood(fit, answers):
    if fit.likelihood and fit.loss and not fit.recipe.random_groups:
        rows = fit.rows("a test")
        with np.errstate(all="ignore"):
            assert_close(fit.estimate.log_density(rows)[rows.prior_weights > 0].sum(), fit.log_likelihood, 1e-6)


def a_test_of_one_term_is_the_same_everywhere(fit, answers):
    drop = answers("drop_in_deviance").iloc[1, 5]
    test = "F" if "Pr(>F)" in answers("drop_in_deviance") else "Chisq"
    assert_close(fb.anova(smaller(fit)).iloc[1, -1], drop, 1e-6)
    if fit.kind in ("lm", "ordinal", "MNLogit") and not fit.learns_response:  # the others hold theta or a power
        assert_close([fb.drop1(fit, test=test).iloc[-1, -1], answers("Anova").iloc[2, -1]], [drop, drop], 1e-4)


def cross_validation_is_plain_refitting(fit, answers):
    answers("cross_validate")
    folds = np.arange(len(CLEAN)) % 2
    fits = [fb.update(fit, data=CLEAN[folds != k]) for k in range(2)]
    held = pd.concat(
        [
            fb.predict(fits[k], CLEAN[folds == k], type="probs" if fit.recipe.categorical else "original")
            for k in range(2)
        ]
    )
    actual = {"yes": CLEAN.yes == "yes", "grade": pd.get_dummies(CLEAN.grade)}.get(
        name := fit.scale.base.text, CLEAN[name]
    )
    squares = np.square(held.loc[CLEAN.index].to_numpy() - actual.to_numpy(float)).reshape(len(CLEAN), -1).sum(axis=1)
    expected = np.average(squares, weights=CLEAN.w if fit.recipe.weights else None)
    assert_close(fb.cross_validate(fit, folds=folds, loss="squared")["loss"].item(), expected, 1e-5)


def a_loaded_fit_predicts_the_same(fit, answers):
    assert_same(answers("load"), fb.predict(fit, CLEAN))
    assert_same(fb.tidy(saved(fit)), answers("tidy"))


def copies_are_the_same_model(fit, answers):
    assert_same(answers("Workbench"), answers("coef"))
    if vector := fit.coef_vector():
        assert_same(pd.Series(*vector), answers("coef"))
    assert_same(fb.predict(pickle.loads(pickle.dumps(fit)), CLEAN), fb.predict(fit, CLEAN))


def effects_are_differences_of_predictions(fit, answers):
    a, b, c = (np.asarray(fb.predict(fit, CLEAN.assign(f=level), type="response")).mean(axis=0) for level in "abc")
    assert_close(answers("avg_comparisons")["estimate"].to_numpy(), np.ravel([b - a, c - a], "F"), 1e-6)
    assert_close(answers("avg_predictions")["estimate"].to_numpy(), np.asarray(answers("fitted")).mean(axis=0), 1e-6)


TRUTHS = [
    errors_agree, intervals_hold_the_estimates, fitted_values_are_predictions, residuals_are_what_is_left,
    criteria_follow_from_the_likelihood, densities_add_up_to_the_likelihood, a_test_of_one_term_is_the_same_everywhere,
    cross_validation_is_plain_refitting, a_loaded_fit_predicts_the_same, copies_are_the_same_model,
    effects_are_differences_of_predictions,
]  # fmt: skip


class Refused(Exception):
    pass


def owed(fit):
    """The functions that must answer, by what the fit declares."""
    names = {"coef", "fitted", "formula", "model_table", "nobs", "predict", "summary", "tidy", "update", "Workbench"}
    if fit.response == "multivariate":
        return names | {"confint", "vcov", "residuals"}
    names |= {"glance", "augment", "compare", "AIC", "emmeans", "pairs", "avg_slopes", "avg_predictions"} | (
        {"cross_validate", "best", "compare all"} if fit.loss else set()
    )
    names |= {"vcov", "confint", "coeftest", "linearHypothesis"} if fit.parameters.cov_factor is not None else set()
    names |= {"drop_in_deviance"} if fit.likelihood and fit.likelihood.maximised and not fit.learns_response else set()
    names |= {"roc", "roc on new rows", "roc_test", "cross-validated AUC"} if fit.response == "binomial" else set()
    names |= {"predict a new row"} if fit.response == "count" and fit.parameters.cov_factor is not None else set()
    names |= {"quantile residuals"} if fit.response == "count" and fit.likelihood else set()
    names |= {"binned_residuals"} if fit.response in ("count", "binomial") else set()
    if fit.kind in CURVES:  # which have no terms to add or drop
        return names | {"load", "predict a new row", "deltaMethod", "quantile residuals"}
    names |= {"step", "dredge", "best"} if fit.likelihood else set()
    return names | ({"drop1", "add1", "Anova"} if fit.likelihood and fit.likelihood.maximised else set())


@pytest.fixture(autouse=True)
def _with_the_new_kind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(KINDS, "ordinal", OrdinalFit)
    yield
    BINDINGS.pop("ordinal", None)


def fits_of(name, setting):
    response, options = MODELS[name]
    options = {**options, **SETTINGS[setting]}
    formula = f"{response} ~ {(CURVES | TERMS).get(name, 'x + f + z')}"
    return fb.fit_model(formula, AWKWARD, subset="keep", **options), fb.fit_model(formula, CLEAN, **options)


def test_the_contract_covers_every_kind_and_every_public_function():
    assert {fits_of(name, "plain")[0].kind for name in MODELS} >= KINDS.keys()
    assert set(fb.__all__) <= {*CALLS, *PICTURES, *NOT_OF_FITS.split()}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", MODELS)
def test_every_function_answers_or_refuses(name, setting):
    if name in NOT_TAKEN.get(setting, ()):
        with pytest.raises(fb.FormulaBenchError, match=f"takes no {setting}"):
            fits_of(name, setting)
        return
    awkward, clean = fits_of(name, setting)
    found = {label: attempt(call, awkward) for label, call in CALLS.items()}
    assert not {label: str(found[label]) for label in owed(awkward) if isinstance(found[label], Exception)}
    for label, call in CALLS.items():
        try:
            assert_same(found[label], attempt(call, clean))
        except AssertionError as error:
            raise AssertionError(f"{label}: {error}") from None

    def answers(label):
        if isinstance(found[label], Exception):
            raise Refused
        return found[label]

    for truth in TRUTHS if awkward.response != "multivariate" else TRUTHS[:3]:
        with contextlib.suppress(Refused):
            truth(awkward, answers)


@pytest.mark.parametrize("name", MODELS)
def test_every_picture_is_drawn_or_refused(name):
    fit = fits_of(name, "plain")[0]
    found = {label: attempt(draw, fit) for label, draw in PICTURES.items()}
    assert found.pop("report").read_text().replace("\\", "").count(fit.formula.split(" ~ ")[1])
    assert all(
        isinstance(each, fb.FormulaBenchError) or (isinstance(each, Figure) and each.axes) for each in found.values()
    )
    drawn = {label for label, each in found.items() if isinstance(each, Figure)}
    assert ("multiplot" in drawn) == bool(len(fit.parameters))
    if fit.response in ("numeric", "count", "binomial"):
        assert drawn >= {"plot", "plot_fits", "plot_predicted", "plot_residuals", "plot_scorecard"}
        assert "plot_contour" in drawn


@pytest.mark.parametrize("name", MODELS)
def test_a_factor_response_is_fitted_or_refused(name):
    options = MODELS[name][1]
    formula = f"grade ~ {(CURVES | TERMS).get(name, 'x')}"
    fit = attempt(lambda _: fb.fit_model(formula, AWKWARD, subset="keep", **options), None)
    if isinstance(fit, fb.FormulaBenchError):
        assert "grade is text or a factor" in str(fit)
    else:
        assert fit.response in ("binomial", "categorical")
        assert_same(fb.fitted(fit), fb.fitted(fb.fit_model(formula, CLEAN, **options)))


DERIVED = {
    "average": lambda: fb.model_avg(fb.dredge(fb.lm("y ~ x + f + z", CLEAN))),
    "average of GLMs": lambda: fb.model_avg(fb.dredge(fb.glm("yes ~ x + f + z", CLEAN, "binomial"))),
    "loaded": lambda: saved(fb.lm("y ~ x + f + z", CLEAN)),
    "loaded GLM": lambda: saved(fb.glm("yes ~ x + f + z", CLEAN, "binomial")),
    **{kind: lambda kind=kind: fb.trend(CLEAN.y.cumsum(), kind) for kind in ("linear", "exponential", "s-curve")},
}


@pytest.mark.parametrize("name", DERIVED)
def test_averages_trends_and_loaded_fits_are_fits_too(name):
    fit = DERIVED[name]()
    found = {label: attempt(call, fit) for label, call in (CALLS | PICTURES).items()}
    for label in ("coef", "confint", "coeftest", "tidy", "summary", "model_table", "multiplot", "formula", "nobs"):
        assert not isinstance(found[label], Exception), found[label]
    assert_close(found["tidy"]["estimate"].to_numpy(), found["coef"].to_numpy())
    assert_close(found["coeftest"].iloc[:, 1].to_numpy(), found["tidy"]["std.error"].to_numpy())
    assert ((found["confint"].iloc[:, 0] < found["coef"]) & (found["coef"] < found["confint"].iloc[:, 1])).all()
    for label in ("update", "step", "dredge", "Workbench"):  # none of them is one formula's fit
        assert isinstance(found[label], fb.FormulaBenchError)


def test_the_new_kind_gives_the_numbers_of_statsmodels_and_runs_from_r(capsys):
    ours = fb.fit_model("grade ~ x + f", CLEAN, "ordinal")
    theirs = fb.fit_model("grade ~ x + f", CLEAN, OrderedModel, distr="logit", method="newton")
    assert_close(fb.tidy(ours).iloc[:4, 2:].to_numpy(), fb.tidy(theirs).iloc[:4, 1:].to_numpy(), 1e-3)
    assert_close(*fb.cross_validate(ours, theirs, k=3)["loss"], 1e-5)
    assert list(fb.compare(ours, theirs)) == ["n", "parameters", "AICc", "delta_AICc", "weight", "BIC", "choice"]
    fb.run_r("m <- ordinal(grade ~ x + f, d); AIC(m)", data={"d": CLEAN})
    assert f"{ours.aic:.4f}" in capsys.readouterr().out
