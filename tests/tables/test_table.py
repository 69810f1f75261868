import pickle

import numpy as np
import pandas as pd
import pytest

import formulabench as fb
from formulabench.tables.formats import TEXT_FORMATS

OPERATIONS = {
    "slice": lambda t: t.iloc[1:, :2],
    "transpose": lambda t: t.T,
    "round": lambda t: t.round(1),
    "sort": lambda t: t.sort_values(t.columns[0]),
    "sort labels": lambda t: t.sort_index(),
    "no rows": lambda t: t.iloc[:0],
    "no columns": lambda t: t.iloc[:, :0],
    "repeated columns": lambda t: t.iloc[:, [0, 0, 1, 1]],
    "repeated rows": lambda t: t.iloc[[0, 0, 1]],
    "levels of rows": lambda t: pd.concat({"a": t, "b": t}),
    "levels of columns": lambda t: pd.concat({"a": t, "b": t}, axis=1),
    "labels as a column": lambda t: t.reset_index(),
    "nullable": lambda t: t.convert_dtypes(),
    "objects": lambda t: t.astype(object),
    "pickle": lambda t: pickle.loads(pickle.dumps(t)),
}


@pytest.fixture(scope="module")
def tables():
    wb = fb.Workbench(fb.data("mtcars"))
    wb.register({"a": "mpg ~ wt", "b": "mpg ~ wt + hp"})
    return [wb.anova(), wb.drop_in_deviance(), wb.compare(), wb.model_table(), wb["b"].summary().coefficients]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_layout_renders_after_pandas_has_changed_it(tables, operation, tmp_path):
    for table in map(OPERATIONS[operation], tables):
        assert isinstance(table, fb.Table)
        grid = table.grid()
        assert {len(row) for row in grid.rows} <= {len(grid.header)}
        for render in TEXT_FORMATS.values():
            assert render(table).endswith("\n")
        assert fb.export(table, tmp_path / "t.xlsx").stat().st_size


def test_notes_survive_slicing_and_pickling(tables):
    drop = tables[1]
    assert pickle.loads(pickle.dumps(drop[["Drop"]].round(1))).notes == drop.notes != ()


def test_numbers_among_text_keep_few_digits():
    table = fb.Table({"x": [np.pi], "name": ["pi"]}).T
    assert table.to_text().split() == ["0", "x", "3.141593", "name", "pi"]


def test_a_wide_table_wraps_at_the_prompt_but_not_in_a_file(monkeypatch):
    table = fb.Table(np.full((1, 40), 1.2345), ["row"], [f"c{at}" for at in range(40)])
    monkeypatch.setenv("COLUMNS", "80")
    lines = repr(table).splitlines()
    assert max(map(len, lines)) <= 80
    assert " ".join(lines[::2]).split() == list(table.columns)
    assert all(line.startswith("row") for line in lines[1::2])
    assert len(table.to_text().splitlines()) == 2


def test_a_long_table_is_truncated_at_the_prompt_but_not_in_a_file():
    table = fb.Table({"x": range(1000)})
    assert "800 more rows" in repr(table) and "800 more rows" in table._repr_html_()
    assert len(table.to_markdown().splitlines()) == 1002
