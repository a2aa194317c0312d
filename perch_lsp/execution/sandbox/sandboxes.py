"""Wraps a command so that it runs in the sandbox."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import anyio
from anyio import to_thread

from perch_lsp.execution.sandbox import bubblewrap, indexes, seatbelt, variables
from perch_lsp.execution.sandbox.confinement import Confinement, SandboxError
from perch_lsp.execution.sandbox.layout import Access, Layout, lay_out, nested_repositories
from perch_lsp.execution.sandbox.scanner import Scanner, ScanResult
from perch_lsp.home import Home
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.names import real
from perch_lsp.workspace.secrets import CREDENTIAL_PATHS

_PROBE_SECONDS = 10


class Sandboxes:
    """Confines commands. `environ` is Perch's own, used to find the user's files and sockets."""

    def __init__(self, home: Home, environ: Mapping[str, str], system: str = sys.platform) -> None:
        self._home, self._environ, self._system = home, environ, system
        self._users_home = Path(environ.get("HOME") or os.path.expanduser("~"))
        self._program = ""
        self._probing = anyio.Lock()
        self._probed = False
        self._problem: str | None = None
        self._scanners: dict[Path, Scanner] = {}

    async def problem(self) -> str | None:
        """Return why there is no sandbox here and what to do about it, or None if one works."""
        async with self._probing:
            if not self._probed:
                self._problem, self._probed = await self._probe(), True
        return self._problem

    async def _probe(self) -> str | None:
        if self._system == "darwin":
            self._program = seatbelt.PROGRAM
            failure = await _probe_error([self._program, "-p", seatbelt.BASE])
            return failure and (
                f"sandbox-exec does not work here ({failure}): "
                "start the editor from outside any other sandbox."
            )
        if self._system != "linux":
            return "Perch has no sandbox for this system: on Windows, run it in WSL 2."
        folders = filter(os.path.isabs, self._environ.get("PATH", os.defpath).split(os.pathsep))
        self._program = shutil.which("bwrap", path=os.pathsep.join(folders)) or ""
        if not self._program:
            return "The sandbox needs bwrap, which is not on PATH: install the bubblewrap package."
        failure = await _probe_error([self._program, *bubblewrap.ISOLATION, *bubblewrap.SYSTEM])
        return failure and (
            f"bubblewrap is installed but can't make a sandbox ({failure}): allow it unprivileged "
            "user namespaces, which AppArmor, a sysctl or a container's settings may forbid."
        )

    @contextlib.asynccontextmanager
    async def confine(
        self, argv: Sequence[str], confinement: Confinement, environment: Mapping[str, str]
    ) -> AsyncIterator[tuple[list[str], dict[str, str]]]:
        """Yield the argv and environment to run. The process must end before the block does.

        Spawn it from the event loop: bubblewrap dies with the thread that started it.
        """
        if problem := await self.problem():
            raise SandboxError(problem)
        async with contextlib.AsyncExitStack() as stack:
            try:
                await to_thread.run_sync(self._prepare, confinement)
                if self._system == "darwin":
                    layout, _ = await to_thread.run_sync(self._lay_out, confinement)
                    profile = await to_thread.run_sync(seatbelt.profile, layout, confinement)
                    options, temporary = ["-p", profile], confinement.temporary
                else:
                    await stack.enter_async_context(self._placeholders(confinement))
                    options = await self._bubblewrap(argv[0], confinement, environment)
                    temporary = bubblewrap.TMP
            except OSError as error:
                raise SandboxError(f"The sandbox could not be set up: {error}.") from error
            inside = variables.inside(environment, confinement, temporary)
            yield [self._program, *options, "--", *argv], inside

    def _prepare(self, confinement: Confinement) -> None:
        self._home.state_folder("sandbox", "placeholders")
        self._home.state_folder("sandbox", "indexes")
        users_cache = self._environ.get("XDG_CACHE_HOME") or self._users_home / ".cache"
        variables.prepare_scratch(confinement, Path(users_cache))

    @contextlib.asynccontextmanager
    async def _placeholders(self, confinement: Confinement) -> AsyncIterator[None]:
        if sys.platform == "win32":
            raise NotImplementedError  # the probe has ruled it out, and the import needs fcntl
        from perch_lsp.execution.sandbox import placeholders

        held = placeholders.Placeholders(self._home.state / "sandbox/placeholders")
        roots = confinement.roots.approved if confinement.write_workspace else ()
        try:
            await to_thread.run_sync(held.hold, [r.path for r in roots if not r.read_only])
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(held.release)

    def _lay_out(self, confinement: Confinement) -> tuple[Layout, list[Repository]]:
        private = [self._home.config, self._home.state, *confinement.roots.private]
        private += [self._users_home / name for name in CREDENTIAL_PATHS]
        roots = [root.path for root in confinement.roots.approved]
        if any(root == root.parent for root in roots):
            raise SandboxError("The whole disk can't be a sandbox's workspace. Open a folder.")
        scan = ScanResult()
        for root in roots:
            scanner = self._scanners.get(root)
            if scanner is None or scanner.also_hide != confinement.also_hide:
                scanner = self._scanners[root] = Scanner(root, confinement.also_hide)
            scan.add(scanner.refresh(skip=set(map(str, private))))
        repositories = {*filter(None, map(Repository.around, roots)), *nested_repositories(scan)}
        return lay_out(confinement, private, scan), list(repositories)

    async def _bubblewrap(
        self, program: str, confinement: Confinement, environment: Mapping[str, str]
    ) -> list[str]:
        layout, repositories = await to_thread.run_sync(self._lay_out, confinement)
        hidden, copies = layout.having(Access.NONE), self._home.state / "sandbox/indexes"
        substitutes = {}
        for repository in repositories:
            index = real(repository.directory) / "index"
            if layout.access(index) is Access.READ and (
                copy := await indexes.masked_copy(repository, hidden, copies)
            ):
                substitutes[index] = copy

        def finish() -> list[str]:
            named = bubblewrap.named_paths(program, environment)
            from_tmp = bubblewrap.needed_from_tmp(named, layout, repositories)
            # Do this last: bubblewrap fails if a socket disappears before it is mounted over.
            layout.restrict(bubblewrap.users_sockets(self._environ, confinement), Access.NONE)
            return bubblewrap.arguments(layout, confinement, named, from_tmp, substitutes)

        return await to_thread.run_sync(finish)


async def _probe_error(sandbox: Sequence[str]) -> str | None:
    """Run an empty command in the sandbox, and return why it failed, or None if it worked."""
    try:
        with anyio.fail_after(_PROBE_SECONDS):
            ended = await anyio.run_process(
                [*sandbox, "/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, env={}, check=False
            )
    except OSError as error:
        return error.strerror or "it did not answer"
    if ended.returncode == 0:
        return None
    message = ended.stderr.decode(errors="replace").strip().partition("\n")[0].rstrip(".")
    return message or f"exit status {ended.returncode}"
