"""CSV and other delimited text. pandas parses the plain numbers, and leaves every other column as text."""

import bz2
import csv
import functools
import gzip
import io
import itertools
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePath

import pandas as pd

from formulabench.datasets import layout
from formulabench.datasets.numerals import decimal_marks
from formulabench.datasets.options import Options
from formulabench.errors import FormulaBenchError

_is_amount = re.compile(r"[-+$€£]*[\d.,]*\d").fullmatch
_QUOTED_FIELD = re.compile(rb""""[^"]*"|(?<!\S)'(.*?)'(?!\S)""")  # between spaces, either quote serves, as in R
_SAMPLE_BYTES = 2**17


def _unzip(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and not PurePath(f.filename).name.startswith(".")]
        if len(files) != 1:
            raise FormulaBenchError(f"It holds {len(files)} files. Unpack the one that you want.")
        return archive.read(files[0])


DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}


def read_delimited(content: bytes, options: Options, spaced: bool) -> layout.Grid:
    """`spaced` allows spaces to separate the columns."""
    content, sep, skip = _separated(_as_utf8(content, options.encoding), options, spaced)
    header, names, sample = _read_top(content, sep, skip, options)
    width, skip = len(names), {*skip, *range(1, header + 1)}
    columns = [*itertools.zip_longest(*sample, fillvalue="")]
    numeric = [cells for name, cells in zip(names, columns, strict=False) if name not in options.text]
    marks = {options.decimal} if options.decimal else decimal_marks(numeric, "." if sep == "," else ".,")
    if sep == "," and marks and not options.decimal:  # a file with these separators seldom has decimal commas
        marks.add(".")
    content, like_na = (content, "") if options.na_given else _mark_quoted_na(content, sep)
    # NA among words is left for `read_column` to judge.
    worded = [not all(map(layout.is_number, {*cells} - {"", *options.na})) for cells in columns]
    gaps = {i: {"", *options.na} - ({"NA"} if any(worded[i : i + 1]) else set()) for i in range(width)}
    parse = functools.partial(
        pd.read_csv,
        sep=sep,
        header=None,
        names=range(width),
        skiprows=[number - 1 for number in skip],
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=gaps,
        # Until one mark is certain, a character that no number has keeps 1.234 as text.
        decimal=min(marks) if len(marks) == 1 else "\a",
        low_memory=False,
    )
    as_text = {i: str for i, name in enumerate(names) if name in options.text}
    try:
        body = parse(io.BytesIO(content), dtype=as_text)
    except pd.errors.ParserError:
        _check_rows(_rows(content, sep, skip), names, sep, options)
        raise
    if len(body) + len(skip) <= content.count(b"\n"):  # some cell has several lines
        _check_quotes(content, sep)
    # pandas pads a short row, which then ends in a missing value. A count of the separators usually rules that out.
    if body[max(i for i, name in enumerate(names) if name)].hasnans:
        unquoted = re.sub(rb'"[^"]*"', b"", content).split(b"\n", header)[-1]
        if options.skip or unquoted.count(sep.encode()) != len(body) * (width - 1):
            _check_rows(_rows(content, sep, skip), names, sep, options)
    # Columns that may hold labels, such as 007 or a long ID, are read again as they were written.
    codes = _codes(content, sep)
    values, numbers = [*map(float, codes)], body.select_dtypes("number")
    if again := [i for i, column in numbers.items() if (column.isin(values) | (column.abs() >= 2**53)).any()]:
        body = parse(io.BytesIO(content), dtype=as_text | dict.fromkeys(again, str))
    body.index = pd.RangeIndex(1, len(body) + len(skip) + 1).difference(list(skip))[: len(body)]
    # A row of NA is a gap in the data, and so is an empty row of a single column. Other empty rows are layout.
    if width > 1 and (empty := body.isna().all(axis="columns")).any():
        body = layout.without_rows(body, empty & ~body.index.isin([n for n, _ in _rows(content, sep, skip)]))
    # Without evidence, "." is the decimal mark, except with semicolons: those locales use "." to group thousands.
    marks = marks or ({".", ","} if sep == ";" else set())
    return layout.Grid(body, names, marks, codes, like_na, _quoted_columns(content, sep, skip, names))


