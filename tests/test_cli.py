import io
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import formulabench as fb
from formulabench.cli import main

MODELS = '-m "a: mpg ~ wt" -m "b: mpg ~ wt + wt:hp"'


@pytest.fixture
def shell(cars, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cars.to_csv("cars.csv")

    def shell(line, status=0):
        assert main(shlex.split(line)) == status
        return capsys.readouterr()

    return shell


@pytest.fixture
def wb(cars):
    wb = fb.Workbench(cars)
    wb.register({"a": "mpg ~ wt", "b": "mpg ~ wt + wt:hp"})
    return wb


def table(output):
    return pd.read_csv(io.StringIO(output.out), index_col=0)


def test_demo(shell):
    out = shell("demo").out
    assert "AIC picks count3, and BIC picks count3" in out
    assert "AIC picks wide4, and BIC picks wide2" in out
    assert Path("formulabench_demo.png").read_bytes().startswith(b"\x89PNG")


def test_compare_prints_the_scorecard_and_writes_its_files(shell, wb):
    assert shell(f"compare cars.csv {MODELS} --cv 4 --report r.html --plot p.pdf").out == f"{wb.compare(cv=4)}\n"
    assert "wt:hp" in Path("r.html").read_text(encoding="utf-8")
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")


def test_compare_takes_validation_rows_formats_and_other_tables(shell, wb, cars):
    expected = wb.compare(validation=cars)["validation_RMSE"].tolist()
    found = table(shell(f"compare cars.csv {MODELS} --validation cars.csv --format csv"))
    assert found["validation_RMSE"].tolist() == pytest.approx(expected)
    assert shell(f"compare cars.csv {MODELS} --show anova --format latex").out.strip() == wb.anova().to_latex().strip()


def test_a_colon_in_a_formula_is_not_a_name(shell):
    assert table(shell('compare cars.csv "mpg ~ wt:hp" "both: mpg ~ wt" --format csv')).index.tolist() == ["m1", "both"]


def test_summary(shell, cars):
    fit = fb.glm("fast ~ wt", cars.assign(fast=cars["qsec"] < 18), family="binomial", subset="hp > 60", weights="gear")
    line = (
        "summary cars.csv --assign 'fast = qsec < 18' --family binomial 'fast ~ wt' --subset 'hp > 60' --weights gear"
    )
    assert shell(line).out == f"{fit.summary()}\n"


def test_step(shell):
    assert "Step:  AIC=63.84" in shell('step cars.csv "mpg ~ 1" --scope "~ wt + hp"').out
    found = table(shell('step cars.csv -m "mpg ~ wt + hp + drat + qsec" --k 4 --format csv'))
    assert found.index.tolist() == ["(Intercept)", "wt", "qsec"]


def test_run(shell):
    Path("a.R").write_text("m <- lm(mpg ~ wt, d)\nsetwd('x')\nround(AIC(m), 2)\ncoefplot(m)\n")
    assert "setwd" in shell("run a.R --data d=cars.csv", status=1).err
    assert "166.03" in shell("run a.R --data d=cars.csv --skip --plots figures").out
    assert Path("figures/plot1.png").exists()


def test_a_doubt_about_the_file_names_the_flag(shell):
    Path("a.csv").write_text("y;x\n1,000;1\n3,000;2\n5,000;3\n9,000;5\n")
    assert "--decimal" in shell("summary a.csv y~x", status=1).err
    assert table(shell("summary a.csv y~x --decimal . --format csv")).loc["x", "Estimate"] == pytest.approx(2000)


def test_a_tab_can_be_typed(shell):
    Path("a.csv").write_text("y\tx\n1\t1\n3\t2\n5\t3\n9\t5\n")
    assert table(shell(r"summary a.csv y~x --sep '\t' --format csv")).loc["x", "Estimate"] == pytest.approx(2)


def test_a_folder_of_parquet_files_on_a_cluster(shell, cars, wb):
    from distributed import LocalCluster

    Path("parts").mkdir()
    cars[:20].to_parquet("parts/0.parquet")
    cars[20:].to_parquet("parts/1.parquet")
    expected, line = pytest.approx(wb.compare()["BIC"].tolist()), f"compare parts {MODELS} --format csv"
    assert table(shell(line))["BIC"].tolist() == expected
    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert "no workers" in shell(f"compare parts y~x --scheduler {cluster.scheduler_address}", status=1).err
        cluster.scale(1)
        assert table(shell(f"{line} --scheduler {cluster.scheduler_address}"))["BIC"].tolist() == expected
        assert cluster.scheduler.n_tasks > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare absent.csv y~x", "no such file"),
        ("compare cars.csv", "Give a model"),
        ("compare cars.csv mpg~wgt", "Did you mean 'wt'"),
        ("compare cars.csv a:mpg~wt a:mpg~hp", "Two models are named"),
        ("compare cars.csv mpg~wt mpg~log(am)", "m2 could not be fitted"),
        ("compare cars.csv mpg~wt --plot p.doc", "extension for a plot"),
        ("compare cars.csv mpg~wt --plot p.pgf", "extension for a plot"),
        ("compare cars.csv mpg~wt --plot no/p.png", "Cannot write"),
        ("compare cars.csv mpg~wt --show anova --cv 5", "add to the scorecard"),
        ("compare cars.csv mpg~wt --scheduler nowhere", "not a folder"),
        ("summary cars.csv mpg~wt mpg~hp", "one model"),
        ("summary cars.csv mpg~wt --assign wt", "--assign takes"),
        ("run absent.R", "absent.R"),
    ],
)
def test_errors_go_to_stderr(shell, line, message):
    assert message in shell(line, status=1).err


def test_the_module_runs_as_a_program(tmp_path):
    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "formulabench", *arguments], capture_output=True, text=True)

    failed = run("summary", str(tmp_path / "absent.csv"), "y ~ x")
    assert (failed.returncode, failed.stdout, failed.stderr.count("\n")) == (1, "", 1)
    assert run("summary", "a.csv", "--famly", "binomial").returncode == 2
