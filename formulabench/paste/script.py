"""Running a script: all of it or none, or with `skip` what can be run."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from formulabench import rng
from formulabench.design.as_source import as_frame
from formulabench.errors import FormulaBenchError, Span
from formulabench.models import Fit
from formulabench.options import checks_options
from formulabench.paste.fitting import bind_kinds
from formulabench.paste.formulas import IN_FORMULAS
from formulabench.paste.session import Session
from formulabench.paste.sourcing import sourced
from formulabench.rlang.base.conditions import Stopped
from formulabench.rlang.calls import RANDOM
from formulabench.rlang.checking import Checker, defined_names
from formulabench.rlang.classes import FUNCTION_TYPES
from formulabench.rlang.conversion import to_r, to_user
from formulabench.rlang.environments import Stale
from formulabench.rlang.indexing import NoSuchColumn
from formulabench.rlang.limits import Absent
from formulabench.rlang.parser import parse_script
from formulabench.rlang.skipping import make_stale
from formulabench.rlang.tree import Literal, Node

_SEEDING = re.compile(r"seed|source|\bload\(", re.IGNORECASE)  # in a line that might set the seed in R


class Variables(dict[str, Any]):
    """A script's variables by name, with the `figures` that it drew and, by line, why any were `skipped`."""

    def __init__(self, session: Session, skipped: dict[int, str]) -> None:
        homes = {name: env for env in (session.given, session.globals) for name in env.variables}
        fresh = {name: env for name, env in homes.items() if not isinstance(env.variables[name], Stale)}
        super().__init__({name: to_user(env.get(name)) for name, env in fresh.items()})
        self.figures, self.skipped = session.figures, skipped

    @property
    def models(self) -> dict[str, Fit]:
        """The fitted models, as the comparing functions take them."""
        return {name: value for name, value in self.items() if isinstance(value, Fit)}

    def __repr__(self) -> str:
        return f"<R variables: {', '.join(self) or 'none'}>"


@checks_options
def run_r(text: str, data: Mapping[str, Any] | None = None, skip: bool = False) -> Variables:
    """Run an R script, print what R would print, and return the variables by name.

    `data` gives the script variables to start with. A script with a line that is not supported is refused before it
    starts. With `skip=True` the rest runs, and the skipped lines are listed with those that depended on them.

    >>> s = fb.run_r('''
    ... m <- glm(am ~ wt, binomial, mtcars)
    ... round(exp(coef(m))[2], 3)
    ... ''')
       wt
    0.018
    >>> s["m"].formula
    'am ~ wt'
    """
    return run_in(Session(), text, data, skip)


def run_in(session: Session, text: str, data: Mapping[str, Any] | None, skip: bool) -> Variables:
    if not isinstance(text, str):
        raise FormulaBenchError("run_r() takes R code as text. For a file, use formulabench.paste.read_script(path).")
    if not isinstance(data, Mapping | None):
        raise FormulaBenchError('data= takes a dict that names each frame, such as {"housing": frame}.')
    try:
        statements = parse_script(text)
    except FormulaBenchError as error:
        raise _at_line(error) from None
    bind_kinds()
    session.refresh()
    earlier = (
        name for env in session.globals.chain() for name, x in env.variables.items() if isinstance(x, FUNCTION_TYPES)
    )
    checker = Checker(
        session.functions,
        {*IN_FORMULAS, *earlier, *defined_names([*statements, *sourced(session, statements)])},
        bodies=not skip,
    )
    refusals = ["; ".join(dict.fromkeys(checker.problems(node))) for node in statements]
    if any(refusals) and not skip:
        lines = [_report(node, why) for node, why in zip(statements, refusals, strict=True) if why]
        advice = "To run the rest, use skip=True (--skip)."
        raise FormulaBenchError("\n".join(["Nothing was run, because of these lines:", *lines, advice]))
    for name, value in (data or {}).items():
        session.given.variables[name] = _given(value)
        session.globals.variables.pop(name, None)
    session.literals |= {str(n.value) for node in statements for n in node.walk() if isinstance(n, Literal)}
    session.figures = []
    session.drawn.clear()
    skipped = []
    try:
        for node, why in zip(statements, refusals, strict=True):
            session.may_be_seeded |= bool(_SEEDING.search(node.text))
            if not (session.may_be_seeded or rng.is_seeded()):  # then any draws are as good as R's
                session.stale.pop(RANDOM, None)
            if failure := FormulaBenchError(why) if why else _attempt(session, node, skip):
                skipped.append((node, failure.message))
                make_stale(session, node, _span(node).line, not isinstance(failure, Absent | NoSuchColumn | Stopped))
    finally:
        session.finish_figure()
    if skipped:
        print("\nSkipped:", *(_report(node, why) for node, why in skipped), sep="\n")
    return Variables(session, {_span(node).line: why for node, why in skipped})


def _given(value: Any) -> Any:
    if np.isscalar(value) or isinstance(value, Fit | list | tuple | range | np.ndarray | pd.Series):
        return to_r(value.copy() if isinstance(value, np.ndarray | pd.Series) else value)
    given = as_frame(value)
    frame = pd.DataFrame(given).rename(columns=str)  # of no subclass, but with its factors' contrasts
    frame.attrs = {key: item for key, item in given.attrs.items() if key == "contrasts"}
    return to_r(frame)


def _attempt(session: Session, node: Node, skip: bool) -> FormulaBenchError | None:
    """Run a statement. If it fails and may be skipped, say why."""
    try:
        session.run(node)
    except FormulaBenchError as error:
        if not skip:
            error.span = error.span if error.span and error.span.source == _span(node).source else node.span
            raise _at_line(error) from error.__cause__
        return error
    return None


def _span(node: Node) -> Span:
    assert node.span  # every parsed statement has one
    return node.span


def _report(node: Node, why: str) -> str:
    source, start, end = span = _span(node)
    return f"  line {span.line}: {source[start:end].splitlines()[0][:100]}\n      {why}"


def _at_line(error: FormulaBenchError) -> FormulaBenchError:
    return FormulaBenchError(f"In line {error.span.line}: {error.message}", error.span) if error.span else error


def read_script(path: str | os.PathLike[str]) -> str:
    """The R code of a file. Of an R Markdown or Quarto file, the chunks that would be run, on their own line numbers.

    >>> from pathlib import Path
    >>> _ = Path("notes.Rmd").write_text("Some prose.\\n```{r}\\nx <- 1\\n```\\n")
    >>> read_script("notes.Rmd").splitlines()
    ['', '', 'x <- 1']
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise FormulaBenchError(f"{path} cannot be read as a UTF-8 text file: {error}") from error
    if Path(path).suffix.lower() not in (".rmd", ".qmd"):
        return text
    code = ""
    for chunk in re.finditer(r"^[ \t]*(`{3,})[ \t]*\{[rR]\b(.*)\n((?:.*\n)*?)[ \t]*\1", text, re.MULTILINE):
        if not re.search(r"\beval\s*=\s*F", chunk[2]) and not re.search(r"#\|\s*eval:\s*false", chunk[3]):
            code += "\n" * (text.count("\n", 0, chunk.start(3)) - code.count("\n")) + chunk[3]
    return code
