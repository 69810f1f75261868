"""Random frames, written as Parquet and as R files in the ways that people do, give their own fits."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import rdata

import formulabench as fb
from tests.datasets.frames import assert_same_fits, random_frame


def in_pieces(frame, folder, rng):
    """Sorted, so that some files lack levels, and cut at random, so that some may have no rows."""
    frame = frame.sort_values(rng.choice(frame.columns))
    for number, rows in enumerate(np.split(np.arange(len(frame)), np.sort(rng.integers(0, len(frame), 2)))):
        frame.iloc[rows].to_parquet(folder / f"part{number}.{rng.choice(['parquet', 'PARQUET', 'pq'])}")
    (folder / "_SUCCESS").touch()


def by_dask(frame, folder, rng):
    dd.from_pandas(frame, 2).to_parquet(folder, write_metadata_file=bool(rng.integers(2)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("write", [in_pieces, by_dask])
def test_a_folder_of_files(tmp_path, write, seed):
    write(frame := random_frame(seed), tmp_path, np.random.default_rng(seed))
    assert_same_fits(tmp_path, frame)


@pytest.mark.parametrize(
    ("seed", "keys"), list(enumerate(["code", "code", "code", "word", "word", "event", "flag event", "group"]))
)
def test_a_partitioned_folder(tmp_path, seed, keys):
    (frame := random_frame(seed)).to_parquet(tmp_path, partition_cols=keys.split())
    assert_same_fits(tmp_path, frame, levels=keys != "group")  # folders' names have no order


class WithDates(rdata.conversion.ConverterFromPythonToR):
    def convert_to_r_object(self, data):
        if not isinstance(data, np.ndarray) or pd.api.types.infer_dtype(data) not in ("date", "datetime"):
            return super().convert_to_r_object(data)
        days = super().convert_to_r_object((pd.to_datetime(data) - pd.Timestamp(0)).days.to_numpy(float))
        days.attributes = self.convert_to_r_attributes({"class": "Date"})
        days.info.attributes = days.info.object = True
        return days


@pytest.mark.parametrize("seed", range(12))
def test_an_r_file(tmp_path, seed):
    frame, rng = random_frame(seed), np.random.default_rng(seed)
    event = frame["event"].cat.rename_categories(str)  # R's levels are text
    stored = frame.assign(event=event, day=frame["day"].dt.date).astype(
        {"word": "string[python]", "code": "string[python]", "count": "Int32"}
    )
    stored.index += 1
    kind = rng.choice(["rds", "rda"])
    content = stored if kind == "rds" else {"settings": {"tries": 3}, "d": stored, "weights": np.ones(3)}
    tree = WithDates(format_version=int(rng.choice([2, 3]))).convert_to_r_data(content, file_type=kind)
    style, compression = rng.choice(["xdr", "xdr", "ascii"]), [None, "gzip", "bzip2", "xz"][rng.integers(4)]
    rdata.unparser.unparse_file(
        tmp_path / f"d.{kind}", tree, file_format=style, file_type=kind, compression=compression
    )
    assert_same_fits(fb.read_data(tmp_path / f"d.{kind}"), frame)