def _separated(content: bytes, options: Options, spaced: bool) -> tuple[bytes, str, set[int]]:
    """The text as pandas can split it, its separator, and the rows to skip."""
    stated = re.match(rb'"?sep=(.)"?\s*?\n', content)  # as Excel reads it
    skip = {*options.skip, *([1] if stated else [])}
    sep = options.sep or (stated[1].decode() if stated else _separator(content, spaced, skip))
    if sep == " ":
        content = re.sub(rb" +\n", b"\n", content.replace(b"\t", b" ") + b"\n")
        content = _QUOTED_FIELD.sub(_double_quoted, content) if b"'" in content else content
    return content, sep, skip


def _read_top(content: bytes, sep: str, skip: set[int], options: Options) -> tuple[int, list[str], list[list[str]]]:
    """The row of the header, a name for every column, and the first rows of data."""
    top = {n: [*map(layout.cleaned, row)] for n, row in itertools.islice(_rows(content, sep, skip), layout.SAMPLE_ROWS)}
    top = _with_header_split(top, sep, options)
    header = layout.find_header(top, options)
    sample = {number: row for number, row in top.items() if number > header}
    names = top[header] if header else [f"V{i + 1}" for i in range(len(next(iter(sample.values()))))]
    # write.table() has no name above its row names. Between commas, that could be a decimal comma instead.
    rows = [*sample.values()]
    longer = all(len(row) == len(names) + 1 for row in rows) and any(row[-1] for row in rows)
    if longer and len({row[0] for row in rows}) == len(rows) and (sep != "," or content.startswith(b'"')):
        names = ["", *names]
    if header and len(rows) > 2 and len({*map(len, rows)}) == 1 and any(names[len(rows[0]) :]):
        raise FormulaBenchError(
            f"Row {header} has {len(names)} names, and the rows below have {len(rows[0])} fields separated by {sep!r}. "
            f"Correct it, or give {options.adding('skip', header)}, with header=False if no other row has the names."
        )
    _check_rows(iter(sample.items()), names, sep, options)
    return header, [*names, *[""] * (max(map(len, rows), default=0) - len(names))], rows


def _with_header_split(top: dict[int, list[str]], sep: str, options: Options) -> dict[int, list[str]]:
    """A header may have spaces where the rows have tabs, or be the last comment, as in NumPy's `# x y z`."""
    comments = [*itertools.takewhile(lambda number: top[number][0].startswith("#"), top)]
    number = options.header or max(comments, default=min(top, default=0))
    row, below = top.get(number, []), top.get(number + 1, [])
    names = " ".join(row).lstrip("#").split() if number in comments else layout.words(row)
    evident = options.header is None and sep in "\t " and layout.has_values(below, options)
    if len(names) == len(below) != len(row) and (options.header or evident):
        return {number: names} | {n: row for n, row in top.items() if n > number}
    return top


def _double_quoted(field: re.Match[bytes]) -> bytes:
    return field[0] if field[1] is None else b'"%b"' % field[1].replace(b"\\'", b"'").replace(b'"', b'""')


def _quoted_columns(content: bytes, sep: str, skip: set[int], names: list[str]) -> list[str]:
    """The columns that are in quotes throughout, in a file that quotes its names and not its numbers."""
    if not content.startswith(b'"'):
        return []
    masked = re.sub(rb'("[^"]*")+', b"Q", content[: content.rfind(b"\n", 0, _SAMPLE_BYTES)])
    columns = [{*cells} - {"", "NA"} for cells in zip(*(row for _, row in _rows(masked, sep, skip)), strict=False)]
    has_numbers = any(all(map(layout.is_number, cells)) for cells in columns if cells)
    return [name for name, cells in zip(names, columns, strict=False) if has_numbers and cells == {"Q"}]


