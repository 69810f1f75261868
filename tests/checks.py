"""Assertions against R's answers."""

import numpy as np
import pandas as pd


def assert_close(ours, theirs, tolerance=1e-8):
    """The same numbers and, where R has them, the same labels. Our tables may have further columns."""
    if isinstance(theirs, pd.DataFrame) and isinstance(ours, pd.DataFrame) and isinstance(theirs.columns[0], str):
        ours = ours[list(theirs.columns)]
    if isinstance(ours, pd.Series | pd.DataFrame) and isinstance(theirs, pd.Series | pd.DataFrame):
        labels = [str(label) for label in theirs.index]
        if not all(label.isdigit() for label in labels):  # R counts rows from 1
            assert [str(label) for label in ours.index] == labels
    actual, expected = (np.atleast_1d(np.asarray(x, float)) for x in (ours, theirs))
    assert actual.shape == expected.shape
    # A numerical zero is judged beside the largest value of its column.
    largest = np.abs(np.where(np.isfinite(expected), expected, 0)).max(axis=0, initial=0)
    close = np.isclose(actual, expected, rtol=tolerance, atol=1e-4 * tolerance * largest, equal_nan=True)
    assert close.all(), f"{actual[~close][:5]} differ from {expected[~close][:5]}"


def assert_prints(ours, lines):
    """R's lines appear in order, apart from its echo of the call and from spacing."""
    if "Call:" in lines:
        lines = lines[lines.index("", lines.index("Call:")) :]
    shown = iter(" ".join(line.split()) for line in str(ours).splitlines())
    for line in filter(None, (" ".join(line.split()) for line in lines)):
        assert line in shown, f"missing: {line}\n{ours}"
