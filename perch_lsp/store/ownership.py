"""Locks a chat to one process. The OS frees the lock even after a crash."""

from typing import TYPE_CHECKING

from perch_lsp.errors import PerchError
from perch_lsp.home import Home

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Busy(PerchError):
    pass


def try_lock(home: Home, name: str) -> "BaseFileLock | None":
    """Take a lock without waiting. Return None if it is already held."""
    from filelock import FileLock, Timeout

    lock = FileLock(home.state_folder("locks") / name, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    except OSError as error:
        raise PerchError(
            f"Perch can't write in {home.state} ({error.strerror}). "
            "Set PERCH_HOME to a folder that you can write."
        ) from error
    return lock


class Ownership:
    def __init__(self, home: Home, chat_id: str) -> None:
        if (lock := try_lock(home, chat_id)) is None:
            raise Busy(
                f"Chat {chat_id} is busy: another Perch window or terminal has it open. "
                "Close it there, or start a new chat."
            )
        self._lock = lock

    def release(self) -> None:
        self._lock.release()
