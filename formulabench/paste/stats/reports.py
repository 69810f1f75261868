"""Bindings for the packages that typeset tables. Each gives a table of ours, and ignores what only styles it."""

import functools
from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.errors import FormulaBenchError, one_of
from formulabench.inference.htest import HTest
from formulabench.kinds import as_fit
from formulabench.models import Fit
from formulabench.paste.delegating import named_values, to_option, to_options
from formulabench.paste.describing import Lines
from formulabench.paste.session import Session
from formulabench.rlang.calls import binder, snake_case
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import to_frame, to_r, to_user
from formulabench.rlang.environments import Environment, Promises
from formulabench.rlang.frames import data_frame, is_automatic
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import cells, describe, flag, number
from formulabench.rlang.vectors import ATOMIC, Labels, Vector, is_frame, is_matrix
from formulabench.tables import Table

bind = binder("Tables")
_FORMATS = {"text": fb.to_text, "markdown": fb.to_markdown, "latex": fb.to_latex, "html": fb.to_html}
_WRITTEN = {"pipe": "markdown", "simple": "text", "rst": "text", "pandoc": "text", "default": "text"}
# The arguments that would change a table's numbers. Any other that is not read here only styles it.
_REFUSED = """coef t p apply.coef apply.se apply.t apply.p apply.ci ci.custom override.coef override.se override.pvalues
transform standardize scale robust vcov.fun show.std estimate out file"""
_SYNONYMS = {"caption": "title", "fmt": "digits", "output": "type", "format": "type"}


class _Typeset(Lines):
    """It keeps its table, which another function may typeset again."""

    def __init__(self, table: Table, format: str) -> None:
        chosen = one_of("format", _WRITTEN.get(format.lower(), format.lower()), _FORMATS)
        super().__init__(_FORMATS[chosen](table).splitlines())
        self.table = table


def _as_table(x: Any) -> Table:
    if isinstance(x, Fit) or isinstance(getattr(x, "fit", None), Fit):
        return (x.summary() if isinstance(x, Fit) else x).coefficients
    if isinstance(x, _Typeset):
        return x.table.copy()
    if isinstance(x, Vector) and isinstance(x.origin, Table):
        return x.origin.copy()
    if isinstance(x, ATOMIC) and not is_matrix(x):
        x = data_frame([("x", x)], x.names)
    if not (is_frame(x) or is_matrix(x)):
        raise FormulaBenchError(f"A table needs a data frame, a matrix or a model, not {describe(x)}.")
    rows = x.attributes["row.names"] if is_frame(x) else x.dimnames[0]
    frame = to_frame(x)
    return Table.of(frame.set_axis(frame.index if rows is None or is_automatic(rows) else Labels(frame.index).labels()))


@bind("kable kbl", "x format digits row.names col.names ?align caption ?...")
def kable(
    x: Any,
    format: str = "markdown",
    digits: Any = None,
    row_names: Any = None,
    col_names: Any = None,
    caption: str | None = None,
) -> Lines:
    table = _as_table(x)
    if digits is not None:
        places = np.resize(cells(digits), table.shape[1]).astype(int).tolist()
        table = Table.of(table.round(dict(zip(table.columns, places, strict=True))), notes=table.notes, digits=15)
    unnamed = table.index.equals(pd.RangeIndex(len(table)))
    if to_option(row_names) is False or unnamed:
        table = table.set_axis([""] * len(table))
    if (names := strings(col_names)) not in ([], ["NA"]):
        if len(names) not in (table.shape[1], table.shape[1] + 1):
            raise FormulaBenchError(f"col.names needs {table.shape[1]} names, and has {len(names)}.")
        table = table.set_axis(names[-table.shape[1] :], axis=1)
    table.heading = (caption,) if caption else table.heading
    return _Typeset(table, format)


bind("pander", "x ?...")(lambda x: x if isinstance(x, HTest) else kable(x))
bind("printCoefmat", "x ?...")(lambda x: Lines(repr(Table.of(to_frame(x), layout="coefficients")).splitlines()))


