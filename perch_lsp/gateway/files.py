"""Reads and writes the gateway's JSON files, which only their owner can read."""

import json
from pathlib import Path
from typing import TypeVar

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.workspace import disk

T = TypeVar("T")


def read(path: Path, cls: type[T]) -> T | None:
    try:
        return wire.load(json.loads(path.read_bytes()), cls)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise PerchError(f"Perch can't read {path}: {error.strerror}.") from None
    except (ValueError, UsageError):  # its message could quote a token
        raise PerchError(f"{path} is damaged. Fix it, or delete it.") from None


def write(path: Path, value: object) -> None:
    """Replace the file. A kill or a full disk leaves the old content or the new."""
    try:
        disk.write_private(path, json.dumps(wire.dump(value)))
    except OSError as error:
        raise PerchError(f"Perch can't write {path}: {error.strerror}.") from None
