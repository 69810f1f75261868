import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close
from tests.plots.reading import footnote, legend, names


@pytest.fixture
def counts():
    return fb.glm("breaks ~ wool * tension", fb.data("warpbreaks"), "poisson")


def limits(ax):
    """Of each bar, from the top down."""
    bars = [bar for each in ax.collections for bar in each.get_segments() if len(bar)]
    return np.array([bar[:, 0] for bar in sorted(bars, key=lambda bar: bar[0, 1])])


def null_lines(ax):
    return [line.get_xdata()[0] for line in ax.lines if line.get_linestyle() == "--"]


@pytest.mark.parametrize(
    ("make", "label", "null", "scale"),
    [
        (lambda m: fb.emmeans(m, "tension"), "Adjusted mean of breaks, on the log scale", [], "linear"),
        (lambda m: fb.emmeans(m, "tension", type="response", level=0.8), "Adjusted mean of breaks", [], "linear"),
        (lambda m: fb.pairs(fb.emmeans(m, "tension")), "Contrast of adjusted means, on the log scale", [0], "linear"),
        (lambda m: fb.pairs(fb.emmeans(m, "tension", type="response")), "Ratio", [1], "log"),
        (lambda m: fb.avg_slopes(m), "Average marginal effect", [0], "linear"),
        (lambda m: fb.avg_comparisons(m, comparison="ratio"), "Ratio of average predictions", [1], "log"),
        (lambda m: fb.avg_predictions(m, "wool"), "Average prediction", [], "linear"),
    ],
)
def test_the_intervals_are_the_tables_and_the_axis_says_of_what(counts, make, label, null, scale):
    table = make(counts)
    [ax], [other] = fb.plot(table).axes, fb.multiplot(table).axes
    assert_close(limits(ax), table.filter(regex=r"CL$|^conf").to_numpy())
    assert (ax.get_xlabel(), null_lines(ax), ax.get_xscale()) == (label, null, scale)
    assert (null_lines(other), other.get_xscale()) == (null, scale) and other.get_xlabel().startswith(label)


def test_multiplot_makes_the_bars_of_ratios_on_the_log_scale(counts):
    ratios, logs = (fb.pairs(fb.emmeans(counts, "tension", type=type)) for type in ("response", "link"))
    assert_close(
        *(
            each.iloc[:, 2:].to_numpy()
            for each in [fb.multiplot(ratios, plot=False), fb.multiplot(logs, trans=np.exp, plot=False)]
        )
    )
    assert not null_lines(fb.multiplot(ratios, logs).axes[0])


def test_groups_and_models_have_colours_and_rows_are_arranged(counts):
    figure = fb.plot(
        fb.emmeans(counts, "~ tension | wool"), drop="*M", order="*H", rename={"tension": "T", "wool": "W"}
    )
    assert (names(figure.axes[0].yaxis), legend(figure)) == (["T = H", "T = L"], ["W = A", "W = B"])
    figure = fb.plot(fb.avg_slopes({"a": counts, "b": counts}), keep="wool", rename={"wool": "Wool"})
    assert (names(figure.axes[0].yaxis), legend(figure)) == (["Wool (B - A)"], ["a", "b"])
    assert [len(limits(ax)) for ax in fb.plot(fb.emmeans(counts, "pairwise ~ wool")).axes] == [2, 1]
    with pytest.raises(fb.FormulaBenchError, match="Pick one model"):
        fb.plot({"a": counts})


def test_tukeys_differences():
    tables = fb.TukeyHSD(fb.aov("breaks ~ wool * tension", fb.data("warpbreaks")), conf_level=0.9)
    [ax] = (figure := fb.plot(tables, keep="tension")).axes
    assert_close(limits(ax), tables["tension"][["lwr", "upr"]].to_numpy())
    assert null_lines(ax) == [0] and "90% family-wise" in footnote(figure)


def test_a_blank_mean_keeps_its_row_and_its_reason():
    figure = fb.plot(fb.emmeans(fb.lm("breaks ~ wool * tension", fb.data("warpbreaks")[9:]), "tension"))
    assert (len(names(figure.axes[0].yaxis)), len(limits(figure.axes[0]))) == (3, 2)
    assert "empty cell" in footnote(figure)


def test_each_predictors_effect_has_a_row_of_its_own(cars):
    figure = fb.plot(fb.avg_slopes(fb.lm("mpg ~ wt + hp", cars)))
    assert sorted(names(figure.axes[0].yaxis)) == ["hp", "wt"]
