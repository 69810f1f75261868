"""Random expressions print here as in live R: indexing, replacement, recycling, NA, coercion and printing.

`DIFFERENTIAL_CASES=20000` runs a long round.
"""

import json
import os
import random
import re

import pytest

import formulabench as fb

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 600))
ATOMS = {
    "logical": ["TRUE", "FALSE", "NA"],
    "integer": ["0L", "1L", "2L", "-3L", "40L", "100000L", "NA_integer_"],
    "double": ["0", "1", "2.5", "-0.125", "1e5", "1e-5", "123456.789", "1/3", "NA_real_", "Inf"],
    "character": ['"a"', '"b"', '"B c"', '"1"', '"2.5"', '"TRUE"', '""', "NA_character_"],
}
# What stops here on purpose, and is a warning or NA in R: see docs/pasted-r.md.
DELIBERATE = re.compile("Lengths differ|have an order|has no level")
IN_R = """lapply(c({}), function(code) tryCatch(
  capture.output(print(eval(parse(text = code), new.env()))), error = function(e) "error"))"""


def as_levels(code):
    """Here 100000L and 1e5 name one level."""
    return code.replace("100000L", "100001L").replace("1e5", "2.5e5")


class Writer(random.Random):
    def plain(self, kind=None, count=None):
        kind, count = kind or self.choice(list(ATOMS)), count or self.choice([1, 1, 2, 2, 4, 4, 8])
        named = self.random() < 0.25
        return f"c({', '.join(f'{name} = ' * named + self.choice(ATOMS[kind]) for name in 'abcdefgh'[:count])})"

    def one(self, words):
        return self.choice(words.split())

    def number(self, depth):
        if not depth:
            return self.plain(self.one("logical integer double double"))
        x, y, other = self.number(depth - 1), self.number(self.randrange(depth)), self.vector(depth - 1)
        return self.choice(
            [
                f"({x} {self.one('+ - / < == >= & |')} {y})",
                f"({x} {self.one('* %% %/% ^')} {self.one('2L 3 -1')})",
                f"({self.one('- ! abs cumsum sum round rev sort floor diff')}({x}))",
                f"{self.one('is.na length duplicated as.numeric as.logical')}({other})",
                f"{self.one('max min range sum any all')}({x} > 1, TRUE, na.rm = {self.one('T F')})",
                f"{x}[{self.index()}]",
                f"({other} {self.one('== != %in%')} {self.plain()})",
                f"{self.one('pmin pmax c')}({x}, {y})",
            ]
        )

    def index(self):
        return self.one(
            '1 2 0 -1 c(2,1) c(1,NA) 9 -(1:2) TRUE c(TRUE,FALSE) NA "a" 1.9 c("b","z") c(-1,1) c(0,2) c(1,1) '
            "integer(0) c(FALSE,NA) -9"
        )

    def vector(self, depth):
        if not depth:
            return self.plain()
        x, y = self.vector(depth - 1), self.vector(self.randrange(depth))
        return self.choice(
            [
                self.number(depth),
                f"{x}[{self.index()}]",
                f"c({x}, {self.choice(['', 'k = '])}{y})",
                f"local({{x <- {x}; x[{self.index()}] <- {self.plain(count=self.choice([1, 1, 2]))}; x}})",
                f"{self.choice(['as.character', 'as.integer', 'rev', 'unique', 'sort', 'unname', 'order'])}({x})",
                f"{self.choice(['rep', 'head', 'tail'])}({x}, {self.choice('123')})",
                f"ifelse({self.plain('logical', 4)}, {self.plain()}, {self.plain()})",
                f"{self.choice(['paste', 'match', 'union', 'setdiff'])}({x}, {y})",
            ]
        )

    def matrix(self):
        names = self.choice(["NULL", 'list(c("a", "b"), NULL)', 'list(c("a", "b"), c("a", "b", "c", "d"))'])
        return f"matrix({self.plain(count=8)}, 2, byrow = {self.choice('TF')}, dimnames = {names})"

    def frame(self):
        columns = [f"unname({self.plain(count=4)})" for _ in range(3)]
        return f"data.frame(a = {columns[0]}, b = {columns[1]}, c = factor({as_levels(columns[2])}))"

    def entries(self):
        return f"list(a = {self.vector(1)}, {self.plain()}, b = list(z = {self.plain()}, {self.plain()}))"

    def expression(self):
        x, i, j = self.vector(self.randrange(4)), *(self.choice(["", self.index(), self.index()]) for _ in "ij")
        rows = self.choice(["", "2", "-1", "c(3, 1)", "c(TRUE, FALSE)", "c(2, 2)"])
        columns, one = self.choice(["", "1", '"b"', "-3", "1:2"]), self.plain(count=1)
        entry = self.one('1 5 "b"')
        return self.choice(
            [
                *[x] * 6,
                f"{self.choice(['class', 'typeof', 'names', 'as.list', 'format', 'which.max'])}({x})",
                f"{self.choice(['factor', 'table'])}({as_levels(x)})",
                f"{x}[[{self.choice(['1', '2', '9', repr('b')])}]]",
                f"{self.matrix()}[{i}, {j}{self.choice(['', ', drop = FALSE'])}]",
                f"local({{m <- {self.matrix()}; m[{i}, {j}] <- {one}; m}})",
                f"{self.one('cbind rbind')}({self.plain(count=2)}, k = {self.choice([one, self.plain(count=4)])})",
                f"{self.choice(['t', 'is.na', 'c', 'as.data.frame'])}({self.matrix()})",
                f"{self.frame()}[{rows}, {columns}]",
                f"local({{d <- {self.frame()}; d[{rows}, {self.choice(['1', '1:2', repr('n')])}] <- {one}; d}})",
                f"{self.entries()}[{self.index()}]",
                f"unlist({self.entries()})",
                f"local({{l <- {self.entries()}; l[[{entry}]] <- {self.choice([x, 'NULL'])}; l}})",
            ]
        )


def here(code, capsys):
    try:
        fb.run_r(f"print({code})")
    except fb.FormulaBenchError as error:
        capsys.readouterr()
        return None if DELIBERATE.search(error.message) else ["error"]
    return [line.rstrip() for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("seed", range(CASES // 200))
def test_random_expressions_print_as_in_r(live_r, capsys, seed):
    writer = Writer(seed)
    codes = [writer.expression() for _ in range(200)]
    theirs = live_r(f"unname({IN_R.format(', '.join(map(json.dumps, codes)))})")
    pairs = [
        (code, here(code, capsys), [line.rstrip() for line in lines]) for code, lines in zip(codes, theirs, strict=True)
    ]
    compared = [pair for pair in pairs if pair[1] is not None]
    assert [pair for pair in compared if pair[1] != pair[2]] == []
    assert sum(ours != ["error"] for _, ours, _ in compared) > 130
