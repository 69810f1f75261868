"""What holds across the whole package: nothing outside `kinds/` asks which kind it has, and options are checked."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import formulabench as fb
from formulabench.models.registry import KINDS
from tests.checks import assert_close

PACKAGE = Path(fb.__file__).parent
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
BELOW_MODELS = ("rlang", "engine", "tables", "datasets", "design")  # where `kind` is of a token or of a column
KIND_CLASSES = {
    node.name
    for path, tree in TREES.items()
    for node in ast.walk(tree)
    if path.parts[0] == "kinds" and isinstance(node, ast.ClassDef)
}


def kind_switches(tree):
    for node in ast.walk(tree):
        text = ast.unparse(node) if isinstance(node, ast.Call | ast.Compare | ast.Match | ast.Subscript) else ""
        names = {getattr(part, "id", None) or getattr(part, "attr", None) for part in ast.walk(node)} if text else set()
        strings = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)} if text else set()
        by_class = text.startswith(("isinstance(", "issubclass(")) and names & KIND_CLASSES
        by_name = isinstance(node, ast.Compare | ast.Match | ast.Subscript) and strings & KINDS.keys()
        by_family = isinstance(node, ast.Compare) and "family.name" in text
        if by_class or by_name or by_family or ".kind.startswith(" in text:
            yield text


def test_the_check_sees_a_switch_on_the_kind():
    for code in ['fit.kind == "lm"', "isinstance(fit, LinearFit)", 'x.family.name in "ab"', 'f.kind.startswith("g")']:
        assert list(kind_switches(ast.parse(code))) == [ast.unparse(ast.parse(code))]


def test_nothing_outside_kinds_asks_which_kind_it_has():
    outside = {path: tree for path, tree in TREES.items() if path.parts[0] not in ("kinds", *BELOW_MODELS)}
    assert not {str(path): found for path, tree in outside.items() if (found := list(kind_switches(tree)))}


def first_arguments(function):
    cars = fb.data("mtcars")
    wb = fb.Workbench(cars)
    wb.register("m", "mpg ~ wt + hp")
    known = {"formula": "mpg ~ wt", "data": cars, "name": "m", "path": "unwritten.html", "self": wb}
    known |= {"formula": None, "data": None} if function.__name__ == "update" else {}
    known |= {"model": "~ wt"} if function.__name__ == "model_matrix" else {}
    known |= {"models": wb if function.__name__ == "template" else wb["m"]}
    needed = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty or p.name == "data"]
    positional = [p for p in needed if p.kind not in (p.VAR_KEYWORD, p.KEYWORD_ONLY) and p.name != "names"]
    return [known.get(p.name, wb["m"]) for p in positional if p.name != "arguments"]


FUNCTIONS = {name: each for name in fb.__all__ if inspect.isfunction(each := getattr(fb, name))}
METHODS = inspect.getmembers(fb.Workbench, inspect.isfunction)
FUNCTIONS |= {f"wb.{name}": each for name, each in METHODS if name in vars(fb.Workbench) and name[0] != "_"}
FUNCTIONS |= {f"wb.{name}": getattr(fb.Workbench, name) for name in ("exclude", "include", "remove")}
del FUNCTIONS["load_ipython_extension"], FUNCTIONS["template"], FUNCTIONS["wb.template"]  # whose options are blanks
del FUNCTIONS["datagrid"]  # whose options are columns


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_misspelt_option_is_refused_by_name(name):
    with pytest.raises(fb.FormulaBenchError, match="option 'mispelt'"):
        FUNCTIONS[name](*first_arguments(FUNCTIONS[name]), mispelt=1)


def test_a_loose_fit_and_a_workbench_fit_take_one_path(cars):
    wb = fb.Workbench(cars)
    for formula in ("diff(mpg) ~ diff(wt)", "cbind(mpg, hp) ~ wt"):
        wb.register("m", formula)
        wb["m"], wb.assign(other="1")
        assert_close(fb.fitted(wb["m"]), fb.fitted(fb.lm(formula, cars)))


def test_robust_tests_are_the_same_in_every_table(cars):
    fit = fb.glm("carb ~ wt", cars.head(12), "quasipoisson")
    expected = fb.coeftest(fit, vcov=fb.vcovHC).iloc[:, 3].to_numpy()
    assert_close(fb.tidy(fit, vcov=fb.vcovHC)["p.value"].to_numpy(), expected)
    table = fb.model_table(fit, vcov="HC3", statistic="p_value", foot=False)
    assert_close(table.xs("p_value", level=1).to_numpy().ravel(), expected)


def test_coefficients_are_the_same_one_only_if_they_mean_the_same(cars):
    def labels(*fits):
        in_plot = list(fb.multiplot(*fits, plot=False)["term"].unique())
        assert sorted(in_plot) == sorted(fb.model_table(*fits, foot=False).index.unique(0))
        return in_plot

    cars = cars.assign(g=np.where(cars.am == 1, "b", "a"), gb=cars.wt, f=cars.cyl.astype(int).astype(str))
    assert labels(fb.lm("mpg ~ wt * hp", cars), fb.lm("mpg ~ hp * wt", cars)) == ["(Intercept)", "wt", "hp", "wt:hp"]
    clash = fb.lm("mpg ~ g + gb", cars)
    assert labels(clash) == ["(Intercept)", "gb (g)", "gb (gb)"]
    for ask in (fb.linearHypothesis, fb.confint):
        with pytest.raises(fb.FormulaBenchError, match="gb names several"):
            ask(clash, "gb")
    assert len(labels(fb.lm("mpg ~ f", cars), fb.lm("mpg ~ f", cars[cars.cyl < 8]))) == 3  # one reference level
    assert len(labels(fb.lm("mpg ~ f", cars), fb.lm("mpg ~ f", cars[cars.cyl > 4]))) == 4  # and two
    coded = [fb.lm("mpg ~ f", cars, contrasts={"f": name}) for name in ("contr.sum", "contr.helmert")]
    assert len(labels(*coded)) == 5
    with pytest.raises(fb.FormulaBenchError, match="code f differently"):
        fb.model_avg(*coded)


def test_several_responses_have_the_joint_covariance_of_r(r, cars):
    fit = fb.lm("cbind(mpg, hp) ~ wt + I(2 * wt) + qsec", cars)
    assert_close(fb.vcov(fit), r("vcov(lm(cbind(mpg, hp) ~ wt + I(2 * wt) + qsec, mtcars))"))


def test_a_trend_has_the_errors_of_r(r):
    gnp = fb.data("longley")["GNP"]
    code = "t <- 1:16; y <- longley$GNP; "
    code += "m <- nls(y ~ 1 / (b0 + b1 * b2^t), start = list(b0 = 0.0012, b1 = 0.0034, b2 = 0.89))"
    assert_close(fb.coeftest(fb.trend(gnp, "s-curve")).iloc[:, :2], r(f"{code}; coef(summary(m))[, 1:2]"), 1e-4)
    assert fb.AIC(fb.trend(gnp, "s-curve")) == pytest.approx(r(f"{code}; AIC(m)"))
    assert fb.best({kind: fb.trend(gnp, kind) for kind in ("exponential", "linear")}).name == "linear"


def test_columns_of_one_name_keep_their_own_rows(cars):
    fit = fb.lm("mpg ~ cbind(wt, log(hp), log(disp))", cars)
    assert len(fb.model_table(fit, foot=[])) == len(fb.model_table(fb.lm("mpg ~ wt + hp + disp", cars), foot=[]))
    assert len(fb.multiplot(fit).axes[0].get_yticks()) >= 3


def test_a_loaded_fit_says_what_the_live_one_did(cars, tmp_path):
    fb.glm("breaks ~ wool", fb.data("warpbreaks"), "poisson").save(tmp_path / "counts")
    fb.rq("mpg ~ wt", cars, tau=0.9).save(tmp_path / "upper")
    assert "overdispersed" in str(fb.summary(fb.load(tmp_path / "counts")))
    assert fb.load(tmp_path / "upper").description == "rq, tau = 0.9"


def test_a_growth_factor_is_tested_against_one(cars):
    row = fb.summary(fb.trend(cars.qsec, "exponential")).coefficients.loc["b1"]
    assert row["t value"] == pytest.approx((row["Estimate"] - 1) / row["Std. Error"])


def in_a_new_process(code):
    start = "import formulabench as fb; cars = fb.data('mtcars'); "
    return subprocess.run([sys.executable, "-c", start + code], check=True, capture_output=True, text=True).stdout


def test_every_kind_is_listed_before_it_is_imported():
    listed = in_a_new_process("import formulabench.kinds as kinds; print(*kinds.KINDS)").split()
    classes = [node for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    assert set(listed) == {each.value.value for node in classes for each in node.keywords if each.arg == "kind"}
    assert [KINDS[name].kind for name in listed] == listed


def test_a_linear_model_imports_no_other_kind():
    code = "str(fb.summary(fb.lm('mpg ~ SSlogis(wt, 1, 3, 1)', cars))); from formulabench.kinds import KINDS; "
    assert in_a_new_process(code + "print(*(k for k, v in KINDS.data.items() if not isinstance(v, str)))") == "lm\n"


def test_a_users_kind_keeps_its_name_when_ours_is_imported_later():
    code = "import formulabench.kinds as kinds; type('Mine', (fb.Fit,), {}, kind='rq'); fb.rq; "
    assert in_a_new_process(code + "print(kinds.KINDS['rq'].__name__)") == "Mine\n"
