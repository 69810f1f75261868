"""A grid as a booktabs table: a float where it fits on a page, and a longtable where it does not."""
# ruff: noqa: RUF001  (the look-alike characters here are meant)

import re
import unicodedata
from collections.abc import Sequence

from formulabench.errors import FormulaBenchError, listing, warn
from formulabench.tables.grid import WRAP_WIDTH, Grid, Numeric, lines_of, side_of, split_title
from formulabench.tables.render import columns

_PAGE_LINES = 52  # of small type, on the page of the standard classes
_NOTES_WIDTH = r"\ifdim\wd0<.5\linewidth.5\linewidth\else\wd0\fi"  # that of the table, or half the line
_GREEK = {
    letter: rf"$\{name.title() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_SYMBOLS = {"<": "<", ">": ">", "|": "|", "−": "-", "′": "'", "″": "''", "∗": "*", "∕": "/", "√": r"\surd"} | {
    mark: "\\" + name
    for mark, name in zip(
        "~∼≈≃≅≡≤≥≠≪≫∓∞∝∈∉⊂∩∪∅∑∏∫∂∇∆∙⋅∘↔⇒⇔⊥ℓϵϑϕς",
        "sim sim approx simeq cong equiv leq geq neq ll gg mp infty propto in notin subset cap cup emptyset "  # noqa: SIM905
        "sum prod int partial nabla Delta bullet cdot circ leftrightarrow Rightarrow Leftrightarrow perp ell "
        "epsilon vartheta phi varsigma".split(),
        strict=True,
    )
}
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # Greek letters that TeX has no names for
_IN_T1 = "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲųǪǫ"  # which the default encoding of fonts lacks
# What LaTeX itself reads from UTF-8, with no package. tests/tables/test_latex.py compiles every one.
_KNOWN = (
    "\t\n -~\xa0-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žƒǄ-ǔǢǣǦ-ǫǰǴǵȘ-țȲȳȷˆˇ˘˙˜˝฿ḂḃḍḞ-ḡḥḰḱḷṃṅṇṛṣṭẎ-ẑẞỲỳ"
    "‐-‖‘-‚“-„†-•…‰‱‹-※‽⁄₡₤₦₩₫€₱℃№℗℞℠™℧℮←-↓◦◯♪⟨⟩ﬀ-ﬆ"
)
_ESCAPES = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{mark: f"${symbol}$" for mark, symbol in _SYMBOLS.items()},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        **_GREEK,
        **_LIKE_LATIN,
        **{letter: rf"{{\fontencoding{{T1}}\selectfont {letter}}}" for letter in _IN_T1},
        **dict.fromkeys("\u2009\u202f", r"\,"),  # thin spaces
    }
)


def _raised_or_lowered(found: re.Match[str]) -> str:
    command = "textsuperscript" if found[1] else "textsubscript"
    return rf"\{command}{{{unicodedata.normalize('NFKC', found[0]).translate(_ESCAPES)}}}"


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_ESCAPES)
    text = re.sub("([¹²³⁰ⁱ⁴-ⁿ]+)|[₀-₎ₐ-ₓₕ-ₜᵢ-ᵪⱼ]+", _raised_or_lowered, text)
    # `--` would be a dash, and a row that began with `[` or `*` would be an argument of the line break before it.
    return re.sub(r"(?<=-)(?=-)|^(?= *[\[*])", "{}", text)


def _cell(cell: str, side: str) -> str:
    if not isinstance(cell, Numeric):
        return escape(cell) if side_of(cell, side) == side else _centred(cell)
    body, tail, tail_width = cell.split_suffix()
    if not any(map(str.isdigit, body)):
        body = escape(body).replace("-", "$-$")
    else:
        body = "$" + re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}\\,", body) + "$"
    tail = f"$^{{{tail}}}$" if "*" in tail else tail
    if side == "decimal":
        return rf"{body}\makebox[{tail_width / 2:g}em][l]{{{tail}}}"
    return body + tail if side == "center" or body else tail


def _centred(text: str, count: int = 1) -> str:
    return rf"\multicolumn{{{count}}}{{c}}{{{escape(text)}}}"


