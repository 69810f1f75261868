"""A script reaches no program, file or Python object, and what would not end is refused."""

import contextlib
import random
import sys

import pytest

import formulabench as fb
from formulabench.paste.session import Session
from formulabench.rlang import limits


@pytest.mark.parametrize(
    "code",
    [
        "do.call(paste0('sys', 'tem'), list('touch made'))",
        "match.fun('system2')('touch', 'made')",
        "get('system')('touch made')",
        "f <- system; f('touch made')",
        "sapply('touch made', 'system')",
        "eval(parse(text = 'system(\"touch made\")'))",
        "eval(call('writeLines', 'a', 'made'))",
        "do.call(cat, list('a', file = 'made'))",
        "Map(write.csv, list(cars), 'made')",
        "try(do.call('saveRDS', list(1, 'made')))",
        "do.call('__import__', list('os'))",
        "get('np.load')",
        "m <- lm(dist ~ speed, cars); do.call(`$`, list(m, 'design'))",
        "m <- lm(dist ~ speed, cars); sapply(list(m), `[[`, '__class__')",
        "m <- lm(dist ~ speed, cars); attr(m, 'design')",
        "m <- lm(dist ~ speed, cars); with(m, design)",
        "m <- glm(dist ~ speed, data = cars); m$family$linkinv$run",
        "m <- lm(dist ~ speed, cars); m$coefficients <- 0",
        "m <- lm(dist ~ speed, cars); m()",
        "m <- lm(dist ~ speed, cars); predict(m, 'made.csv')",
        "m <- lm(dist ~ speed, cars); augment(m, newdata = 'made.csv')",
    ],
)
def test_functions_as_values_open_no_door(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fb.FormulaBenchError):
        fb.run_r(code)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("f <- function(n) f(n + 1); f(1)", "too deep"),
        ("f <- function(n) try(sapply(n, f), silent = TRUE); f(1)", "too deep"),
        ("e <- quote(eval(e)); eval(e)", "too deep|too many"),
        ("f <- function(x = x) x; f()", "defined by itself"),
        ("while (TRUE) {}", "never ends"),
        ("repeat try(repeat {})", "never ends"),
        ("x <- c(); repeat x <- c(x, 1)", "never ends"),
        ("i <- 1; while (i < 10) m <- lm(dist ~ speed, cars)", "never ends"),
        ("i <- 1; while (i > 0) i <- i + 1", "limit is 20,000"),
        ("array(0, rep(1, 65))", "limit"),
        ("cor(matrix(1:2e5, 2))", "limit"),
        ("contrasts(factor(1:1e5))", "limit"),
        ("rgamma(4e7, 2)", "limit"),
        ("grepl('.*.*.*.*.*.*.*x', strrep('a', 200))", "limit"),
        ("sub('.*a.*a.*a.*a.*a.*a.*x', '', strrep('a', 200))", "limit"),
        ("for (i in 1:400) for (j in 1:100000) 1", "limit is 20,000"),
        ("f <- function(n) if (n) { f(n - 1); f(n - 1) }; f(60)", "limit is 20,000"),
        ("replicate(1e6, 1)", "limit is 20,000"),
        ("try(numeric(1e9))", "limit"),
        ("outer(1:1e5, 1:1e5)", "limit"),
        ("diag(1e5)", "limit"),
        ("matrix(0, 1e5, 1) %*% matrix(0, 1, 1e5)", "limit"),
        ("array(0, c(1e3, 1e3, 1e3))", "limit"),
        ("combn(100, 50)", "limit"),
        ("vector('list', 1e7)", "limit"),
        ("x <- numeric(1e6); lapply(1:1000, function(i) x)", "at most"),
        ("l <- 1; for (i in 1:99) l <- list(l)", "at most"),
        ("x <- 1; for (i in 1:99) x <- structure(1, a = x)", "at most"),
        ("strrep('a', 1e9)", "limit"),
        ("sprintf('%999999999d', 1L)", "limit"),
        ("format(1, width = 1e9)", "limit"),
        ("s <- 'aa'; for (i in 1:40) s <- gsub('a', 'aa', s)", "limit"),
        ("e <- quote(a); for (i in 1:40) e <- call('+', e, e)", "limit"),
        ("grepl('(a+)+b', strrep('a', 50))", "repeat a group"),
        ("break", "outside a loop"),
    ],
)
def test_what_would_not_end_or_fit_is_refused(code, words, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 20_000)
    before = sys.getrecursionlimit()
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.run_r(code)
    assert sys.getrecursionlimit() == before


