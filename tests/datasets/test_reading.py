import bz2
import gzip
import lzma
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import formulabench as fb

pytestmark = pytest.mark.filterwarnings("error")
FILES = Path(__file__).parent / "files"
CLEAN = """\
site,day,dose,price,ok
None,2024-01-31,1,1234.5,TRUE
Zürich,2024-02-01,2,-0.25,FALSE
far east,2024-03-15,40,,TRUE
"""
EXPECTED = pd.DataFrame(
    {
        "site": ["None", "Zürich", "far east"],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-15"]).as_unit("us"),
        "dose": [1, 2, 40],
        "price": [1234.5, -0.25, np.nan],
        "ok": [True, False, True],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dated(date_format):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: f'"{pd.Timestamp(day[0]):{date_format}}"', CLEAN)


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return fb.read_data(tmp_path / name, **options)

    return read


SAME = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "stated separator": "sep=|\n" + CLEAN.replace(",", "|"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Trial 7, final\n\n" + CLEAN,
    "padded title": "Trial 7,,,,\nRows,3,,,\n,,,,\n" + CLEAN,
    "group names": "Where,,What,,\n" + CLEAN,
    "empty rows": CLEAN.replace("FALSE\n", "FALSE\n\n  \n,,,,\n") + ",,,,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "rows that end in a separator": CLEAN.replace("E\n", "E,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "invisible differences": CLEAN.replace("ü", "u\u0308").replace("far e", "far\xa0e"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "typographic digits": CLEAN.replace("-0.25", "−０.25"),  # noqa: RUF001
    "money": CLEAN.replace("1234", "$1234").replace("-0.25", "-$0.25"),
    "R's row numbers": "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(CLEAN.splitlines())),
    **{f"missing as {na}": CLEAN.replace(",,", f",{na},") for na in ["NA", "n/a", "NaN", ".", "#DIV/0!"]},
    **{f: dated(f) for f in ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]},
    **{f: dated(f) for f in ["%A, %B %d, %Y", "%a %d %b %Y", "%b. %dth, %Y", "%dth of %B %Y"]},
    "zero-width spaces": CLEAN.replace("None", "None\u200b"),
    "two date formats": CLEAN.replace("2024-02-01", "1 Feb 2024 00:00"),
}


@pytest.mark.parametrize("name", SAME)
def test_an_untidy_file_reads_as_the_clean_one(read, name):
    frame = read(SAME[name])
    pd.testing.assert_frame_equal(frame, EXPECTED, check_dtype=False)
    assert [frame[column].dtype.kind for column in ("day", "price", "ok")] == ["M", "f", "b"]


SUBTOTALS = 'g,x\na,"1,200.0"\na,2\na Total,"1,202.0"\nb,5\nb Total,5\nc,6\nc,7\nc Total,13\nGrand Total,"1,220.0"\n'
AMBIGUOUS = [
    ('x\n"1,234"\n"5,678"\n', "Row 2, column 'x': '1,234'", {"decimal": "."}, [1234, 5678]),
    ("x;y\n800;1\n1,234;2\n", "Row 3, column 'x': '1,234'", {"decimal": ","}, [800, 1.234]),
    ("x;y\n800;1\n1.234;2\n", "Row 3, column 'x': '1.234'", {"decimal": ","}, [800, 1234]),
    ("x;y\n" + "8;1\n" * 1200 + "1.000;2\n", "Row 1202", {"decimal": ","}, [8] * 1200 + [1000]),
    ("x\n01/01/2024\n01/02/2024\n", "Row 3", {"dates": "dmy"}, list(pd.to_datetime(["2024-01-01", "2024-02-01"]))),
    ("x\n24/01/31\n", "'24/01/31'", {"dates": "ymd"}, [pd.Timestamp("2024-01-31")]),
    ("x\n1/31/68\n", "century", {"text": "x"}, ["1/31/68"]),
    ("x\n15/03/65\n21/07/99\n", "Row 2", {"since": 1930}, list(pd.to_datetime(["1965-03-15", "1999-07-21"]))),
    ('q,x\n"1,2",1.512\n3,2.250\n', "Row 2, column 'q'", {"text": "q"}, [1.512, 2.25]),
    ('q,x\n"0,1",1.512\n3,2.250\n', "Row 2, column 'x'", {"decimal": ".", "text": "q"}, [1.512, 2.25]),
    ("q;x\n1,2;1.512\n3;2.250\n", "Row 2, column 'x'", {"decimal": ".", "text": "q"}, [1.512, 2.25]),
    ('x,y\n"1,5",1\n3,2\n', "Row 2, column 'x'", {"decimal": ","}, [1.5, 3]),
    ("x\n007\n8\n7\n", "'007' is the same number as '7'", {"text": "x"}, ["007", "8", "7"]),
    ("x\n" + "7\n" * 1200 + "07", "Row 1202", {"numbers": "x"}, [7] * 1201),
    ('"x","y"\n"1.1","1"\n"1.10","2"\n', "'1.10' is the same number", {"text": "x"}, ["1.1", "1.10"]),
    (f"x\n{10**18 + 1}\n{10**18 + 2}\n", "Row 2", {"text": "x"}, [str(10**18 + 1), str(10**18 + 2)]),
    (f"x\n{10**18 + 1}\n{10**18 + 2}\n", "Row 2", {"numbers": "x"}, [10**18 + 1, 10**18 + 2]),
    (f"x\n{10**21 + 1}\n{10**21 + 2}\n", "Row 2", {"text": "x"}, [str(10**21 + 1), str(10**21 + 2)]),
    ("x\nZA\nNA\n", "Row 3, column 'x': 'NA'", {"na": []}, ["ZA", "NA"]),
    ('x\n"low"\n"NA"\n', "Row 3, column 'x': 'NA'", {"na": "NA"}, ["low", np.nan]),
    ("x,y,z,\nA,ND,ND,redo\nB,1,2,\nC,3,4,\n", "Row 1 or 2", {"header": 1, "na": "ND"}, ["A", "B", "C"]),
    ("x,y,,,\n1,2,a,b,c\n3,4,,,\n5,6,,,\n", "Row 1 or 2", {"header": 1}, [1, 3, 5]),
    ("x y\na\tu\nb\tv\n", "Row 1 or 2", {"header": 1}, ["a", "b"]),
    ("x,y\na;u\nb;v\n", "Row 1 or 2", {"header": 1}, ["a", "b"]),
    ("Trial,2024\nx,y\na,u\n", "Row 1 has numbers", {"header": 2}, ["a"]),
    ("Trial 7, final\nx,y,z\na,u,v\n", "Row 2 has 3 fields", {"header": 2}, ["a"]),
    ("x\n2024-01-31\n2024-02-01\nsoon\n", "Row 4", {"text": "x"}, ["2024-01-31", "2024-02-01", "soon"]),
    ("x\nyes\nYes\nno\nyes\n", "Row 3, column 'x': 'Yes'", {"case": "merge"}, ["yes", "yes", "no", "yes"]),
    ("x\nAA\nAa\n", "'Aa'", {"case": "keep"}, ["AA", "Aa"]),
    ("x\n1\n2\n3+\n", "Row 4, column 'x': '3+'", {"text": ["x"]}, ["1", "2", "3+"]),
    ("x,y\n1.5,1\n-,1\n2,1\n", "Row 3", {"na": "-"}, [1.5, np.nan, 2]),
    ("x\n1.5\n(2.5)\n3-\n", "'(2.5)'", {"numbers": "x"}, [1.5, -2.5, -3]),
    ("x\n" + "".join(f"{i}.5 kg\n" for i in range(12)), "'0.5 kg'", {"numbers": "x"}, list(np.arange(12) + 0.5)),
    ("x\n10%\n25%\n", "'10%'", {"numbers": "x"}, [10, 25]),
    ("Exported,today\n\nx,y\n1,2\n3,4\n", "Row 3", {"header": 3}, [1, 3]),
    ("x,y\n1,2\n3,4\nSource: survey,\n", "Row 4", {"skip": [4]}, [1, 3]),
    ("x,y\nkg,cm\n1,2\n3,4\n", "Row 2", {"skip": [2]}, [1, 3]),
    ("g,x\na,1\nb,2\nTotal,3\n", "Row 4", {"totals": "drop"}, [1, 2]),
    ("x,g\n1,a\n2,b\n3,c\n4,d\n5,e\n15,\n", "Row 7", {"totals": "keep"}, [1, 2, 3, 4, 5, 15]),
    (SUBTOTALS, "Rows 4, 6, 9, 10 seem", {"totals": "drop"}, [1200, 2, 5, 6, 7]),
    (
        SUBTOTALS.replace("a Total", "").replace("b Total", "").replace("c Total", ""),
        "Rows 4, 6, 9, 10",
        {"totals": "drop"},
        [1200, 2, 5, 6, 7],
    ),
    ("year,x\n2020,1\n2021,2\nSubtotal,3\n2022,4\n", "Row 4", {"totals": "drop"}, [1, 2, 4]),
    ("g,x\nTotal,7\na,1\nb,2\nc,4\n", "Row 2", {"totals": "drop"}, [1, 2, 4]),
    ("x,y\na,u\nx,y\nb,v\n", "Row 3 repeats the header", {"skip": [3]}, ["a", "b"]),
    ("x\na b\na  b\na b\n", "Row 3", {"case": "merge"}, ["a b"] * 3),
    ("x,y,z\n1,2,3\n4,5\n", "Row 3 has 2 fields", {"skip": [3]}, [1]),
    ("x,y\n1,2,5\n3,4\n", "Row 2 has 3 fields", {"skip": [2]}, [3]),
    ("x,y\n" + "1,2\n" * 1200 + "3\n1,2\n", "Row 1202 has 1 field", {"skip": [1202]}, [1] * 1201),
    ("x,y\n" + "1,2\n" * 1200 + "3,4,5\n", "Row 1202 has 3 fields", {"skip": [1202]}, [1] * 1200),
    ("x,2019\na,1\n", "Row 1 has numbers", {"header": 1}, ["a"]),
    ("1,2\n3,4\n", "Row 1 has numbers", {"header": False}, None),
    ("x\nZürich\n".encode("cp1252"), "Line 2 is not UTF-8", {"encoding": "cp1252"}, ["Zürich"]),
    ("x\nZürich\n".encode("utf-16"), "not UTF-8", {"encoding": "utf-16"}, ["Zürich"]),
]


@pytest.mark.parametrize(("content", "location", "options", "values"), AMBIGUOUS, ids=range(len(AMBIGUOUS)))
def test_an_ambiguity_names_its_cell_and_the_option_that_resolves_it(read, content, location, options, values):
    with pytest.raises(fb.FormulaBenchError, match=re.escape(location)) as caught:
        read(content)
    assert f"{next(iter(options))}=" in str(caught.value)
    frame = read(content, **options)
    if values is None:
        assert frame.to_dict("list") == {"V1": [1, 3], "V2": [2, 4]}
    else:
        pd.testing.assert_series_equal(frame["x"], pd.Series(values, name="x"), check_dtype=False)


@pytest.mark.parametrize(
    "content",
    [
        "g n x\na\tNA\t2.5\nb\t1310\t3\n",
        "g n x\na NA 2.5\nb 1,310 3\n",
        "Field trial of two crops, sown in spring\ng     n x\na 1,250 2.5\nb 1,310 3\n",
        "Trial\n\ng n x\na 1,250 2.5\nb 1,310 3\n",
        "Field trial 7\n\ng\tn\tx\na\t1,250\t2.5\nb\t1,310\t3\n",
    ],
)
def test_spaced_columns(read, content):
    frame = read(content, "data.dat")
    assert (list(frame), frame["x"].tolist(), frame["n"][1]) == (["g", "n", "x"], [2.5, 3], 1310)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x y\n'North East' 1\n'Far West' 7\n", ["North East", "Far West"]),
        ("'x' 'y'\n'St John's Wood' 1\nO'Neil 2\n\"a 'b' c\" 3\n", ["St John's Wood", "O'Neil", "a 'b' c"]),
        ("x y\n'tis 1\n'twas 2\n", ["'tis", "'twas"]),
        ("# x y z\n1 2 3\n2 3 5\n", [1, 2]),
        ("# made by me\n# x y z\n1\t2\t3\n2\t3\t5\n", [1, 2]),
        ("# my data\nx y\n1 2\n2 3\n", [1, 2]),
        ("# x y\n7 1 2\n8 2 3\n", [1, 2]),
    ],
)
def test_quotes_and_comments_between_spaces(read, content, expected):
    assert read(content, "data.txt")["x"].tolist() == expected