@bind("xtable", "x caption ?label ?align digits ?...")
def xtable(x: Any, caption: str | None = None, digits: Any = None) -> Lines:
    """The first of several `digits` is for the rows' names."""
    return kable(x, "latex", digits and to_r(cells(digits)[digits.size > 1 :]), caption=caption)


_STYLES = """kable_styling kable_classic kable_classic_2 kable_minimal kable_paper kable_material column_spec row_spec
scroll_box add_header_above pack_rows collapse_rows landscape"""
bind(_STYLES, "x ?...")(lambda x: x)


@bind("add_footnote footnote", "input label general ?...")
def add_footnote(input: Any, label: Any = None, general: Any = None) -> Lines:
    return Lines([*repr(input).splitlines(), *strings(label), *strings(general)])


def _description(frame: pd.DataFrame, digits: int) -> Table:
    names = {"count": "N", "mean": "Mean", "std": "St. Dev.", "min": "Min", "max": "Max"}
    return Table.of(frame.select_dtypes("number").describe().T[list(names)].rename(columns=names).round(digits))


def _models(given: Promises) -> dict[str, Any]:
    """By their names in a list, or else as they are written."""
    found: dict[str, Any] = {}
    for name, each in named_values([(None, promise) for _, promise in given]):
        found[name if name and name not in found else f"({len(found) + 1})"] = each
    return found


def _model_table(format: str, stars: tuple[float, ...], session: Session, env: Environment, dots: Promises) -> Lines:
    named = {_SYNONYMS.get(name, name): x for name, x in dots if name}
    for name in named.keys() & set(_REFUSED.split()):
        if named[name].force() is not None and not (name == "estimate" and "{estimate}" in named[name].node.text):
            raise Refusal(f"The argument {name!r} is not supported. For other errors there are se = and vcov =.")
    read = ("type", "title", "digits", "exponentiate", "vcov", "se", "ci", "summary", "statistic", "star.cutoffs")
    given = {snake_case(name): x for name in read if name in named and (x := named[name].force()) is not None}
    models = _models([(name, x) for name, x in dots if name in (None, "models", "l")])
    format, digits = (
        "".join(strings(given.get("type"))) or format,
        int(number(given["digits"])) if "digits" in given else 3,
    )
    if isinstance(first := next(iter(models.values()), None), Vector):
        described = is_frame(first) and flag(given.get("summary", True)) and not isinstance(first.origin, Table)
        return _Typeset(_description(to_frame(first), digits) if described else _as_table(first), format)
    fits = {name: as_fit(to_user(each)) for name, each in models.items()}
    options = to_options({key: given[key] for key in given.keys() & {"title", "exponentiate", "vcov"}}, session, env)
    if "se" in given and given["se"].type != "logical":  # which only says whether to show them
        options["vcov"] = [None if x is None else np.diag(cells(x) ** 2) for x in given["se"].values]
        options["vcov"] += [None] * (len(fits) - len(options["vcov"]))
    beneath = [name for name in strings(given.get("statistic")) if name in ("conf.int", "p.value", "statistic")]
    if "ci" in given and flag(given["ci"]):
        beneath, options["method"] = ["conf_int"], "wald"
    limits = cells(given["star_cutoffs"]).tolist() if "star_cutoffs" in given else stars
    return _Typeset(
        fb.model_table(fits, digits=digits, stars=limits, statistic=beneath or "std_error", **options), format
    )


bind("stargazer", "~...")(functools.partial(_model_table, "latex", (0.1, 0.05, 0.01)))
for _format, _names in {
    "latex": "texreg",
    "html": "htmlreg",
    "text": "screenreg modelsummary msummary export_summs compareCoefs compare_parameters compare_models",
}.items():
    bind(_names, "~...")(functools.partial(_model_table, _format, (0.05, 0.01, 0.001)))
bind("modelplot plot_summs plot_coefs", "~...")(
    lambda dots: fb.multiplot({name: as_fit(x) for name, x in _models([x for x in dots if not x[0]]).items()})
)
