import csv
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import formulabench as fb

SPECIAL = [
    "<script>alert(1)</script>", "a|b", "*a* _b_ `c`", "[x](y)", "=1+1", "@SUM(A1)", "- wt", "$a$ & 5% #1 {x}",
    "\\input{x}", "a~b~c^d", "&amp;", "1. one", "# h", "β ≥ é²", "[a]", "---", "#N/A",
]  # fmt: skip


@pytest.fixture
def special():
    return fb.Table.of(dict.fromkeys(SPECIAL[:8], SPECIAL), SPECIAL, heading=[SPECIAL[0], "", *SPECIAL], notes=SPECIAL)


@pytest.fixture
def wb(cars):
    wb = fb.Workbench(cars)
    wb.register({"a": "mpg ~ wt", "b": "mpg ~ wt * disp"})
    return wb


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []


def assert_stays_text(html, table):
    page = Page(html)
    assert page.tags <= {"div", "p", "br", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    cells = [cell for row in table.itertuples() for cell in row]
    assert page.texts == [SPECIAL[0], *SPECIAL, *table.columns, *cells, *SPECIAL]


def test_names_stay_text_in_html(special):
    assert_stays_text(special.to_html(), special)
    assert special.to_html().isascii()


def test_names_stay_text_in_markdown(special):
    reader = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    assert_stays_text(reader.render(special.to_markdown()), special)


def test_names_stay_text_in_excel(special, tmp_path):
    book = pytest.importorskip("openpyxl").load_workbook(fb.export(special, tmp_path / "t.xlsx"))
    cells = [cell for row in book.active.iter_rows() for cell in row if cell.value is not None]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {cell.value for cell in cells} == set(SPECIAL)


def test_csv_has_every_digit_and_no_formula(tmp_path):
    table = fb.Table({"=a": [-np.pi, 1e-300], "b": pd.Categorical(["@x", "y\r=1"])}, ["+ wt", "hp"])
    with fb.export(table, tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["", "'=a", "b"], ["'+ wt", repr(-np.pi), "'@x"], ["hp", "1e-300", "y\r=1"]]


def test_control_characters_do_not_break_a_row(tmp_path):
    docx = pytest.importorskip("docx")
    table = fb.Table.of({"a\nb": ["c\x00\x1bd"]}, notes=["e\x0bf"])
    assert len(table.to_text().split("\n")) == 4
    assert docx.Document(fb.export(table, tmp_path / "t.docx")).tables[0].cell(1, 1).text == "c  d"


def test_methods_functions_and_files_give_the_same_text(wb, tmp_path):
    for table in (wb.anova(), wb.model_table(title="R² of cars")):
        for extension, name in {"txt": "to_text", "md": "to_markdown", "HTML": "to_html", "tex": "to_latex"}.items():
            written = fb.export(table, tmp_path / f"t.{extension}").read_text(encoding="utf-8")
            assert written == getattr(fb, name)(table) == getattr(table, name)()


def test_excel_holds_numbers_and_shows_them_as_the_table_does(wb, tmp_path):
    path = fb.export(wb.model_table(statistic=["std_error", "conf_int"]), tmp_path / "t.xlsx")
    cells = pytest.importorskip("openpyxl").load_workbook(path).active["B"][5:9]
    estimate, error = wb["a"].summary().coefficients.loc["wt"].iloc[:2]
    assert [cell.value for cell in cells] == pytest.approx([estimate, error, *fb.confint(wb["a"]).loc["wt"]], rel=1e-14)
    formats = [cell.number_format.split(";")[1] for cell in cells]
    assert formats == ['-0.000"***"', '"("-0.000")"', '"["-0.000","', '-0.000"]"']


def test_word_has_the_title_groups_cells_and_notes(wb, tmp_path):
    table = wb.model_table(title="Cars", groups={"Both": ["a", "b"]}, notes="Source: Motor Trend.")
    document = pytest.importorskip("docx").Document(fb.export(table, tmp_path / "t.docx"))
    rows = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert rows[:2] == [["", "Both", "Both"], ["", "a", "b"]]
    assert rows[4][:2] == ["wt", "−5.344***"]
    assert [document.paragraphs[at].text for at in (0, -1)] == ["Cars", "Source: Motor Trend."]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="LaTeX is not installed")
def test_latex_compiles_and_loses_nothing_off_the_page(wb, special, tmp_path):
    tables = [
        wb.model_table(title="A & B", label="tab:a_b", groups={"Both": "*"}, statistic=["std_error", "p_value"]),
        wb.model_table(statistic="conf_int"),
        wb.anova(),
        fb.Table(np.full((2, 40), np.pi)),
        special,
        fb.Table.of({"x": -np.arange(150.0)}, [f"row{at}x" for at in range(150)], heading=["Long"]),
    ]
    body = "".join(table.to_latex() + "\\clearpage\n" for table in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs, graphicx, longtable}"
    (tmp_path / "t.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}", encoding="utf-8")
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout.decode(errors="replace")
    assert b"Float too large" not in run.stdout
    text = subprocess.check_output(["pdftotext", "-layout", "t.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert len(re.findall(r"row\d+x", text)) == 150
    assert all(shown in text for shown in ["Table 1: A & B", "37.285", "\\input{x}", "[x](y)", "---"])


def test_bad_input_is_refused_and_the_old_file_stays(wb, tmp_path):
    path = fb.export(wb.AIC(), tmp_path / "t.tex")
    for table, target, cause in [
        (wb.AIC(), tmp_path / "t.pdf", r"extension '\.pdf'.*\.docx"),
        (wb.AIC(), tmp_path / "absent" / "t.xlsx", "folder does not exist"),
        (pd.Series(range(30_000)), tmp_path / "t.docx", "20,000 rows"),
        (wb, path, "not a Workbench.*model_table"),
        (wb.model_table(label="}\\bad{"), path, "LaTeX label"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=cause):
            fb.export(table, target)
    assert path.read_text() == wb.AIC().to_latex()
