"""What base graphics draw, and where."""

import io
import types

import numpy as np
import pytest

import formulabench as fb
from formulabench.paste.script import run_in
from formulabench.paste.session import MAX_DRAWN, Session


def panels(script):
    return [ax for figure in fb.run_r(script).figures for ax in figure.axes]


def dots(ax, which=0):
    return np.asarray(ax.collections[which].get_offsets())


def ticks(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


def shapes(script):
    return [len(figure.axes) for figure in fb.run_r(script).figures]


@pytest.mark.parametrize(
    ("call", "labels"),
    [
        ("plot(dist ~ speed, cars)", ("speed", "dist")),
        ("plot(~ speed + dist, data = cars)", ("speed", "dist")),
        ("plot(cars)", ("speed", "dist")),
        ("plot(as.matrix(cars))", ("speed", "dist")),
        ("plot(cars$speed, cars$dist)", ("cars$speed", "cars$dist")),
        ("p <- list(x = cars$speed, y = cars$dist); plot(p, xlab = 'a', tcl = 1, odd = 2)", ("a", "p$y")),
        ("f <- function(...) plot(...); with(cars, f(speed, dist, ann = FALSE))", ("", "")),
        ("plot(cars, type = 'n'); points(dist ~ speed, cars)", ("speed", "dist")),
    ],
)
def test_every_way_to_give_points(call, labels):
    [ax] = panels(call)
    assert (ax.get_xlabel(), ax.get_ylabel()) == labels and (dots(ax) == fb.data("cars").to_numpy()).all()


def test_a_formula_takes_colours_from_its_data_and_its_subset(cars):
    [ax] = panels("plot(mpg ~ wt, mtcars, subset = cyl < 8, col = am + 1, pch = 16)")
    kept = cars[cars["cyl"] < 8]
    assert (dots(ax) == kept[["wt", "mpg"]].to_numpy()).all()
    assert ((ax.collections[0].get_facecolors()[:, 0] > 0) == kept["am"]).all()


@pytest.mark.parametrize(
    ("call", "line"),
    [
        ("abline(lm(dist ~ speed, cars))", (-17.579095, 3.932409)),
        ("abline(lm(dist ~ 0 + speed, cars))", (0, 2.909132)),
        ("abline(lm(dist ~ 1, cars))", (42.98, 0)),
        ("abline(c(1, 2))", (1, 2)),
        ("abline(b = 2, 1)", (1, 2)),
        ("qqline(c(-1, 0, 1, 2, 3))", (1, 1.482602)),
        ("curve(3 * x, add = TRUE)", (0, 3)),
    ],
)
def test_a_line_is_where_it_should_be_and_leaves_the_limits(call, line):
    [ax] = panels(f"plot(cars); {call}")
    np.testing.assert_allclose(np.polyfit(*ax.lines[0].get_xydata().T, 1)[::-1], line, atol=1e-6)
    np.testing.assert_allclose([*ax.get_xlim(), *ax.get_ylim()], [3.16, 25.84, -2.72, 124.72])


def test_on_logarithmic_axes_a_line_is_one_in_the_logarithms():
    [ax] = panels("plot(1:9, log = 'xy'); abline(1, 2); abline(1, 2, untf = TRUE)")
    (x, y), (_, plain) = (line.get_xydata().T for line in ax.lines)
    np.testing.assert_allclose([y, plain], [10 * x**2, 1 + 2 * x])


def test_an_aspect_ratio_widens_an_axis():
    [ax] = panels("plot(cars, asp = 1)")
    assert ax.get_ylim() == pytest.approx((-2.72, 124.72)) and np.mean(ax.get_xlim()) == pytest.approx(14.5)
    assert np.ptp(ax.get_xlim()) / ax.bbox.width == pytest.approx(np.ptp(ax.get_ylim()) / ax.bbox.height)
    assert ax.bbox.width > ax.bbox.height


def test_bins_and_boxes_are_drawn_where_their_numbers_say():
    s = fb.run_r("h <- hist(cars$dist, freq = FALSE); b <- boxplot(count ~ spray, InsectSprays, border = c(NA, 1))")
    (bins,), (boxes, *strokes, outliers) = (figure.axes[0].collections for figure in s.figures)
    corners = np.array([path.vertices[2] for path in bins.get_paths()])
    np.testing.assert_allclose(corners.T, [s["h"]["breaks"][1:], s["h"]["density"]])
    hinges = np.array([path.get_extents().intervaly for path in boxes.get_paths()]).T
    low, high, median = ([ends[0, 1] for ends in each.get_segments()] for each in strokes[2:])
    np.testing.assert_allclose([low, hinges[0], median, hinges[1], high], s["b"]["stats"])
    assert outliers.get_offsets().tolist() == [[3, 7], [4, 12]] and outliers.get_edgecolors()[:, 3].tolist() == [0, 1]


def test_panels_fill_pages():
    assert shapes("par(mfrow = c(1, 2)); for (i in 1:5) plot(i); par(mfrow = c(1, 2)); plot(1)") == [2, 2, 1, 1]
    assert (
        shapes("old <- par(no.readonly = TRUE); par(mfrow = c(2, 2)); plot(1); par(old); plot(1); hist(1)") == [1] * 3
    )
    assert shapes("par(mfrow = c(1, 2)); plot(mpg ~ wt + hp, mtcars); pairs(trees); plot(1)") == [2, 9, 1]
    assert shapes("par(mfrow = c(1, 2)); plot(1); dev.off(); plot(1); plot(2)") == [1, 1, 1]
    places = [ax.get_subplotspec().get_geometry()[2:] for ax in panels("par(mfcol = c(2, 2)); plot(1); plot(2)")]
    assert places == [(0, 0), (2, 2)]
    wide, _ = panels("layout(rbind(1, 2:3)); plot(1); plot(2)")
    assert wide.get_subplotspec().get_geometry()[2:] == (0, 1)


def test_the_panels_of_a_fit_take_their_places():
    start = "m <- lm(dist ~ speed, cars); "
    assert shapes(start + "plot(m); plot(m, 1:2, pch = 20, cex.axis = 2, caption = NA)") == [4, 2]
    assert shapes(start + "par(mfrow = c(1, 3)); plot(cars); plot(m)") == [3, 2]
    assert shapes("par(mfrow = c(2, 2)); plot(1); plot(gam(mpg ~ s(wt, k = 4) + s(hp, k = 4), data = mtcars))") == [3]
    first, second = panels(start + "par(mfrow = 1:2); plot(m, 1, ylim = c(-9, 99)); plot(m, which = 4); abline(0, 1)")
    assert (first.get_title(), second.get_title()) == ("Residuals vs Fitted", "Cook's distance")
    assert first.get_ylim() == (-9, 99) and len(second.lines) == 1


def test_the_smooth_through_tied_residuals_is_rs(r):
    fit = "m <- lm(breaks ~ tension, warpbreaks)"
    [ax] = panels(f"{fit}; plot(m, 1)")
    theirs = r(f"{{ {fit}; lowess(round(fitted(m), 8), resid(m))$y }}")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), theirs, atol=1e-6)


