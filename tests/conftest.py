"""R's answers for the tests.

`r(code)` gives the answer recorded in `recorded/`, so the tests need no R. To record the answers of some test files
again from real R, run them with `--record` (and without `-k` or `-n`, since each file's record is rewritten).
"""

import json
import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import formulabench as fb
from tests.r_session import RSCRIPT, RSession, decode

matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["COLUMNS"] = "200"  # the width at which R's printouts were recorded
HERE = Path(__file__).parent


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="ask real R, and record its answers")


@pytest.fixture(scope="session")
def live_r():
    if not RSCRIPT:
        pytest.skip("R is not installed")
    session = RSession()
    yield session
    session.close()


@pytest.fixture(scope="module")
def r(request):
    path = (
        HERE
        / "recorded"
        / (".".join(request.path.relative_to(HERE).with_suffix("").parts).replace("test_", "") + ".json")
    )
    if not request.config.getoption("--record"):
        answers = json.loads(path.read_text(encoding="utf-8"))
        yield lambda code: decode(answers[code])
        return
    session, answers = request.getfixturevalue("live_r"), {}
    yield lambda code: decode(answers.setdefault(code, session.ask(code)))
    lines = (f"{json.dumps(code)}: {json.dumps(answers[code], separators=(',', ':'))}" for code in sorted(answers))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


@pytest.fixture
def cars():
    return fb.data("mtcars")
