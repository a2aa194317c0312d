"""The SQLite connection. Several processes share the file, and it survives a kill."""

import asyncio
import contextlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import anyio

from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.store.schema import MIGRATIONS

T = TypeVar("T")
_BUSY_SECONDS = 10
_RETRY_SECONDS = 0.1
_BYTES_PER_SECOND = 2_000_000  # the slowest that another process is expected to rewrite the file
_DAMAGED = "Move the file aside and start Perch again, which makes a new one."


class StoreError(PerchError):
    pass


class Database:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.path = home.state / "perch.db"
        # A dedicated thread, so that a write never queues behind searches in the shared pool.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")
        self._connection: sqlite3.Connection | None = None

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._transact, "BEGIN", work))

    async def fetch(self, query: str, values: Sequence[Any] | dict[str, Any] = ()) -> list[Any]:
        return await self.read(lambda db: db.execute(query, values).fetchall())

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` in one transaction. It is shielded, so a cancelled turn is still stored."""
        with anyio.CancelScope(shield=True):
            writing = self._thread.submit(self._transact, "BEGIN IMMEDIATE", work)
            return await asyncio.wrap_future(writing)
        raise AssertionError("nothing cancels a shielded scope")

    async def check(self) -> None:
        (verdict,) = await self.write(lambda db: db.execute("PRAGMA quick_check(1)").fetchone())
        if verdict != "ok":
            raise self.damaged()

    async def rewrite(self) -> None:
        """Write the file anew and empty its log, so that nothing deleted stays in either."""

        def work(db: sqlite3.Connection) -> None:
            db.execute("VACUUM")
            deadline = time.monotonic() + self._wait_seconds()
            # A checkpoint blocks writers while it waits for a reader, and it fails at once if
            # another process is running one. So wait briefly, and retry.
            _set_wait(db, _RETRY_SECONDS)
            while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StoreError(f"Another process is reading {self.path}.")
                time.sleep(_RETRY_SECONDS)

        await asyncio.wrap_future(self._thread.submit(self._transact, "", work))

    def damaged(self) -> StoreError:
        return StoreError(f"{self.path} is damaged. {_DAMAGED}")

    def _transact(self, begin: str, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            self._connection = self._connection or self._open()
            _set_wait(self._connection, self._wait_seconds())
            with self._connection as connection:
                connection.execute(begin)
                return work(connection)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"Perch can't use its database, {self.path}: {error}. {_remedy(error)}"
            ) from error
        except (json.JSONDecodeError, zlib.error) as error:  # SQLite checks no row's content
            raise self.damaged() from error

    def _wait_seconds(self) -> float:
        """Return how long to wait for another process, which may be deleting a chat."""
        with contextlib.suppress(FileNotFoundError):  # the open connection outlives its file
            return _BUSY_SECONDS + self.path.stat().st_size / _BYTES_PER_SECOND
        return _BUSY_SECONDS

    def _open(self) -> sqlite3.Connection:
        from filelock import FileLock

        # Switching to WAL doesn't wait for another process that is doing the same.
        with FileLock(self._home.state_folder("locks") / "database", timeout=_BUSY_SECONDS):
            if not self.path.exists():  # closing any descriptor of it drops SQLite's locks
                self.path.touch(mode=0o600)
            seconds = self._wait_seconds()
            connection = sqlite3.connect(self.path, timeout=seconds, isolation_level=None)
            with contextlib.ExitStack() as on_failure:
                on_failure.callback(connection.close)
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("PRAGMA synchronous = NORMAL")
                _migrate(connection)
                on_failure.pop_all()
        return connection

    def close(self) -> None:
        """Close the connection once all queued work is done."""
        self._thread.submit(self._close).result()

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _set_wait(connection: sqlite3.Connection, seconds: float) -> None:
    connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")


def _migrate(connection: sqlite3.Connection) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    for number, statements in enumerate(MIGRATIONS[version:], version + 1):
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for statement in statements:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {number}")


def _remedy(error: Exception) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_malformed = str(error).startswith(("no such table", "Could not decode"))
    if is_malformed or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return _DAMAGED
    if code == sqlite3.SQLITE_BUSY:
        return "Another process is holding it; try again."
    return "Check that the disk has room and that you can write there, or set PERCH_HOME."
