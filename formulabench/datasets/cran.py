"""The data sets of a CRAN package, read from its source archive. None of its code is run."""

import functools
import hashlib
import io
import os
import re
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from formulabench.datasets.delimited import DECOMPRESSORS
from formulabench.datasets.download import download, download_to_cache, find_cached, manual_download_hint
from formulabench.datasets.rfiles import read_objects
from formulabench.errors import FormulaBenchError, unknown

MIRROR = "https://cloud.r-project.org"
_DATA_FILE = re.compile(
    r"(?P<name>.+)\.(?P<kind>rda|rdata|tab|txt|csv|r)(?P<compression>\.(?:gz|bz2|xz))?", re.IGNORECASE
)


def package_names(package: str) -> list[str]:
    return sorted(_contents(_archive(package)), key=str.lower)


def package_data(name: str, package: str) -> pd.DataFrame:
    contents = _contents(_archive(package))
    if name not in contents:
        raise unknown(f"{package} data set", name, contents)
    file, content = contents[name]
    kind = file["kind"].lower()
    if kind == "r":
        raise FormulaBenchError(f"{package} makes {name} by running R code. In R, write it to a file with saveRDS().")
    content = DECOMPRESSORS[file["compression"].lower()](content) if file["compression"] else content
    if kind in ("rda", "rdata"):
        objects = read_objects(content, ".rda")
        if name not in objects:
            raise unknown(f"object in {file[0]}", name, objects)
        if not isinstance(objects[name], pd.DataFrame):
            raise FormulaBenchError(f"{name} in {package} is not a data frame, and only those can be read.")
        return objects[name]
    # As R's help for data() specifies: a header, and white space or semicolons.
    separator = ";" if kind == "csv" else r"\s+"
    return pd.read_csv(io.BytesIO(content), sep=separator, comment="#", keep_default_na=False, na_values=["NA", ""])


@functools.lru_cache(maxsize=4)
def _contents(archive: Path) -> dict[str, tuple[re.Match[str], bytes]]:
    """For each data set, the file that holds it. Nothing is unpacked to disk."""
    files = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                folder, _, file = member.name.partition("/")[2].partition("/")
                if folder == "data" and member.isfile() and (stream := tar.extractfile(member)):
                    files[file] = stream.read()
    except (tarfile.TarError, OSError, EOFError) as error:
        raise FormulaBenchError(f"{archive} is damaged. Delete it, and it will be downloaded again.") from error
    found = {match["name"]: (match, files[file]) for file in files if (match := _DATA_FILE.fullmatch(file))}
    # A file that holds objects of other names says so in a line of `datalist`, such as "state: state.x77 state.abb".
    for file, names in re.findall(r"^(.+): (.+)$", files.get("datalist", b"").decode(errors="replace"), re.MULTILINE):
        if file in found:
            found |= dict.fromkeys(names.split(), found.pop(file))
    return found


def _archive(package: str) -> Path:
    if not isinstance(package, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9.]*", package):
        raise FormulaBenchError(f"{package!r} is not the name of an R package.")
    if found := find_cached(f"{package}_*.tar.gz"):
        return found
    folder = os.environ.get("FORMULABENCH_CRAN", MIRROR).rstrip("/") + "/src/contrib"
    entry = _entry(package, folder)
    name = f"{package}_{entry['Version']}.tar.gz"

    def check(path: Path) -> None:
        digest = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
        if entry.get("MD5sum", digest) != digest:
            raise FormulaBenchError("Its checksum differs from the one in the index.")
        _contents(path)

    return download_to_cache("/".join(filter(None, [folder, entry.get("Path"), name])), name, check)


def _entry(package: str, folder: str) -> dict[str, str]:
    """The package's record in the index of a repository."""
    wanted = f"its source archive, {package}_VERSION.tar.gz,"
    with TemporaryDirectory() as scratch:
        download(f"{folder}/PACKAGES", Path(scratch, "PACKAGES"), wanted)
        records = re.split(r"\n\s*\n", Path(scratch, "PACKAGES").read_text(encoding="utf-8", errors="replace"))
    entries = [dict(re.findall(r"^(Package|Version|Path|MD5sum): *(\S+)", record, re.MULTILINE)) for record in records]
    # R's recommended packages are listed again, with a Path, for future versions of R. The plain entry wins.
    entries.sort(key=lambda entry: "Path" not in entry)
    listed = {e["Package"]: e for e in entries if "Package" in e and re.fullmatch(r"[\d.-]+", e.get("Version", ""))}
    if package not in listed:
        raise FormulaBenchError(
            f"{unknown('CRAN package', package, listed)} If CRAN has archived it: {manual_download_hint(wanted)}"
        )
    return listed[package]
