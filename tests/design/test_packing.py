import pickle
import sys

import numpy as np
import pandas as pd
import pytest

from formulabench.design.packing import Packed
from formulabench.design.source import Dataset
from formulabench.rlang import values
from formulabench.rlang.parser import parse
from formulabench.rlang.tree import Name

COLUMNS = {
    "flag": [0.0, 1, 1, 0],
    "zero": [-0.0, 0, 1, 2],
    "gaps": [1, np.nan, np.inf, 3],
    "tenths": [0.1, 0.2, 0.3, 1e300],
    "whole": [1, -200, 70000, 2**53],
    "single": np.float32([0.1, 1, 2, 3]),
    "nullable": pd.array([1, None, 3, 4], "Int64"),
    "truth": [True, False, True, True],
    "text": ["b", None, "A", "10"],
    "ordered": pd.Categorical(["lo", "hi", "lo", "hi"], ["lo", "mid", "hi"], ordered=True),
    "day": pd.date_range("2020-01-01", periods=4),
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3], []])
def test_a_column_comes_back_from_disk_as_it_was(name, order):
    rows = pd.DataFrame(COLUMNS).iloc[: len(order)]
    packed = Packed(Dataset(rows), COLUMNS, [Name("ordered")] if order != sorted(order) else [])
    ours, theirs = (
        d.value(Name(name)) for d in (pickle.loads(pickle.dumps(packed)).unpack(), Dataset(rows.iloc[order]))
    )
    assert type(ours) is type(theirs)
    if isinstance(ours, values.Factor):
        assert (ours.levels, ours.ordered, ours.text) == (theirs.levels, theirs.ordered, theirs.text)
        assert ours.codes.tolist() == theirs.codes.tolist()
    else:
        assert ours.values.tobytes() == theirs.values.tobytes()


def test_a_named_index_follows_its_rows():
    rows = pd.DataFrame({"f": ["b", "a", "b"]}, pd.Index([10, 20, 30], name="t"))
    assert Packed(Dataset(rows), {"f", "t"}, [Name("f")]).unpack().value(Name("t")).values.tolist() == [20, 10, 30]


def test_flags_and_text_take_a_byte_a_row_and_expressions_only_spare_room():
    rng, n = np.random.default_rng(0), 100_000
    rows = pd.DataFrame({"y": rng.integers(2, size=n) * 1.0, "f": rng.choice(["one", "two"], n), "unused": 0.1})
    packed = Packed(Dataset(rows), {"y", "f"}, [Name("f")])
    assert sys.getsizeof(packed) == pytest.approx(2 * n, rel=0.02)
    packed.compute([first := parse("exp(y)"), parse("y / 3")], 11 * n)
    assert sys.getsizeof(packed) == pytest.approx(10 * n, rel=0.02)
    assert packed.unpack().evaluate(first) is packed.computed[first]