def test_a_header_that_is_too_long_is_blamed_and_not_each_row(read):
    content = "sepal length y\n1 2\n3 4\n5 7\n"
    with pytest.raises(fb.FormulaBenchError, match=re.escape("skip=[1], with header=False")):
        read(content, "data.txt")
    assert read(content, "data.txt", skip=[1], header=False)["V2"].tolist() == [2, 4, 7]


@pytest.mark.parametrize("labels", [["4", "6", "8", "rotary"], ["117", "c168", "1083"], ["1.1", "1.10"], ["07", "7"]])
def test_a_column_that_r_quoted_is_text(read, labels):
    rows = "".join(f'"{i}","{label}",{i}.5\n' for i, label in enumerate(labels, 1))
    assert read('"","x","y"\n' + rows)["x"].tolist() == labels


@pytest.mark.parametrize(
    "summaries",
    [
        {"Mean": "mean", "SD": "std"},
        {"N": "count", "Min": "min", "Max": "max", "Mean": "mean"},
        {"Std. Dev.": "std"},
        {"Total": "sum", "Median": "median", "s.e.": "sem"},
    ],
)
@pytest.mark.parametrize("groups", [1, 2])
def test_rows_of_statistics_are_not_data(read, cars, summaries, groups):
    cars = cars[["mpg", "wt"]].rename(index={"Volvo 142E": "Max"} if "Max" not in summaries else {})
    if groups > 1:
        cars, summaries = cars.reset_index(drop=True), {"Mean": "mean", **summaries}
    parts = [cars[:16], cars[16:]] if groups > 1 else [cars]
    blocks = [block for part in parts for block in (part, part.agg([*summaries.values()]).set_axis([*summaries]))]
    content = pd.concat(blocks).round(3).to_csv(index_label="car")
    with pytest.raises(fb.FormulaBenchError, match='totals="drop"'):
        read(content)
    assert read(content, totals="drop")["wt"].tolist() == cars.wt.tolist()


