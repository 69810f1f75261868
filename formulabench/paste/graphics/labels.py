"""The text of labels. R's `plotmath` is spelled in Unicode, so matplotlib never reads one as mathematics."""

import re
import unicodedata
from typing import Any

from formulabench.rlang.calls import binder
from formulabench.rlang.coercion import as_character
from formulabench.rlang.environments import Language
from formulabench.rlang.tree import Call, Chain, Inlined, Literal, Name, Node, deparse_number
from formulabench.rlang.vectors import List

_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma tau upsilon
phi chi psi omega"""
_SYMBOLS = {"infinity": "∞", "degree": "°", "partialdiff": "∂", "nabla": "∇", "cdots": "⋯", "ldots": "…", "...": "…"}
for _name in _GREEK.split():
    _letter = unicodedata.lookup(f"GREEK SMALL LETTER {_name.replace('lambda', 'lamda')}")
    _SYMBOLS |= {_name: _letter, _name.title(): _letter.upper()}
_OPERATORS = {
    "*": "", "~": " ", "/": "/", ":": ":", "==": " = ", "!=": " ≠ ", "<=": " ≤ ", ">=": " ≥ ", "-": " − ",
    "%+-%": " ± ", "%*%": " × ", "%/%": " ÷ ", "%.%": "·", "%~~%": " ≈ ", "%~%": " ~ ", "%in%": " ∈ ", "%->%": " → ",
    "%<-%": " ← ", "%prop%": " ∝ ", "%==%": " ≡ ",
}  # fmt: skip
_ACCENTS = {"hat": "\u0302", "widehat": "\u0302", "bar": "\u0304", "tilde": "\u0303", "dot": "\u0307"}
_FONTS = "paste { plain bold italic bolditalic underline displaystyle textstyle scriptstyle"
_JOINTS = {"list": ", ", "atop": "\n"} | dict.fromkeys(_FONTS.split(), "")
_SCRIPTS = {
    "^": dict(zip("0123456789+−-=()niT*' ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿⁱᵀ*' ", strict=True)),
    "_": dict(zip("0123456789+−-=()aehijklmnoprstuvx, ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ, ", strict=True)),
}
_LONGEST = 1_000  # characters of a label that are drawn


def spelled(x: Any) -> list[str]:
    """A label for each element. NA is blank."""
    if isinstance(x, Language):
        return [_math(x.node)[:_LONGEST]]
    if isinstance(x, List):
        return [label for item in x.values for label in spelled(item)]
    return [] if x is None else [label[:_LONGEST] for label in as_character(x).labels("")]


def _grouped(text: str) -> str:
    return text if text.isalnum() or text[:1] + text[-1:] == "()" else f"({text})"


def _script(mark: str, text: str) -> str:
    small = _SCRIPTS[mark]
    return (
        "".join(map(small.__getitem__, text.replace(" ", ""))) if set(text) <= small.keys() else mark + _grouped(text)
    )


def _math(node: Node) -> str:
    parts = [_math(child) for child in node.children]
    match node:
        case Name(name=name):
            return _SYMBOLS.get(name, name)
        case Literal(value=str() as value):
            return value
        case Literal(value=float() as number):
            return deparse_number(number, 7)
        case Inlined(value=value):
            return " ".join(spelled(value)[:1])
        case Chain(operators=operators):
            pairs = zip(operators, parts[1:], strict=True)
            tail = (_script(op, x) if op == "^" else _OPERATORS.get(op, f" {op} ") + x for op, x in pairs)
            return parts[0] + "".join(tail)
        case Call(function=name):
            return _call(name, parts)
    return node.text


def _call(name: str, parts: list[str]) -> str:
    match name, parts:
        case "[", [base, *indices]:
            return base + _script("_", ",".join(indices))
        case "-" | "+" | "!" | "~", [x]:
            return _OPERATORS.get(name, name).strip() + x
        case "(", [x]:
            return f"({x})"
        case "$", [owner, entry]:
            return f"{owner}${entry}"
        case "sqrt", [x]:
            return "√" + _grouped(x)
        case "abs", [x]:
            return f"|{x}|"
        case "frac" | "over", [above, below]:
            return f"{_grouped(above)}/{_grouped(below)}"
        case "group" | "bgroup", _:
            return "".join(parts)
        case _, [x] if name in _ACCENTS:
            return x[:1] + _ACCENTS[name] + x[1:]
        case "phantom", _:
            return ""
    return _JOINTS[name].join(parts) if name in _JOINTS else f"{_SYMBOLS.get(name, name)}({', '.join(parts)})"


_COMMANDS = {
    "cdot": "·", "times": "×", "pm": "±", "sim": "~", "leq": "≤", "geq": "≥", "neq": "≠", "approx": "≈", "infty": "∞",
    "sum": "∑", "left": "", "right": "", "mathrm": "", "mathbf": "", "textbf": "", "text": "", "textit": "",
}  # fmt: skip


def _latex(math: str) -> str:
    """Groups are spelled from the inside out."""
    math = re.sub(r"\\([A-Za-z]+)(?![A-Za-z{])", lambda x: (_SYMBOLS | _COMMANDS).get(x[1], x[1]), math)
    math = re.sub(r"([_^])([^{\\])", lambda x: _script(x[1], x[2]), math)

    def group(found: re.Match[str]) -> str:
        head, parts = found[1] or "", [x for x in found.groups()[1:] if x is not None]
        if head in _SCRIPTS:
            return _script(head, parts[0])
        return _call(head[1:], parts) if head and head[1:] not in _COMMANDS else "".join(parts)

    count = 1
    while count:
        math, count = re.subn(r"([_^]|\\[A-Za-z]+)?(?<!\})\{([^{}]*)\}(?:\{([^{}]*)\})?(?!\{)", group, math)
    return math


@binder("Base graphics")("TeX", "input ?...")
def tex(input: list[str]) -> list[str]:
    """What lies between dollars is mathematics."""
    return [re.sub(r"\$([^$]*)\$", lambda found: _latex(found[1]), label[:_LONGEST]) for label in input]
