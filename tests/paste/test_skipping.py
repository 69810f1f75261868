"""With `skip=True` any valid R runs to its end, and no line runs on what a skipped one would have changed.

`absent()` stands for any function that is not supported.
"""

import pytest

import formulabench as fb

START = """d <- cars; k <- 1; m <- lm(dist ~ speed, d); e <- new.env(); e$n <- 1; \
bump <- function() k <<- k + 1; tick <- local({ n <- 0; function() n <<- n + 1 }); all <- list(bump = bump); \
draw <- function() runif(1); set <- function(x) x$n <- 2"""


@pytest.mark.parametrize(
    ("skipped", "later"),
    [
        ("d <- absent(d)", "lm(dist ~ speed, d)"),
        ("d$speed <- absent(d$speed)", "update(m)"),
        ("absent(d$speed) <- 1", "nrow(d)"),
        ("d %<>% absent", "nrow(d)"),
        ("setnames(d, 'speed', 'v')", "names(d)"),
        ("d[, z := 1]", "names(d)"),
        ("d$speed <- d$sped", "nrow(d)"),
        ("for (i in 1:2) { k <- k + 1; absent(k) }", "lm(dist ~ poly(speed, k), d)"),
        ("k <- unknown_name", "k"),
        ("absent(k) -> k", "tryCatch(k, error = function(e) 0)"),
        ("k <- absent()", "try(exists('k'))"),
        ("k <- tryCatch(get('absent2', mode = 'function')(), warning = identity)", "k"),
        ("f <- function() { absent(); k <<- 2 }; f()", "k"),
        ("f <- function() { absent(); bump() }; f()", "k"),
        ("f <- function() try(absent()); k <- f()", "k"),
        ("f <- function() { absent(); assign('k', 2, envir = parent.frame()) }; f()", "k"),
        ("f <- function() { absent(); .GlobalEnv$k <- 2 }; f()", "k"),
        ("f <- absent(function() k <<- 2); k <- 3; f()", "k"),
        ("print.a <- function(x) { absent(); bump() }; structure(1, class = 'a')", "k"),
        ("`a<-` <- function(x, value) { absent(); bump() }; a(d) <- 1", "k"),
        ("absent(bump)", "k"),
        ("absent(all$bump())", "k"),
        ("absent(sapply(1, 'bump'))", "k"),
        ("absent(do.call(paste0('bu', 'mp'), list()))", "k"),
        ("absent(tick())", "tick()"),
        ("absent(set(e))", "e$n"),
        ("e$new <- absent()", "e$new"),
        ("f <- function(x) { absent(); x$new <- 1 }; f(e)", "e$new"),
        ("mean <- absent(function(x) 0)", "mean(1)"),
        ("load('old.RData')", "k"),
        ("absent(do.call(assign, list('k', 2)))", "k"),
        ("absent(eval(parse(text = 'k <- 2')))", "k"),
        ("attach(d); attach(absent(d))", "speed"),
        ("speed <- absent(1); attach(d)", "lm(dist ~ speed)"),
        ("cars <- absent(cars)", "cars"),
        ("absent(1)", "runif(1)"),
        ("d$speed <- absent(d$speed)", "step(m, trace = 0)"),
        ("d$z <- absent(d$speed)", "add1(m, ~ . + z)"),
        ("d$z <- absent(d$speed)", "vcovCL(m, ~ z)"),
        ("chisq.test(diag(2), simulate.p.value = TRUE)", "runif(1)"),
        ("write.csv(chisq.test(diag(2), simulate.p.value = TRUE))", "runif(1)"),
        ("how <- 'rand'; rank(1:3, ties.method = how)", "runif(1)"),
        ("optim(1, abs, method = 'SANN')", "runif(1)"),
        ("summary(unknown_name, se = 'boot')", "runif(1)"),
        (".Random.seed <- 1:3", "runif(1)"),
        ("`<-`(k, absent())", "k"),
        ("do.call('<-', list('k', absent()))", "k"),
        ("delayedAssign('k', 2)", "k"),
        ("mean <- match.fun(absent)", "mean(1)"),
        ("mean <- absent", "mean(1)"),
        ("setwd('..')", "file.exists('d.csv')"),
        ("write.csv(rnorm(9))", "sample(3)"),
        ("write.csv(draw())", "draw()"),
        ("RNGkind('Wichmann-Hill'); set.seed(1)", "runif(1)"),
        ("options(contrasts = absent())", "lm(dist ~ speed, d)"),
    ],
)
def test_nothing_runs_on_what_a_skipped_line_would_have_changed(capsys, skipped, later):
    s = fb.run_r(f"{START}\n{skipped}\nafter <- {later}\nlast <- 1", skip=True)
    assert list(s.skipped) == [2, 3] and "after" not in s and s["last"] == 1
    assert "line 3" in capsys.readouterr().out