@pytest.mark.parametrize(
    "code",
    [
        "1:4 + 1:3",
        "lm(dist ~ speed, cars)[3]",
        "lm(dist ~ speed, cars)$effects",
        "sapply(1:2, besselJ, 0)",
        "cars$absent",
    ],
)
def test_a_handler_does_not_hide_a_failure_that_r_would_not_have_had(code):
    with pytest.raises(fb.FormulaBenchError):
        fb.run_r(f"x <- tryCatch({code}, error = function(e) NA)")


@pytest.mark.parametrize(
    ("limit", "code"), [("MAX_OPEN_SECONDS", "i <- 1; while (i) i <- i + 1"), ("MAX_SECONDS", "for (i in 1:9) i")]
)
def test_time_has_a_limit(limit, code, monkeypatch):
    monkeypatch.setattr(limits, limit, -1)
    with pytest.raises(fb.FormulaBenchError, match="seconds"):
        fb.run_r(code)


@pytest.mark.parametrize(
    "loop",
    [
        "while (i < 2000) i <- i + 1",
        "step <- function() i <<- i + 1; while (i < 2000) step()",
        "while ((i <- i + 1) < 2000) {}",
        "more <- function() i < 2000; while (more()) i <- i + 1",
        "e <- environment(); while (i < 2000) e$i <- i + 1",
        "repeat if ((i <- i + 1) == 2000) break",
        "try(repeat stopifnot((i <- i + 1) < 2000), silent = TRUE)",
    ],
)
def test_a_loop_that_can_end_runs(loop):
    assert fb.run_r(f"i <- 0; {loop}")["i"] == 2000


@pytest.mark.parametrize("store", ["assign(paste0('x', i), numeric(2e5))", "e[[letters[i]]] <- numeric(2e5)"])
def test_variables_with_computed_names_have_a_limit(store, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1_000_000)
    with pytest.raises(fb.FormulaBenchError, match="at most"):
        fb.run_r(f"e <- new.env(); for (i in 1:9) {store}")


def test_an_ordinary_pattern_takes_a_long_text():
    code = r"""x <- grepl('(.*),(.*),(.*),(.*)', strrep(paste0(strrep('a', 99), ','), 5))
        y <- grepl('[a-z]+ +[a-z]+ +[a-z]+ +[0-9]+', strrep('some words ', 2000))"""
    assert dict(fb.run_r(code)) == {"x": True, "y": False}


def test_recursion_within_the_limit_runs():
    assert fb.run_r("f <- function(n) if (n == 0) 0 else 1 + sapply(n - 1, f); x <- f(990)")["x"] == 990


ARGUMENTS = """NULL NA 0 2 -1 1:3 TRUE 'a' c('a',NA) list(1,'a') matrix(1:4,2) cars[1:3,] factor(1:2) sum y~x quote(a)
numeric(0) c(a=1) new.env() m function(x)x Inf table(1:2) list()""".split()  # noqa: SIM905


@pytest.mark.filterwarnings("ignore")
def test_any_call_of_a_base_function_is_answered_or_refused():
    choose, fit = random.Random(1), fb.lm("dist ~ speed", fb.data("cars"))
    for name, function in Session().functions.items():
        if "rlang" in getattr(function.run, "__module__", "") and name not in ("while", "repeat"):
            arguments = ", ".join(choose.choices(ARGUMENTS, k=choose.choice([1, 1, 2, 2, 3])))
            with contextlib.suppress(fb.FormulaBenchError):
                assert "m" in fb.run_r(f"x <- do.call('{name}', list({arguments})); x", {"m": fit})
