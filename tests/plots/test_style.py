import io
import subprocess
import sys

import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import formulabench as fb

ONE_PANEL = {
    "multiplot": fb.multiplot,
    "plot": lambda fit, **options: fb.plot(fit, 5, **options),
    "plot_fits": fb.plot_fits,
    "plot_predicted": lambda fit, **options: fb.plot_predicted(fit, id_n=2, **options),
    "plot_residuals": fb.plot_residuals,
    "plot_scorecard": lambda fit, **options: fb.plot_scorecard(fit, statistics="AIC", **options),
}


@pytest.mark.parametrize("draw", ONE_PANEL.values(), ids=ONE_PANEL)
def test_text_stays_text_and_nothing_global_changes(draw, cars):
    odd = r"$\nosuch_$"  # an error, if it were read as mathematics
    data = cars.rename(columns={"wt": "$_$", "mpg": "$^$"}, index=lambda name: odd + name)
    before = dict(matplotlib.rcParams)
    figure = draw(fb.lm("`$^$` ~ `$_$` + hp", data).named(odd))
    figure.savefig(io.BytesIO(), format="svg")
    assert any("$" in text.get_text() for text in figure.findobj(Text))
    assert dict(matplotlib.rcParams) == before and figure.canvas.manager is None


@pytest.mark.parametrize("draw", ONE_PANEL.values(), ids=ONE_PANEL)
def test_the_users_axes(draw, cars):
    figure = matplotlib.figure.Figure(figsize=(8, 3))
    left, right = figure.subplots(1, 2)
    assert draw(fb.lm("mpg ~ wt + hp", cars), ax=left) is figure
    assert left.has_data() and not right.has_data()
    assert list(figure.get_size_inches()) == [8, 3] and not figure.texts and not figure.legends


def test_one_axes_cannot_hold_several_panels(wb):
    with pytest.raises(fb.FormulaBenchError, match="one panel, and this plot has 3"):
        wb.plot_residuals(ax=matplotlib.figure.Figure().subplots())


def test_show_hands_the_figure_to_pyplot_once(wb, monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append([pyplot.figure(n) for n in pyplot.get_fignums()]))
    pyplot.close("all")
    figure = wb.multiplot()
    figure.show()
    figure.show()
    pyplot.close(figure)
    figure.show()
    pyplot.close(figure)
    assert shown == [[figure]] * 3


def test_a_notebook_gets_a_picture_without_pyplot():
    script = """
import sys
import formulabench as fb
from IPython.core.formatters import DisplayFormatter
assert "matplotlib" not in sys.modules
shown = DisplayFormatter().format(fb.coefplot(fb.lm("mpg ~ wt", fb.data("mtcars"))))[0]
assert set(shown) == {"text/plain", "image/png"} and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
