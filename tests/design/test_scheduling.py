import os
import platform
import subprocess
import sys

import dask
import pytest
from distributed import Client, LocalCluster

from formulabench.design import scheduling

FAULTS = """
import resource
import numpy as np
from formulabench.design.scheduling import reused_buffers

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        np.ones(2**17)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with reused_buffers():
    with reused_buffers():
        pass
    inside = faults()
print(inside, faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The thresholds are glibc's")
def test_freed_arrays_are_reused_during_a_task_and_given_back_after_it():
    env = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    inside, after = map(int, subprocess.check_output([sys.executable, "-c", FAULTS], env=env).split())
    assert 10 * inside < after


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The thresholds are glibc's")
def test_a_process_that_started_without_thresholds_is_given_none():
    env = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    script = f"import os; os.environ['MALLOC_TRIM_THRESHOLD_'] = '65536'\n{FAULTS}"  # as a LocalCluster does
    _, after = map(int, subprocess.check_output([sys.executable, "-c", script], env=env).split())
    assert after < 1000  # of 25,600 pages


@pytest.mark.parametrize(("spill", "room"), [(0.6, 8 * 10**9), (False, 10**9)])
def test_a_worker_that_cannot_spill_keeps_only_part_of_its_memory(spill, room):
    with dask.config.set({f"distributed.worker.memory.{name}": spill for name in ("target", "spill")}):
        options = {
            "processes": False,
            "protocol": "tcp",
            "memory_limit": "4GB",
            "host": "127.0.0.1",
            "dashboard_address": None,
        }
        with LocalCluster(n_workers=1, **options) as cluster, Client(cluster):
            assert scheduling.room() == room