def test_a_fit_labels_rows_as_the_script_counts_them():
    [numbered, named] = panels("m <- lm(dist ~ speed, cars); plot(m, 1); plot(m, 1, labels.id = paste0('r', 1:50))")
    assert {text.get_text() for text in numbered.texts} == {"23", "35", "49"}
    assert {text.get_text() for text in named.texts} == {"r23", "r35", "r49"}


def test_groups_are_named_and_placed():
    boxes, bars, means = panels("""
        plot(weight ~ group, PlantGrowth); barplot(table(mtcars$am, mtcars$cyl), legend = TRUE)
        with(ToothGrowth, interaction.plot(dose, supp, len))""")
    assert (ticks(boxes), ticks(bars), ticks(means)) == (["ctrl", "trt1", "trt2"], ["4", "6", "8"], ["0.5", "1", "2"])
    assert [path.vertices[:, 1].max() for path in bars.collections[0].get_paths()] == [3, 11, 4, 7, 12, 14]
    np.testing.assert_allclose([line.get_ydata() for line in means.lines], [[13.23, 22.7, 26.06], [7.98, 16.77, 26.14]])
    assert [text.get_text() for text in means.get_legend().get_texts()] == ["VC", "OJ"]


def test_coplot_has_the_rows_of_rs_intervals(r):
    theirs = r("apply(co.intervals(quakes$depth, 4), 1, function(e) sum(quakes$depth >= e[1] & quakes$depth <= e[2]))")
    assert [len(dots(ax)) for ax in panels("coplot(lat ~ long | depth, quakes, number = 4)")] == list(theirs)