def _mark_quoted_na(content: bytes, sep: str) -> tuple[bytes, str]:
    """R quotes the label NA, and leaves a missing value bare. Also gives `Grid.like_na`, the doubt that remains."""
    edge = b"[\n%b]" % re.escape(sep.encode())
    if b'"NA"' not in content:
        return content, "" if content.startswith(b'"') else layout.COUNTRY_CODE
    if re.search(rb"NA(?<=%bNA)(%b|$)" % (edge, edge), content):
        return content.replace(b'"NA"', f'"{layout.QUOTED_NA}"'.encode()), ""
    return content, ".*"


def _codes(content: bytes, sep: str) -> set[str]:
    """Cells such as 007 and "1.10". Each pattern starts with a fixed character, which makes its search fast."""
    edge = b'[\n "%b]' % re.escape(sep.encode())
    padded = re.findall(rb"0(?<=%b0)\d+(?=%b|$)" % (edge, edge), b"\n" + content)
    return {cell.decode() for cell in {*padded, *re.findall(rb'"(\d+\.\d*0)"', content)}}


def _as_utf8(content: bytes, encoding: str) -> bytes:
    advice = 'Save it as UTF-8, or give its encoding: encoding="cp1252" for Western Windows, "utf-16" for Unicode text.'
    try:
        text = content.decode(encoding)
    except LookupError:
        raise FormulaBenchError(f"The encoding {encoding!r} is unknown. {advice}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FormulaBenchError(f"Line {line} is not {error.encoding.upper()}. {advice}") from None
    if (position := text.find("\0")) >= 0:  # pandas would end the cell there
        raise FormulaBenchError(f"Line {text.count(chr(10), 0, position) + 1} has a NUL character. {advice}")
    text = text.removeprefix("\ufeff").replace("\r\r\n", "\n")  # as Python's csv module may write on Windows
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n").encode()


def _rows(content: bytes, sep: str, skip: set[int]) -> Iterator[tuple[int, list[str]]]:
    """The rows that have anything in them, with their numbers."""
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8"), delimiter=sep, skipinitialspace=True)
    return ((n, row) for n, row in enumerate(reader, 1) if n not in skip and any(map(str.strip, row)))


def _separator(content: bytes, spaced: bool, skip: set[int]) -> str:
    """The separator that gives the most rows the same width. Commas lose ties, since they also occur in numbers."""

    def agreeing(sep: str) -> int:
        widths: Counter[int] = Counter()
        for _, row in itertools.islice(_rows(content[:_SAMPLE_BYTES], sep, skip), 100):
            # Spaces are common inside cells, so they count half beside another separator.
            rival = sep == " " and any(re.search("[\t;|,]", cell) and not _is_amount(cell) for cell in row)
            widths[len(row) - (sep == " " and not row[-1])] += 1 if rival else 2
        return max((count for width, count in widths.items() if width > 1), default=0)

    counts = {sep: agreeing(sep) for sep in ("\t;| ," if spaced else "\t;|,")}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ","


def _check_rows(rows: Iterator[tuple[int, list[str]]], names: list[str], sep: str, options: Options) -> None:
    """Refuse a row of the wrong width: a missing or extra separator shifts its later cells into the wrong columns."""
    named = max(i for i, name in enumerate(names, 1) if name)
    for place, (number, row) in enumerate(rows):
        if len(row) < named or any(row[len(names) :]):
            advice = f"Correct it, or leave it out with {options.adding('skip', number)}."
            if place < 3 and not layout.has_values(row, options):
                advice += f" If it holds the names, give header={number}."
            if others := [mark for mark in "\t;|, " if mark != sep and mark in "".join([*row, *names])]:
                advice += f" If the separator is wrong, give sep={others[0]!r}."
            fields = f"{len(row)} field{'s' * (len(row) > 1)} separated by {sep!r}"
            raise FormulaBenchError(f"Row {number} has {fields}, and the header has {named}. {advice}")


def _check_quotes(content: bytes, sep: str) -> None:
    """Refuse an unclosed quote, which would absorb the rows below it up to the next quote."""
    text = re.sub(f'" +(?={re.escape(sep)}|$)', '"', content.decode(), flags=re.MULTILINE)
    reader, line = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True, strict=True), 1
    try:
        for _ in reader:
            line = reader.line_num + 1
    except csv.Error:
        raise FormulaBenchError(f"Line {line} opens a quote that does not end with its field. Correct it.") from None
