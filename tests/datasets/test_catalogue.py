import functools
import gzip
import hashlib
import http.server
import io
import json
import tarfile
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
import pytest

import formulabench as fb
from formulabench.datasets import data_names, housing
from formulabench.datasets.catalogue import is_loose

RDA = (Path(__file__).parent / "files" / "two.rda").read_bytes()
SESSION = (Path(__file__).parent / "files" / "session.RData").read_bytes()


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A folder served on loopback, in place of every address that data comes from. `requests` lists the requests."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

    (tmp_path / "site/src/contrib").mkdir(parents=True)
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "site"))
    server.requests, server.folder, address = [], tmp_path / "site", f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr(housing, "URL", f"{address}/housing.csv")
    monkeypatch.setenv("FORMULABENCH_CRAN", address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("FORMULABENCH_DATA", raising=False)
    threading.Thread(target=server.serve_forever, args=[0.001]).start()
    yield server
    server.shutdown()
    server.server_close()


def write_housing(folder, rows=2626):
    pd.DataFrame(np.ones((rows, 13), int)).add_prefix("c").to_csv(folder / "housing.csv", index=False)


TRIALS = {
    "DESCRIPTION": b"Package: trials\nDepends: R (>= 4.4.0),\n    stats\n",
    "data/two.rda": RDA,
    "data/datalist": b"two: trial other counts\nplots\n",
    "data/plots.tab.gz": gzip.compress(b"yield block\na 1.5 None\nb NA I\n"),
    "data/made.R": b"made <- data.frame(x = 1)\n",
}


def publish(site, files=TRIALS, package="trials", checksum=None):
    path = site.folder / f"src/contrib/{package}_1.2-3.tar.gz"
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{package}/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    with open(site.folder / "src/contrib/PACKAGES", "a") as index:
        index.write(
            f"Package: {package}\nVersion: 1.2-3\nDepends: R (>= 4.4.0),\n        stats\n"
            f"MD5sum: {checksum or hashlib.md5(path.read_bytes()).hexdigest()}\n\n"
            f"Package: {package}\nVersion: 1.3-0\nPath: 9.9.0/Recommended\n\n"
        )


def test_vectors_arrays_and_series_reach_a_script_as_they_are_in_r(r):
    for name in filter(is_loose, data_names()):
        values = "as.numeric(if (is.character(x)) nchar(x) else unlist(x))"
        facts = f"c(dim(x), tsp(x), sum(nchar(unlist(dimnames(x)))), sum(seq_along(v <- {values}) * v, na.rm = TRUE))"
        code = f"local({{x <- datasets::{name}; {facts}}})"
        np.testing.assert_allclose(fb.run_r(f"y <- {code}")["y"], r(code), rtol=1e-8, err_msg=name)


@pytest.mark.parametrize("name", [name for name in data_names() if name != "housing" and not is_loose(name)])
def test_bundled_tables_are_those_of_r(r, name):
    frame = fb.data(name)
    assert frame.shape == tuple(fb.data().loc[name, ["rows", "columns"]])
    # Weights by row make the sums depend on the order of the rows, and codes on the order of the levels.
    sums = r(f"unname(colSums(data.matrix(datasets::{name}) * seq_len(nrow(datasets::{name})), na.rm = TRUE))")
    codes = frame.apply(lambda x: (x.cat.codes + 1).where(x.notna()) if x.dtype == "category" else x)
    np.testing.assert_allclose(codes.mul(np.arange(1, len(frame) + 1), axis="index").sum(), sums, rtol=1e-13)


def test_every_bundled_file_is_credited():
    folder = Path(fb.__file__).parent / "datasets" / "bundled"
    index = json.loads((folder / "index.json").read_text("utf-8"))
    assert len(index) == len(list(folder.glob("*.csv")))
    assert [name for name, entry in index.items() if not (entry["title"] and entry["source"])] == []


def test_row_names_and_ordered_levels():
    assert fb.data("mtcars").index[0] == "Mazda RX4"
    assert [fb.data(name).index[0] for name in ("morley", "longley", "cars")] == ["001", "1947", 0]
    assert fb.data("esoph")["alcgp"].dtype == pd.CategoricalDtype(["0-39g/day", "40-79", "80-119", "120+"], True)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(fb.FormulaBenchError, match="Did you mean 'mtcars'"):
        fb.data("mtcar")


def test_housing_is_downloaded_once(site):
    write_housing(site.folder)
    assert fb.data("housing").columns[[1, -1]].tolist() == ["Class", "Boro"]
    assert len(fb.data("housing")) == 2626
    assert site.requests == ["/housing.csv"]


def test_the_users_folder_comes_first(site, tmp_path, monkeypatch):
    write_housing(tmp_path)
    monkeypatch.setenv("FORMULABENCH_DATA", str(tmp_path))
    assert fb.data("housing").shape == (2626, 13)
    assert not site.requests


def test_a_failed_or_wrong_download_is_not_kept(site, tmp_path):
    with pytest.raises(fb.FormulaBenchError, match=r"HTTP 404.*Put housing.csv in .*cache.*FORMULABENCH_DATA"):
        fb.data("housing")
    write_housing(site.folder, rows=10)
    with pytest.raises(fb.FormulaBenchError, match="did not give the expected file"):
        fb.data("housing")
    assert not list((tmp_path / "cache").iterdir())


def test_a_cran_package_is_downloaded_once(site):
    publish(site)
    assert fb.data("trial", package="trials")["dose"].cat.categories.tolist() == ["low", "high", "unused"]
    assert fb.data("other", package="trials").to_dict() == {"x": {0: 1.5, 1: 2}}
    assert fb.data("plots", package="trials")["block"].to_dict() == {"a": "None", "b": "I"}
    assert fb.data(package="trials").index.tolist() == ["counts", "made", "other", "plots", "trial"]
    assert site.requests == ["/src/contrib/PACKAGES", "/src/contrib/trials_1.2-3.tar.gz"]


@pytest.mark.parametrize(
    ("name", "package", "message"),
    [
        ("trail", "trials", "Did you mean 'trial'"),
        ("trial", "Trials", "Did you mean 'trials'"),
        ("trial", "../trials", "not the name of an R package"),
        ("two", "trials", "holds trial, other, counts"),
        ("made", "trials", "running R code"),
    ],
)
def test_unavailable_package_data_is_refused(site, name, package, message):
    publish(site)
    with pytest.raises(fb.FormulaBenchError, match=message):
        fb.data(name, package=package)


def test_objects_are_found_in_files_of_other_names(site):
    publish(site, {"data/two.rda": RDA, "data/d.RData": SESSION, "data/broken.rda": RDA[:99]})
    assert fb.data("other", package="trials")["x"].tolist() == [1.5, 2]
    assert fb.data("series", package="trials")["time"].tolist() == [2020.25, 2020.5, 2020.75, 2021, 2021.25]
    assert {"trial", "d", "grid", "broken"} <= set(fb.data(package="trials").index)
    for name, words in ("fit", "not a data frame"), ("broken", "damaged"):
        with pytest.raises(fb.FormulaBenchError, match=f"Cannot read {name} from trials.*{words}"):
            fb.data(name, package="trials")


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_files_with_one_name_the_one_that_r_prefers_is_read(site, order):
    files = {"other.rda": RDA, "other.txt": b"x\n9\n", "t.tab": b"x\n1\n", "t.txt": b"x\n2\n", "t.csv": b"x\n3\n"}
    publish(site, {f"data/{name}": files[name] for name in list(files)[::order]})
    assert [fb.data(name, package="trials")["x"][0] for name in ("other", "t")] == [1.5, 1]


def test_a_text_table_is_read_as_r_reads_it(site):
    publish(site, {"data/t.txt": b"who ok\n1 'bo ek' T\n2 'Cy Li' F # late\n", "data/bad.txt.gz": b"x"})
    found = fb.data("t", package="trials")
    assert found.to_dict() == {"who": {0: "bo ek", 1: "Cy Li"}, "ok": {0: True, 1: False}}
    assert found["who"].cat.categories.tolist() == ["bo ek", "Cy Li"]
    with pytest.raises(fb.FormulaBenchError, match="not a table"):
        fb.data("bad", package="trials")


def test_the_packages_that_one_depends_on_are_searched_after_it(site):
    description = b"Depends: R (>= 3.5.0), stats,\n  trials (>= 1.0), gone\nImports: unused\n"
    publish(site, {"DESCRIPTION": description, "data/plots.txt": b"x\n1\n"}, "front")
    publish(site, TRIALS | {"DESCRIPTION": b"Depends: front\n"})
    assert list(fb.data("plots", package="front")) == ["x"]
    assert len(site.requests) == 2
    assert len(fb.data("trial", package="front")) == 3
    with pytest.warns(fb.FormulaBenchWarning, match="data sets of gone"):
        assert "trial" in fb.data(package="front").index


def test_a_table_that_r_code_makes_is_taken_from_extdata(site):
    table = b'kind,mass\n"a, b",1\nc,NA\n'
    files = {f"inst/extdata/{name}.csv": table for name in ("birds", "birds_raw", "example")}
    publish(site, files | {"data/birds.R": b'delayedAssign("birds_raw", hidden)'})
    assert fb.data(package="trials").index.tolist() == ["birds", "birds_raw"]
    assert fb.data("birds", package="trials")["kind"].tolist() == ["a, b", "c"]


def test_a_script_gets_a_vector_as_a_vector(site):
    publish(site, {"data/two.rda": RDA, "data/d.RData": SESSION})
    assert fb.data("counts", package="trials").to_dict("list") == {"counts": [1, 2, 3]}
    assert fb.run_r("library(trials); n <- length(counts)")["n"] == 3
    times = fb.run_r("t <- time(trials::series)")["t"]
    np.testing.assert_allclose(times, fb.data("series", package="trials")["time"])


def test_a_package_must_match_its_checksum(site):
    publish(site, checksum="0" * 32)
    with pytest.raises(fb.FormulaBenchError, match="did not give the expected file"):
        fb.data("trial", package="trials")
