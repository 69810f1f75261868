import contextlib
import itertools
import os
import signal
import threading
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import formulabench as fb
from formulabench.design import scheduling
from formulabench.design.packing import Packed
from tests.checks import assert_close

LINEAR = {
    "plain": "y ~ x + f",
    "learned": "y ~ poly(x, 3) + scale(z) * f + cut(u, 3) + I(u - mean(u)):factor(k)",
    "spline": "y ~ ns(x, knots = c(-1, 1)) + o + offset(u)",
}
LOGISTIC = {"small": "high ~ x", "large": "high ~ x * f + z"}


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(1), 3000
    d = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "u": rng.uniform(1, 3, n)})
    d["f"], d["k"] = np.sort(rng.choice(["b", "A", "c", "D"], n)), np.sort(rng.integers(8, 12, n))[::-1]
    d["o"] = pd.Categorical(rng.choice(["lo", "mid", "hi"], n), ["lo", "mid", "hi"], ordered=True)
    d["y"] = d.x + (d.f == "c") + rng.normal(size=n)
    d.loc[::17, "z"] = np.nan
    return d.assign(unused=1.0)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        yield local


def partitioned(d, cuts):
    """Partitions that may be empty and, since the rows are sorted, lack most levels."""
    edges = [0, *cuts, len(d)]
    return dd.from_map(lambda i: d.iloc[edges[i] : edges[i + 1]], range(len(edges) - 1), meta=d.iloc[:0])


def workbench(data):
    wb = fb.Workbench(data)
    wb.assign(high="y > mean(y)")
    wb.register(LINEAR, weights="u")
    wb.register(LOGISTIC, family="binomial")
    return wb


def assert_same_results(ours, theirs):
    for name, fit in ours.pick().fits.items():
        assert_close(fb.summary(fit).coefficients.iloc[:, :2], fb.summary(theirs[name]).coefficients.iloc[:, :2], 1e-9)
    assert_close(ours.anova(*LINEAR).iloc[:, :5], theirs.anova(*LINEAR).iloc[:, :5], 1e-9)
    assert_close(ours.BIC(*LOGISTIC), theirs.BIC(*LOGISTIC), 1e-9)
    assert_close(ours.drop_in_deviance(*LOGISTIC).iloc[:, :5], theirs.drop_in_deviance(*LOGISTIC).iloc[:, :5], 1e-9)


@pytest.mark.parametrize("cuts", [[], [0, 1, 1, 700, 2999], [500, 1000, 1500, 2000, 2500]])
def test_a_cluster_gives_the_same_results_as_data_in_memory(cluster, rows, cuts):
    with Client(cluster):
        assert_same_results(workbench(partitioned(rows, cuts)), workbench(rows))


def before_pass(monkeypatch, number, act):
    compute = scheduling.compute

    def interrupted(tasks, label):
        if label == f"Pass {number}":
            act()
        return compute(tasks, label)

    monkeypatch.setattr(scheduling, "compute", interrupted)


def held(client):
    """The processes that hold packed partitions."""
    found = client.run(
        lambda dask_worker: any(isinstance(x, Packed) for x in dask_worker.data.values()) and os.getpid()
    )
    return list(filter(None, found.values()))


def test_a_worker_that_dies_with_its_kept_columns_changes_nothing(cluster, rows, monkeypatch):
    data = partitioned(rows, [1000, 2000])
    with Client(cluster) as client:
        undisturbed, before = fb.glm("I(y > 0) ~ x * f", data, "binomial"), set(client.run(os.getpid).values())
        before_pass(monkeypatch, 5, lambda: os.kill(held(client)[0], signal.SIGKILL))
        fit = fb.glm("I(y > 0) ~ x * f", data.copy(), "binomial")
        client.wait_for_workers(2)
        assert set(client.run(os.getpid).values()) != before
    assert fb.coef(fit).equals(fb.coef(undisturbed))


@pytest.mark.parametrize("fails", [False, True])
def test_the_kept_columns_go_when_the_job_ends(cluster, rows, monkeypatch, fails):
    def look():
        during.extend(held(client))
        if fails:
            raise fb.FormulaBenchError("Stopped.")

    with Client(cluster) as client:
        during = []
        before_pass(monkeypatch, 4, look)
        with pytest.raises(fb.FormulaBenchError) if fails else contextlib.nullcontext() as _traceback:
            _fit = fb.glm("I(y > 0) ~ x + f", partitioned(rows, [1000]), "binomial")
        for _ in range(500):
            if not held(client):
                break
            time.sleep(0.02)
        assert during
        assert not held(client)


def test_spilled_columns_give_the_same_fit(cluster, rows, monkeypatch):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    with Client(cluster) as client:
        spilled, formula = [], "I(y > 0) ~ poly(x, 2) + f + z"
        before_pass(monkeypatch, 7, lambda: spilled.extend(client.run(spill).values()))
        fit = fb.glm(formula, partitioned(rows, [1000]), "binomial")
    assert sum(spilled) >= 2
    assert_close(fb.coef(fit), fb.coef(fb.glm(formula, rows, "binomial")), 1e-9)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_cluster_mixes_kept_partitions_with_those_that_had_no_room(cluster, rows):
    with Client(cluster), dask.config.set({"formulabench.keep": "30 kB"}):
        assert_same_results(workbench(partitioned(rows, [0, 100])), workbench(rows))


