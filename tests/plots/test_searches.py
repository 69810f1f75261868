import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import formulabench as fb


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_the_criterion_against_size(cars):
    table = fb.regsubsets("mpg ~ .", cars, nbest=3, nvmax=6)
    _, line, star = fb.plot(table, by="adjr2").axes[0].lines
    assert np.array_equal(line.get_ydata(), table.groupby("size")["adjr2"].max())
    assert star.get_ydata()[0] == table["adjr2"].max()


def test_the_terms_of_the_best_models(cars):
    table = fb.dredge(fb.lm("mpg ~ wt + `$h^^p$` + qsec", cars.rename(columns={"hp": "$h^^p$"})))
    axes = (figure := Figure()).add_subplot()
    assert fb.plot(table, which="terms", top=2, ax=axes) is figure
    assert ticks(axes.xaxis) == table.found.space.labels
    cells = {(round(bar.get_center()[1]), round(bar.get_center()[0])) for bar in axes.patches}
    assert cells == {(0, 0), (0, 1), (1, 0), (1, 2)}
    figure.savefig(io.BytesIO())  # the dollars are not mathematics
    with pytest.raises(fb.FormulaBenchError, match="picture"):
        fb.plot(table, which="path")


def test_the_path_and_the_stability(cars):
    def search(rows):
        return fb.step(fb.lm("mpg ~ wt + hp + drat + qsec", rows), k=4, trace=False)

    path = search(cars).anova
    axes = fb.plot(path).axes[0]
    assert ticks(axes.yaxis) == ["start", "- hp", "- drat"] and np.array_equal(axes.lines[0].get_xdata(), path["AIC"])
    result = fb.stability(search, cars, times=10)
    assert [bar.get_width() for bar in fb.plot(result).axes[0].patches] == result.terms["share"].tolist()
