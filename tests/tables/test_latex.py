"""Characters beyond ASCII under pdflatex: each is set, or named."""

import re
import shutil
import subprocess

import pytest

import formulabench as fb
from formulabench.tables.latex import _KNOWN, escape

pytestmark = pytest.mark.filterwarnings("error::formulabench.FormulaBenchWarning")


def test_a_character_that_pdflatex_lacks_is_named_and_kept():
    with pytest.warns(fb.FormulaBenchWarning, match=r"'Ж' \(U\+0416 CYRILLIC CAPITAL LETTER ZHE\), '☃'.*XeLaTeX"):
        assert "Ж" in fb.Table.of({"Ж": [1]}, notes=["☃ Ж"]).to_latex()


def test_runs_of_raised_or_lowered_characters_stay_together():
    assert escape("C₁₂ m⁻²") == r"C\textsubscript{12} m\textsuperscript{$-$2}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_every_character_that_is_not_named_compiles(tmp_path):
    marks = [mark for mark in map(chr, [*range(0x3000), *range(0xFB00, 0xFB10)]) if mark not in "\n\t"]
    taken = [mark for mark in marks if re.fullmatch(f"[{_KNOWN}]+", escape(mark))]
    assert set("₂≈Þ«ą√µ°é") <= set(taken)
    lines = ["".join(taken[at : at + 20]) for at in range(0, len(taken), 20)]
    table = fb.Table.of({"CO₂ ≈ Þ": lines}, heading=["CO₂ ≈ Þ «ą»"], notes=lines).to_latex()
    preamble = r"\documentclass{article}\usepackage{booktabs, graphicx, longtable}"
    source = f"{preamble}\\begin{{document}}\\listoftables\n{table}\n\\end{{document}}"
    (tmp_path / "t.tex").write_text(source, encoding="utf-8")
    for _ in range(2):  # the second reads the caption back
        run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True)
        assert run.returncode == 0, run.stdout.decode(errors="replace")
        assert b"Missing character" not in (tmp_path / "t.log").read_bytes()
