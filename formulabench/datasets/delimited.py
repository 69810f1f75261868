"""CSV and other delimited text. pandas parses the plain numbers, and leaves every other column as text."""

import bz2
import csv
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

from formulabench.datasets.layout import SAMPLE_ROWS, cleaned, find_header
from formulabench.datasets.numerals import decimal_marks_in
from formulabench.datasets.options import Options
from formulabench.errors import FormulaBenchError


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


def read_delimited(content: bytes, options: Options, spaced: bool) -> tuple[pd.DataFrame, list[str], set[str]]:
    """The body, the names of its columns, and the decimal marks that it may have. `spaced` allows space separators."""
    content = _as_utf8(content, options.encoding)
    stated = re.match(rb'"?sep=(.)"?\s*?\n', content)  # as Excel reads it
    skip = {*options.skip, *([1] if stated else [])}
    sep = options.sep or (stated[1].decode() if stated else _separator(content, spaced))
    if sep == " ":
        content = re.sub(rb" +\n", b"\n", content.replace(b"\t", b" ") + b"\n")
    top = {n: [*map(cleaned, row)] for n, row in itertools.islice(_rows(content, sep, skip), SAMPLE_ROWS)}
    header = find_header(top, options)
    sample = {number: row for number, row in top.items() if number > header}
    names = top[header] if header else [f"V{i + 1}" for i in range(len(next(iter(sample.values()))))]
    # write.table() has no name above its row names. Between commas, that could be a decimal comma instead.
    longer = all(len(row) == len(names) + 1 for row in sample.values()) and any(row[-1] for row in sample.values())
    if longer and (sep != "," or content.startswith(b'"')):
        names = ["", *names]
    _check_rows(iter(sample.items()), names, sep)

    width = max([len(names), *map(len, sample.values())])
    names = [*names, *[""] * (width - len(names))]
    columns = itertools.zip_longest(*sample.values(), fillvalue="")
    shown = [decimal_marks_in(cells) for name, cells in zip(names, columns, strict=False) if name not in options.text]
    marks = {options.decimal} if options.decimal else set().union(*shown)
    skip.update(range(1, header + 1))
    try:
        body = pd.read_csv(
            io.BytesIO(content),
            sep=sep,
            header=None,
            names=range(width),
            skiprows=[number - 1 for number in skip],
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=["", *options.na],
            dtype={i: "str" for i, name in enumerate(names) if name in options.text},
            # Until one mark is certain, a character that no number has keeps 1.234 as text.
            decimal=min(marks) if len(marks) == 1 else "\a",
            low_memory=False,
        )
    except pd.errors.ParserError:
        _check_rows(_rows(content, sep, skip), names, sep)
        raise
    if len(body) + len(skip) <= content.count(b"\n"):  # some cell has several lines
        _check_quotes(content, sep)
    # pandas pads a short row, which then ends in a missing value. A count of the separators usually rules that out.
    if body[max(i for i, name in enumerate(names) if name)].hasnans:
        unquoted = re.sub(rb'"[^"]*"', b"", content).split(b"\n", header)[-1]
        if options.skip or unquoted.count(sep.encode()) != len(body) * (width - 1):
            _check_rows(_rows(content, sep, skip), names, sep)
    body.index = pd.RangeIndex(1, len(body) + len(skip) + 1).difference(list(skip))[: len(body)]
    # Without evidence, "." is the decimal mark, except with semicolons: those locales use "." to group thousands.
    return body, names, marks or ({".", ","} if sep == ";" else set())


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
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\n").encode()


def _rows(content: bytes, sep: str, skip: set[int]) -> Iterator[tuple[int, list[str]]]:
    """The rows that have anything in them, with their numbers."""
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8"), delimiter=sep, skipinitialspace=True)
    return ((n, row) for n, row in enumerate(reader, 1) if n not in skip and any(map(str.strip, row)))


def _separator(content: bytes, spaced: bool) -> str:
    """The separator that gives the most rows the same width. Commas lose ties, since they also occur in numbers."""

    def agreeing(sep: str) -> int:
        widths = Counter(len(row) for _, row in itertools.islice(_rows(content[: 1 << 17], sep, set()), 100))
        return max((count for width, count in widths.items() if width > 1), default=0)

    counts: dict[str, float] = {sep: agreeing(sep) for sep in "\t;|,"}
    counts[" "] = agreeing(" ") / 2 if spaced else 0  # halved, since spaces are common inside cells
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ","


def _check_rows(rows: Iterator[tuple[int, list[str]]], names: list[str], sep: str) -> None:
    """Refuse a row of the wrong width: a missing or extra separator shifts its later cells into the wrong columns."""
    named = max(i for i, name in enumerate(names, 1) if name)
    for number, row in rows:
        if len(row) < named or any(row[len(names) :]):
            raise FormulaBenchError(
                f"Row {number} has {len(row)} field{'s' * (len(row) > 1)} separated by {sep!r}, and the header has "
                f"{named}. Correct it, leave it out with skip=[{number}], or give the right sep= or header=."
            )


def _check_quotes(content: bytes, sep: str) -> None:
    """Refuse an unclosed quote, which would absorb the rows below it up to the next quote."""
    text = re.sub(f'" +(?={re.escape(sep)}|$)', '"', content.decode(), flags=re.MULTILINE)
    reader, line = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True, strict=True), 1
    try:
        for _ in reader:
            line = reader.line_num + 1
    except csv.Error:
        raise FormulaBenchError(f"Line {line} opens a quote that does not end with its field. Correct it.") from None
