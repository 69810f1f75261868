import pytest

import formulabench as fb


@pytest.fixture
def wb(cars):
    bench = fb.Workbench(cars[:24], validation=cars[24:])
    bench.register({"line": "mpg ~ hp", "log": "log(mpg) ~ log(hp) + wt", "groups": "mpg ~ hp * factor(cyl)"})
    return bench
