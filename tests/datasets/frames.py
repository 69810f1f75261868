"""Random frames, and the check that a file of one gives the frame's own fits."""

import numpy as np
import pandas as pd

import formulabench as fb

WORDS = [
    ["low", "medium", "high"],
    ["None", "null", "N/A", "some"],
    ["ZA", "NA", "BW"],
    ["Zürich", "St. John's", "far east", 'the "old" town'],
    ["a, b", "a; b", "c"],
]
CODES = [
    ["1", "2", "10"],
    ["007", "07", "7", "70"],
    ["02134", "10001", "00501"],
    ["1234567890123456781", "1234567890123456782", "1234567890123456783"],
    ["1,2", "2,3", "1", "1,3"],
]
# A text file cannot say that `code` is a factor, so the formula does.
MODELS = {
    "y ~ x + count + word + group + factor(code) + flag + as.numeric(day)": "gaussian",
    "event ~ x": "binomial",
}


def random_frame(seed):
    """Numbers, labels, labels that look like numbers, categoricals, truth values and dates, with gaps in some."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(50, 80))

    def one_of(choices):
        return choices[rng.integers(len(choices))]

    def labels(levels):
        return rng.permutation(np.resize(np.array(levels, object), size))

    x = rng.normal(size=size)
    first, days = one_of([("2024-01-01", 12), ("2023-06-01", 500), ("1931-01-01", 25_000)])
    frame = pd.DataFrame(
        {
            "y": (5 + x + rng.normal(size=size)).round(3),
            "x": (x * one_of([1, 1000])).round(one_of([1, 3])),
            "count": rng.integers(0, one_of([10, 5000]), size),
            "word": labels(one_of(WORDS)),
            "code": labels(one_of(CODES)),
            "group": pd.Categorical(labels(["b", "c", "a"]), ["c", "a", "b"]),
            "event": pd.Categorical((x + 2 * rng.normal(size=size) > 0).astype(int)),
            "flag": rng.random(size) < 0.5,
            "day": pd.Timestamp(first) + pd.to_timedelta(rng.integers(0, days, size), "D"),
        }
    )
    for name in "y", "x", "word", "code", "group", "day":
        frame[name] = frame[name].mask(rng.random(size) < one_of([0, 0.05]))
    return frame[rng.permutation(frame.columns)]


def assert_same_fits(data, frame, *, levels=True):
    """`data` is a frame or a path, with its rows in any order. `levels`: the format keeps the order of levels."""
    for formula, family in MODELS.items():
        found, expected = (fb.glm(formula, source, family=family) for source in (data, frame))
        assert fb.nobs(found) == fb.nobs(expected)
        np.testing.assert_allclose(fb.deviance(found), fb.deviance(expected), rtol=1e-7)
        found, expected = fb.coef(found), fb.coef(expected)
        assert len(found) == len(expected)
        free = expected.index if levels else expected.index[~expected.index.str.contains("Intercept|group|code")]
        np.testing.assert_allclose(found[free], expected[free], rtol=1e-6)
