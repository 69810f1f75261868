"""The data sets of a CRAN package, read from its source archive. None of its code is run."""

import contextlib
import functools
import hashlib
import io
import os
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from formulabench.datasets.delimited import DECOMPRESSORS
from formulabench.datasets.download import download, download_to_cache, find_cached, manual_download_hint
from formulabench.datasets.rfiles import RObject, as_data_frame, read_objects
from formulabench.errors import FormulaBenchError, listing, prefixed, unknown, warn
from formulabench.rlang.collation import collation_key

MIRROR = "https://cloud.r-project.org"
_KINDS = ("r", "rdata", "rda", "tab", "txt", "csv")  # of two files with one name, R's data() takes the earlier
_DATA_FILE = re.compile(rf"(?P<name>.+)\.(?P<kind>{'|'.join(_KINDS)})(?P<compression>\.(?:gz|bz2|xz))?", re.IGNORECASE)
# These come with R, and are not on CRAN.
_BASE = "R base compiler datasets graphics grDevices grid methods parallel splines stats stats4 tcltk tools utils"


def package_names(package: str) -> list[str]:
    return sorted({name for each in _attached(package) for name in each.names()}, key=str.lower)


def package_data(name: str, package: str) -> pd.DataFrame:
    for each in _attached(package):
        if file := each.file_of(name):
            with prefixed(f"Cannot read {name} from {package}."):
                return file.read(name)
    raise unknown(f"{package} data set", name, package_names(package))


class _File:
    """A file of data. An `.rda` may hold many objects, none of which need bear its name."""

    def __init__(self, name: str, kind: str, content: bytes, compression: str | None = None) -> None:
        self.name, self.kind, self.content, self.compression = name, kind, content, compression

    @functools.cached_property
    def objects(self) -> dict[str, RObject]:
        return read_objects(self.content, self.name)

    def names(self) -> list[str]:
        if self.kind in ("rda", "rdata"):
            with contextlib.suppress(FormulaBenchError):  # to be told to whoever reads this file
                return list(self.objects)
        return [self.name]

    def read(self, name: str) -> pd.DataFrame:
        if self.kind == "r":
            raise FormulaBenchError("It is made by running R code. In R, write it to a file with saveRDS().")
        if self.kind not in ("rda", "rdata"):
            return self._read_text()
        if name not in self.objects:
            raise FormulaBenchError(f"That is a file, which holds {listing(self.objects, 30)}. Ask for one of those.")
        if not self.objects[name].is_table:
            raise FormulaBenchError("It is not a data frame, a matrix or a series, and only those can be read.")
        return as_data_frame(self.objects[name], name)

    def _read_text(self) -> pd.DataFrame:
        """As R's help for data() specifies: a header, white space or semicolons, and text as factors."""
        try:
            content = DECOMPRESSORS[self.compression.lower()](self.content) if self.compression else self.content
            frame = pd.read_csv(
                io.BytesIO(content),
                sep={"csv": ";", "extdata": ","}.get(self.kind, r"\s+"),
                comment=None if self.kind == "extdata" else "#",
                quotechar="'" if b'"' not in content and re.search(rb"(^|[\s;])'", content) else '"',
                keep_default_na=False,
                na_values=["NA", ""],
                true_values=["T"],
                false_values=["F"],
                low_memory=False,
                encoding_errors="backslashreplace",
            )
        except Exception as error:  # each decompressor has errors of its own
            raise FormulaBenchError(f"Its file is not a table: {error}") from error
        for name, column in frame.items():
            if pd.api.types.infer_dtype(column) == "string":
                frame[name] = pd.Categorical(column, sorted(column.dropna().unique(), key=collation_key))
        numbered = list(frame.index) == list(range(1, len(frame) + 1))
        return frame.reset_index(drop=True) if numbered else frame


class _Package:
    def __init__(self, members: Mapping[str, bytes]) -> None:
        field = re.search(r"^Depends:(.*(?:\n[ \t].*)*)", members.get("DESCRIPTION", b"").decode("latin-1"), re.M)
        self.depends = [
            name for name in re.findall(r"(?:^|,)\s*([\w.]+)", field[1] if field else "") if name not in _BASE.split()
        ]
        # A large package names the objects of its files in lines such as "state: state.x77 state.abb".
        lines = members.get("data/datalist", b"").decode(errors="replace")
        self.listed = {file: names.split() for file, names in re.findall(r"^(.+): (.+)$", lines, re.M)}
        self.listed |= {name: [name] for name in re.findall(r"^([^:\s]+)\s*$", lines, re.M)}
        found = [
            _File(match["name"], match["kind"].lower(), content, match["compression"])
            for path, content in members.items()
            if path.startswith("data/") and (match := _DATA_FILE.fullmatch(path.removeprefix("data/")))
        ]
        self.files = {file.name: file for file in sorted(found, key=lambda file: -_KINDS.index(file.kind))}
        # Where R code makes a data set, the same table may be kept as inst/extdata/NAME.csv.
        code = " ".join(f"{file.name} {file.content.decode('latin-1')}" for file in found if file.kind == "r")
        for name in set(re.findall(r"[\w.]+", code)):
            if (content := members.get(f"inst/extdata/{name}.csv")) and getattr(
                self.files.get(name), "kind", "r"
            ) == "r":
                self.files[name] = _File(name, "extdata", content)

    def _names_in(self, file: _File) -> list[str]:
        return self.listed.get(file.name) or file.names()

    def names(self) -> list[str]:
        return [name for file in self.files.values() for name in self._names_in(file)]

    def file_of(self, name: str) -> _File | None:
        """Parsing is slow, so the file of that name is tried first, and then the small ones."""
        files = sorted(self.files.values(), key=lambda file: (file.name != name, len(file.content)))
        return next((file for file in files if name in self._names_in(file)), self.files.get(name))


def _attached(package: str) -> Iterator[_Package]:
    """The package and then those that it depends on, which `library` attaches too. Each is fetched when reached."""
    queue = [package]
    for name in queue:
        try:
            found = _contents(_archive(name))
        except FormulaBenchError as error:
            if name == package:
                raise
            warn(f"The data sets of {name}, on which {package} depends, are left out. {error.message}")
            continue
        yield found
        queue += [other for other in found.depends if other not in queue]


@functools.lru_cache(maxsize=8)
def _contents(archive: Path) -> _Package:
    """Nothing is unpacked to disk."""
    members = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                path = member.name.partition("/")[2]
                wanted = re.fullmatch(r"DESCRIPTION|data/[^/]+|inst/extdata/[^/]+\.csv", path) and member.isfile()
                if wanted and (stream := tar.extractfile(member)):
                    members[path] = stream.read()
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        raise FormulaBenchError(f"{archive} is damaged. Delete it, and it will be downloaded again.") from error
    return _Package(members)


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
