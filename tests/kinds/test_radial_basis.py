"""`rbf` against plain refitting: a penalised regression for each candidate, and for each row that is left out."""

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.kinds import radial_basis
from tests.checks import assert_close

KERNELS = {
    "multiquadric": lambda r: np.sqrt(1 + r**2),
    "inverse_multiquadric": lambda r: 1 / np.sqrt(1 + r**2),
    "gaussian": lambda r: np.exp(-(r**2)),
    "thin_plate": lambda r: r**2 * np.log(r + (r == 0)),
}


def surface(n, seed=0):
    g = np.random.default_rng(seed)
    d = pd.DataFrame({"a": g.uniform(1000, 6000, n), "b": g.uniform(0, 1e-3, n), "w": g.integers(1, 4, n)})
    d["truth"] = np.sin(d.a / 1000) + (2000 * d.b - 1) ** 2
    return d.assign(y=d.truth + g.normal(0, 0.1, n))


class Plain:
    """The penalty is on the coefficients of the columns after Gram-Schmidt, less the intercept's."""

    def __init__(self, d, centres, kernel, width, penalty):
        inputs = d[["a", "b"]].to_numpy()
        distances = np.linalg.norm((inputs[:, None] - centres) * 2 / np.ptp(inputs, axis=0), axis=2)
        roots = np.sqrt(d.w.to_numpy())
        self.x = np.column_stack([np.ones(len(d)), KERNELS[kernel](distances / width)]) * roots[:, None]
        self.y, upper = d.y.to_numpy() * roots, np.linalg.qr(self.x, "r")
        self.prior = np.sqrt(penalty) * (upper / upper.diagonal()[:, None])[1:]
        self.coefficients = self.fitted_to(slice(None))
        self.rss = np.sum((self.y - self.x @ self.coefficients) ** 2)
        self.cost = self.rss + np.sum((self.prior @ self.coefficients) ** 2)
        self.rank = np.sum(np.linalg.qr(np.vstack([self.x, self.prior]))[0][: len(d)] ** 2)
        self.gcv = len(d) * self.rss / (len(d) - self.rank) ** 2

    def fitted_to(self, rows):
        y = np.append(self.y[rows], np.zeros(len(self.prior)))
        return np.linalg.lstsq(np.vstack([self.x[rows], self.prior]), y)[0]


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_centre_is_the_best_addition_and_gcv_says_how_many(kernel):
    d, taken, scores = surface(40), [], []
    fit, rows = (
        fb.rbf("y ~ a + b", d, weights="w", kernel=kernel, width=0.7, penalty=0.01, centres=25),
        d[["a", "b"]].to_numpy(),
    )
    for _ in range(25):
        tried = {i: Plain(d, rows[[*taken, i]], kernel, 0.7, 0.01) for i in range(40) if i not in taken}
        taken.append(min(tried, key=lambda i: tried[i].cost))
        scores.append(tried[taken[-1]].gcv)
    assert_close(fit.centres.to_numpy(), rows[taken[: np.argmin(scores) + 1]])


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_numbers_are_those_of_plain_refitting(kernel):
    d = surface(60)
    fit = fb.rbf("y ~ a + b", d, weights="w", kernel=kernel)
    plain, low, high = (Plain(d, fit.centres.to_numpy(), kernel, fit.width, fit.penalty * k) for k in (1, 0.9, 1.1))
    press = sum((plain.y[i] - plain.x[i] @ plain.fitted_to(np.arange(60) != i)) ** 2 for i in range(60))
    assert_close(fb.coef(fit).to_numpy(), plain.coefficients, 1e-6)
    assert_close([fit.rank, fit.deviance, fit.GCV, fit.PRESS], [plain.rank, plain.rss, plain.gcv, press], 1e-7)
    assert plain.gcv < min(low.gcv, high.gcv)


def test_many_rows_go_by_blocks_and_find_the_surface(monkeypatch):
    d, new = surface(2500), surface(200, 1)
    fit = fb.rbf("y ~ a + b", d, width=1)
    assert np.std(fb.predict(fit, new) - new.truth) < 0.025
    errors = fb.avg_slopes(fit)["std.error"]
    monkeypatch.setattr(radial_basis, "_BLOCK", 700)
    assert_close(fb.avg_slopes(fb.rbf("y ~ a + b", d, width=1))["std.error"], errors, 1e-4)


def test_its_optimistic_press_does_not_choose_it_over_a_true_plane():
    d = surface(80).eval("y = y - truth + a / 1000 + 1000 * b")
    fits = {"rbf": fb.rbf("y ~ a + b", d), "plane": fb.lm("y ~ a + b", d)}
    assert fits["plane"].deviance > fits["rbf"].PRESS
    assert fb.best(fits).name == "plane"


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ 1", {}, "predictor that varies"),
        ("y ~ a", {"subset": "1:3"}, "at least 4 rows"),
        ("y ~ a", {"kernel": "square"}, "multiquadric"),
        ("y ~ a", {"centres": 301}, "centres must be"),
        ("y ~ a", {"width": 0}, "width must be"),
        ("y ~ a", {"width": 1e9}, "constant"),
        ("y ~ a", {"penalty": -1}, "penalty must be"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        fb.rbf(formula, surface(20), **options)
