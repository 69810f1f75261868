import pickle

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.kinds import quantile
from formulabench.models.abilities import Leverage
from tests.checks import assert_close

KINDS = ["ridge", "rlm", "rq", "gp"]


def in_r(options):
    return "".join(f", {key} = {value}" for key, value in options.items())


@pytest.mark.parametrize(
    ("formula", "name", "penalty"),
    [
        ("Employed ~ .", "longley", 0.005),
        ("mpg ~ 0 + wt + hp", "mtcars", 2),
        ("mpg ~ wt * factor(cyl) + I(2 * wt) + offset(hp / 50)", "mtcars", 10),
        ("Ozone ~ Wind + Solar.R", "airquality", 0),
    ],
)
def test_ridge_agrees_with_mass(r, formula, name, penalty):
    fit = fb.ridge(formula, fb.data(name), penalty)
    assert_close(fb.coef(fit), r(f"unname(coef(MASS::lm.ridge({formula}, {name}, lambda = {penalty})))"))
    rows = fit.rows("a test")
    assert_close([fit.rank, fit.deviance], [rows.leverage.sum(), np.sum(rows.residuals("response") ** 2)])


def test_ridge_without_a_penalty_is_least_squares(cars):
    formula = "mpg ~ wt + I(2 * wt) + hp"
    ridge, plain = fb.ridge(formula, cars, 0, weights="carb - 1"), fb.lm(formula, cars, weights="carb - 1")
    assert_close(fb.summary(ridge).coefficients, fb.summary(plain).coefficients)
    assert_close(fb.AIC(ridge), fb.AIC(plain))


@pytest.mark.parametrize("rows", [32, 9])
def test_the_default_penalty_has_the_least_gcv(cars, rows):
    def gcv(penalty):
        fit = fb.ridge("mpg ~ .", cars[:rows], penalty)
        return fit.deviance / fit.df_residual**2

    best = fb.ridge("mpg ~ .", cars[:rows]).penalty
    assert gcv(best) <= min(map(gcv, [best * 0.99, best * 1.01, *np.geomspace(1e-3, 1e4, 15)]))


def test_ridge_leverages_leave_one_out(cars):
    rows = fb.ridge("mpg ~ wt + hp", cars, 4).rows("a test")
    x = rows.columns.dense()
    prior = np.diag(4 * x.var(axis=0))
    left_out = rows.y[0] - x[0] @ np.linalg.solve(x[1:].T @ x[1:] + prior, x[1:].T @ rows.y[1:])
    assert_close(rows.residuals("response")[0] / (1 - rows.leverage[0]), left_out)


@pytest.mark.parametrize(
    ("formula", "name", "options"),
    [
        ("stack.loss ~ .", "stackloss", {}),
        ("stack.loss ~ .", "stackloss", {"psi": "psi.bisquare"}),
        ("Ozone ~ Wind + factor(Month)", "airquality", {"psi": "psi.hampel"}),
        ("mpg ~ wt + offset(hp / 50)", "mtcars", {"weights": "carb", "k": 1}),
        ("mpg ~ 0 + wt + qsec", "mtcars", {"subset": "hp > 70", "acc": 1e-8, "maxit": 99}),
    ],
)
def test_rlm_agrees_with_mass(r, formula, name, options):
    fit = fb.rlm(formula, fb.data(name), **options)
    m = f"library(MASS); m <- rlm({formula}, {name}{in_r(options)})"
    assert_close(fb.summary(fit).coefficients, r(f"{m}; coef(summary(m))"))
    assert_close([fit.s, fit.iter], r(f"{m}; c(m$s, length(m$conv))"))
    assert_close(fit.w.head(), r(f"{m}; head(m$w, 5)"), 1e-3)  # R's are from the iteration before the last


def test_rlm_says_when_it_stops_early(cars):
    with pytest.warns(fb.FormulaBenchWarning, match="maxit"):
        assert "did not converge" in str(fb.rlm("mpg ~ wt", cars, maxit=1))


@pytest.mark.parametrize(
    ("formula", "name", "options"),
    [
        ("stack.loss ~ .", "stackloss", {}),
        ("Ozone ~ Wind + Temp", "airquality", {"tau": 0.9}),
        ("mpg ~ wt + qsec", "mtcars", {"tau": 0.3, "weights": "carb"}),
        ("eruptions ~ 0 + waiting", "faithful", {"tau": 0.02}),
    ],
)
def test_rq_agrees_with_quantreg(r, formula, name, options):
    fit = fb.rq(formula, fb.data(name), **options)
    m = f"m <- quantreg::rq({formula}, data = {name}{in_r(options)})"
    assert_close(fb.coef(fit), r(f"{m}; coef(m)"))
    assert_close(
        fit.rho, r(f"{m}; e <- resid(m); sum(with({name}, {options.get('weights', 1)}) * e * (m$tau - (e < 0)))")
    )
    assert_close(
        fb.summary(fit).coefficients.iloc[:, :3], r(f'{m}; coef(summary(m, se = "nid"))[, 1:3, drop = FALSE]'), 1e-5
    )
    assert "nid" in str(fb.summary(fit))


