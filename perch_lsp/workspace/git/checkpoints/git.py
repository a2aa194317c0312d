"""Runs git, isolated from the user's global settings."""

import contextlib
import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from attrs import field, frozen

from perch_lsp.errors import PerchError
from perch_lsp.workspace.programs import OWN_CONSOLE, which

_INHERITED = ("PATH", "LD_LIBRARY_PATH", "DEVELOPER_DIR", "SYSTEMROOT")
_ISOLATED = {
    "LC_ALL": "C",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": "/dev/null",  # git knows this name on Windows too
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "",  # a partial clone must not fetch
    "MALLOC_TOP_PAD_": "4194304",  # or glibc returns zlib's memory to the system after every file
}


class CheckpointError(PerchError):
    pass


class GitFailed(CheckpointError):
    """Git exited with an error, perhaps only because a file changed while it ran."""


@frozen
class GitOutput:
    out: bytes
    warnings: bytes

    @property
    def line(self) -> str:
        return self.out.decode().strip()

    @property
    def names(self) -> list[str]:
        return os.fsdecode(self.out).split("\0")[:-1]


@frozen
class Git:
    directory: Path
    work_tree: Path
    variables: Mapping[str, str] = field(factory=dict)

    async def run(self, *arguments: str, stdin: bytes = b"") -> GitOutput:
        program = which("git")
        if program is None:
            raise CheckpointError("Checkpoints need git, which is not on PATH. Install git.")
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        places = {"GIT_DIR": str(self.directory), "GIT_WORK_TREE": str(self.work_tree)}
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                [program, "-c", "core.fsmonitor=", *arguments],
                cwd=self.work_tree,
                env={**inherited, **_ISOLATED, **places, **self.variables},
                start_new_session=True,
                creationflags=OWN_CONSOLE,
            )
        out, warnings = bytearray(), bytearray()
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(_send, process.stdin, stdin)
                group.start_soon(_collect, process.stderr, warnings)
                await _collect(process.stdout, out)
            await process.wait()
        finally:
            if process.returncode is None and sys.platform != "win32":
                with contextlib.suppress(OSError):  # `repack` has children
                    os.killpg(process.pid, signal.SIGKILL)
            await process.aclose()
        if process.returncode:
            message = " ".join(warnings.decode(errors="replace").splitlines()[-2:])
            raise GitFailed(message or f"git ended with status {process.returncode}")
        return GitOutput(bytes(out), bytes(warnings))


async def _send(stream: ByteSendStream | None, data: bytes) -> None:
    assert stream
    with contextlib.suppress(anyio.BrokenResourceError, OSError):  # the exit status will report it
        if data:
            await stream.send(data)
        await stream.aclose()


async def _collect(stream: ByteReceiveStream | None, into: bytearray) -> None:
    assert stream
    async for chunk in stream:
        into += chunk


def create(directory: Path, config: str = "") -> None:
    """Create a git directory by hand, since `git init` varies with templates and git's version."""
    for name in ("objects", "refs", "info"):
        (directory / name).mkdir(parents=True, exist_ok=True)
    (directory / "config").write_bytes(config.encode())
    attributes = b"* -text -eol -filter -ident -working-tree-encoding\n"
    (directory / "info/attributes").write_bytes(attributes)
    (directory / "HEAD").write_bytes(b"ref: refs/heads/unborn\n")
