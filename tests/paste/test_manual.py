"""The manual's list of what a script may use is generated. Run this file with `--record` to write it again."""

from pathlib import Path

from formulabench.design.functions import FUNCTIONS
from formulabench.paste.indexing import FIELDS
from formulabench.paste.replacing import REPLACEMENTS
from formulabench.paste.table import BINDINGS
from formulabench.rlang.operators import BINARY

PAGE = Path(__file__).parents[2] / "docs" / "pasted-r.md"
MARK = "<!-- The rest of this page is written by: pytest tests/paste/test_manual.py --record -->\n"


def listed(items):
    return ", ".join(f"`{item}`" for item in sorted(items, key=str.lower))


def reference():
    groups = {}
    for binding in BINDINGS.values():
        groups.setdefault(binding.group, []).append(f"`{binding.usage}`")
    sections = {
        group: "\n".join(f"- {usage}" for usage in sorted(groups[group], key=str.lower)) for group in sorted(groups)
    }
    formulas = [
        f"{name}({', '.join(f.parameters)})"
        for name, f in FUNCTIONS.items()
        if name[0].isalpha() and name not in BINDINGS
    ]
    sections["The functions of formulas"] = listed(formulas)
    sections["Operators"] = listed([*BINARY, "!", "~"])
    sections["Assignment to a part"] = listed(
        ["x$name", "x[i]", "x[i, j]", "x[[i]]", *(f"{name}(x)" for name in REPLACEMENTS)]
    )
    sections["Fields of models and results"] = listed(FIELDS)
    return "".join(f"\n### {title}\n\n{body}\n" for title, body in sections.items())


def test_the_page_lists_exactly_what_is_accepted(request):
    prose, _, generated = PAGE.read_text(encoding="utf-8").partition(MARK)
    if request.config.getoption("--record"):
        PAGE.write_text(prose + MARK + (generated := reference()), encoding="utf-8")
    assert generated == reference()
