import pytest

from tests.diagnostics.cases import CASES


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]
