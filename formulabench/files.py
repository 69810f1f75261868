"""Atomic file writes."""

import os
import shutil
import uuid
from pathlib import Path

from formulabench.errors import FormulaBenchError

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise FormulaBenchError(f"The path must be text or a Path, not {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def write_file(path: PathLike, content: str | bytes) -> Path:
    """Write bytes, or text as UTF-8. The new file replaces the old one only once it is complete."""
    path = as_path(path)
    try:
        target = Path(os.path.realpath(path))  # write through a symbolic link, without replacing it
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise FormulaBenchError(f"Cannot write {path}: it is read-only, or not a file. Choose another path.")
        _replace(target, content.encode() if isinstance(content, str) else content)
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise FormulaBenchError(f"Cannot write {path}: {cause}. Choose another path.") from error
    return path


def _replace(target: Path, content: bytes) -> None:
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")  # in the same folder, where a rename is atomic
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)  # before the content, so that private data is never exposed
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
