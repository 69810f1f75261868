"""The manual's list of what a script may use is generated. Run this file with `--record` to write it again."""

from pathlib import Path

from formulabench.paste.session import Session
from formulabench.rlang.classes import FIELDS

PAGE = Path(__file__).parents[2] / "docs" / "pasted-r.md"
MARK = "<!-- The rest of this page is written by: pytest tests/paste/test_manual.py --record -->\n"


def listed(items):
    return ", ".join(f"`{item}`" for item in sorted(sorted(items), key=str.lower))


def reference():
    groups = {}
    for name, function in Session().functions.items():
        if function.group and not function.refusal and not name.startswith("np."):
            groups.setdefault(function.group, []).append(
                function.usage if name[0].isalpha() and not function.syntax else name
            )
    sections = {group: listed(groups[group]) for group in sorted(groups)}
    sections["Fields of models and results"] = listed({name for fields in FIELDS.values() for name in fields})
    return "".join(f"\n### {title}\n\n{body}\n" for title, body in sections.items())


def test_the_page_lists_exactly_what_is_accepted(request):
    prose, _, generated = PAGE.read_text(encoding="utf-8").partition(MARK)
    if request.config.getoption("--record"):
        PAGE.write_text(prose + MARK + (generated := reference()), encoding="utf-8")
    assert generated == reference()
