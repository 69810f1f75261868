"""What a ggplot draws is what it draws in real R, and no text of a script runs as Python.

To record again, `RSCRIPT` must be an R that has ggplot2 and broom.
"""

import contextlib
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from plotnine.geoms.geom import geom
from plotnine.mapping._env import Environment

import formulabench as fb

SET_UP = "library(ggplot2); set.seed(1); p <- ggplot(mtcars, aes(wt, mpg)); teeth <- ToothGrowth; "
PLOTS = {  # each with the columns of its last layer to compare
    "p + aes(log(wt), mpg / 2) + geom_point()": "x y",
    "p + geom_point() + xlim(2, 4) + scale_y_log10()": "x y",
    "p + geom_smooth(aes(colour = factor(cyl)), method = 'lm', level = 0.9, n = 5)": "x y ymin ymax",
    "p + geom_smooth(aes(weight = hp), method = lm, formula = y ~ poly(x, 2), n = 5)": "x y ymin ymax",
    "p + geom_smooth(method = 'lm', fullrange = TRUE, n = 5) + xlim(0, 5) + facet_wrap(~ am)": "PANEL x y ymin",
    "p + geom_smooth(method = 'lm', n = 5) + scale_x_log10() + scale_y_sqrt()": "x y ymin",
    "p + geom_smooth(method = 'lm', n = 5) + coord_cartesian(xlim = c(2, 3))": "x y",
    "p + aes(y = am) + geom_smooth(method = 'glm', method.args = list(family = binomial), n = 5)": "x y ymin ymax",
    "p + geom_smooth(aes(group = am), method = 'lm', se = FALSE, n = 3)": "x y",
    "p + aes(y = carb) + geom_smooth(method = function(..., weights) glm(..., family = poisson), n = 3)": "x y ymin",
    "p + geom_point() + facet_grid(am ~ cyl)": "PANEL x y",
    "p + geom_point() + facet_wrap(vars(hp > 100, -vs))": "PANEL x y",
    "p + geom_hline(aes(yintercept = mean(mpg)))": "yintercept",
    "p + geom_point() + stat_function(fun = function(x, a) a / x, args = list(a = 50), n = 5)": "x y",
    "ggplot() + xlim(-1, 3) + geom_function(fun = ~ .x^2, n = 5)": "x y",
    "p + stat_function(fun = exp, xlim = c(0, 1), n = 5)": "x y",
    "ggplot(airquality, aes(Temp, Ozone)) + geom_smooth(method = 'lm', n = 5)": "x y ymax",
    "ggplot(lm(mpg ~ wt, mtcars), aes(.fitted, .stdresid)) + geom_point()": "x y",
    "ggplot(faithful, aes(eruptions)) + geom_histogram()": "xmin xmax y",
    "ggplot(faithful, aes(waiting, after_stat(density))) + geom_histogram(bins = 15)": "xmin xmax y",
    "ggplot(faithful, aes(waiting, ..count.. / sum(..count..))) + geom_histogram(binwidth = 5)": "xmin y",
    "ggplot(faithful, aes(waiting)) + geom_histogram(binwidth = 10, boundary = 0, closed = 'left')": "xmin y",
    "ggplot(faithful, aes(waiting)) + geom_histogram(breaks = c(40, 50, 70, 100))": "xmin xmax y",
    "ggplot(iris, aes(Sepal.Length, fill = Species)) + geom_histogram(bins = 7)": "x ymin ymax",
    "ggplot(iris, aes(Sepal.Length)) + geom_freqpoly(bins = 7)": "x y",
    "ggplot(iris, aes(Sepal.Length, colour = Species)) + geom_density(n = 8, adjust = 2)": "x y",
    "ggplot(cars, aes(dist)) + geom_density()": "x y",
    "ggplot(cars, aes(dist, after_stat(count), weight = speed)) + geom_density(bw = 5, n = 8)": "x y",
    "ggplot(faithful, aes(waiting)) + geom_histogram(bins = 4) + facet_wrap(~ eruptions > 3, scales = 'free')": "x y",
    "ggplot(cars, aes(sample = dist)) + stat_qq()": "x y",
    "ggplot(cars[1:8, ], aes(sample = dist)) + geom_qq()": "x y",
    "ggplot(mtcars, aes(sample = mpg)) + stat_qq_line()": "x y",
    "ggplot(teeth, aes(factor(dose), len, fill = supp)) + geom_boxplot()": "x ymin lower middle upper ymax",
    "ggplot(airquality, aes(Month, Ozone, group = Month)) + geom_boxplot()": "x ymin lower middle upper ymax",
    "ggplot(teeth, aes(dose, len, colour = supp)) + stat_summary()": "x y ymin ymax",
    "ggplot(teeth, aes(supp, len)) + stat_summary(fun = median, fun.min = min, fun.max = max)": "x y ymin ymax",
    "ggplot(teeth, aes(supp, len)) + geom_bar(stat = 'summary', fun = 'mean')": "x y",
    "ggplot(teeth, aes(supp, len)) + geom_col()": "x ymax",
    "ggplot(mtcars, aes(factor(cyl), fill = factor(am))) + geom_bar(position = 'fill')": "x ymin ymax",
    "ggplot(mtcars, aes(cyl, fill = vs > 0, weight = wt)) + geom_bar(position = 'dodge')": "xmin xmax y",
    "ggplot(mtcars, aes(factor(cyl), after_stat(prop), group = 1)) + geom_bar()": "x y",
    "ggplot(data.frame(g = c('b', NA, 'a', 'B', 'a', NA, NA)), aes(g)) + geom_bar()": "x y",
    "ggplot(iris[51:150, ], aes(Species)) + geom_bar()": "x y",
    "ggplot(iris[51:150, ], aes(Species)) + geom_bar() + scale_x_discrete(drop = FALSE)": "x y",
    "ggplot(airquality, aes(Ozone > 50, Temp)) + geom_boxplot()": "x middle",
    "ggplot(airquality, aes(Wind, Temp, colour = Ozone > 50)) + geom_point()": "x y",
    "ggplot(airquality, aes(Wind, Temp, colour = Ozone > 50)) + geom_smooth(method = 'lm', n = 2)": "x y",
    "ggplot(airquality, aes(Wind, Temp, colour = Ozone)) + geom_point()": "x y",
}


