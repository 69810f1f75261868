import numpy as np

import formulabench as fb
from tests.checks import assert_close
from tests.plots.reading import dots, footnote, names


def filled(ax):
    return list(np.flatnonzero(ax.collections[0].get_facecolors()[:, 0] < 1))


def test_the_picture_is_the_scorecard(wb):
    wb.choose("line")
    statistics = ["parameters", "AICc", "R2", "validation_RMSE"]
    card, figure = wb.compare(statistics=statistics), wb.plot_scorecard(statistics=statistics)
    assert_close(np.column_stack([dots(ax)[0] for ax in figure.axes]), card[statistics])
    best = [[], [card["AICc"].argmin()], [card["R2"].argmax()], [card["validation_RMSE"].argmin()]]
    assert [filled(ax) for ax in figure.axes] == best
    assert names(figure.axes[0].yaxis) == ["line (chosen)", "log (best)", "groups"]
    assert card.notes[0] in footnote(figure)


def test_a_statistic_that_cannot_rank_the_models_marks_none(cars):
    figure = fb.plot_scorecard(fb.lm("mpg ~ wt", cars), fb.lm("mpg ~ 0 + qsec", cars), statistics=["R2", "RMSE"])
    assert [filled(ax) for ax in figure.axes] == [[], [0]]


def test_each_group_has_its_best(cars):
    wb = fb.Workbench(cars)
    wb.register({"weight": "mpg ~ wt", "power": "mpg ~ hp"})
    [ax] = wb.plot_scorecard(statistics="RMSE", group_by="am").axes
    assert names(ax.yaxis)[3] == "am = 1: power" and [row // 2 for row in filled(ax)] == [0, 1]
