import numpy as np
import pytest

import formulabench as fb
from tests.checks import assert_close

DRAWS = {
    "runif(700)": lambda: fb.runif(700),
    "runif(4, c(0, 2), 2)": lambda: fb.runif(4, [0, 2], 2),
    "rnorm(6, 1:3, c(2, 0))": lambda: fb.rnorm(6, [1, 2, 3], [2, 0]),
    "sample(1)": lambda: fb.sample(1),
    "sample(17)": lambda: fb.sample(17),
    "sample(70000)": lambda: fb.sample(70000),
    "sample(32768, 9, TRUE)": lambda: fb.sample(32768, 9, True),
    "sample(32769, 9, TRUE)": lambda: fb.sample(32769, 9, True),
    "sample(2e7, 20000)": lambda: fb.sample(20_000_000, 20000),
    "sample(2^31 - 1, 3)": lambda: fb.sample(2**31 - 1, 3),
    "sample(c(5, 7, 9), 2)": lambda: fb.sample([5, 7, 9], 2),
    "sample(2, 9, TRUE, c(.5, .5))": lambda: fb.sample(2, 9, True, [0.5, 0.5]),
    "sample(7, 30, TRUE, c(1, 3, 1, 0, 3, 2, 1))": lambda: fb.sample(7, 30, True, [1, 3, 1, 0, 3, 2, 1]),
    "sample(200, 9, TRUE, rep(1:2, 100))": lambda: fb.sample(200, 9, True, [1, 2] * 100),
    "sample(300, 50, FALSE, rep(1:3, 100))": lambda: fb.sample(300, 50, False, [1, 2, 3] * 100),
}


@pytest.mark.parametrize(("seed", "kind"), [(-7, "Rejection"), (2024, "Rounding")])
@pytest.mark.parametrize("code", DRAWS)
def test_draws_are_rs_and_leave_the_stream_where_r_does(r, code, seed, kind):
    fb.set_seed(seed, kind)
    ours = [*DRAWS[code]()[-9:], *fb.runif(1)]
    assert_close(ours, r(f"set.seed({seed}, sample.kind='{kind}'); c(tail({code}, 9), runif(1))"), 1e-13)


def test_numpys_global_state_is_untouched():
    before = np.random.get_state()[1].copy()
    fb.set_seed(1)
    fb.rnorm(3)
    assert (np.random.get_state()[1] == before).all()


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda: fb.sample(3, 4), "replace=True"),
        (lambda: fb.sample(3, 2, prob=[1, 0, 0]), "Too few"),
        (lambda: fb.sample(3, 2, prob=[1, 1]), "one weight"),
        (lambda: fb.sample(201, 2, True, np.ones(201)), "up to 200"),
        (lambda: fb.runif(10**10), "50,000,000"),
        (lambda: fb.rnorm(2, sd=-1), "negative"),
        (lambda: fb.set_seed("a"), "whole number"),
        (lambda: fb.set_seed(1, "Runding"), "Rounding"),
    ],
)
def test_refusals(draw, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        draw()


@pytest.mark.parametrize(("count", "size"), [(5, 0), (2, 2), (100, 100), (40_000, 25_000), (200_000, 200_000)])
def test_every_value_of_a_shuffle_is_rs(r, count, size):
    fb.set_seed(5)
    checksum = (fb.sample(count, size) * np.arange(1, size + 1) % 10007).sum()
    assert_close(
        checksum,
        r(f"set.seed(5, sample.kind='Rejection'); sum((sample({count}, {size}) * (seq_len({size}) + 0)) %% 10007)"),
        0,
    )
