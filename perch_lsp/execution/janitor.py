"""A small process that outlives Perch just long enough to end what its commands left running.

Perch holds the only writing end of its standard input, so that closes however Perch ends, even by
`kill -9`. A line `+N` says that session N is a command's, and `-N` that it is over.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Collection, Mapping

MARK = "PERCH_COMMAND"  # inherited by a command's descendants, even those that leave its session
# What `start_new_session` is elsewhere: a console of its own, unseen, that Ctrl-C doesn't reach.
OWN_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def hire(mark: str, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", __file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment,
        bufsize=0,
        start_new_session=True,  # a signal to Perch's group must not reach it
        creationflags=OWN_CONSOLE,
    )


def _session(pid: int) -> int:
    if sys.platform == "win32":
        return pid  # it has none; a command's processes are in a job there
    return os.getsid(pid)


def sweep(sessions: Collection[int], mark: str | None = None) -> int:
    """Kill the processes in those sessions, or whose mark starts so. Gives how many there were."""
    import psutil

    sessions = set(sessions)

    def is_ours(pid: int) -> bool:
        session = _session(pid)
        if session in sessions:
            return True
        if mark is None or not psutil.Process(pid).environ().get(MARK, "").startswith(mark):
            return False
        # Its neighbours may have dropped the mark, and Perch may have died before it named them.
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
    sweep(sessions, mark)


if __name__ == "__main__":
    main(sys.argv[1])