@pytest.mark.parametrize("labels", ["ND TX CA SD", "Ann Bo Min Max", "Y N Y N", "poor average good average"])
def test_a_label_alone_is_not_a_statistic(read, labels):
    assert len(read(pd.DataFrame({"g": labels.split(), "x": [3, 9, 5, 20]}).to_csv(index=False))) == 4


def test_advice_keeps_the_options_that_were_given(read):
    with pytest.raises(fb.FormulaBenchError, match=re.escape("skip=[2, 4]")):
        read("x,y\n1\n2,3\n4\n5,6\n", skip=[2])


def test_a_gap_keeps_its_place_in_a_series(read):
    for content in "x,y\n1,2\nNA,NA\n\n,\n3,4\n", "x,y\n1,a\nNA,NA\n3,b\n", "x\n1\nNA\n3\n", "x\n1\n\n3\n\n":
        np.testing.assert_array_equal(read(content)["x"], [1, np.nan, 3])


def test_r_quotes_the_label_na_and_not_a_missing_value(read):
    frame = read('"","x","y"\n"ZA","ZA",1\n"NA","NA",NA\n"BW",NA,3\n')
    assert frame["x"].dropna().to_dict() == {"ZA": "ZA", "NA": "NA"}
    assert read('"x"\n"ZA"\nNA\n')["x"].isna().tolist() == [False, True]