def draw(script):
    [figure] = fb.run_r(SET_UP + script).figures
    return figure


def words(script):
    return {each.get_text() for each in draw(script).findobj(Text)}


def in_order(table):
    table = pd.DataFrame({name: np.asarray(table[name], float) for name in table}).dropna()
    return table.loc[table.round(6).sort_values(list(table)).index].to_numpy()


@pytest.fixture
def layers(monkeypatch):
    """The rows of each layer, as it is drawn."""
    drawn, paint = [], geom.draw_layer
    monkeypatch.setattr(geom, "draw_layer", lambda self, data, *rest: drawn.append(data) or paint(self, data, *rest))
    return drawn


@pytest.mark.parametrize("plot", PLOTS)
def test_a_layer_has_rs_numbers(r, layers, plot):
    columns, last = PLOTS[plot].split(), "layer_data(q, length(q$layers))"
    theirs = r(f"{SET_UP}q <- {plot}; lapply({last}[scan(text = '{PLOTS[plot]}', what = '')], as.numeric)")
    draw(plot)
    np.testing.assert_allclose(in_order(layers[-1][columns]), in_order(theirs), rtol=1e-6, atol=1e-9)


def test_a_sideways_layer_is_turned_back(layers):
    [axes] = draw("ggplot(teeth, aes(len, supp)) + geom_boxplot()").axes
    assert [each.get_text() for each in axes.get_yticklabels()] == ["OJ", "VC"]
    assert (
        layers[-1]["middle"].tolist() == fb.data("ToothGrowth").groupby("supp", observed=True)["len"].median().tolist()
    )


def test_a_confidence_interval_of_a_mean_is_that_of_a_model(layers):
    draw("ggplot(cars, aes(1, dist)) + stat_summary(fun.data = mean_cl_normal, fun.args = list(conf.int = 0.9))")
    np.testing.assert_allclose(layers[0][["ymin", "ymax"]], fb.confint(fb.lm("dist ~ 1", fb.data("cars")), level=0.9))


def test_many_rows_are_smoothed_by_an_additive_model(layers):
    draw("x <- runif(1000, 0, 6); ggplot(tibble(x, y = sin(x) + rnorm(1000, 0, 0.1)), aes(x, y)) + geom_smooth()")
    np.testing.assert_allclose(layers[0]["y"], np.sin(layers[0]["x"]), atol=0.06)


def test_jitter_moves_the_random_numbers_as_in_r(r):
    script = "print(p + geom_jitter()); u <- runif(1)"
    assert fb.run_r(SET_UP + script)["u"] == pytest.approx(r(f"pdf(NULL); {SET_UP}{script}"))


def test_titles_strips_and_legends_have_the_scripts_words():
    found = words("""p + geom_point(aes(colour = factor(am))) + facet_grid(. ~ vs, labeller = label_both) +
        labs(title = "$1 or $2", x = expression(beta)) + scale_colour_manual(
        values = 1:2, labels = c("auto", "hand"))""")
    assert {"$1 or $2", "β", "mpg", "factor(am)", "auto", "hand", "vs: 0", "vs: 1"} <= found


