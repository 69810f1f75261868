import numpy as np

import formulabench as fb
from tests.checks import assert_close

TIED = """set.seed(1); found <- unlist(lapply(1:30, function(i) {
    x <- sample(20, 25 + i, TRUE); head(loess(rnorm(length(x)) ~ x, span = 0.6)$fitted, 4) })); unname(found)"""


def test_tied_values_fall_into_rs_cells(r):
    assert_close(np.asarray(fb.run_r(TIED)["found"]), r(TIED), 1e-6)