def test_padded_numbers_are_integers(read):
    pd.testing.assert_frame_equal(read("x,y\n01,1\n12,2\n"), pd.DataFrame({"x": [1, 12], "y": [1, 2]}))


def test_two_digit_years_fall_in_the_hundred_from_since(read):
    assert read("x\n15/03/25\n21/07/99\n21/07/1890\n", since=1920)["x"].dt.year.tolist() == [1925, 1999, 1890]
    assert read("x\n15/03/01\n21/07/99\n")["x"].dt.year.tolist() == [2001, 1999]


def test_one_column_shows_the_decimal_mark_of_another(read):
    assert read("a;b;c\n1.234;2,620;0,5\n").iloc[0].tolist() == [1234, 2.62, 0.5]
    assert read('a,b,c\n"1,234",2.620,0.5\n').iloc[0].tolist() == [1234, 2.62, 0.5]
    assert read("a,b\n2.620,1\n").iloc[0].tolist() == [2.62, 1]


@pytest.mark.parametrize(
    "labels",
    [
        ["None", "N/A", "null", "low"],
        ["0.0cwt", "0.2cwt", "0.4cwt"] * 2,
        ["0-5", "6-11", "12+"],
        ["F", "F"],
        ["1st", "2nd", "3rd", "Crew"],
        [f"A{i}" for i in range(30)],
        [*map(str, range(30)), *(f"PC {i}" for i in range(10))],
    ],
)
def test_labels_stay_labels(read, labels):
    assert read("x,y\n" + "".join(f"{label},1\n" for label in labels))["x"].tolist() == labels