@pytest.mark.parametrize("tau", [0.5, 0.97])
@pytest.mark.parametrize("response", ["y", "round(y)"])
def test_rq_on_the_near_rows_is_rq_on_all(monkeypatch, tau, response):
    random = np.random.default_rng(1)
    x = random.lognormal(size=4000)
    data = {"x": x, "rare": np.arange(4000) < 3, "y": x + x * random.standard_t(2, 4000)}
    quick = fb.rq(f"{response} ~ x + rare", data, tau)
    monkeypatch.setattr(quantile, "_FEW", 4000)
    assert_close(quick.rho, fb.rq(f"{response} ~ x + rare", data, tau).rho, 1e-11)


def test_rq_ignores_how_far_out_an_outlier_is(cars):
    far, further = (fb.rq("mpg ~ wt + hp", cars.assign(mpg=[top, *cars.mpg[1:]])) for top in (1e2, 1e13))
    assert_close(fb.coef(further), fb.coef(far))


def test_rq_says_when_its_solution_is_not_unique():
    assert "not be unique" in str(fb.summary(fb.rq("y ~ 1", {"y": [1, 2, 3, 4]})))
    assert "not be unique" not in str(fb.summary(fb.rq("y ~ 1", {"y": [1, 2, 3, 4, 9]})))


