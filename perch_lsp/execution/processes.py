"""Runs commands with a time limit, and kills the processes that they leave behind."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

import anyio
from anyio import to_thread
from anyio.abc import Process
from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.execution import janitor
from perch_lsp.execution.output import Output
from perch_lsp.execution.terminal import Terminal
from perch_lsp.workspace.programs import OWN_CONSOLE, bare_environment

if sys.platform == "win32":
    from perch_lsp.execution import windows_job

    _CREATION = OWN_CONSOLE | windows_job.SUSPENDED
else:
    _CREATION = 0

_PROGRESS_SECONDS = 0.1
_GRACE_SECONDS = 0.04  # for git and the like to remove their lock files

# Takes whether a command was interrupted, kills its remaining processes, and returns their number.
_Sweep = Callable[[bool], int]
_Redirected = tuple[IO[bytes], IO[bytes]]


@frozen
class ProcessExit:
    exit_code: int | None  # None if it ran out of time
    leftovers: int  # processes that it left in the background, now killed

    def describe(self) -> str:
        code = self.exit_code or 0
        status = f"Exit code {code}." if code >= 0 else f"Killed by signal {-code}."
        return status + (" What it left in the background was stopped." if self.leftovers else "")


def spawn_janitor(mark: str) -> subprocess.Popen[bytes]:
    """Start a janitor for the processes whose `janitor.MARK` variable starts with `mark`."""
    return subprocess.Popen(
        [sys.executable, "-P", janitor.__file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # Perch's own import path, since the user's PYTHONPATH may name the project.
        env=bare_environment() | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        bufsize=0,
        start_new_session=True,  # a signal to Perch's group must not reach it
        creationflags=OWN_CONSOLE,
    )


class Processes:
    """Runs commands, and owns the janitor process that cleans up after Perch exits."""

    def __init__(self) -> None:
        self._mark = f"{uuid.uuid4().hex}/"
        self._numbers = itertools.count(1)
        self._janitor: subprocess.Popen[bytes] | None = None

    def new_mark(self) -> str:
        """Return a new value for `janitor.MARK`. Any process that has it is killed with Perch."""
        if self._janitor is None or self._janitor.poll() is not None:
            self._janitor = spawn_janitor(self._mark)
        return f"{self._mark}{next(self._numbers)}/"

    async def run(
        self,
        argv: Sequence[str],
        *,
        folder: Path,
        environment: Mapping[str, str],
        seconds: float,
        output: Output,
        on_progress: Callable[[], None],
        on_spawn: Callable[[int], None] = lambda pid: None,
        terminal: Terminal | None = None,
        redirected: _Redirected | None = None,
        spares_leftovers: bool = False,
    ) -> ProcessExit:
        """With `redirected`, the standard input and output are files, and `output` has errors."""
        marked = {**environment, janitor.MARK: self.new_mark()}
        process, sweep = await self._start(argv, folder, marked, output, terminal, redirected)
        try:
            on_spawn(process.pid)
            with anyio.move_on_after(seconds):
                while process.returncode is None:
                    with anyio.move_on_after(_PROGRESS_SECONDS) as tick:
                        await process.wait()
                    if tick.cancelled_caught:
                        on_progress()
        finally:
            exit_code = process.returncode
            with anyio.CancelScope(shield=True):
                is_spared = spares_leftovers and exit_code is not None  # until Perch exits
                leftovers = await self._stop(process, (lambda _: 0) if is_spared else sweep, output)
        return ProcessExit(exit_code, leftovers)

    async def _start(
        self,
        argv: Sequence[str],
        folder: Path,
        environment: dict[str, str],
        output: Output,
        terminal: Terminal | None,
        redirected: _Redirected | None,
    ) -> tuple[Process, _Sweep]:
        writing = terminal.open(output) if terminal else output.open_pipe()
        stdin, stdout = redirected or (writing if terminal else subprocess.DEVNULL, writing)
        try:
            # In its own session it lacks the user's terminal, and can be killed as a group.
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    argv,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=writing,
                    cwd=folder,
                    env=environment,
                    start_new_session=True,
                    creationflags=_CREATION,
                )
            return process, self._track(process.pid, environment[janitor.MARK])
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error) if folder.is_dir() else "that folder is gone"
            raise PerchError(f"The command could not be started in {folder}: {reason}.") from error
        finally:
            os.close(writing)

    def _track(self, pid: int, mark: str) -> _Sweep:
        """Start tracking a new process, and return the function that kills what it leaves."""
        if sys.platform == "win32":
            job = windows_job.JobObject(pid)
            return lambda _: job.end()
        self._send_to_janitor(f"+{pid}")
        # A daemon that a finished command detached, such as Gradle's, lives until Perch ends.
        return lambda interrupted: janitor.kill_processes([pid], mark if interrupted else None)

    async def _stop(self, process: Process, sweep: _Sweep, output: Output) -> int:
        interrupted = process.returncode is None
        if interrupted and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGTERM)
            with anyio.move_on_after(_GRACE_SECONDS):
                await process.wait()

        def finish() -> int:
            if not interrupted:
                output.ended.wait(_GRACE_SECONDS)  # `> >(tee log)` ends just after the shell
            killed = sweep(interrupted)
            output.ended.wait(_GRACE_SECONDS if interrupted else 0.5)
            return killed

        leftovers = await to_thread.run_sync(finish)
        with anyio.move_on_after(1):  # it can't be killed if it became another user's
            await process.wait()
        self._send_to_janitor(f"-{process.pid}")
        return leftovers

    def _send_to_janitor(self, line: str) -> None:
        assert self._janitor
        assert self._janitor.stdin
        with contextlib.suppress(OSError):
            self._janitor.stdin.write(f"{line}\n".encode())

    async def aclose(self) -> None:
        if self._janitor:
            await to_thread.run_sync(self._janitor.communicate)