def test_a_label_alone_is_not_a_total(read):
    rng = np.random.default_rng(1)
    for size in [30, 300] * 10:
        labels = rng.choice(["Total knee", "Partial knee", "Hip", ""], size)
        frame = pd.DataFrame({"g": labels, "died": rng.integers(0, 2, size), "visits": rng.poisson(1, size)})
        assert len(read(frame.to_csv(index=False))) == size
    sparse = pd.DataFrame({"note": rng.choice(["", "late"], 20000), "claims": rng.poisson(0.3, 20000)})
    assert len(read(sparse.to_csv(index=False))) == 20000


def test_only_totals_are_dropped(read):
    with pytest.warns(fb.FormulaBenchWarning, match="none was dropped"):
        assert read("x\n1\ninf\n-inf\n", totals="drop")["x"].tolist() == [1, np.inf, -np.inf]


def test_a_cell_may_have_several_lines(read):
    assert read('x,y\n"a\nb" ,1\nc,2\n')["x"].tolist() == ["a\nb", "c"]


def test_a_number_can_mean_missing(read):
    assert read('x,y\n"1,000.5",1\n-999,2\n', na=-999)["x"].isna().tolist() == [False, True]


def test_na_can_be_a_label(read):
    assert read("x\nNA\nEU\n", na=[])["x"].tolist() == ["NA", "EU"]


def test_row_names_become_the_index(read):
    expected = pd.DataFrame({"x": [1, 3], "y": [2.5, 4]}, ["a b", "c"])
    pd.testing.assert_frame_equal(read('"","x","y"\n"a b",1,2.5\n"c",3,4\n'), expected)
    pd.testing.assert_frame_equal(read('"x" "y"\n"a b"  1 2.5 \n "c" 3 4\n', "data.txt"), expected)


def test_odd_headers_lose_no_rows(read):
    assert read("x,,z\n1,,3\n4,b,6\n").columns.tolist() == ["x", "V2", "z"]
    assert read("x,x\n1,2\n").columns.tolist() == ["x", "x"]
    assert read("x,y\n").shape == (0, 2)


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress)])
def test_compressed_files(read, suffix, pack):
    pd.testing.assert_frame_equal(read(pack(EUROPEAN.encode()), f"data.csv.{suffix}"), EXPECTED)
    with pytest.raises(fb.FormulaBenchError, match="Cannot read"):
        read(pack(EUROPEAN.encode())[:-9], f"data.csv.{suffix}")


def test_a_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", CLEAN)
    pd.testing.assert_frame_equal(fb.read_data(tmp_path / "data.zip"), EXPECTED)


