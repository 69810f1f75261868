import functools
import http.server
import threading
import types

import pandas as pd
import pytest

import formulabench as fb
from formulabench import datasets
from formulabench.paste import read_script


def test_variables_come_back_as_python_values(cars):
    s = fb.run_r(
        "m <- lm(mpg ~ wt, d); b <- coef(m); n <- nrow(d); v <- 1:2; f <- y ~ x; l <- list(a = 'x')", {"d": cars}
    )
    assert (s["n"], s["v"].tolist(), s["f"], s["l"]) == (32, [1, 2], "y ~ x", {"a": "x"})
    assert s["b"].equals(fb.coef(fb.lm("mpg ~ wt", cars)))
    assert list(s.models) == [s["m"].name] == ["m"]


def test_a_pasted_model_compares_with_one_from_python_and_the_frame_is_unchanged():
    cars = fb.data("cars")
    s = fb.run_r("d$speed[1] <- 0; d$z <- 1; d <- d[-1, ]; m <- lm(dist ~ speed, d)", {"d": cars})
    assert cars.equals(fb.data("cars"))
    assert list(fb.anova(fb.lm("dist ~ 1", cars.iloc[1:]), s["m"])["Res.Df"]) == [48, 47]


def test_rows_of_a_search_can_be_averaged(cars):
    s = fb.run_r(
        "t <- dredge(lm(mpg ~ wt + hp + qsec, mtcars)); a <- model.avg(t, delta < 1); b <- model.avg(t[1:2, ])"
    )
    expected = fb.coef(fb.model_avg(fb.dredge(fb.lm("mpg ~ wt + hp + qsec", cars)).head(2)))
    assert fb.coef(s["a"]).equals(expected) and fb.coef(s["b"]).equals(expected)


def test_given_data_survives_the_usual_first_lines(cars):
    assert fb.run_r("rm(list = ls()); data(Auto, package = 'ISLR'); n <- nrow(Auto)", {"Auto": cars})["n"] == 32


def test_plots_are_kept_and_no_file_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    s = fb.run_r("m <- lm(mpg ~ wt, mtcars); multiplot(m, pointSize = 2, innerCI = 0); plot(m, 1); p <- coefplot(m)")
    assert len(s.figures) == 2 and hasattr(s["p"], "savefig")
    assert not list(tmp_path.iterdir())


def test_every_unsupported_line_is_named_before_anything_runs(capsys):
    with pytest.raises(fb.FormulaBenchError) as refusal:
        fb.run_r("print(1)\nsystem('date')\n\nwrite.csv(d)\nx <- d %in2% 1\nlm(y ~ x, d, method = 'qr')\nm@x")
    assert [f"line {n}:" in str(refusal.value) for n in range(1, 8)] == [False, True, False, True, True, True, True]
    assert capsys.readouterr().out == ""