def _panel(grid: Grid) -> tuple[str, list[str], list[str]]:
    """The column specification, the lines of the head, and those of the body."""
    from tabulate import DataRow, simple_separated_format

    form = simple_separated_format(" & ")._replace(datarow=DataRow("", " & ", r" \\"))
    column_spec = (
        r"p{.5\linewidth}" if side == "left" and width > WRAP_WIDTH else side.replace("decimal", "right")[0]
        for side, width in zip(grid.align, grid.widths, strict=True)
    )
    header = [
        _centred(name) if side == "decimal" else escape(name)
        for name, side in zip(grid.header, grid.align, strict=True)
    ]
    cells = [list(map(_cell, row, grid.align)) for row in grid.rows]
    names, *body = columns([header, *cells], grid.align, form).split("\n")
    for at, row in enumerate(grid.rows[1:]):
        if not row[0]:
            body[at] += "*"  # no page break between an estimate and its error
    if grid.foot is not None:
        body.insert(grid.foot, r"\midrule")
    above = " & ".join(_centred(label, count) for label, _, count in grid.spans)
    rules = " ".join(rf"\cmidrule(lr){{{at + 1}-{at + count}}}" for label, at, count in grid.spans if label)
    return "".join(column_spec), [r"\toprule", *([above + r" \\", rules] if above else []), names, r"\midrule"], body


def latex(grid: Grid, heading: Sequence[str] = (), notes: Sequence[str] = (), label: str | None = None) -> str:
    title, lines = split_title(heading)
    if label is not None and not re.fullmatch(r"[\w:./-]+", label, re.ASCII):
        raise FormulaBenchError(f"A LaTeX label may hold letters, digits and _ : . / - only. Got {label!r}.")
    caption = rf"\caption{{{escape(title)}}}" if title or label else ""
    if label:
        caption += rf"\label{{{label}}}"
    notes = lines_of([*lines, grid.legend, *notes])
    below = r"\footnotesize\raggedright " + "\\par\n".join(map(escape, notes)) if notes else ""
    panels = grid.panels(110, 2, WRAP_WIDTH)
    height = len(panels) * (len(grid.rows) + 3) + sum(1 + len(note) // 85 for note in notes)
    small = height > 0.75 * _PAGE_LINES
    text = _long(panels, caption, below) if height > _PAGE_LINES else _float(panels, caption, below, small)
    if foreign := dict.fromkeys(re.findall(f"[^{_KNOWN}]", text)):
        named = listing((f"{mark!r} (U+{ord(mark):04X} {unicodedata.name(mark, 'unnamed')})" for mark in foreign), 5)
        warn(f"pdflatex cannot set {named}. Rename that, or use XeLaTeX or LuaLaTeX with a font that has it.")
    return text


def _float(panels: list[Grid], caption: str, below: str, small: bool) -> str:
    tabulars = [
        "\n".join([rf"\begin{{tabular}}{{{column_spec}}}", *head, *body, r"\bottomrule", r"\end{tabular}"])
        for column_spec, head, body in map(_panel, panels)
    ]
    stack = tabulars[0] if len(panels) == 1 else r"\shortstack[l]{" + "\\\\[1ex]\n".join(tabulars) + "}"
    lines = [
        r"% In the preamble: \usepackage{booktabs, graphicx}",
        r"\begin{table}[htbp]",
        r"\centering\setlength\tabcolsep{4pt}" + (r"\footnotesize" if small else ""),
        caption and caption + r"\smallskip",
        f"\\sbox0{{%\n{stack}}}",  # measured, so that the notes can take its width, and both shrink to the line
        below and rf"\sbox0{{\parbox[b]{{{_NOTES_WIDTH}}}{{\centering\usebox0\par\smallskip{below}\par}}}}",
        r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
        r"\end{table}",
    ]
    return "\n".join(filter(None, lines))


def _long(panels: list[Grid], caption: str, below: str) -> str:
    """A longtable cannot be scaled, so a wide one takes smaller type, and may reach a little into both margins."""
    narrow = len(panels) == 1 and sum(width + 2 for width in panels[0].widths) <= 75
    size = r"\footnotesize" if narrow else r"\scriptsize"
    lines = [r"% In the preamble: \usepackage{booktabs, longtable}", rf"\begingroup{size}\setlength\tabcolsep{{3pt}}"]
    lines.append(r"\setlength\LTleft{-1in plus 1fill}\setlength\LTright{-1in plus 1fill}")
    for at, (column_spec, head, body) in enumerate(map(_panel, panels)):
        top = caption + r" \\" if caption and not at else ""
        lines += [rf"\begin{{longtable}}{{{column_spec}}}", top, *head, r"\endfirsthead", *head, r"\endhead"]
        lines += [r"\bottomrule", r"\endfoot", *body, r"\end{longtable}"]
        lines.append("" if top else r"\addtocounter{table}{-1}")  # a longtable takes a number even without a caption
    return "\n".join(filter(None, [*lines, below and rf"\noindent{below}\par", r"\endgroup"]))