def test_excel_finds_its_table(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["by hand"]}).to_excel(book, sheet_name="notes", index=False)
        EXPECTED.to_excel(book, sheet_name="trial", index=False, startrow=2, startcol=1)
        book.sheets["trial"]["A1"] = "Trial 7"
    pd.testing.assert_frame_equal(fb.read_data(path).astype({"day": "datetime64[us]"}), EXPECTED)
    with pd.ExcelWriter(path, mode="a") as book:
        mixed = pd.DataFrame({"x": [1.234, "2,5", "1.000,5"], "y": [1, 2, 3]})
        mixed.to_excel(book, sheet_name="mixed", index=False)
    with pytest.raises(fb.FormulaBenchError, match="2 sheets: trial, mixed. Choose one with table="):  # noqa: RUF043
        fb.read_data(path)
    assert fb.read_data(path, table="mixed")["x"].tolist() == [1.234, 2.5, 1000.5]


@pytest.fixture
def sheet(tmp_path):
    def sheet(rows, merged=(), **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return fb.read_data(tmp_path / "book.xlsx", **options)

    return sheet


def test_a_merged_cell_stands_for_all_that_it_covers(sheet):
    rows = [["Trial"], ["g", "score"], [None, "pre", "post"], ["a", 1, 2], [None, 3, 5], ["b", 7], ["c", 1, 4]]
    found = sheet(rows, ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B6:C6"])
    assert found.to_dict("list") == {"g": ["a", "a", "b", "c"], "pre": [1, 3, 7, 1], "post": [2, 5, 7, 4]}


def test_a_formula_without_its_value_is_refused(sheet):
    rows = [["=TODAY()"], ["x", "y"], [1, 2], [3, "=A4*2"]]
    with pytest.raises(fb.FormulaBenchError, match="Cell B4 has a formula"):
        sheet(rows)
    assert sheet(rows, skip=[4]).to_dict("list") == {"x": [1], "y": [2]}


@pytest.mark.parametrize(
    ("stored", "value"),
    [("><f>A2*2</f><v>2</v>", 2), (' t="str"><f>""</f><v/>', np.nan), ("><f>A2*2</f><v>0</v>", None)],
)
def test_the_stored_value_of_a_formula_is_read_unless_it_is_a_placeholder(sheet, tmp_path, stored, value):
    sheet([["x", "y"], [1, 99]])
    with zipfile.ZipFile(tmp_path / "book.xlsx") as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' t="n"><v>99</v>', stored.encode()))
    if value is None:
        with pytest.raises(fb.FormulaBenchError, match="Cell B2 has a formula"):
            fb.read_data(tmp_path / "new.xlsx")
    else:
        np.testing.assert_equal(fb.read_data(tmp_path / "new.xlsx")["y"][0], value)


@pytest.mark.parametrize("labels", [["007", "07"], ["1.10", "1.1"], ["1E5", "100000"], [7, "07"]])
def test_text_cells_that_spell_one_number_are_not_merged(sheet, labels):
    rows = [["x"], *zip(labels, strict=True)]
    with pytest.raises(fb.FormulaBenchError, match=re.escape("text=['x']")):
        sheet(rows)
    assert sheet(rows, text=["x"])["x"].tolist() == [*map(str, labels)]


def test_a_sheet_keeps_its_gaps(sheet):
    found = sheet([["x", "y"], [1, "a"], ["NA", "NA"], [], [-9, "b"], ["#N/A", "#N/A"], [4, "c"]], na=["NA", -9])
    np.testing.assert_array_equal(found["x"], [1, np.nan, np.nan, np.nan, 4])


def test_a_codebook_is_not_taken_for_the_answers(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"ill": ["yes", "no"] * 3}).to_excel(book, sheet_name="answers", index=False)
        pd.DataFrame({"code": [1, 2, 3], "meaning": [*"abc"]}).to_excel(book, sheet_name="codebook", index=False)
    with pytest.raises(fb.FormulaBenchError, match="answers, codebook"):
        fb.read_data(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("content", "options", "names"),
    [
        (
            "a b\n'Ann Lee' 1\n\"Bo' Ek\" 2\nO'Neil 3 # it's\n'#4 \"x\"' 4",
            "",
            ["Ann Lee", "Bo' Ek", "O'Neil", '#4 "x"'],
        ),
        ("a b\n'x\\'y' 1\n\"p\\\"q\" 2", "", ["x'y", 'p"q']),
        ("a,b\n'x,''y',1\nz,2", ", sep = ','", ["x,'y", "z"]),
        ("a b\n'x' 1\n\"y\" 2", ', quote = "\'"', ["x", '"y"']),
        ("a b\n'x' 1", ", quote = ''", ["'x'"]),
    ],
)
def test_read_table_takes_either_quote(tmp_path, content, options, names):
    (path := tmp_path / "data.txt").write_text(content)
    assert fb.run_r(f"d <- read.table('{path.as_posix()}', header = TRUE{options})")["d"]["a"].tolist() == names


