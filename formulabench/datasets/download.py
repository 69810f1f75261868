"""Downloading files, and caching them."""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from formulabench.errors import FormulaBenchError


def cache() -> Path:
    import pooch

    return Path(pooch.os_cache("formulabench"))


def find_cached(pattern: str) -> Path | None:
    """A file from the folder in FORMULABENCH_DATA, or else from the cache. The newest, if several match."""

    def within(folder: str | Path | None) -> Path | None:
        return max(Path(folder).expanduser().glob(pattern), key=os.path.getmtime, default=None) if folder else None

    return within(os.environ.get("FORMULABENCH_DATA")) or within(cache())


def download(url: str, target: Path, wanted: str) -> None:
    """Download `url` to `target`. On failure, the error tells the user to fetch `wanted` manually."""
    import pooch

    try:
        pooch.HTTPDownloader(chunk_size=1 << 16)(url, target, None)
    except OSError as error:  # the errors of `requests` are OSErrors too
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise FormulaBenchError(f"Could not download {url} ({cause}). {manual_download_hint(wanted)}") from error


def manual_download_hint(wanted: str) -> str:
    return f"Put {wanted} in {cache()}, or in a folder that the environment variable FORMULABENCH_DATA names."


def download_to_cache(url: str, name: str, check: Callable[[Path], object]) -> Path:
    """Download into the cache. A file that fails its check, such as a network's sign-in page, is not kept."""
    try:
        cache().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache()) as scratch:
            download(url, Path(scratch, name), name)
            try:
                check(Path(scratch, name))
            except FormulaBenchError as error:
                raise FormulaBenchError(
                    f"{url} did not give the expected file. {manual_download_hint(name)}"
                ) from error
            return Path(scratch, name).replace(cache() / name)
    except OSError as error:
        raise FormulaBenchError(f"Cannot write to the cache: {error}. {manual_download_hint(name)}") from error