def test_plot_takes_models_wherever_they_are_kept(cars):
    start = "m <- lm(mpg ~ wt, d); r <- resid(m); fits <- list(); fits$a <- m\n"
    models = "plot(fits$a, 1); for (f in fits) plot(f, 1); plot(which = 1, x = given); plot(dredge(m))"
    assert len(fb.run_r(start + models, {"d": cars, "given": fb.lm("mpg ~ hp", cars)}).figures) == 4


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x <- 1\nlm(mpg ~ dsip, mtcars)", "line 2.*disp"),
        ("x <- 1\ny <- (", "line 2.*Syntax"),
        ("speeed", "Unknown name"),
        ("lm(mpg ~ wt, mtcars)$design", "Unknown field"),
        ("lm(mpg ~ wt, mtcars)[['__class__']]", "Unknown field"),
        ("cat('a', file = 'out.txt')", "Nothing was run(.|\n)*'file' is not supported"),
        ("read.csv('absent.csv')", "no such file"),
        ("x <- 1; x[1e9] <- 1", "limit"),
        ("matrix(0, 1e5, 1e5)", "limit"),
        ("s <- 'ab'; for (i in 1:40) s <- paste(s, s)", "limit"),
        ("l <- list(1); for (i in 1:40) l <- list(l, l)", "at most"),
        ("mtcars$z <- 1:5", "5 values"),
        ("iris$Species[1] <- 'rose'", "no level"),
        ("mtcars[, 'wtt']", "Did you mean 'wt'"),
        ("list(1)[[0]]", "counts from 1"),
        ("lm.ridge(mpg ~ wt, mtcars)$kHKB", "Unknown field"),
        ("nrow()", "missing"),
    ],
)
def test_mistakes_and_limits(code, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.run_r(code)


def test_a_library_is_searched_only_for_an_unknown_name(monkeypatch, cars):
    asked, names = [], datasets.data_names
    monkeypatch.setattr(datasets, "data_names", lambda p: names() if p is None else asked.append(p) or ["Boston"])
    monkeypatch.setattr(datasets, "data", lambda name, package: cars.assign(package=package))
    fb.run_r("library(MASS); lm(mpg ~ wt, mtcars)")
    assert asked == []
    s = fb.run_r("library(MASS); a <- Boston$package[1]; b <- ISLR2::Boston$package[1]")
    assert (s["a"], s["b"]) == ("MASS", "ISLR2")


def test_reading_a_file_and_an_address(tmp_path):
    (tmp_path / "d.csv").write_text("\ufeffsale price,id\n1.5,007\n", encoding="utf-8")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        try:
            s = fb.run_r(f"a <- read.csv('{site}/d.csv'); b <- read.csv('{(tmp_path / 'd.csv').as_posix()}')")
            with pytest.raises(fb.FormulaBenchError, match="written out"):
                fb.run_r(f"read.csv(paste0('{site}/', 'd.csv'))")
            with pytest.raises(fb.FormulaBenchError, match="404"):
                fb.run_r(f"read.csv('{site}/absent.csv')")
        finally:
            server.shutdown()
    assert s["a"].equals(s["b"]) and s["a"].equals(pd.DataFrame({"sale.price": [1.5], "id": [7.0]}))


def test_r_markdown_keeps_its_line_numbers(tmp_path):
    chunks = (
        "# Title\n```{r a}\nx <- 1\n```\n```{r, eval=FALSE}\nno()\n```\n```{python}\nno()\n```\n```{r}\nbad()\n```\n"
    )
    (path := tmp_path / "lesson.Rmd").write_text(chunks)
    s = fb.run_r(read_script(path), skip=True)
    assert s["x"] == 1 and list(s.skipped) == [12]


def test_the_cell_magic_keeps_its_variables(cars, capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = pytest.importorskip("IPython").InteractiveShell(user_ns={"d": cars})
    shell.run_line_magic("load_ext", "formulabench")
    shell.run_cell_magic("rbench", "-i d", "lm.fit <- lm(mpg ~ wt, d)")
    shell.run_cell_magic("rbench", "-o lm.fit --skip", "str(d)\nnobs(lm.fit)")
    assert shell.user_ns["lm_fit"].formula == "mpg ~ wt" and "[1] 32" in capsys.readouterr().out


def test_a_notebook_shows_each_plot_as_it_is_drawn(monkeypatch):
    shown = []
    monkeypatch.setattr(pytest.importorskip("IPython"), "get_ipython", lambda: types.SimpleNamespace(kernel=True))
    monkeypatch.setattr("IPython.display.display", shown.append)
    assert fb.run_r("m <- lm(mpg ~ wt, mtcars); plot(m, 1); coefplot(m)").figures == shown and len(shown) == 2


def test_a_loop_notices_when_its_data_changes_shape():
    s = fb.run_r("""
        columns <- list(1:6, gl(2, 3), gl(3, 2), c(1:5, NA), ordered(gl(3, 2)), gl(3, 2, labels = c("c", "b", "a")))
        y <- c(2, 1, 4, 3, 7, 5); found <- c(); rows <- c()
        for (x in c(columns, columns)) {
            m <- lm(y ~ x); found <- c(found, paste(names(coef(m))[-1], collapse = " ")); rows <- c(rows, nobs(m))
        }
    """)
    assert s["found"] == ["x", "x2", "x2 x3", "x", "x.L x.Q", "xb xa"] * 2
    assert s["rows"].tolist() == [6, 6, 6, 5, 6, 6] * 2