def test_pairs_of_data_are_panels_and_pairs_of_means_are_contrasts():
    s = fb.run_r("""
        pairs(~ mpg + wt, mtcars, upper.panel = function(x, y, ...) text(3, 20, round(cor(x, y), 2)))
        p <- pairs(emmeans(lm(weight ~ group, PlantGrowth), "group"), adjust = "none")""")
    [figure] = s.figures
    assert [ax.texts[0].get_text() for ax in figure.axes if ax.texts] == ["mpg", "-0.87", "wt"] and len(s["p"]) == 3


@pytest.mark.parametrize(
    ("label", "shown"),
    [
        ("expression(hat(beta)[1] == 2 * x^2)", "β̂₁ = 2x²"),
        ("bquote(R^2 ~ 'is' ~ .(1 / 4))", "R² is 0.25"),
        ("expression(paste('a ', sqrt(x + y), frac(1, n[g])))", "a √(x + y)1/(n_g)"),
    ],
)
def test_plotmath(label, shown):
    assert panels(f"plot(1, xlab = {label})")[0].get_xlabel() == shown


def test_text_stays_text():
    figures = fb.run_r(r"""
        t <- "$\\bad{$"; plot(1, main = t, sub = t, xlab = t, ylab = t, pch = "$"); text(1, 1, t); mtext(t)
        legend("top", c(t, "_b"), title = t); axis(3, 1, t); title(t, outer = TRUE); pie(1, t); barplot(1, names = t)
        pairs(cars, t, main = t); persp(diag(2), zlab = t); plot(1, xlab = bquote(.(t)))""").figures
    for figure in figures:
        figure.savefig(io.BytesIO(), dpi=20)  # which fails if any is read as mathematics
    assert [text.get_text() for text in figures[0].axes[0].get_legend().get_texts()] == ["$\\bad{$", "_b"]


@pytest.mark.parametrize(
    ("look", "message"),
    [("col = 'bleu'", "gray"), ("lty = 'dash'", "solid"), ("col = brewer.pal(3, 'Blues')", "without its col")],
)
def test_a_look_that_is_unknown_only_warns(look, message):
    with pytest.warns(fb.FormulaBenchWarning, match=message):
        [ax] = panels(f"plot(3:1, type = 'l', {look})")
    assert ax.lines[0].get_ydata().tolist() == [3, 2, 1] and ax.lines[0].get_linestyle() == "-"


def test_a_plot_does_without_skipped_colours_and_their_draws_stop_later_ones():
    script = "k <- 'red'\nk <- theirs(3)\nplot(1:3, col = k[1])\nset.seed(1)\nplot(1, col = sample(k))\nrunif(1)"
    with pytest.warns(fb.FormulaBenchWarning, match="without its col. It needs k"):
        s = fb.run_r(script, skip=True)
    assert list(s.skipped) == [2, 6]
    assert s.figures[0].axes[0].collections[0].get_edgecolors().tolist() == [[0, 0, 0, 1]]


def test_the_plots_of_models_take_looks_that_they_lack():
    assert shapes("""
        m <- lm(mpg ~ wt + hp, mtcars); plot(m, 2, panel = panel.smooth, qqline.lty = 2); termplot(m, col.res = 2)
        avPlots(m, pch = 2); crPlots(m, col = 2); boxcox(m, xlab = "power"); abline(v = 0)""") == [1, 2, 2, 2, 1]


@pytest.mark.parametrize(("kind", "inked"), [("l", [True, True, True]), ("c", [True, False, False])])
def test_lines_between_points_stop_short_of_them(kind, inked):
    [ax] = panels(f"plot(c(1, 1, 1, NA, 1), type = '{kind}', lwd = 3)")
    ax.figure.savefig(buffer := io.BytesIO(), format="rgba")
    pixels = np.frombuffer(buffer.getvalue(), np.uint8).reshape(-1, int(ax.figure.bbox.width), 4)[::-1]
    across, up = ax.transData.transform([(1.5, 1), (2, 1), (2.99, 1)]).astype(int).T
    assert (pixels[up, across, 0] < 128).tolist() == inked


def test_text_scaled_by_its_width_fits_its_panel():
    [ax] = panels("plot(0:1); text(1.5, 0.5, '0.87', cex = 0.2 / strwidth('0.87'))")
    ax.figure.draw_without_rendering()
    assert 0.1 < ax.texts[0].get_window_extent().width / ax.bbox.width < 0.25


