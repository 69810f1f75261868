"""A Table's writers take pandas' arguments, and its other pandas methods are those of a DataFrame."""

import inspect
import io

import pandas as pd
import pytest

import formulabench as fb

WRITERS = ["to_latex", "to_markdown", "to_html"]
COLUMNS = {"a_b": [1.23456789, 20.0], "note": ["5% & up", "<b>"]}
INDEX = ["x_1", "y"]


@pytest.fixture
def table():
    return fb.Table.of(COLUMNS, INDEX, heading=["R² table"], notes=["A note."], digits=3)


@pytest.fixture
def frame():
    return pd.DataFrame(COLUMNS, INDEX)


@pytest.mark.parametrize("name", WRITERS)
def test_writers_have_the_signatures_of_pandas(table, frame, name):
    assert inspect.signature(getattr(table, name)) == inspect.signature(getattr(frame, name))


def test_without_options_the_heading_notes_and_digits_are_kept(table):
    assert table.to_markdown().splitlines() == [
        "**R² table**",
        "",
        "|     |   a_b | note     |",
        "|:----|------:|:---------|",
        r"| x_1 |  1.23 | 5% \& up |",
        r"| y   | 20.00 | \<b>     |",
        "",
        "A note.",
    ]


@pytest.mark.parametrize("name", WRITERS)
def test_a_path_or_buffer_gets_the_same_rendering(table, name, tmp_path):
    write, expected, buffer = getattr(table, name), getattr(fb, name)(table), io.StringIO()
    assert "A note." in expected
    assert write(None) == expected
    assert [write(str(tmp_path / "a")), write(buf=tmp_path / "b"), write(buffer)] == [None] * 3
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() == expected.encode()
    assert buffer.getvalue() == expected


@pytest.mark.parametrize("name", WRITERS)
def test_bad_arguments_are_refused(table, name, tmp_path):
    with pytest.raises(fb.FormulaBenchError, match="folder does not exist"):
        getattr(table, name)(tmp_path / "absent" / "a")
    with pytest.raises(fb.FormulaBenchError, match="not int"):
        getattr(table, name)(3)
    with pytest.raises(TypeError, match="indx"):
        getattr(table, name)(indx=False)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("to_markdown", {"tablefmt": "grid"}),
        ("to_html", {"index": False, "classes": "wide"}),
        ("to_html", {"escape": False}),
        ("to_latex", {"escape": False}),
        ("to_latex", {"escape": True, "caption": "Cars", "columns": ["a_b"]}),
    ],
)
def test_any_other_option_gives_the_output_of_pandas(table, frame, name, options, tmp_path):
    expected = getattr(frame, name)(**options)
    assert getattr(table, name)(**options) == expected
    assert getattr(table, name)(tmp_path / "a", **options) is None
    assert (tmp_path / "a").read_text(encoding="utf-8") == expected


def test_text_is_escaped_unless_the_user_turns_that_off(table):
    escaped = table.to_latex(float_format="%.1f").splitlines()
    assert escaped[2:5] == [r" & a\_b & note \\", r"\midrule", r"x\_1 & 1.2 & 5\% \& up \\"]
    assert r"x_1 & 1.2 & 5% & up \\" in table.to_latex(float_format="%.1f", escape=False)
    assert "<td>&lt;b&gt;</td>" in table.to_html(index=False)


def test_only_the_three_writers_override_public_names_of_pandas():
    assert {name for name in vars(fb.Table) if name[0] != "_" and hasattr(pd.DataFrame, name)} == set(WRITERS)


def test_other_pandas_output_is_unchanged(table, frame):
    assert table.to_csv(lineterminator="\n") == ",a_b,note\nx_1,1.23456789,5% & up\ny,20.0,<b>\n"
    for name in ("to_string", "to_json", "to_dict"):
        assert getattr(table, name)() == getattr(frame, name)()
    assert table.style.set_uuid("t").to_html() == frame.style.set_uuid("t").to_html()


def test_to_excel_writes_the_plain_frame(table, frame, tmp_path):
    pytest.importorskip("openpyxl")
    table.to_excel(tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(pd.read_excel(tmp_path / "t.xlsx", index_col=0), frame)


def test_markdown_with_options_keeps_text_as_text():
    plain = pd.DataFrame({"a_b": [1.5], "label": ["x"]})
    for index in (False, True):
        assert fb.Table(plain).to_markdown(index=index) == plain.to_markdown(index=index)
    lines = fb.Table({"Pr(>|t|)": [0.5], "label": ["<b>"]}).to_markdown(index=False).splitlines()
    assert [cell.strip() for line in lines[::2] for cell in line[1:-1].split(" | ")] == [
        r"Pr(>\|t\|)",
        "label",
        "0.5",
        r"\<b>",
    ]