@pytest.mark.parametrize(
    "plot",
    [
        "p + geom_point(aes(colour = 'linear')) + geom_point(aes(colour = 'Square')) + geom_point(aes(colour = 'a'))",
        "p + geom_point(aes(colour = factor(cyl))) + geom_point(aes(colour = '5'))",
        "ggplot(iris[51:150, ], aes(1, 1, colour = Species)) + geom_point()",
        "ggplot(data.frame(g = c('v', NA, 'u')), aes(1, 1, colour = g)) + geom_point()",
        "ggplot(data.frame(g = factor(c('v', NA, 'u'), c('w', 'v', 'u'))), aes(g, colour = g)) + geom_bar()",
    ],
)
def test_levels_take_their_colours_in_rs_order(r, layers, plot):
    plot += " + scale_colour_manual(values = c('#110000', '#002200', '#000033', '#444444'), na.value = '#555555')"
    theirs = r(f"{SET_UP}unlist(lapply(ggplot_build({plot})$data, function(layer) layer$colour))")
    draw(plot)
    assert [color for layer in layers for color in layer["color"]] == list(theirs)


def test_open_and_solid_points_differ(layers):
    draw("p + geom_point(aes(shape = am > 0)) + scale_shape_manual(values = c(1, 16)) + geom_point(shape = 2)")
    assert layers[0]["shape"].nunique() == 2


def test_only_printing_draws_and_a_page_is_one_figure():
    found = fb.run_r(SET_UP + "q <- p + geom_point(); for (i in 1:2) q; gridExtra::grid.arrange(q, q, q, ncol = 2)")
    assert [len(figure.axes) for figure in found.figures] == [4]


def test_a_cosmetic_part_never_stops_a_plot():
    figure = draw("p + geom_point(sparkle = 1) + theme(no.such = 1, figure_size = c(1e4, 1e4)) + guides(size = 'none')")
    assert len(figure.axes[0].collections[0].get_offsets()) == 32 and figure.get_figwidth() < 10


@pytest.mark.parametrize(
    "plot",
    [
        "p + geom_point(aes(colour = 'CODE', group = 'CODE'))",
        "p + geom_point(aes(`CODE` = wt)) + geom_text(label = 'CODE') + annotate('text', 1, 1, label = 'CODE')",
        "ggplot(d, aes(`CODE`, wt)) + geom_point() + facet_wrap(~ `CODE`)",
        "ggplot(d, aes(wt)) + geom_bar(aes(`x + CODE` = after_stat(count), fill = after_stat('CODE')))",
        "p + geom_point() + facet_wrap('CODE')",
        "p + geom_point() + facet_grid('CODE ~ .', labeller = 'CODE')",
        "p + geom_smooth(method = 'lm', formula = 'y ~ CODE')",
        "p + geom_smooth(method = 'CODE')",
        "p + stat_summary(fun = 'CODE')",
        "p + geom_hline(yintercept = 'CODE') + expand_limits(x = 'CODE')",
        "p + geom_point(aes_string(size = 'CODE'))",
    ],
)
def test_plotnine_never_evaluates_the_scripts_text(monkeypatch, plot):
    evaluated, run = [], Environment.eval
    monkeypatch.setattr(
        Environment, "eval", lambda self, text, **rest: evaluated.append(text) or run(self, text, **rest)
    )
    with contextlib.suppress(fb.FormulaBenchError):
        draw(f"d <- mtcars; d$`CODE` <- d$am; {plot}".replace("CODE", "divmod(7, 2)"))
    assert not [text for text in evaluated if "divmod" in text]


@pytest.mark.parametrize(
    ("plot", "words"),
    [
        ("p + geom_point(aes(colour = nothing))", "nothing"),
        ("p + geom_point(aes(size = 1:3))", "32 values or one"),
        ("ggplot(cars, aes(dist)) + geom_histogram(binwidth = 1e-9)", "10,?000"),
        ("ggplot(cars, aes(sample = dist)) + stat_qq(distribution = qt)", "normal distribution only"),
        ("ggplot(data.frame(x = 1:300), aes(x, x)) + geom_point() + facet_wrap(~ x)", "200 panels"),
        ("ggplot(cars, aes(1, dist)) + geom_violin(n = 1e9)", "10,?000"),
        ("p + geom_tile(stat = 'bin_2d', bins = 1e6)", "not supported"),
        ("ggsave('p.png', p)", "cannot write a file"),
    ],
)
def test_mistakes_and_limits(plot, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        draw(plot)


def test_without_plotnine_the_extra_is_named_and_the_rest_can_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotnine", None)
    with pytest.raises(fb.FormulaBenchError, match=r"formulabench\[ggplot\]"):
        draw("p + geom_point()")
    found = fb.run_r(SET_UP + "\np + geom_point()\nm <- lm(mpg ~ wt, mtcars)", skip=True)
    assert list(found.skipped) == [2] and list(found.models) == ["m"]