def test_gp_finds_a_wave_and_its_leverages_leave_one_out():
    random = np.random.default_rng(2)
    x = random.uniform(0, 30, 120)
    data = pd.DataFrame({"x": x, "idle": random.normal(size=120), "y": 50 + np.sin(x) + random.normal(0, 0.1, 120)})
    fit = fb.gp("y ~ x + idle", data)
    grid = np.linspace(1, 29, 50)
    assert np.abs(fb.predict(fit, {"x": grid, "idle": 0 * grid}) - 50 - np.sin(grid)).max() < 0.2
    assert fb.sigma(fit) == pytest.approx(0.1, rel=0.2)
    rows, regressor = fit.rows("a test"), fit.estimate.regressor
    assert_close(rows.leverage.sum(), fit.rank, 1e-6)
    kernel, y = regressor.kernel_(regressor.X_train_), rows.y - rows.y.mean()
    left_out = y[0] - kernel[0, 1:] @ np.linalg.solve(kernel[1:, 1:], y[1:])
    assert_close(rows.residuals("response")[0] / (1 - rows.leverage[0]), left_out, 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_keeps_the_contract(kind):
    air = fb.data("airquality")
    wb = fb.Workbench(air)
    wb.register("m", "Ozone ~ Wind + offset(Temp)", model=kind, na_action="exclude")
    fit = pickle.loads(pickle.dumps(wb["m"]))
    fitted, bands = fb.fitted(fit), fb.predict(fit, air, interval="confidence")
    assert (fit.kind, fit.nobs, fit.call in str(fb.summary(fit)), fit.call in str(fit)) == (kind, 116, True, True)
    assert_close(fitted + fb.residuals(fit), air.Ozone)
    assert_close(bands["fit"].where(air.Ozone.notna()), fitted)
    assert (bands.lwr < bands.fit).all()
    assert_close(fit.deviance, (fb.residuals(fit) ** 2).sum())
    assert_close(fb.fitted(getattr(fb, kind)("I(Ozone - Temp) ~ Wind", air)), (fitted - air.Temp).dropna())
    assert np.isnan(fb.AIC(fit)) == (kind != "ridge")
    assert isinstance(fit, Leverage) == (kind in ("ridge", "gp"))
    assert fb.update(fit, ". ~ . + Day").kind == fit.on(fit.design.source.take(np.arange(50))).kind == kind
    assert fb.predict(fit, {"Wind": [np.nan], "Temp": [70]}, se_fit=True).isna().all(axis=None)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_units_zero_weights_and_constant_columns_change_nothing(cars, kind):
    fitter = getattr(fb, kind)
    plain = fitter("mpg ~ wt + qsec", cars[cars.carb > 1])
    odd = cars.assign(mpg=cars.mpg * 1e-12, wt=1e9 * cars.wt + 1e12, one=7.0)
    fit = fitter("mpg ~ wt + one + qsec", odd, weights="1e6 * (carb > 1)")
    assert np.isnan(fb.coef(fit)["one"])
    assert_close(fb.summary(fit).coefficients["t value"][1:], fb.summary(plain).coefficients["t value"][1:], 1e-5)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_perfect_line(kind):
    assert_close(fb.coef(getattr(fb, kind)("y ~ x", {"x": range(9), "y": range(1, 19, 2)})), [1, 2], 1e-5)


@pytest.mark.parametrize(
    ("kind", "formula", "options", "cause"),
    [
        ("ridge", "mpg ~ wt", {"penalty": -1}, "from 0 up"),
        ("ridge", "mpg ~ wt", {"penalti": 1}, "Did you mean 'penalty'"),
        ("ridge", "mpg ~ wt", {"subset": "1"}, "too few rows"),
        ("ridge", "factor(am) ~ wt", {}, "numeric"),
        ("rlm", "mpg ~ wt", {"psi": "tukey"}, "bisquare"),
        ("rlm", "mpg ~ wt", {"subset": "1:2"}, "more rows"),
        ("rq", "mpg ~ wt", {"tau": [0.1, 0.9]}, "one number"),
        ("rq", "mpg ~ 0", {}, "at least one coefficient"),
        ("gp", "mpg ~ wt", {"weights": "carb"}, "no weights"),
        ("gp", "mpg ~ 1", {}, "predictor"),
        ("gp", "mpg ~ wt", {"subset": "rep(1:32, 200)"}, "5,000 rows"),
    ],
)
def test_refusals(cars, kind, formula, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        getattr(fb, kind)(formula, cars, **options)


def test_what_does_not_apply_is_refused(cars, tmp_path):
    with pytest.raises(fb.FormulaBenchError, match="tau"):
        fb.predict(fb.rq("mpg ~ wt", cars), interval="prediction")
    with pytest.raises(fb.FormulaBenchError, match="rows"):
        fb.gp("mpg ~ wt", cars).save(tmp_path / "fit.json")


@pytest.mark.parametrize(("kind", "options"), [("lm", {"box_cox": "auto"}), *((kind, {}) for kind in KINDS)])
def test_each_fold_learns_the_model_afresh(cars, kind, options):
    def fit(data):
        return getattr(fb, kind)("mpg ~ wt + hp", data, **options)

    folds, loss = np.arange(32) % 3, {"rlm": np.abs, "rq": lambda e: np.abs(e) / 2}.get(kind, np.square)
    held = pd.concat([fb.predict(fit(cars[folds != k]), cars[folds == k], type="original") for k in range(3)])
    assert_close(fb.cross_validate(fit(cars), folds=folds)["loss"].item(), loss(held - cars.mpg).mean())


@pytest.mark.parametrize("right", ["x + g", "0 + g + x", "g * I(x + 1e5)", "g + x + I(g == '3')"])
def test_rq_on_a_sparse_factor_is_rq_on_orthogonal_columns(monkeypatch, right):
    generator = np.random.default_rng(0)
    data = {"y": generator.normal(size=400), "x": generator.normal(size=400), "g": (np.arange(400) % 15).astype(str)}
    sparse = fb.rq(f"y ~ {right}", data, 0.3)
    monkeypatch.setattr(quantile, "_THIN", 0)
    assert_close(sparse.rho, fb.rq(f"y ~ {right}", data, 0.3).rho, 1e-9)


def test_ridge_and_boxcox_take_the_arguments_of_mass(cars):
    assert fb.ridge("mpg ~ wt", cars, lambda_=2).penalty == 2
    assert fb.boxcox("mpg ~ wt", data=cars).power == fb.boxcox(fb.lm("mpg ~ wt", cars)).power


@pytest.mark.parametrize("slope", [0, 0.2, 1])
@pytest.mark.parametrize("tau", [0.2, 0.5, 0.74])
def test_rq_of_counts_is_exact(monkeypatch, slope, tau):
    generator = np.random.default_rng(0)
    x = generator.normal(size=5000)
    data = {"x": x, "g": np.arange(5000) % 3 == 0, "y": generator.poisson(np.exp(slope * x))}
    quick = fb.rq("y ~ x + g", data, tau)
    monkeypatch.setattr(quantile, "_FEW", 5000)
    assert_close(quick.rho, fb.rq("y ~ x + g", data, tau).rho, 1e-11)