def test_the_other_pictures_are_drawn():
    figures = fb.run_r("""
        par(mfrow = c(3, 4)); z <- outer(1:4, 1:3); image(z); contour(z, add = TRUE); persp(z); plot(table(mtcars$cyl))
        plot(factor(am) ~ wt, mtcars); mosaicplot(~ cyl + am + vs, mtcars); dotchart(z); matplot(z, type = "bsh")
        plot(sin, 0, 1); polygon(c(0, 1, 1, NA, 0, 0, 1), c(0, 0, 1, NA, 0, 1, 1)); arrows(0, 0, 1, 1); rug(1); grid()
        plot(structure(1:4, tsp = c(2001, 2001.75, 4), class = "ts")); plot(density(1:3))""").figures
    figures[0].savefig(io.BytesIO(), dpi=20)
    axes = figures[0].axes
    assert ticks(axes[2]) == ["4", "6", "8"] and len(axes[4].collections[0].get_paths()) == 12
    assert len(axes[7].collections[0].get_paths()) == 2
    assert axes[8].lines[0].get_xdata().tolist() == [2001, 2001.25, 2001.5, 2001.75]


def test_no_file_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(fb.FormulaBenchWarning, match="writes no file"):
        assert shapes("png('a.png'); par(mfrow = 1:2); plot(1); plot(2); dev.off(); pdf(); plot(3); plot(4)") == [
            2,
            1,
            1,
        ]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "skipped",
    ["plot(absent)", "hist('a')", "someone_elses_plot(1)", "f <- function() boxplot(absent); f()", "eval(absent)"],
)
def test_nothing_is_added_to_an_older_plot(skipped):
    s = fb.run_r(
        f"plot(1:3)\n{skipped}\nlines(1:3)\nlegend('top', 'a')\npar(new = TRUE); plot(1)\nplot(2)\nlines(1:3)",
        skip=True,
    )
    assert list(s.skipped) == [2, 3, 4, 5] and "line 2 may have begun a new one" in s.skipped[3]
    assert [len(ax.lines) for figure in s.figures for ax in figure.axes] == [0, 1]


def test_a_skipped_addition_leaves_the_plot_open():
    s = fb.run_r("plot(1:3)\nlines(absent)\ncurve(absent * x, add = TRUE)\nabline(0, 1)", skip=True)
    assert list(s.skipped) == [2, 3] and len(s.figures[0].axes[0].lines) == 1


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("lines(1:3)", "no plot to add to"),
        ("plot(1); coefplot(lm(dist ~ speed, cars)); abline(h = 0)", "no plot to add to"),
        ("plot(glmnet(as.matrix(mtcars[-1]), mtcars$mpg)); abline(v = 0)", "laid out unlike R's"),
        ("plot(1:3, 1:2)", "must have as many"),
        ("plot(NA)", "needs finite values"),
        ("col2rgb('bleu')", "Unknown colour"),
        ("plot(1, type = 'x')", "type of"),
        ("hist(1:9, 1:3)", "do not span"),
        ("hist(1:9, 1e9)", "limit"),
        ("density(1:9, 'SJ')", "not supported"),
        ("plot(lm(dist ~ speed, cars), shift = 2)", "shift"),
        ("mosaicplot(table(mtcars$am), shade = TRUE)", "shade"),
        ("par(fig = c(0, 0.5, 0, 1))", "not supported"),
        ("par(mfrow = c(100, 100))", "from 1 to 25"),
        ("boxplot(1:2000 ~ factor(1:2000))", "1,000 groups"),
    ],
)
def test_what_is_refused(script, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        fb.run_r(script)


@pytest.mark.parametrize("what", MAX_DRAWN)
def test_an_endless_loop_meets_each_limit(what, monkeypatch):
    monkeypatch.setitem(MAX_DRAWN, what, 3)
    with pytest.raises(fb.FormulaBenchError, match=f"at most 3 {what}"):
        fb.run_r("repeat plot(1)")


def test_a_notebook_shows_a_figure_when_it_is_complete_and_again_if_a_later_cell_adds(monkeypatch):
    shown, session = [], Session()
    monkeypatch.setattr(pytest.importorskip("IPython"), "get_ipython", lambda: types.SimpleNamespace(kernel=True))
    monkeypatch.setattr("IPython.display.display", lambda figure: shown.append(len(figure.axes[0].lines)))
    run_in(session, "plot(1); lines(1:2); plot(2); lines(1:2); lines(2:1)", None, False)
    assert shown == [1, 2]
    assert len(run_in(session, "lines(1:3); lines(3:1)", None, False).figures) == 1 and shown == [1, 2, 4]
