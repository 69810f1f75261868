"""What each command does. A command's docstring is its line in `--help`."""

import contextlib
import inspect
import io
import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from formulabench.datasets import read_data
from formulabench.errors import FormulaBenchError, require, unknown, warn
from formulabench.files import write_file
from formulabench.models.fit import Fit
from formulabench.paste import read_script, run_r
from formulabench.rlang.evaluator import constant
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Call, Literal
from formulabench.rlang.values import numbers
from formulabench.tables.formats import render_as
from formulabench.workbench import Workbench

TABLES = {"anova": Workbench.anova, "deviance": Workbench.drop_in_deviance, "models": Workbench.model_table}
_PICTURES = ("png", "pdf", "svg", "eps", "jpg", "jpeg", "tif", "tiff")
_READING = list(inspect.signature(read_data).parameters)[1:]
_NAMED = re.compile(r"(?P<name>[^:~`]+):(?!:)(?P<formula>.*~.*)", re.DOTALL)


def compare(given: Namespace) -> None:
    """Fit several models to a file, and say which is best."""
    if given.show != "scorecard" and (given.cv or given.validation):
        raise FormulaBenchError("--cv and --validation add to the scorecard. Leave them out, or leave out --show.")
    with _workbench(given, given.validation) as wb:
        _print(TABLES[given.show](wb) if given.show in TABLES else wb.compare(cv=given.cv, by=given.by), given.format)
        if given.plot:
            save_figure(wb.multiplot(), given.plot)
        if given.report:
            print(f"Wrote {wb.report(given.report, by=given.by)}", file=sys.stderr)
        if failed := wb.pick().failed:
            raise FormulaBenchError("\n".join(f"{name} could not be fitted: {error}" for name, error in failed.items()))


def summary(given: Namespace) -> None:
    """Fit a model to a file, and print R's summary of it."""
    with _workbench(given) as wb:
        _print(_only(wb).summary(), given.format)


def step(given: Namespace) -> None:
    """Choose the terms of a model stepwise, and print the summary of the result."""
    with _workbench(given) as wb:
        trace = given.format == "text" and not given.quiet
        name = str(_only(wb).name)
        chosen = wb.step(name, given.scope, direction=given.direction, k=given.k, by=given.by, trace=trace)
        _print(chosen.summary(), given.format)


def run(given: Namespace) -> None:
    """Run the modelling lines of an R script."""
    text = read_script(given.script)
    data = {name: read_data(file) for name, file in _pairs("--data", given.data)}
    figures = run_r(text, data=data, skip=given.skip).figures
    if figures and not given.plots:
        print("The script draws plots. To keep them, add --plots FOLDER.", file=sys.stderr)
    elif figures:
        with contextlib.suppress(OSError):  # the write will say what is wrong
            os.makedirs(given.plots, exist_ok=True)
        for number, figure in enumerate(figures, 1):
            save_figure(figure, Path(given.plots, f"plot{number}.png"))


def save_figure(figure: Any, path: str | Path) -> None:
    if (extension := Path(path).suffix.lower().removeprefix(".")) not in _PICTURES:
        raise unknown("extension for a plot", extension, _PICTURES)
    figure.savefig(picture := io.BytesIO(), format=extension, dpi=150)
    print(f"Wrote {write_file(path, picture.getvalue())}", file=sys.stderr)


def _print(result: Any, format: str) -> None:
    print(result if format == "text" else render_as(result, format).rstrip().replace("\r\n", "\n"))


def _only(wb: Workbench) -> Fit:
    if len(wb) > 1:
        raise FormulaBenchError("This command takes one model. For several, use compare.")
    return wb[wb.names()[0]]


def _pairs(option: str, texts: list[str]) -> Iterator[tuple[str, str]]:
    for text in texts:
        name, _, value = map(str.strip, text.partition("="))
        if not (name and value):
            raise FormulaBenchError(f"{option} takes a name, '=' and a value. Got {text!r}.")
        yield name, value


def _by_parameter(option: str, texts: list[str]) -> dict[str, Any] | None:
    return {name: numbers(constant(parse(value))).tolist() for name, value in _pairs(f"--{option}", texts)} or None


def _models(texts: list[str]) -> dict[str, str]:
    if not texts:
        raise FormulaBenchError('Give a model, such as -m "a: y ~ x".')
    models = {}
    for number, text in enumerate(texts, 1):
        named = _NAMED.fullmatch(text)
        name, formula = (named["name"].strip(), named["formula"].strip()) if named else (f"m{number}", text)
        if name in models:
            raise FormulaBenchError(f"Two models are named {name!r}. Give each a name of its own.")
        models[name] = formula
    return models


def _data(path: str, given: Namespace) -> Any:
    if os.path.isdir(path):  # the workbench opens it with Dask
        return path
    try:
        return read_data(path, **{name: value for name in _READING if (value := getattr(given, name)) is not None})
    except FormulaBenchError as error:
        if flags := ", ".join(f"--{name}" for name in _READING if f" {name}=" in error.message):
            raise FormulaBenchError(f"{error.message}\nOn the command line: {flags}. See --help.") from None
        raise


def _cluster(given: Namespace) -> contextlib.AbstractContextManager[Any]:
    if not given.scheduler:
        return contextlib.nullcontext()
    if not os.path.isdir(given.file):
        raise FormulaBenchError(f"--scheduler is for a folder of Parquet files, and {given.file} is not a folder.")
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(given.scheduler)
    except (OSError, ValueError) as error:
        raise FormulaBenchError(f"Cannot reach a Dask scheduler at {given.scheduler}: {error}.") from error
    if not client.nthreads():  # an adaptive cluster starts them only once there is work, so this is no error
        warn(f"The scheduler at {given.scheduler} has no workers. Waiting for one to join.")
    return client


def _literal(text: str) -> Any:
    """A number, a truth value or the elements of `c(...)`, or else the text."""
    if text.startswith("c(") and isinstance(call := parse(text), Call) and call.function == "c":
        return [node.value if isinstance(node, Literal) else _literal(node.text) for node in call.children]
    try:
        return json.loads(text.lower())
    except ValueError:
        return text


@contextlib.contextmanager
def _workbench(given: Namespace, validation: str | None = None) -> Iterator[Workbench]:
    models = _models([*given.formulas, *given.model])
    with _cluster(given):
        wb = Workbench(_data(given.file, given), validation and _data(validation, given))
        for name, expression in _pairs("--assign", given.assign):
            wb.assign(**{name: expression})
        named = {option: _by_parameter(option, getattr(given, option)) for option in ("start", "lower", "upper")}
        named |= {name: _literal(text) for name, text in _pairs("--option", given.option)}
        wb.register(models, model=given.kind, family=given.family, weights=given.weights, subset=given.subset, **named)
        yield wb
