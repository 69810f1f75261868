import io
import sys

import pytest

import formulabench as fb
from formulabench import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def shown(monkeypatch, stream, delay, work=lambda: list(progress.tracked(range(3), "Searching"))):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", delay)
    work()
    return stream.getvalue()


@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_long_work_shows_a_bar_and_quick_work_none(monkeypatch, stream):
    assert "Searching" in shown(monkeypatch, stream(), 0)
    assert shown(monkeypatch, stream(), 3600) == ""


def test_searches_count_their_models(monkeypatch, cars):
    full = fb.glm("carb ~ wt + hp", cars, "poisson")
    assert "step: 2model" in shown(monkeypatch, Terminal(), 0, lambda: fb.step(full, trace=False))
    assert "4/4" in shown(monkeypatch, Terminal(), 0, lambda: fb.dredge(full))


def test_a_pipe_never_gets_a_bar(monkeypatch):
    assert shown(monkeypatch, io.StringIO(), 0) == ""


def test_only_the_outer_work_has_a_bar(monkeypatch):
    def work():
        for _ in progress.tracked(range(2), "Outer"):
            assert list(progress.tracked(range(2), "Inner")) == [0, 1]

    text = shown(monkeypatch, Terminal(), 0, work)
    assert "Outer" in text and "Inner" not in text


def test_an_interruption_frees_the_bar(monkeypatch):
    def work():
        with pytest.raises(KeyboardInterrupt), progress.progress("First"):
            raise KeyboardInterrupt
        list(progress.tracked(range(2), "Second"))

    assert "Second" in shown(monkeypatch, Terminal(), 0, work)
