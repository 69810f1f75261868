"""The lasso and the elastic net: R's answers, the conditions for a minimum, and bad input."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.engine import elastic_net
from tests.checks import assert_close

pytestmark = pytest.mark.filterwarnings("error")
TERMS = "wt + hp + qsec + drat + factor(cyl)"
FOLDS = np.arange(32) % 4 + 1
IN_R = f"""suppressMessages(library(glmnet)); d <- mtcars; x <- model.matrix(~ {TERMS}, d)[, -1]
run <- function(f, ...) f(x, ..., control = list(thresh = 1e-20, maxit = 1e7)); """
PATHS = {
    "lasso": ("mpg", {}, "d$mpg"),
    "weights and offset": (
        "mpg",
        {"alpha": 0.4, "weights": "carb", "offset": "gear"},
        "d$mpg, alpha = 0.4, weights = d$carb, offset = d$gear",
    ),
    "factors": (
        "mpg",
        {"penalty_factor": {"wt": 0, "hp": np.inf, "factor(cyl)": 2, "factor(cyl)8": 3}, "standardize": False},
        "d$mpg, penalty.factor = c(0, Inf, 1, 1, 2, 3), standardize = FALSE",
    ),
    "binomial": ("factor(vs)", {"family": "binomial", "alpha": 0.5}, 'd$vs, family = "binomial", alpha = 0.5'),
    "trials": ("cbind(carb, gear)", {"family": "binomial"}, 'cbind(d$gear, d$carb), family = "binomial"'),
    "poisson": ("carb", {"family": "poisson", "offset": "log(gear)"}, 'd$carb, "poisson", offset = log(d$gear)'),
}


def wide_data():
    rng = np.random.default_rng(1)
    d = pd.DataFrame(rng.normal(size=(30, 200)) * 10.0 ** rng.integers(-4, 5, 200)).add_prefix("v")
    return d.assign(y=d.v0 / d.v0.std() + rng.normal(size=30))


@pytest.mark.parametrize("name", PATHS)
def test_the_path_is_that_of_r(r, cars, name):
    response, options, arguments = PATHS[name]
    fit = fb.glmnet(f"{response} ~ {TERMS}", cars, **options)
    theirs = r(
        f"{IN_R} m <- run(glmnet, {arguments}); list(lambda = m$lambda, df = m$df, explained = m$dev.ratio[-1], "
        "null = m$nulldev, coef = as.matrix(coef(m))[, 30])"
    )
    assert_close(fit.lambda_, theirs["lambda"], 1e-7)
    assert_close(fit.df, theirs["df"])
    assert_close([fit.nulldev, *fit.dev_ratio[1:]], [*theirs["null"], *theirs["explained"]], 1e-6)
    assert_close(fb.coef(fit, s=fit.lambda_[29]), theirs["coef"], 1e-5)
    assert_close([fit.a0.iloc[29], *fit.beta.iloc[:, 29]], theirs["coef"], 1e-5)


@pytest.mark.parametrize("count", [4, 16])  # with two rows in a fold, the standard error is between rows
@pytest.mark.parametrize(
    ("response", "family", "measure"),
    [("mpg", "gaussian", each) for each in ("mse", "mae")]
    + [("am", "binomial", each) for each in ("deviance", "class", "mse", "mae")]
    + [("carb", "poisson", each) for each in ("deviance", "mse")],
)
def test_the_errors_are_those_of_r(r, cars, response, family, measure, count):
    options = {"lambda_": [0.001, 0.3, 0.1, 0.03], "type_measure": measure, "weights": "gear"}
    cv = fb.cv_glmnet(f"{response} ~ {TERMS}", cars, family, folds=np.arange(32) % count, **options)
    theirs = r(
        f'{IN_R} cv <- suppressWarnings(run(cv.glmnet, d${response}, family = "{family}", type.measure = "{measure}", '
        f"weights = d$gear, lambda = c(0.001, 0.3, 0.1, 0.03), foldid = rep(1:{count}, length = 32))); "
        "unname(c(cv$cvm, cv$cvsd, cv$lambda.min, cv$lambda.1se))"
    )
    assert_close([*cv.cvm, *cv.cvsd, cv.lambda_min, cv.lambda_1se], theirs, 1e-5)


@pytest.mark.parametrize("alpha", [1, 0.3, 0])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_with_more_columns_than_rows_every_solution_is_a_minimum(family, alpha):
    d = wide_data()
    d["y"] = d.y if family == "gaussian" else 1.0 * (d.y > 0)
    fit, x = fb.glmnet("y ~ .", d, family, alpha=alpha, nlambda=15), d.drop(columns="y").to_numpy()
    assert fit.lambda_[-1] == pytest.approx(fit.lambda_[0] / 100)
    residuals = d.y.to_numpy()[:, None] - fit.family.link.inverse(fit.a0.to_numpy() + x @ fit.beta.to_numpy())
    b, ridge = fit.beta.to_numpy() * x.std(0)[:, None], (1 - alpha) / (d.y.std(ddof=0) if family == "gaussian" else 1)
    pull = (x / x.std(0)).T @ residuals / len(x) - fit.lambda_ * ridge * b
    assert np.abs(residuals.mean(0)).max() < 1e-8
    assert np.abs(pull - alpha * fit.lambda_ * np.sign(b))[b != 0].max() < 1e-8
    assert (np.abs(pull) < alpha * fit.lambda_ + 1e-8).all()
    assert fit.df.max() < 30 if alpha == 1 else fit.df.max() > 30


def test_it_joins_up_with_the_other_kinds(cars):
    for family, formula in {"gaussian": "mpg ~ wt + hp", "binomial": "am ~ wt + hp", "poisson": "carb ~ wt"}.items():
        plain, unpenalised = fb.glm(formula, cars, family, epsilon=1e-14), fb.glmnet(formula, cars, family).at(s=0)
        assert_close(fb.coef(unpenalised), fb.coef(plain), 1e-7)
        assert fb.AIC(unpenalised) == pytest.approx(fb.AIC(plain))
    net = fb.glmnet("mpg ~ wt + hp", cars, alpha=0, lambda_=5 * cars.mpg.std(ddof=0) / 32)
    ridge = fb.ridge("mpg ~ wt + hp", cars, 5)
    assert_close([*fb.coef(net), net.rank, fb.AIC(net)], [*fb.coef(ridge), ridge.rank, fb.AIC(ridge)])


def test_copies_constants_and_units_change_nothing(cars):
    plain = fb.coef(fb.glmnet("mpg ~ wt + hp", cars), s=0.5)
    awkward = cars.assign(copy=cars.wt, same=0.1, hp=1e12 + 1e3 * cars.hp)
    found = fb.coef(fb.glmnet("mpg ~ wt + hp + copy + same", awkward), s=0.5)
    assert_close([found.wt + found["copy"], 1e3 * found.hp], plain.iloc[1:])
    assert found.same == 0 and found.wt * found["copy"] == 0


def test_a_fit_stands_at_one_penalty(cars):
    cv, path = fb.cv_glmnet("mpg ~ .", cars), fb.glmnet("mpg ~ .", cars)
    assert path.s == pytest.approx(cv.s) and cv.s == cv.lambda_1se > cv.lambda_min
    before, least = fb.AIC(cv), cv.at(s="lambda.min")
    alone = fb.glmnet("mpg ~ .", cars, lambda_=cv.lambda_min)
    assert_close([fb.AIC(least), *fb.fitted(least)], [fb.AIC(alone), *fb.predict(cv, cars, s="lambda.min")])
    assert fb.AIC(cv) == before != fb.AIC(least)
    assert fb.update(least).s == least.s
    assert not np.allclose(fb.cv_glmnet("mpg ~ .", cars, seed=1).cvm, cv.cvm)


def test_a_workbench_chooses_the_penalty_again_in_each_fold_and_saves_it(cars, tmp_path):
    options = {"s": "lambda.min", "nlambda": 20, "penalty_factor": {"wt": 0, "hp": np.inf}}
    wb = fb.Workbench(cars)
    wb.register("lasso", "mpg ~ .", model="glmnet", **options)
    fits = {k: fb.cv_glmnet("mpg ~ .", cars[k != FOLDS], **options) for k in range(1, 5)}
    errors = pd.concat(cars.mpg[k == FOLDS] - fb.predict(fit, cars[k == FOLDS]) for k, fit in fits.items())
    assert len({fit.s for fit in fits.values()}) == 4
    assert wb.cross_validate(folds=FOLDS)["loss"].item() == pytest.approx((errors**2).mean())
    wb.save(tmp_path / "wb.json")
    assert_close(fb.coef(fb.load(tmp_path / "wb.json", cars)["lasso"]), fb.coef(wb["lasso"]))


def test_factors_by_position_follow_their_columns_into_a_fold_that_lacks_a_level(cars):
    def loss(factors):
        fit = fb.glmnet("mpg ~ factor(carb) + wt", cars, lambda_=1, penalty_factor=factors)
        return fb.cross_validate(fit, folds=FOLDS)["loss"].item()

    assert loss([1, 1, 1, 1, 1, 0]) == loss({"wt": 0}) != loss(None)


def test_there_are_no_tests_of_significance(cars):
    cv = fb.cv_glmnet("mpg ~ .", cars, folds=FOLDS)
    assert list(fb.summary(cv).coefficients) == ["Estimate"]
    assert "(7 more set to zero)" in str(fb.summary(cv)) and "lambda.1se of 4 folds" in str(fb.summary(cv))
    assert fb.tidy(cv)["p.value"].isna().all() and fb.avg_slopes(cv, "wt")["p.value"].isna().all()
    for ask in (fb.anova, fb.drop1, fb.vcov, fb.vcovHC, fb.confint, fb.coeftest, fb.Anova):
        with pytest.raises(fb.FormulaBenchError):
            ask(cv)


def test_classes_are_the_levels_of_the_response(cars):
    cars["box"] = np.where(cars.am, "manual", "automatic")
    fit = fb.glmnet("box ~ wt + hp", cars, "binomial", lambda_=0.05)
    found = fb.predict(fit, {"wt": [2, 4, np.nan], "hp": 100}, type="class")
    assert found.tolist()[:2] == ["manual", "automatic"] and pd.isna(found.iloc[2])


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("name ~ wt", {}, "text or a factor"),
        ("factor(cyl) ~ wt", {"family": "binomial"}, "more than two levels"),
        ("mpg ~ wt", {"family": "binomial"}, "runs from 10.4 to 33.9"),
        ("I(-carb) ~ wt", {"family": "poisson"}, "never negative"),
        ("I(0 * mpg + 0.1) ~ wt", {}, "the same in every row"),
        ("I(0 * carb) ~ wt", {"family": "poisson"}, "is 0 in every row"),
        ("I(mpg > 0) ~ wt", {"family": "binomial"}, "is 1 in every row"),
        ("I(mpg > 33) ~ wt", {"family": "binomial"}, "In fold .* is 0 in every row"),
        ("I(wt > 3) ~ wt + hp", {"family": "binomial", "penalty_factor": [0, 1]}, "separation.*wt"),
        ("I(wt > 3) ~ wt + hp", {"family": "binomial", "lambda_": [1, 0]}, "separation.*wt"),
        ("am ~ factor(gear) + hp", {"family": "poisson", "penalty_factor": [0, 0, 1]}, "separation.*gear"),
        ("mpg ~ name + wt", {"lambda_": 0}, "33 unpenalised columns for 32 rows"),
        ("mpg ~ wt", {"family": "Gamma"}, "gaussian, binomial and poisson"),
        ("am ~ wt", {"family": 'binomial("probit")'}, "usual links"),
        ("mpg ~ wt", {"alpha": 2}, "alpha must be from 0"),
        ("mpg ~ wt", {"lambda_": [1, -1]}, "lambda_ must be"),
        ("mpg ~ wt", {"lambda_": []}, "from 1 to 10,000 penalties"),
        ("mpg ~ wt", {"s": "lambda.mn"}, "lambda.min"),
        ("mpg ~ wt", {"s": [1, 2]}, "one penalty"),
        ("mpg ~ wt", {"type_measure": "class"}, "gaussian family"),
        ("mpg ~ wt", {"nfolds": 1}, "nfolds must be"),
        ("mpg ~ wt", {"folds": [1] * 32}, "one fold"),
        ("mpg ~ wt", {"subset": "1"}, "too few rows"),
        ("mpg ~ wt + hp", {"penalty_factor": [1]}, "1 values for 2 columns"),
        ("mpg ~ wt + hp", {"penalty_factor": {"weight": 0}}, "'weight'"),
        ("mpg ~ wt + hp", {"penalty_factor": [0, 0]}, "nothing is penalised"),
    ],
)
def test_bad_input_is_named(cars, formula, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.cv_glmnet(formula, cars.assign(name=cars.index), **options)


def test_the_penalty_tames_separation(cars):
    fit = fb.cv_glmnet("I(wt > 3) ~ wt + hp", cars, "binomial", nfolds=3)
    assert fit.converged and fit.dev_ratio[-1] > 0.99 and np.isfinite(fit.cvm).all()


def test_a_fit_that_has_not_converged_says_so(cars, monkeypatch):
    monkeypatch.setattr(elastic_net, "MAX_STEPS", 5)
    with pytest.warns(fb.FormulaBenchWarning, match="did not converge"):
        fit = fb.glmnet("am ~ wt + hp", cars, "binomial", lambda_=1e-4)
    assert all("did not converge" in str(shown) for shown in (fit, fb.summary(fit), fb.model_table(fit)))


def test_the_plots_show_the_path_and_the_errors(cars):
    cv = fb.cv_glmnet("mpg ~ .", cars, folds=FOLDS)
    points, *_, least, simplest = fb.plot(cv).axes[0].lines
    assert_close(points.get_xydata(), np.column_stack([cv.lambda_, cv.cvm]))
    assert [least.get_xdata()[0], simplest.get_xdata()[0]] == [cv.lambda_min, cv.lambda_1se]
    figure = fb.plot(fb.glmnet("mpg ~ .", cars), xvar="dev")
    assert [text.get_text() for text in figure.legends[0].get_texts()][:3] == ["wt", "cyl", "hp"]
    assert_close(figure.axes[0].lines[1].get_xydata()[1:], np.column_stack([cv.dev_ratio, cv.beta.loc["wt"]])[1:])
    assert fb.plot(cv, which=1).axes[0].get_title() == "Residuals vs Fitted"
    with pytest.raises(fb.FormulaBenchError, match="only one penalty"):
        fb.plot(fb.glmnet("mpg ~ .", cars, lambda_=1), "path")


def test_a_script_gives_the_numbers_of_r(r):
    script = f"""x <- model.matrix(~ {TERMS}, mtcars)[, -1]; y <- mtcars$mpg; tight <- list(thresh = 1e-20)
    set.seed(4); cv <- cv.glmnet(x, y, alpha = 0.5, lambda = c(3, 1, 0.3), offset = mtcars$am, control = tight)
    m <- glmnet(x, y, lambda = c(2, 1), intercept = FALSE, control = tight)
    found <- c(cv$cvm, cv$lambda.min, cv$glmnet.fit$lambda, dim(coef(m)), coef(m)[, 2],
      predict(cv, newx = x[1:2, ], newoffset = c(1, 0))[, 1], predict(m, x[1:2, ], s = c(1, 2))[2, ],
      coef(cv, s = 1)["factor(cyl)8", 1], predict(cv, type = "coefficients", s = "lambda.min")[1:3, ])"""
    theirs = r(f"suppressMessages(library(glmnet)); {script}; unname(found)")
    assert_close(np.asarray(fb.run_r(script)["found"]), theirs, 1e-6)


def test_newx_leaves_the_abbreviation_of_newdata_alone(cars):
    found = fb.run_r("p <- predict(lm(mpg ~ wt, mtcars), new = mtcars[1:2, ])")["p"]
    assert_close(found, fb.fitted(fb.lm("mpg ~ wt", cars)).head(2))


def test_it_needs_no_scikit_learn():
    code = "import sys, formulabench as fb; fb.cv_glmnet('mpg ~ .', fb.data('mtcars')); print('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
