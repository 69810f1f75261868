"""The rdata library's parser, taught the types that a workspace with models or functions holds."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from rdata import parser
from rdata.parser._ascii import ParserASCII
from rdata.parser._binary import ParserBinary
from rdata.parser._parser import BYTECODE_SPECIAL_SET, Parser, file_type, format_float_with_scipen
from rdata.parser._xdr import ParserXDR

from formulabench.datasets.delimited import DECOMPRESSORS
from formulabench.rlang.tree import deparse_number

_COMPRESSIONS = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_FORMATS = {b"X\n": ParserXDR, b"B\n": ParserBinary, b"A\n": ParserASCII, b"A\r\n": ParserASCII}
# Types that the library lacks, each with one that is laid out alike. None of them holds data to model.
_STAND_INS = {
    252: parser.RObjectType.MISSINGARG.value,  # the unbound value
    250: parser.RObjectType.BASEENV.value,  # the namespace of base
    248: parser.RObjectType.NAMESPACE.value,  # an attached package
    parser.RObjectType.RAW.value: parser.RObjectType.CHAR.value,
}


class _Parser(Parser):  # type: ignore[misc]
    """Mixed into the library's parser for each format."""

    at_header = False  # the next integer gives an object's type, in its lowest byte

    def parse_R_object(self, references: Any = None, repeats: Any = None, info_int: int | None = None) -> Any:
        self.at_header = info_int is None or parser.RObjectType(info_int) not in BYTECODE_SPECIAL_SET
        if self.at_header:  # an ordinary object, which the library would misread inside compiled code
            return super().parse_R_object(references)
        return super().parse_R_object(references, repeats, info_int)

    def parse_int(self) -> int:
        value, at_header, self.at_header = super().parse_int(), self.at_header, False
        return value & ~255 | _STAND_INS.get(value & 255, value & 255) if at_header else value

    def parse_workspace(self) -> Iterator[tuple[Any, Any]]:
        """Each symbol and its object. The library would recurse once for each, and overflow the stack."""
        references: list[Any] = []
        while self.parse_int() != parser.RObjectType.NILVALUE.value:
            yield self.parse_R_object(references), self.parse_R_object(references)


def _deferred_strings(state: Any) -> tuple[Any, list[Any]]:
    """What `as.character` makes of numbers. The library would write NA as "nan", and 17 digits for R's 15."""
    numbers, scipen = state.value[0].value, state.value[1].value[0]
    info = replace(state.info, type=parser.RObjectType.STR, object=False, attributes=False, tag=False)
    char = replace(info, type=parser.RObjectType.CHAR, gp=parser.CharFlags.ASCII)

    def text(x: Any) -> bytes:
        if numbers.dtype.kind == "i":
            return str(x).encode()
        if not np.isfinite(x):
            return b"NaN" if np.isnan(x) else deparse_number(x).encode()
        return format_float_with_scipen(float(f"{x + 0.0:.15g}"), scipen)

    # Among the NaNs, R's NA is the one with 1954 in its low word.
    absent = np.ma.getmaskarray(numbers) if numbers.dtype.kind == "i" else np.isnan(numbers)
    if numbers.dtype.kind == "f":
        absent &= numbers.view(np.uint64) & 0xFFFFFFFF == 1954
    return info, [parser.RObject(char, None if na else text(x), None) for x, na in zip(numbers, absent, strict=True)]


_ALTREP = {
    **parser.DEFAULT_ALTREP_MAP,
    b"deferred_string": _deferred_strings,
    b"wrap_list": parser.DEFAULT_ALTREP_MAP[b"wrap_real"],
}


def parse(content: bytes) -> tuple[str | None, list[tuple[Any, Any]]]:
    """The file's encoding, and its symbols and objects as the library's trees. An `.rds` file has no symbol."""
    while (kind := file_type(memoryview(content))) and kind.name in _COMPRESSIONS:
        content = DECOMPRESSORS[_COMPRESSIONS[kind.name]](content)
    start = 5 if kind else 0  # a workspace opens with a mark such as "RDX3\n"
    if not (mark := next((mark for mark in _FORMATS if content.startswith(mark, start)), None)):
        raise ValueError("its format is unknown")
    body = memoryview(content)[start + len(mark) :]
    reader = type("Reader", (_Parser, _FORMATS[mark]), {})(body, expand_altrep=True, altrep_constructor_dict=_ALTREP)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        encoding = reader.parse_extra_info(reader.parse_versions()).encoding
        found = list(reader.parse_workspace()) if kind else [(None, reader.parse_R_object())]
    reader.check_complete()
    return encoding, found
