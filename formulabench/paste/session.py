"""A running script: R's workspace, with the data sets, the models' calls and the figures."""

import collections
import copy
import sys
import weakref
from typing import Any, NamedTuple

from formulabench import datasets
from formulabench.design.functions import FUNCTIONS
from formulabench.design.learning import Design
from formulabench.engine.links import LINKS
from formulabench.errors import FormulaBenchError
from formulabench.models import Fit
from formulabench.models.abilities import is_linear_model
from formulabench.models.summaries import Summary
from formulabench.paste.data_sets import package_object
from formulabench.paste.delegating import with_row_numbers
from formulabench.rlang import base  # noqa: F401  (importing it registers its functions)
from formulabench.rlang.calls import Callback, method
from formulabench.rlang.classes import OPAQUE
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Environment, Promise
from formulabench.rlang.limits import Refusal, Unavailable
from formulabench.rlang.tree import Call, Name, Node
from formulabench.rlang.vectors import Vector
from formulabench.rlang.workspace import Workspace

_WORDS = {"na.fail", "psi.huber", "psi.bisquare", "psi.hampel", *LINKS}  # options that R spells without quotes
MAX_DRAWN = {"figures": 500, "panels": 2_000, "lines, labels and sets of points": 50_000, "points": 10_000_000}


class ModelCall(NamedTuple):
    call: Call  # with every argument named
    home: weakref.ref[Environment]  # of its formula. That may hold the model, which would then never be freed
    variables: dict[str, Any]  # those of the functions around its formula, for when they have returned
    data: Any
    computed: dict[str, Node]  # the parts of its formula that only a script can compute, by their names as variables


class Session(Workspace):
    def __init__(self) -> None:
        super().__init__(FUNCTIONS)
        self.packages: list[str] = []
        self.data_sets: dict[tuple[str, str | None], Any] = {}  # so that a loop reads each once
        self.calls: weakref.WeakKeyDictionary[Design, ModelCall] = weakref.WeakKeyDictionary()  # that made each model
        self.literals: set[str] = set()  # the text constants of the script
        self.figures: list[Any] = []
        self.latest: Any = None  # the last figure, which may be that of an earlier cell of a notebook
        self.unshown: Any = None  # a figure that later lines may add to
        self.devices: list[Any] = []  # those of base graphics that are open
        self.drawn = collections.Counter[str]()  # by this script, to be held to `MAX_DRAWN`
        self.sample_kind = "Rejection"
        self.may_be_seeded = False  # True once a line, skipped or not, might have set the seed

    def labelled(self, name: str, value: Any) -> Any:
        return value.named(name) if isinstance(value, Fit) else value

    def built_in(self, name: str, env: Any, *values: Any, **named: Any) -> Any:
        """Call one of the script's built-in functions, with Python's values or R's."""
        dots = [(key, x if isinstance(x, Vector | Promise) else to_r(x)) for key, x in named.items()]
        return Callback(self.functions[name], self, env)(*values, dots=dots)

    def data_set(self, node: Name) -> Any:
        """As in MASS::Boston; else from R's own data, or from the packages that were loaded, the latest first."""
        if node.package and (package := node.package.rstrip(":")) != "datasets":
            return self.loaded(node.name, package)
        if node.name in _WORDS:
            return to_r(node.name)
        failures = []
        for source in [None, *reversed(self.packages)]:
            try:
                known = (node.name, source) in self.data_sets or node.name in datasets.data_names(source)
                if known and (source or node.name != "housing"):  # which is not R's
                    return self.loaded(node.name, source)
            except FormulaBenchError as error:
                failures.append(error.message)
        try:
            return super().data_set(node)
        except FormulaBenchError as error:  # R may well have a function or a data set of this name
            raise Unavailable(" ".join([error.message, *failures[-1:]]), node.span) from None

    def loaded(self, name: str, package: str | None) -> Any:
        if (name, package) not in self.data_sets:
            self.data_sets[name, package] = package_object(name, package)
        return self.data_sets[name, package]

    def count_drawn(self, what: str, count: int = 1) -> None:
        if self.drawn[what] + count > MAX_DRAWN[what]:
            raise Refusal(f"A script draws at most {MAX_DRAWN[what]:,} {what}. Draw fewer, or a sample of the rows.")
        self.drawn[what] += count

    def draw(self, figure: Any, finished: bool = True) -> None:
        """Keep a figure. A notebook shows it now if it is `finished`, and else before the next or at the end."""
        self.count_drawn("figures")
        self.finish_figure()
        self.figures.append(figure)
        self.latest = self.unshown = figure
        if finished:
            self.finish_figure()

    def finish_figure(self) -> None:
        figure, self.unshown = self.unshown, None
        if figure and (ipython := sys.modules.get("IPython")) and hasattr(ipython.get_ipython(), "kernel"):
            ipython.display.display(figure)


@method("print", "Figure", "x ?...", silent=True)
def _draw(session: Session, x: Any) -> Any:
    session.draw(x)
    return x


@method("print", OPAQUE, "x ?...", silent=True)
def _print(session: Session, x: Any) -> Any:
    """A model shows its call as the script wrote it."""
    shown, fit = x, x if isinstance(x, Fit) else getattr(x, "__dict__", {}).get("fit")
    if isinstance(x, Summary) and is_linear_model(x.fit) and x.fit.df_residual <= 5:  # which lists its residuals
        (shown := copy.copy(x)).fit = with_row_numbers(fit)
    text = repr(shown)
    if isinstance(fit, Fit) and fit.design in session.calls:
        text = text.replace(fit.call, session.calls[fit.design].call.text, 1)
    print(text)
    return x
