"""Real R, as a process that answers questions."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


class RError(Exception):
    pass


class RSession:
    def __init__(self, blas_threads=1):
        command = [RSCRIPT, "--vanilla", str(Path(__file__).with_suffix(".R"))]
        environment = {**os.environ, "LC_ALL": "C.UTF-8"} | (
            {"OPENBLAS_NUM_THREADS": str(blas_threads)} if blas_threads else {}
        )
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8", env=environment)

    def ask(self, code):
        print(json.dumps(code), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def __call__(self, code):
        return decode(self.ask(code))

    def close(self):
        self.process.communicate()


def decode(answer):
    """Numbers as an array (a Series if named), a table as a DataFrame, and text and lists as lists or dicts."""
    kind, names, items = answer["kind"], answer.get("names"), answer.get("items")
    if kind == "error":
        raise RError(items)
    if kind == "numbers":
        values = np.array([item.replace("NA", "nan") for item in items], float)
        return pd.Series(values, names) if names else values
    if kind == "table":
        table = pd.DataFrame(dict(enumerate(map(decode, items))), answer["rows"] or None)
        return table.set_axis(names, axis=1) if names else table
    if kind == "list":
        return dict(zip(names, map(decode, items), strict=True)) if names else [decode(item) for item in items]
    return items
