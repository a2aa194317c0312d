"""Stores the contents of files by their digest, in little more room than their changes take.

`blobs` has whole contents. `deltas` has the versions of large files, each compressed with a whole
one as its dictionary, so that none takes more than two steps to read.
"""

import contextlib
import functools
import hashlib
import importlib
import os
import sqlite3
import sys
import zlib
from pathlib import Path
from typing import Any

from perch_lsp.errors import PerchError

_SMALLEST_FOR_DELTA = 16_384
_MAX_WINDOW_LOG = 30


def store(db: sqlite3.Connection, content: bytes, similar: str | None) -> str:
    """Store the content, unless it is stored already. `similar` is another version's digest."""
    digest = hashlib.sha256(content).hexdigest()
    query = "SELECT 1 FROM blobs WHERE digest = ?1 UNION ALL SELECT 1 FROM deltas WHERE digest = ?1"
    if db.execute(query, (digest,)).fetchone():
        return digest
    if similar and (delta := _delta(db, content, similar)):
        db.execute("INSERT INTO deltas (digest, base, data) VALUES (?, ?, ?)", (digest, *delta))
    else:
        packed = zlib.compress(content, 1)
        db.execute("INSERT INTO blobs (digest, data) VALUES (?, ?)", (digest, packed))
    return digest


def latest_version(db: sqlite3.Connection, path: Path) -> str | None:
    """Return the digest of the file's content as the journal last stored it."""
    query = """SELECT coalesce(after, before) FROM changes
        WHERE path = ? AND root IS NULL ORDER BY ended DESC LIMIT 1"""
    row = db.execute(query, (os.fsencode(path),)).fetchone()
    return row[0] if row else None


def load(db: sqlite3.Connection, digest: str) -> bytes | None:
    """Return the content, or None if it is missing or damaged."""
    if row := db.execute("SELECT data FROM blobs WHERE digest = ?", (digest,)).fetchone():
        return zlib.decompress(row[0])
    query = "SELECT blobs.data, deltas.data FROM deltas JOIN blobs ON blobs.digest = base"
    if (row := db.execute(f"{query} WHERE deltas.digest = ?", (digest,)).fetchone()) is None:
        return None
    if (zstd := _zstd()) is None:
        raise PerchError(
            "A file's earlier version needs zstd, which this Python was built without."
        )
    with contextlib.suppress(zstd.ZstdError):
        options = {zstd.DecompressionParameter.window_log_max: _MAX_WINDOW_LOG}
        base = zstd.ZstdDict(zlib.decompress(row[0]), is_raw=True).as_prefix
        content: bytes = zstd.decompress(row[1], zstd_dict=base, options=options)
        return content if hashlib.sha256(content).hexdigest() == digest else None
    return None


def keep_only(db: sqlite3.Connection, used: str) -> None:
    """Remove all contents but those whose digests the query `used` gives."""
    db.execute(f"DELETE FROM deltas WHERE digest NOT IN ({used})")
    orphans = f"SELECT digest, base FROM deltas WHERE base NOT IN ({used}) ORDER BY rowid"
    successors: dict[str, str] = {}
    for digest, base in db.execute(orphans).fetchall():
        if (content := load(db, digest)) is not None:
            db.execute("DELETE FROM deltas WHERE digest = ?", (digest,))
            successors[base] = store(db, content, successors.get(base))
    db.execute(f"DELETE FROM blobs WHERE digest NOT IN ({used})")


def _delta(db: sqlite3.Connection, content: bytes, similar: str) -> tuple[str, bytes] | None:
    """Return the digest of a whole content and the difference from it, if that is worth it."""
    query = """SELECT digest, data, (SELECT count(*) FROM deltas WHERE base = blobs.digest)
        FROM blobs WHERE digest = coalesce((SELECT base FROM deltas WHERE digest = ?1), ?1)"""
    if len(content) < _SMALLEST_FOR_DELTA or (zstd := _zstd()) is None:
        return None
    if (row := db.execute(query, (similar,)).fetchone()) is None:
        return None
    digest, packed, versions = row
    if len(base := zlib.decompress(packed)) < _SMALLEST_FOR_DELTA:
        return None
    parameter = zstd.CompressionParameter
    options = {
        parameter.window_log: min((len(base) + len(content)).bit_length(), _MAX_WINDOW_LOG),
        parameter.enable_long_distance_matching: 1,
        parameter.compression_level: 1,
    }
    dictionary = zstd.ZstdDict(base, is_raw=True).as_prefix
    delta = zstd.compress(content, options=options, zstd_dict=dictionary)
    # Each delta repeats the changes before it, so in time a new whole version is cheaper.
    return (digest, delta) if len(delta) * (versions + 2) < 2 * len(packed) else None


@functools.cache
def _zstd() -> Any:
    """Return the zstd module, or None. From Python 3.14 on, it is an optional part of Python."""
    with contextlib.suppress(ImportError):
        package = "compression" if sys.version_info >= (3, 14) else "backports"
        return importlib.import_module(f"{package}.zstd")
    return None
