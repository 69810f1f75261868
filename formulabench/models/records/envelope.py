"""What every saved file has: a mark, a version, and one field to a line."""

import json
from typing import Any

from formulabench.errors import FormulaBenchError
from formulabench.files import PathLike, as_path, write_file

VERSION = 1
Record = dict[str, Any]


def write_record(path: PathLike, contains: str, fields: Record) -> None:
    record = {"format": "formulabench", "version": VERSION, "contains": contains, **fields}
    lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in record.items())
    write_file(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_record(path: PathLike) -> Record:
    try:
        record = json.loads(as_path(path).read_bytes())
    except OSError as error:
        raise FormulaBenchError(f"{error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormulaBenchError(f"It is damaged, or was not written by save(): {error}.") from error
    if not isinstance(record, dict) or record.get("format") != "formulabench":
        raise FormulaBenchError("It was not written by save(). For a data file, use read_data().")
    if (version := record["version"]) > VERSION:
        raise FormulaBenchError(
            f"It has format version {version}, which is newer than this formulabench reads ({VERSION}). Upgrade it."
        )
    return record
