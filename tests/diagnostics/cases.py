"""Models that every question is put to, each with the R code for the same model."""

from typing import NamedTuple

import formulabench as fb


class Case(NamedTuple):
    kind: str
    formula: str
    data: str
    options: tuple[tuple[str, str], ...] = ()

    def fit(self):
        return getattr(fb, self.kind)(self.formula, fb.data(self.data), **dict(self.options))

    @property
    def r(self):
        options = "".join(f", {name} = {value}" for name, value in self.options)
        return f"m <- {self.kind.replace('glm_nb', 'MASS::glm.nb')}({self.formula}, data = {self.data}{options})"

    @property
    def tolerance(self):
        return {"lm": 1e-8, "glm": 1e-6, "glm_nb": 1e-4}[self.kind]


def case(kind, formula, data, **options):
    return Case(kind, formula, data, tuple(options.items()))


CASES = {
    "crossed": case("lm", "mpg ~ wt * factor(cyl) + hp", "mtcars"),
    "weighted": case("lm", "mpg ~ wt + qsec + offset(0.01 * hp)", "mtcars", weights="carb", subset="hp > 65"),
    "no intercept": case("lm", "mpg ~ 0 + factor(gear) + wt", "mtcars"),
    "aliased": case("lm", "mpg ~ wt + I(2 * wt) + hp", "mtcars"),
    "missing": case("lm", "log(Ozone) ~ poly(Temp, 2) + Solar.R", "airquality"),
    "logistic": case("glm", "am ~ mpg + drat", "mtcars", family="binomial"),
    "trials": case("glm", "cbind(ncases, ncontrols) ~ alcgp + tobgp", "esoph", family='binomial("probit")'),
    "poisson": case("glm", "breaks ~ wool * tension", "warpbreaks", family="poisson"),
    "quasi": case("glm", "carb ~ wt + hp + offset(log(gear))", "mtcars", family="quasipoisson", weights="cyl"),
    "gamma": case("glm", "hp ~ wt + qsec", "mtcars", family='Gamma("log")'),
    "gaussian": case("glm", "mpg ~ wt + hp", "mtcars", family="gaussian"),
    "theta": case("glm_nb", "breaks ~ wool + tension", "warpbreaks"),
}
