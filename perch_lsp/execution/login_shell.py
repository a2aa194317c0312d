"""Gives commands the PATH of the user's terminal, even in an editor started from the desktop."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

import anyio
from anyio import to_thread

from perch_lsp.execution import janitor, toolchains
from perch_lsp.workspace.names import real

_SECONDS = 10
_MARK = "PERCH_PATH_FOLLOWS"
_SYSTEM_FOLDER = re.compile(r"(/usr(/local)?)?/s?bin/?")


class UserEnvironment:
    """Perch's variables with the PATH of the user's shell, and the toolchains that they name."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.variables = dict(environ)
        self.toolchains: tuple[Path, ...] = ()  # with the package caches
        self.problem: str | None = None  # why the shell's PATH is unknown
        self._lock = anyio.Lock(fast_acquire=True)
        self._loaded = False

    async def load(self) -> None:
        """Ask the shell, once. Until then the fields are incomplete."""
        async with self._lock:
            if self._loaded:
                return
            if sys.platform != "win32" and (shell := self.variables.get("SHELL")):
                if path := await _path_of(shell, self.variables):
                    self.variables["PATH"] = _merged(self.variables.get("PATH", os.defpath), path)
                else:
                    self.problem = (
                        f"Your shell, {shell}, gave no PATH in {_SECONDS} s, so commands get only "
                        "the one that Perch was started with. Check its start-up files."
                    )
            self.toolchains = await to_thread.run_sync(
                lambda: tuple(dict.fromkeys(map(real, toolchains.folders(self.variables))))
            )
            self._loaded = True


async def _path_of(shell: str, environ: Mapping[str, str]) -> str | None:
    """Return the PATH of an interactive shell within a login shell, which read different files."""
    inner = shlex.join([shell, "-i", "-c", f"echo {_MARK}; /usr/bin/printenv PATH"])
    mark = uuid.uuid4().hex
    # A file, since a pipe would stay open for as long as any agent that the start-up files start.
    with contextlib.suppress(OSError), tempfile.TemporaryFile() as output:
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                [shell, "-l", "-c", f"exec {inner}"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                cwd=toolchains.users_home(environ),  # not the project, which may not be trusted
                env={**environ, janitor.MARK: mark},
                start_new_session=True,
            )
        try:
            with anyio.move_on_after(_SECONDS):
                await process.wait()
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(janitor.kill_processes, [process.pid], mark)
                await process.wait()
        output.seek(0)
        found = re.search(rf"{_MARK}\n[^/\n]*?(/.*)", os.fsdecode(output.read()))
        return found[1] if found else None
    return None


def _merged(inherited: str, from_shell: str) -> str:
    """Add the shell's folders, before or after the system's as it has them.

    What was put first for Perch, such as an activated environment, stays first.
    """
    (ours, ours_rest), (its, its_rest) = _split(inherited), _split(from_shell)
    return os.pathsep.join(filter(None, dict.fromkeys([*ours, *its, *ours_rest, *its_rest])))


def _split(path: str) -> tuple[list[str], list[str]]:
    """Split a PATH before its first system folder."""
    folders = path.split(os.pathsep)
    at = next((n for n, one in enumerate(folders) if _SYSTEM_FOLDER.fullmatch(one)), len(folders))
    return folders[:at], folders[at:]
