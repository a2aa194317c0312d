"""A small process that waits for Perch to exit, and then kills what its commands left running.

Perch holds the only writing end of its standard input, so that closes however Perch ends, even by
`kill -9`. A line `+N` says that session N is a command's, and `-N` that the command has ended.
This file runs as a script, so it imports nothing from Perch.
"""

import contextlib
import os
import sys
from collections.abc import Collection

MARK = "PERCH_COMMAND"  # inherited by a command's descendants, even those that leave its session


def _session(pid: int) -> int:
    if sys.platform == "win32":
        return pid  # Windows has no sessions; a job object groups a command's processes
    return os.getsid(pid)


def kill_processes(sessions: Collection[int], mark: str | None = None) -> int:
    """Kill the processes in `sessions`, or whose `MARK` starts with `mark`. Return how many."""
    import psutil

    sessions = set(sessions)

    def is_ours(pid: int) -> bool:
        session = _session(pid)
        if session in sessions:
            return True
        if mark is None or not psutil.Process(pid).environ().get(MARK, "").startswith(mark):
            return False
        # Kill its whole session: others may lack the mark, and Perch may not have reported it.
        sessions.add(session)
        return True

    killed: set[int] = set()
    for _ in range(20):  # until a pass finds no child that was forked meanwhile
        before = len(killed)
        for pid in set(psutil.pids()) - killed:
            with contextlib.suppress(psutil.Error, OSError):
                if is_ours(pid) and (found := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    found.kill()
                    killed.add(pid)
        if len(killed) == before:
            break
    return len(killed)


def main(mark: str) -> None:
    sessions: set[int] = set()
    for line in sys.stdin:
        (sessions.add if line[0] == "+" else sessions.discard)(int(line[1:]))
    kill_processes(sessions, mark)


if __name__ == "__main__":
    main(sys.argv[1])
