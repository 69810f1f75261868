"""lattice's plots of points and boxes, rephrased in ggplot2. They too are drawn when they are printed."""

from typing import Any

from formulabench.paste.fields import model_frame
from formulabench.paste.session import Session
from formulabench.paste.tidyverse.quoting import run_code
from formulabench.rlang.calls import METHODS, binder, method
from formulabench.rlang.classes import OPAQUE
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import to_r
from formulabench.rlang.environments import Arguments, Environment, Language, Promise, enclosed, forced
from formulabench.rlang.limits import Refusal
from formulabench.rlang.parser import parse_script
from formulabench.rlang.tree import Node, operator_of
from formulabench.rlang.vectors import is_text, list_of

bind = binder("Other packages' plots")
_LAYERS = ("p", "l", "b", "o", "r", "smooth", "g", "box")
_REST = "groups ~subset ~xlab ~ylab ~main !panel ?..."
[_PLOT] = parse_script("""{
    d <- data.frame(x = x, y = y); d$group <- if (is.null(groups)) "" else factor(groups)
    if (length(by)) d$panel <- droplevels(do.call(interaction, by))
    p <- ggplot(d[which(rep_len(kept, nrow(d))), ], aes(x, y)) + theme_bw() + do.call(labs, titles)
    if (!is.null(groups)) p <- p + aes(colour = group)
    if ("box" %in% type) p <- p + geom_boxplot()
    if (any(c("p", "b", "o") %in% type)) p <- p + geom_point()
    if (any(c("l", "b", "o") %in% type)) p <- p + geom_path(aes(group = group))
    if ("r" %in% type) p <- p + geom_smooth(method = "lm", se = FALSE)
    if ("smooth" %in% type) p <- p + geom_smooth(method = "loess", span = 2 / 3, se = FALSE)
    if (length(by)) p + facet_wrap(~panel) else p
}""")


def _conditions(node: Node) -> list[Node]:
    joined = operator_of(node) in ("+", "*")
    return [each for child in node.children for each in _conditions(child)] if joined else [node]


def _plot(session: Session, x: Any, data: Any, type: list[str], **given: Promise) -> Any:
    if not isinstance(x, Language) or operator_of(x.node) != "~" or len(x.node.children) != 2:
        raise Refusal("This plot takes a formula such as y ~ x | g.")
    left, right = x.node.children
    along, *by = right.children if operator_of(right) == "|" else [right]
    if "+" in (operator_of(left), operator_of(along)) or not set(type) <= {*_LAYERS}:
        raise Refusal(f"This plot takes one variable on each axis, and the types {', '.join(_LAYERS[:-1])}.")
    scope = enclosed(data, x.env or session.globals)
    values = {name: session.evaluate(node, scope) for name, node in (("x", along), ("y", left))}
    values["by"] = list_of(session.evaluate(each, scope) for node in by for each in _conditions(node))
    values["groups"] = given["groups"].within(data) if "groups" in given else None
    values["kept"] = given["subset"].within(data) if "subset" in given else to_r(True)
    if values["kept"].type != "logical":
        raise Refusal("subset needs a condition, such as x > 0.")
    titles = {"x": along.text, "y": left.text, "colour": ""}
    for name, key in {"xlab": "x", "ylab": "y", "main": "title"}.items():
        if name in given and is_text(title := given[name].force()):
            titles[key] = " ".join(strings(title))
    return run_code(session, _PLOT, type=to_r(type), titles=to_r(titles), **values)


@bind("xyplot", f"x data type ~{_REST}")
def xyplot(session: Session, x: Any, data: Any = None, type: list[str] | None = None, **given: Promise) -> Any:
    return _plot(session, x, data, type or ["p"], **given)


@bind("bwplot", f"x data ~{_REST}")
def bwplot(session: Session, x: Any, data: Any = None, **given: Promise) -> Any:
    return _plot(session, x, data, ["box"], **given)


@method("plot", "Multilevel", "x ~...", silent=None)
def _plot_mixed(session: Session, env: Environment, x: Any, dots: Arguments) -> Any:
    """lme4 takes a formula, in which the dot is the model."""
    form = next((forced(each) for name, each in dots if name in (None, "form")), None)
    type = next((strings(forced(each)) for name, each in dots if name == "type"), [])
    if not isinstance(form, Language):
        kept = [(name, each) for name, each in dots if name != "type" or not {*type} <= {*_LAYERS}]
        return session.apply(METHODS[f"plot.{OPAQUE}"], [(None, x), *kept], None, env)
    made = session.calls.get(x.design)
    around = enclosed(made.data if made and not x.design.omitted else None, form.env)
    found = _plot(session, Language(form.node, Environment(around, {".": x})), model_frame(session, x), type or ["p"])
    session.visible = True
    return found