def counting_reads(rows, cuts):
    """Partitions, and a list to which each adds its length whenever it is read."""
    reads = []
    note = dask.delayed(lambda part: reads.append(len(part)) or part, pure=False)
    parts = [note(rows.iloc[start:stop]) for start, stop in itertools.pairwise([0, *cuts, len(rows)])]
    return dd.from_delayed(parts, meta=rows.iloc[:0], verify_meta=False), reads


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
@pytest.mark.parametrize(("room", "kept"), [("1 MB", {100, 2900}), ("10 kB", {100}), (0, set())])
def test_partitions_are_kept_while_there_is_room_and_the_others_are_read_again(rows, scheduler, room, kept):
    data, reads = counting_reads(rows, [100])
    with dask.config.set({"scheduler": scheduler, "formulabench.keep": room}):
        fit = fb.glm("I(y > 0) ~ x * f", data, "binomial")
    assert {size for size in (100, 2900) if reads.count(size) == 3} == kept  # for levels, totals, and to be packed
    assert all(reads.count(size) > fit.iter for size in {100, 2900} - kept)
    assert_close(fb.coef(fit), fb.coef(fb.glm("I(y > 0) ~ x * f", rows, "binomial")), 1e-9)


@pytest.mark.parametrize(
    "number",
    [
        lambda d: fb.polr("o ~ x + f", d).deviance,
        lambda d: fb.glm_nb("round(exp(y)) ~ x + f", d).deviance,
        lambda d: fb.gam('I(y > 0) ~ s(x, bs="cr", k=5) + f', d, family="binomial").deviance,
        lambda d: fb.AIC(fb.glmer("I(y > 0) ~ x + (1 | f)", d, family="binomial")),
    ],
)
def test_other_kinds_read_the_rows_a_few_times_however_long_they_iterate(rows, number):
    data, reads = counting_reads(rows, [])
    with dask.config.set({"formulabench.keep": 0}):
        unkept = number(data)
    every = len(reads)
    assert_close(number(data.copy()), unkept, 1e-7)
    assert len(reads) - every <= min(12, every - 3)


def test_a_pass_that_needs_the_order_of_the_rows_gets_it_after_they_were_sorted(rows):
    fit = fb.glm("I(y > 0) ~ x + o", partitioned(rows, [1000]), "binomial")

    def job():
        each, orders = fit.design.over_any_order(lambda frame: frame.numbers(fit.recipe.variables[0].expr)), []
        orders.append(np.concatenate(each(np.copy) and each(np.copy)))
        each = fit.design.over(lambda frame: frame.numbers(fit.recipe.variables[0].expr))
        return [*orders, *(np.concatenate(each(np.copy)) for _ in range(3))]

    shuffled, *in_order = fit.design.source.together([job])[0]
    assert shuffled.tolist() != rows.x.tolist()
    assert sorted(shuffled) == sorted(rows.x)
    assert all(x.tolist() == rows.x.tolist() for x in in_order)


def test_a_worker_that_dies_while_it_reads_changes_nothing(cluster, rows, tmp_path):
    def fragile(part):
        if part.index[0] == 1000:
            (tmp_path / f"read-{len(list(tmp_path.iterdir()))}").touch()
            if len(list(tmp_path.iterdir())) == 3:  # for the columns to be packed
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    data = partitioned(rows, [1000, 2000]).map_partitions(fragile, meta=rows.iloc[:0])
    with Client(cluster) as client:
        before = set(client.run(os.getpid).values())
        fit = fb.glm("I(y > 0) ~ x * f", data, "binomial")
        client.wait_for_workers(2)
        assert set(client.run(os.getpid).values()) != before
    assert_close(fb.coef(fit), fb.coef(fb.glm("I(y > 0) ~ x * f", rows, "binomial")), 1e-9)


def test_models_share_their_passes(rows):
    wb = fb.Workbench(partitioned(rows, [1000]))
    wb.register({"a": "y ~ x", "b": "y ~ x + f", "c": "y ~ x * f + u"})
    wb.anova()
    assert wb.source.passes == 2  # the levels, and the R factor
    wb.register({"g1": "I(y > 0) ~ x", "g2": "I(y > 0) ~ x + f", "g3": "I(y > 0) ~ u"}, family="binomial")
    wb.AIC("g*")
    assert wb.source.passes <= 2 + max(wb[name].iter for name in wb.names("g*")) + 5


@pytest.mark.parametrize("view", ["values", "items"])
def test_a_view_of_the_models_shares_their_passes(rows, view):
    wb = fb.Workbench(partitioned(rows, [1000]))
    wb.register({"a": "y ~ x", "b": "y ~ x + f", "c": "y ~ x * f + u"})
    assert len(list(getattr(wb, view)())) == 3
    assert wb.source.passes == 2


