"""The method: how a job is warmed, run, checked and reported."""

import gc
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from tests.benchmarks.sides import THREADS, Python
from tests.benchmarks.workloads import Sampler

TURNS = 3  # of each side in a round
WARM, TRIAL = 0.01, 0.1  # shares of the rows
SLOW = 5  # a peer that takes this many times as long as the fastest in the trial is left out


def close(rtol, atol=0.0):
    return lambda ours, theirs: ours.shape == theirs.shape and np.allclose(ours, theirs, rtol, atol, equal_nan=True)


class Job(NamedTuple):
    name: str
    goal: float | None
    draw: Callable  # from a sampler to a workload
    ours: Python
    peers: dict
    agree: Callable = close(1e-6, 1e-12)  # of our answer and a peer's


def time_sides(job, peers, work, turns):
    """Our best time, each peer's, and the peers' faults. A peer tries each thread count and keeps the best."""
    ours, times, faults = np.inf, {name: defaultdict(lambda: np.inf) for name in peers}, {}
    for turn in range(turns):
        seconds, answer = job.ours.turn(work)
        ours = min(ours, seconds)
        for name, best in list(times.items()):
            threads = THREADS[turn] if turn < len(THREADS) else min(best, key=best.get)
            try:
                seconds, theirs = job.peers[name].turn(work, threads)
            except Exception as error:  # peers refuse some of these models, above all the separated ones
                faults[name] = f"failed ({' '.join(str(error).split())[:70]})"
                del times[name]
                continue
            best[threads] = min(best[threads], seconds)
            if not job.agree(answer, theirs):
                faults[name] = "gave another answer"
    return ours, {name: min(best.values()) for name, best in times.items()}, faults


def warm_up(job, rng, scale):
    """Warm every side. Gives the peers that run at full size, and notes on the rest."""
    peers = [name for name, side in job.peers.items() if side.installed()]
    notes = [f"{name} is not installed" for name in job.peers if name not in peers]
    time_sides(job, peers, job.draw(Sampler(rng, scale * WARM)), len(THREADS))
    gc.collect()
    gc.freeze()  # or each collection would walk all that the peers have imported
    if len(peers) < 2:
        return peers, notes
    _, times, faults = time_sides(job, peers, job.draw(Sampler(rng, scale * TRIAL)), len(THREADS))
    fastest = min((seconds for name, seconds in times.items() if name not in faults), default=np.inf)
    slow = {name: seconds / fastest for name, seconds in times.items() if seconds > SLOW * fastest}
    notes += [f"{name} was left out, at {ratio:.1f} times the fastest peer's trial" for name, ratio in slow.items()]
    return [name for name in peers if name not in slow], notes


def figure(value):
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def span(values):
    return "–".join(dict.fromkeys(map(figure, (min(values), max(values)))))


def time_job(job, rng, rounds, scale):
    """A row of the table, its notes, and whether some peer agreed in every round."""
    peers, notes = warm_up(job, rng, scale)
    seconds, lowest, winners, ratios, troubles = [], [], {}, defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        ours, times, faults = time_sides(job, peers, job.draw(Sampler(rng, scale)), TURNS)
        seconds.append(ours)
        for name, fault in faults.items():
            troubles[f"{name} {fault}"].append(f"{times[name] / ours:.1f}×" if name in times else "no time")
        agreeing = {name: theirs / ours for name, theirs in times.items() if name not in faults}
        for name, ratio in agreeing.items():
            ratios[name].append(ratio)
        if agreeing:
            winners[min(agreeing, key=agreeing.get)] = None
            lowest.append(min(agreeing.values()))
    notes += [f"{what} in {len(each)} of {rounds} rounds ({', '.join(each)})" for what, each in troubles.items()]
    row = {
        "job": job.name,
        "seconds": span(seconds),
        "ratio": f"{span(lowest)}×" if lowest else "",
        "fastest peer": ", ".join(winners),
        "goal": f"{job.goal}×" + ", missed" * any(ratio < job.goal for ratio in lowest) if job.goal else "",
        "each peer": ", ".join(f"{name} {span(each)}×" for name, each in ratios.items()) if len(ratios) > 1 else "",
    }
    return row, notes, len(lowest) == rounds or not peers


def show(title, rows, notes=()):
    """As Markdown, without the columns that are empty."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    table = tabulate([[row[name] for name in columns] for row in rows], columns, "github", disable_numparse=True)
    print(f"## {title}", table, *filter(None, ["\n".join(notes)]), sep="\n\n", end="\n\n", flush=True)


def run(title, jobs, seed, rounds, scale):
    """Print the jobs' table, and say whether all their answers were confirmed."""
    rows, notes, confirmed = [], [], True
    for job in jobs:
        rng = np.random.default_rng([seed, *job.name.encode()])  # the same draws, whichever other jobs run
        row, remarks, agreed = time_job(job, rng, rounds, scale)
        print(*filter(None, row.values()), sep=" | ", file=sys.stderr)
        rows.append(row)
        notes += [f"- {job.name}: {'; '.join(remarks)}."] * bool(remarks)
        confirmed &= agreed
    show(title, rows, notes)
    return confirmed
