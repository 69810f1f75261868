import pytest

import formulabench as fb
from tests.checks import assert_close


@pytest.mark.filterwarnings("ignore:The model has no intercept")
def test_inflation_agrees_with_r(r, case):
    if (fit := case.fit()).coefficients.hasnans:
        with pytest.raises(fb.FormulaBenchError, match="aliased"):
            fb.vif(fit)
    else:
        assert_close(fb.vif(fit), r(f"{case.r}; car::vif(m)"), case.tolerance)
