"""`report`: the sections as one page of HTML, or as Markdown."""

import base64
import contextlib
import hashlib
import os
import platform
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from formulabench.collection.model_list import as_model_list
from formulabench.comparison.statistics import find_statistics
from formulabench.comparison.voting import read_criteria
from formulabench.errors import FormulaBenchError
from formulabench.files import PathLike, as_path, write_file
from formulabench.options import check_options, checks_options, options_of
from formulabench.reports.regression_table import model_table
from formulabench.reports.sections import sections_of
from formulabench.tables import Table, markup

_TEMPLATES = {".html": "report.html", ".htm": "report.html", ".md": "report.md"}
_PACKAGES = ("formulabench", "numpy", "pandas", "scipy", "statsmodels", "matplotlib")
_PRINTED_WIDTH = 120  # characters of a table that fit across a sheet of paper


@checks_options
def report(
    *models: Any,
    path: PathLike | None = None,
    title: str = "Model comparison",
    statistics: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    table: Mapping[str, Any] | None = None,
    diagnostics: bool = True,
) -> Path:
    """Write all that there is to say of some models, with a section for each response, as .html or .md.

    A section has the verdict, the formulas and rows used, the scorecard, the tests, the table and plot of the
    coefficients, and each model's `diagnostics`. `statistics` and `by` go to `compare`, and `table` holds options for
    `model_table`. The HTML is one self-contained file; the Markdown has its figures in a folder beside it.

    >>> wb = fb.Workbench(fb.data("mtcars"))
    >>> wb.register({"weight": "mpg ~ wt", "power": "mpg ~ wt + hp"})
    >>> wb.report("models.html", table={"vcov": "HC3"}, diagnostics=False).name
    'models.html'
    """
    if path is None and models and isinstance(models[-1], str | os.PathLike):
        models, path = models[:-1], models[-1]
    if path is None or as_path(path).suffix.lower() not in _TEMPLATES:
        raise FormulaBenchError(f"A report needs a path with the extension .html or .md. Got {path}.")
    path, table, model_list = as_path(path), table or {}, as_model_list(*models, tolerant=True)
    # A section shows why its models cannot be compared, but a misspelt option or name is an error.
    check_options(table, options_of(model_table), "option of model_table")
    if names := {option: table[option] for option in ("keep", "drop", "order", "rename", "groups") if option in table}:
        model_table(model_list, foot="n", **names)
    if statistics is not None and statistics != "all":
        find_statistics(statistics)
    if by is not None:
        read_criteria(by)
    sections = sections_of(model_list, {"statistics": statistics, "by": by}, table, diagnostics)
    failures = [f"{name} could not be fitted: {error.message}" for name, error in model_list.failed.items()]
    page = _template(path).render(title=title, sections=sections, failures=failures, versions=_versions())
    write_file(path, page)
    if path.suffix.lower() == ".md":
        _remove_old_figures(path, page)
    return path


def _figure_path(report: Path, png: bytes) -> Path:
    """Named by its content, so that an older report keeps its figures if a new one is never finished."""
    return report.with_name(f"{report.stem}_files") / f"{hashlib.sha256(png).hexdigest()[:12]}.png"


def _remove_old_figures(report: Path, page: str) -> None:
    """Only a file that is named by its content is ours to remove."""
    with contextlib.suppress(OSError):  # the report itself is complete
        for file in _figure_path(report, b"").parent.glob("*.png"):
            if file.name not in page and file == _figure_path(report, file.read_bytes()):
                file.unlink()


def _versions() -> str:
    found = (f"{name} {each.version}" for name in _PACKAGES for each in list(metadata.distributions(name=name))[:1])
    return ", ".join([*found, f"Python {platform.python_version()}"])


def _template(path: Path) -> Any:
    import jinja2

    def as_html(table: Table) -> str:
        width = _PRINTED_WIDTH * (1.25 if table.layout == "scores" else 1)  # whose long headers wrap
        return markup.html(table.grid(), table.heading, table.notes, width)

    def embedded(png: bytes) -> str:
        return f"data:image/png;base64,{base64.b64encode(png).decode()}"

    def beside(png: bytes) -> str:
        file = _figure_path(path, png)
        with contextlib.suppress(OSError):  # the write then says what is wrong
            file.parent.mkdir()
        return quote(write_file(file, png).relative_to(path.parent).as_posix())

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("formulabench.reports"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"as_html": as_html, "embedded": embedded, "beside": beside, "text": markup.markdown_text}
    return environment.get_template(_TEMPLATES[path.suffix.lower()])