@pytest.mark.parametrize(
    "skipped",
    [
        "write.csv(d, 'd.csv')",
        "write.csv(transform(d, x = source, y = 'load'))",
        "write.csv(sapply(d, '[', 1))",
        "f <- function(d) { k <- 2; d <- 3; write.csv(d) }; f(1)",
        "t <- write.csv(d)",
        "d$absent",
        "read.csv('absent.csv')",
    ],
)
def test_skipping_leaves_the_rest_alone(skipped):
    s = fb.run_r(f"{START}\n{skipped}\nafter <- c(t(k), nrow(d), e$n, tick(), runif(1) < 2)", skip=True)
    assert list(s.skipped) == [2] and s["after"].tolist() == [1, 50, 1, 1, 1]


def test_a_new_value_heals():
    assert list(fb.run_r("k <- absent()\nk <- 2; set.seed(1); rnorm(k)", skip=True).skipped) == [1]


def test_a_function_runs_as_long_as_it_avoids_what_is_absent():
    code = "f <- function(x, draw = FALSE) { if (draw) absent(x); x + 1 }\na <- f(1)\nb <- f(1, TRUE)"
    s = fb.run_r(code, skip=True)
    assert s["a"] == 2 and list(s.skipped) == [3]
    with pytest.raises(fb.FormulaBenchError, match=r"Nothing was run(.|\n)*line 1"):
        fb.run_r(code)


def test_the_set_up_of_a_page_is_harmless(capsys):
    s = fb.run_r("""knitr::opts_chunk$set(echo = TRUE, fig.width = 6); ?lm; ??regression; help(lm)
        if (!require(MASS)) install.packages("MASS")
        old <- options(prompt = "R> ", show.signif.stars = FALSE); options(old); x <- 1""")
    assert s["x"] == 1 and capsys.readouterr().out == ""


def test_any_valid_r_is_skipped_line_by_line():
    lines = ["A(x = 1)@x", "a@b <- 1", "2i", "d[, a := 1]", "x %o% y %foo% z", "f(1)(2)", "a:::b", "0x1p-2 + z", "_"]
    assert list(fb.run_r("\n".join([*lines, "ok <- 1"]), skip=True).skipped) == list(range(1, len(lines) + 1))


def test_a_file_is_not_read_from_the_folder_that_setwd_would_have_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").mkdir()
    (tmp_path / "d.csv").write_text("x\n1\n")
    for folder, skipped in {"other": [1, 2], ".": [1], "absent": [1]}.items():
        assert list(fb.run_r(f"setwd('{folder}')\nd <- read.csv('d.csv')", skip=True).skipped) == skipped


@pytest.mark.parametrize(
    ("first", "skipped"), [("1", {2}), ("absent(set.seed(1))", {1, 2, 3}), ("set.seed(1)", {2, 3})]
)
def test_draws_go_on_after_a_skipped_line_until_there_is_a_seed(first, skipped):
    fb.set_seed(None)
    assert fb.run_r(f"{first}\nabsent()\nx <- runif(1)", skip=True).skipped.keys() == skipped


def test_a_skipped_table_hides_no_function_of_its_name():
    script = "f <- function(x) x\ndata <- absent() %>% mutate(y = f(x))\ndata(cars)\ndf <- absent(f)\ndf(1, 2, 3)"
    assert fb.run_r(script, skip=True).skipped.keys() == {2, 4, 5}
