"""`plot`, which draws whatever it is given. Each kind of result registers its own picture."""

import functools
from collections.abc import Mapping
from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.kinds import as_fit, is_model
from formulabench.options import check_options, options_of


@functools.singledispatch
def picture(result: Any, *arguments: Any, **options: Any) -> Any:
    hint = ' Pick one model, as in plot(models["name"]), or use multiplot().' if isinstance(result, Mapping) else ""
    raise FormulaBenchError(f"There is no plot of a {type(result).__name__}.{hint}")


def plot(result: Any, *arguments: Any, **options: Any) -> Any:
    """Draw a result: a fit, means or effects, a search, a trend, random effects, ROC curves or a Box-Cox profile.

    A fit gets R's diagnostic panels. `which` picks from 1, residuals against fitted values; 2, their quantiles;
    3, their spread; 4, Cook's distances; 5, residuals against leverage; and 6, Cook's distance against leverage. The
    default is 1, 2, 3 and 5. `id_n` rows are labelled in each, by the index or by `labels_id`. `add_smooth`,
    `cook_levels` and `main` are R's too.
    `type="quantile"` draws panels 1 and 2 of the quantile residuals, which are normal under any right model.
    A penalised path gets its coefficients (`which="path"`, with `xvar` and `label`) or its held-out "error".
    An additive model gets its smooths, with `select`, `residuals`, `se` and `ncol`; `which` gives the panels above.

    Means, contrasts and average effects get their confidence intervals. They take `keep`, `drop`, `order` and `rename`
    as `model_table` does, and `title` and `xlab`.

    >>> fit = fb.lm("mpg ~ wt", fb.data("mtcars"))
    >>> fb.plot(fit).savefig("diagnostics.png")
    >>> [ax.get_title() for ax in fb.plot(fit, which=[2, 4]).axes]
    ['Q-Q Residuals', "Cook's distance"]
    """
    if is_model(result):
        result = as_fit(result)
    if (draw := picture.dispatch(type(result))) is not picture.dispatch(object):
        check_options(options, options_of(draw)[1:])
    return draw(result, *arguments, **options)
