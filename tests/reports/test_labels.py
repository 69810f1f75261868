"""The names and the further rows of a table of models, and the plots that share them."""

import shutil
import subprocess

import pytest

import formulabench as fb

TEXT = "=1+1 <b>&_ $x$ | 50%"


@pytest.fixture
def wb():
    wb = fb.Workbench(fb.data("ToothGrowth").assign(at=["08:00", "12:00", "18:00"] * 20))
    wb.register({"a": "len ~ dose * supp", "b": "len ~ dose * at", "c": "len ~ factor(dose) * supp"})
    return wb


def terms(wb, *models, **options):
    """Which are the same in the table and in the plot."""
    shown = list(wb.model_table(*models, **options).xs("estimate", level="statistic").index)
    assert list(wb.multiplot(*models, plot=False, **options)["term"].unique()) == shown
    return shown


def rows(table):
    return {row[0]: [cell.strip() for cell in row[1:]] for row in table.grid().rows}


@pytest.mark.parametrize(
    ("rename", "expected"),
    [
        ({"dose": "Dose", "supp": "Source"}, ["Dose", "Source: VC", "Dose × Source: VC"]),
        ({"dose": "Dose"}, ["Dose", "suppVC", "Dose × suppVC"]),
        ({"supp": "Source", "suppVC": "Pill"}, ["dose", "Pill", "dose × Pill"]),
        ({"dose:supp": "Slope", "dose": "supp"}, ["supp", "suppVC", "Slope: VC"]),
        ({"dose:suppVC": "Both", "supp": "S"}, ["dose", "S: VC", "Both"]),
    ],
)
def test_rename_reaches_interactions_and_factors(wb, rename, expected):
    assert terms(wb, "a", rename=rename)[1:] == expected


def test_rename_knows_a_factor_by_its_column_and_an_effect_by_its_variable(wb):
    assert terms(wb, "c", keep="*:*", rename={"dose": "D", "supp": "S"}) == ["D: 1 × S: VC", "D: 2 × S: VC"]
    table = fb.model_table(fb.avg_slopes(wb["b"], "at"), drop="*18*", rename={"at": "Hour"}, foot=[])
    assert list(rows(table)) == ["Hour (12:00 - 08:00)", ""]


def test_a_glob_tells_an_interaction_from_a_level_with_a_colon(wb):
    assert terms(wb, "b", drop="*:*") == ["(Intercept)", "dose", "at12:00", "at18:00"]
    assert terms(wb, "b", keep="*:at") == terms(wb, "b", keep="dose:*") == ["dose:at12:00", "dose:at18:00"]
    assert terms(wb, "b", keep="*12:00") == ["at12:00", "dose:at12:00"]
    with pytest.raises(fb.FormulaBenchError, match="Unknown coefficient"):
        fb.model_table(fb.lm("len ~ at", wb.data), keep="*:*")


def test_plots_take_the_order_of_tables(wb):
    assert terms(wb, "a", keep=["supp", "dose"]) == ["suppVC", "dose"]
    assert terms(wb, "a", order="*:*", drop="(Intercept)") == ["dose:suppVC", "dose", "suppVC"]


def test_reference_rows(wb):
    wb.register("other", "len ~ supp", contrasts={"supp": "contr.SAS"})
    wb.register({"cells": "len ~ 0 + at", "ordered": "len ~ ordered(dose)"})
    table = wb.model_table("a", "b", "other", reference=True, exponentiate="b", rename={"supp": "S"}, stars=False)
    assert list(rows(table))[3:8] == ["S: OJ", "S: VC", "at08:00", "at12:00", "at18:00"]
    assert (rows(table)["S: OJ"], rows(table)["S: VC"][2]) == (["Ref.", "", "3.700"], "Ref.")
    assert (table.loc[("S: OJ", "estimate"), "a"], table.loc[("at08:00", "estimate"), "b"]) == (0, 1)
    assert "Ref." not in str(wb.model_table("cells", "ordered", reference=True))
    assert "OJ" not in str(wb.model_table("a", reference=True, drop="supp"))


def test_added_rows_follow_their_models(wb, tmp_path):
    added = {"Blocks": ["No", None, True], "Some": {"[bc]": 12}, "All": "Yes"}
    table = wb.model_table(add_rows=added, groups={"G": ["a", "c"]}, foot="n")
    assert list(rows(table).items())[-4:-1] == [
        ("Blocks", ["No", "Yes", ""]),
        ("Some", ["", "12", "12"]),
        ("All", ["Yes"] * 3),
    ]
    wb.register("d", "dose ~ supp")
    page = wb.report(tmp_path / "r.md", "a", "d", table={"add_rows": {"Mine": ["one", "two"]}}, diagnostics=False)
    assert [line.split()[3] for line in page.read_text().splitlines() if "Mine" in line] == ["one", "two"]


@pytest.mark.parametrize(
    ("added", "words"), [(["Yes"], "a dict"), ({"x": [1]}, "1 cells for 3"), ({"N": 1}, "already")]
)
def test_bad_rows_are_refused(wb, added, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        wb.model_table(add_rows=added)


@pytest.fixture
def table(wb):
    return wb.model_table("a", reference=True, rename={"supp": "Source"}, add_rows={"Note": TEXT, "Code": "-007"})


def test_added_text_stays_text(table, tmp_path):
    assert TEXT in fb.to_text(table) and r"\=1+1 \<b>\&\_ \$x\$ \| 50%" in fb.to_markdown(table)
    assert "=1+1 &lt;b&gt;&amp;_ $x$ | 50%" in fb.to_html(table) and ">-007<" in fb.to_html(table)
    assert f"'{TEXT}" in fb.export(table, tmp_path / "t.csv").read_text()
    sheet = pytest.importorskip("openpyxl").load_workbook(fb.export(table, tmp_path / "t.xlsx")).active
    kinds = {cell.value: cell.data_type for cell in sheet["B"]}
    assert [kinds[value] for value in (TEXT, "-007", "Ref.", 60)] == ["s", "s", "s", "n"]
    [grid] = pytest.importorskip("docx").Document(fb.export(table, tmp_path / "t.docx")).tables
    assert {TEXT, "-007", "Ref.", "dose × Source: VC"} <= {cell.text for row in grid.rows for cell in row.cells}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_added_text_compiles(table, tmp_path):
    text = fb.to_latex(table)
    assert r"{=1+1 $<$b$>$\&\_ \$x\$ $|$ 50\%}" in text
    page = rf"\documentclass{{article}}\usepackage{{booktabs, graphicx}}\begin{{document}}{text}\end{{document}}"
    (tmp_path / "t.tex").write_text(page, encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True, input=b"")