def test_results_per_row_are_lazy(rows):
    data = partitioned(rows, [0, 900])
    ours, theirs = (fb.lm("y ~ scale(z) + f", d) for d in (data, rows))
    assert isinstance(fb.residuals(ours), dd.Series)
    assert_close(fb.residuals(ours).compute(), fb.residuals(theirs), 1e-9)
    assert_close(
        fb.predict(ours, data, interval="prediction").compute(), fb.predict(theirs, rows, interval="prediction")
    )
    assert_close(fb.predict(ours, rows.head()), fb.predict(theirs, rows.head()))
    assert_close(fb.AIC(ours, fb.lm("y ~ z", data)), fb.AIC(theirs, fb.lm("y ~ z", rows)))
    assert "Residual standard error" in str(fb.summary(ours))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ ns(x, 3)", {}, "knots"),
        ("y ~ I(x > median(x))", {}, "quantile"),
        ("y ~ cumsum(x)", {}, "cumsum"),
        ("y ~ mine(x)", {"env": {"mine": lambda x: x - x.mean()}}, "mine"),
        ("y ~ x", {"subset": "1:10"}, "condition"),
        ("y ~ x", {"weights": np.ones(3000)}, "column"),
    ],
)
def test_terms_that_need_all_the_rows_are_refused_by_name(rows, formula, options, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.lm(formula, partitioned(rows, [1000]), **options)


@pytest.fixture
def folder(rows, tmp_path):
    for i in range(3):
        rows.iloc[1000 * i : 1000 * (i + 1)].to_parquet(tmp_path / f"part{i}.parquet")
    return tmp_path


def test_a_folder_of_parquet_files_is_data(rows, folder):
    assert_same_results(workbench(folder), workbench(rows))


@pytest.mark.parametrize("damage", [lambda whole: whole[:-20], lambda whole: whole[:4] + bytes(200) + whole[204:]])
def test_a_damaged_file_is_named_and_the_workbench_stays_usable(rows, folder, damage):
    wb, file = fb.Workbench(dd.read_parquet(folder)), folder / "part1.parquet"
    wb.register("m", "y ~ x")
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    with pytest.raises(fb.FormulaBenchError, match=r"part1\.parquet"):
        wb["m"]
    file.write_bytes(whole)
    assert_close(fb.coef(wb["m"]), fb.coef(fb.lm("y ~ x", rows)))


def test_a_file_that_changes_is_noticed_although_its_columns_are_kept(rows, folder, monkeypatch):
    before_pass(monkeypatch, 5, lambda: rows.iloc[:10].to_parquet(folder / "part1.parquet"))
    with pytest.raises(fb.FormulaBenchError, match=r"part1\.parquet has changed"):
        fb.glm("I(y > 0) ~ x", folder, "binomial")


def test_only_the_columns_in_use_are_read_and_their_types_must_agree(rows, folder):
    rows.iloc[1000:2000].assign(u="n/a").to_parquet(folder / "part1.parquet")
    assert_close(fb.coef(fb.lm("y ~ x", folder)), fb.coef(fb.lm("y ~ x", rows)))
    with pytest.raises(fb.FormulaBenchError, match=r"'u' is numeric .* but text in .*part1"):
        fb.lm("y ~ u", folder)


def test_integers_in_the_first_file_do_not_truncate_the_floats_of_the_next(rows, folder):
    rows.iloc[:1000].assign(u=2).to_parquet(folder / "part0.parquet")
    same = rows.assign(u=rows.u.mask(rows.index < 1000, 2))
    assert_close(fb.coef(fb.lm("y ~ u", folder)), fb.coef(fb.lm("y ~ u", same)))


def test_partitions_whose_types_disagree_name_the_column(rows):
    parts = [rows, rows.assign(u="text")]
    with pytest.raises(fb.FormulaBenchError, match=r"\bu\b"):
        fb.lm("y ~ u", dd.from_map(lambda i: parts[i], [0, 1], meta=rows.iloc[:0]))


def test_jobs_that_wait_for_each_other_do_not_hang(rows):
    fit, lock = fb.lm("y ~ x", partitioned(rows, [1000])), threading.Lock()

    def job():
        with lock:
            return sum(fit.reduce(lambda part: part.frame.count))

    assert fit.design.source.together([job, job]) == [len(rows)] * 2


def test_a_level_order_is_not_guessed_when_partitions_have_different_levels():
    parts = [
        pd.DataFrame({"y": [1.0, 2, 4, 7], "o": pd.Categorical(levels * 2, levels, ordered=True)})
        for levels in (["lo", "mid"], ["mid", "hi"])
    ]
    data = dd.from_map(lambda part: part, parts, meta=dd.utils.clear_known_categories(parts[0].iloc[:0]))
    with pytest.raises(fb.FormulaBenchError, match="whole order"):
        fb.lm("y ~ o", data)
    formula = 'y ~ ordered(o, levels = c("lo", "mid", "hi"))'
    assert_close(fb.coef(fb.lm(formula, data)), fb.coef(fb.lm(formula, pd.concat(parts))))