@pytest.mark.parametrize(("name", "write"), [("a.dta", pyreadstat.write_dta), ("a.sav", pyreadstat.write_sav)])
def test_value_labels_become_unordered_levels_in_the_order_of_their_codes(tmp_path, name, write):
    frame = pd.DataFrame({"dose": [2, 1, np.nan], "mood": [1, 3, 5], "note": ["a", "", "b"]})
    write(frame, tmp_path / name, variable_value_labels={"dose": {1: "low", 2: "high"}, "mood": {1: "sad"}})
    with pytest.warns(fb.FormulaBenchWarning, match="mood"):
        found = fb.read_data(tmp_path / name)
    pd.testing.assert_series_equal(
        found["dose"], pd.Series(pd.Categorical(["high", "low", None], ["low", "high"]), name="dose")
    )
    assert found["mood"].tolist() == [1, 3, 5]
    assert found["note"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(("name", "options"), [("trial.rds", {}), ("two.rda", {"table": "trial"})])
def test_r_files_keep_their_levels_dates_and_row_names(name, options):
    expected = pd.DataFrame(
        {
            "dose": pd.Categorical(["high", "low", None], ["low", "high", "unused"]),
            "grade": pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True),
            "n": [1, np.nan, 3],
            "k": [1, 2, 3],
            "ok": pd.array([True, None, False]),
            "note": ["Zürich", None, "NA"],
            "day": pd.to_datetime(["2024-01-31", None, "1960-05-01"]),
            "m.1": [1, 2, 3],
            "m.2": [4, 5, 6],
            "z": [-1.0, 0, 1],
        },
        ["r1", "r2", "r3"],
    )
    found = fb.read_data(FILES / name, **options)
    pd.testing.assert_frame_equal(found.astype({"day": expected["day"].dtype}), expected)


def test_a_path_is_data(tmp_path, cars):
    cars.to_parquet(tmp_path / "cars.parquet")
    cars.to_csv(tmp_path / "cars.csv", sep=";", decimal=",")
    for name in "cars.parquet", "cars.csv":
        pd.testing.assert_series_equal(
            fb.fitted(fb.lm("mpg ~ wt", tmp_path / name)), fb.fitted(fb.lm("mpg ~ wt", cars))
        )


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "a.csv", {}, "empty"),
        ("1,2,3", "a.csv", {}, "header=False"),
        ('x,y\n"a,1\nb,2\n"c",3\n', "a.csv", {}, "Line 2 opens a quote"),
        ("x\n1\0\n", "a.csv", {}, "NUL"),
        (CLEAN, "a.json", {}, "extension '.json' is unknown"),
        (CLEAN, "a.csv", {"text": "sight"}, "Did you mean 'site'"),
        (CLEAN, "a.csv", {"dates": "day"}, "dates must be"),
        (CLEAN, "a.csv", {"skip": 2}, "list of rows"),
        (CLEAN, "a.csv", {"encoding": "lat"}, "encoding 'lat'"),
        *((CLEAN, f"a.{extension}", {}, "damaged") for extension in ["xlsx", "parquet", "dta", "sav", "rds"]),
    ],
)
def test_bad_input(read, content, name, options, message):
    with pytest.raises(fb.FormulaBenchError, match=message):
        read(content, name, **options)


def test_an_absent_file(tmp_path):
    with pytest.raises(fb.FormulaBenchError, match="no such file"):
        fb.read_data(tmp_path / "absent.csv")
