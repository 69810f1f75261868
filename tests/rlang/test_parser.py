import contextlib

import pytest
from hypothesis import given, settings, strategies as st

import formulabench as fb
from formulabench.rlang.parser import parse, parse_script

TOKENS = [
    *(
        "x",
        "wt",
        "mpg",
        "`a b`",
        "é",
        ".",
        "1",
        "0",
        "2.5e3",
        "2L",
        '"s\\n"',
        "TRUE",
        "NA",
        "log",
        "poly",
        "factor",
        "c",
    ),
    *"+-*/^:~()()(),=<>!&|$[]{};\n ",
    *("\\", "?", "|>", "_", "@", ":=", "2i", "0x1p3", 'r"-(a)-"', "...", "->", "repeat", "`+`", '"f"'),
    *("**", "%in%", "<-", "==", "[[", "::", "if", "else", "for", "in", "function", "cut", "ns", "I", "rep", "NULL"),
]
random_tokens = st.lists(st.sampled_from(TOKENS), max_size=14).map(" ".join)
atoms = st.sampled_from(["wt", "cyl", "am > 0", "0", "2", "-1", "1e9", "NA", "NULL", '"a"', "TRUE", "c(1, 3)", "`a b`"])
calls = [
    "log",
    "poly",
    "factor",
    "cut",
    "ns",
    "bs",
    "I",
    "rep",
    "seq",
    "scale",
    "ifelse",
    "cbind",
    "C",
    "relevel",
    "mean",
]
calls += [
    "interaction",
    "quantile",
    "as.numeric",
    "offset",
    "pmin",
    "polym",
    "ordered",
    "as.Date",
    "is.na",
    "c",
    "round",
]
expressions = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "^", ":", "%in%", "&", "<", "=="]), inner).map(" ".join),
        st.tuples(st.sampled_from(["({})", "-{}", "!{}", "wt[{}]"]), inner).map(lambda pair: pair[0].format(pair[1])),
        st.tuples(st.sampled_from(calls), st.lists(inner, max_size=3)).map(lambda c: f"{c[0]}({', '.join(c[1])})"),
    ),
    max_leaves=6,
)


def shape(node):
    return type(node), getattr(node, "function", None), getattr(node, "operators", None), [*map(shape, node.children)]


@settings(max_examples=600)
@given(st.one_of(st.text(max_size=30), random_tokens, expressions))
def test_any_text_is_refused_or_parses_and_prints_back(text):
    try:
        nodes = parse_script(text)
    except fb.FormulaBenchError:
        return
    for node in nodes:
        again = parse(node.text)
        assert (again.text, shape(again)) == (node.text, shape(node))


@pytest.mark.filterwarnings("ignore::formulabench.FormulaBenchWarning")
@settings(max_examples=500)
@given(st.one_of(random_tokens, expressions))
def test_any_formula_is_fitted_or_refused(text):
    with contextlib.suppress(fb.FormulaBenchError):
        assert fb.lm(f"mpg ~ {text}", fb.data("mtcars").assign(**{"a b": "x"})).nobs > 0


DEPARSE_CASES = [
    "I(x**2)+a/b%in%c", "f(a=1,`b c`='d')", "-a:b^-2", "x[1,]$y[[2]]", "100000+1e5+123456+0.0001+1e-15+0x10+3L",
    "!a&b|c>=2", "a%%b%/%c", "y~.-1", "`if`+`a`+é.1", '"tab\\t"', "f(1)(2)+a$b(3)+100000L", 'r"(a\\b)"', "0x1p-2",
]  # fmt: skip


@pytest.mark.parametrize("text", DEPARSE_CASES)
def test_text_is_deparsed_as_in_r(r, text):
    assert [parse(text).text] == r(f"deparse(quote({text}))")


def test_a_syntax_error_points_at_its_position():
    with pytest.raises(fb.FormulaBenchError, match=r"backticks`.\n    y ~ car weight\n            \^\^\^\^\^\^$"):
        parse("y ~ car weight")


@pytest.mark.parametrize("text", ["(" * 500 + "x" + ")" * 500, "-" * 500 + "x", "x" + "^x" * 500, "x" + "$a" * 500])
def test_deep_nesting_is_refused(text):
    with pytest.raises(fb.FormulaBenchError, match="nested"):
        parse(text)


def test_a_formula_never_runs_as_python(cars, tmp_path):
    for text in (f"open('{tmp_path}/x', 'w')", "wt.__class__", "np.load('x')", "eval('1')", "(lambda: 1)()"):
        with pytest.raises(fb.FormulaBenchError):
            fb.lm(f"mpg ~ {text}", cars)
    assert not list(tmp_path.iterdir())
