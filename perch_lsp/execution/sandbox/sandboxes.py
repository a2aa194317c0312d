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
from attrs import evolve

from perch_lsp.execution.sandbox import bubblewrap, indexes, remedies, seatbelt, variables
from perch_lsp.execution.sandbox.confinement import Confinement, SandboxError
from perch_lsp.execution.sandbox.home_folder import HomeView, view_of_home
from perch_lsp.execution.sandbox.layout import Access, Layout, lay_out, nested_repositories
from perch_lsp.execution.sandbox.scanner import Scanner, ScanResult
from perch_lsp.execution.toolchains import users_home
from perch_lsp.home import Home
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.stored import tracked
from perch_lsp.workspace.names import real
from perch_lsp.workspace.secrets import CREDENTIAL_PATHS

_PROBE_SECONDS = 10
_JOINED = ("--unshare-user", "--share-net")  # so it has no rights over the network that it shares


class Sandboxes:
    """Confines commands. `environ` is Perch's own, used to find the user's files and sockets."""

    def __init__(self, home: Home, environ: Mapping[str, str], system: str = sys.platform) -> None:
        self._home, self._environ, self._system = home, environ, system
        self._program = ""
        self._base: list[str] = []  # the options of bubblewrap that every command gets
        self._probing = anyio.Lock()
        self._probed = False
        self._problem: str | None = None
        self._scanners: dict[Path, Scanner] = {}

    @property
    def has_own_loopback(self) -> bool:
        """Whether a command without the network still has a loopback, apart from the user's."""
        return self._system == "linux"

    @property
    def has_own_tmp(self) -> bool:
        """Whether a command's /tmp is the scratch folder."""
        return self._system == "linux"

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
        self._program = self._which("bwrap") or ""
        if not self._program:
            return remedies.not_installed()

        for proc in (bubblewrap.OWN_PROC, ()):
            self._base = [*bubblewrap.ISOLATION, *bubblewrap.SYSTEM, *proc]
            if not (failure := await _probe_error([self._program, *self._base])):
                return None
        return remedies.not_working(real(self._program), failure or "")

    def _which(self, name: str) -> str | None:
        folders = filter(os.path.isabs, self._environ.get("PATH", os.defpath).split(os.pathsep))
        return shutil.which(name, path=os.pathsep.join(folders))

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
                    layout, _, _ = await self._lay_out(confinement, environment)
                    profile = await to_thread.run_sync(seatbelt.profile, layout, confinement)
                    words = [self._program, "-p", profile, "--"]
                    temporary = stack.enter_context(seatbelt.short_link(confinement.temporary))
                else:
                    await stack.enter_async_context(self._placeholders(confinement))
                    joining = await self._join_loopback(stack, confinement)
                    words = await self._bubblewrap(argv[0], confinement, environment, joining)
                    temporary = bubblewrap.TMP
            except OSError as error:
                raise SandboxError(f"The sandbox could not be set up: {error}.") from error
            yield [*words, *argv], variables.inside(environment, confinement, temporary)

    def _prepare(self, confinement: Confinement) -> None:
        for name in ("placeholders", "indexes", "settings"):
            self._home.state_folder("sandbox", name)
        variables.prepare_scratch(confinement, self._environ)

    @contextlib.asynccontextmanager
    async def _placeholders(self, confinement: Confinement) -> AsyncIterator[None]:
        if sys.platform == "win32":
            raise NotImplementedError  # the probe has ruled it out, and the import needs fcntl
        from perch_lsp.execution.sandbox import placeholders

        held = placeholders.Placeholders(self._home.state / "sandbox/placeholders")
        try:
            await to_thread.run_sync(lambda: held.hold(_not_to_be_created(confinement)))
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(held.release)

    async def _join_loopback(
        self, stack: contextlib.AsyncExitStack, confinement: Confinement
    ) -> list[str]:
        """Return the words that start the command on its chat's loopback, if it is to share one."""
        if confinement.network or confinement.loopback is None:
            return []

        async def works(prefix: list[str]) -> bool:
            return not await _probe_error([*prefix, self._program, *self._base, *_JOINED])

        joined = confinement.loopback.joined(self._program, self._which("nsenter"), works)
        return await stack.enter_async_context(joined)

    def _scan(self, confinement: Confinement, private: Sequence[Path]) -> ScanResult:
        roots = [root.path for root in confinement.roots.approved]
        if any(root == root.parent for root in roots):
            raise SandboxError("The whole disk can't be a sandbox's workspace. Open a folder.")
        scan = ScanResult()
        for root in roots:
            scanner = self._scanners.get(root)
            if scanner is None or scanner.also_hide != confinement.also_hide:
                scanner = self._scanners[root] = Scanner(root, confinement.also_hide)
            scan.add(scanner.refresh(skip=set(map(str, private))))
        return scan

    async def _lay_out(
        self, confinement: Confinement, environment: Mapping[str, str]
    ) -> tuple[Layout, HomeView, list[Repository]]:
        roots = confinement.roots
        private = [self._home.config, self._home.state, *roots.private]
        private += [users_home(self._environ) / name for name in CREDENTIAL_PATHS]
        scan = await to_thread.run_sync(self._scan, confinement, private)
        around = (Repository.around(root.path) for root in roots.approved if root.searched)
        repositories = list({*filter(None, around), *nested_repositories(scan)})
        writable = []
        if confinement.git:
            # Git would commit a hidden file's deletion, or stop halfway at a read-only one.
            read_only = [root.path for root in roots.approved if root.read_only]
            writable = [r for r in repositories if not any(map(r.top.is_relative_to, read_only))]
            opened = {repository.top / ".git" for repository in writable}
            for repository in writable:
                opened |= await tracked(repository, scan.paths)
            scan, confinement = scan.without(opened), evolve(confinement, also_protect=None)

        def finish() -> tuple[Layout, HomeView, list[Repository]]:
            copies = self._home.state / "sandbox/settings"
            home = view_of_home(confinement, {**self._environ, **environment}, repositories, copies)
            return lay_out(confinement, private, scan, home, writable), home, repositories

        return await to_thread.run_sync(finish)

    async def _bubblewrap(
        self,
        program: str,
        confinement: Confinement,
        environment: Mapping[str, str],
        joining: list[str],
    ) -> list[str]:
        layout, home, repositories = await self._lay_out(confinement, environment)
        hidden = [path for path in layout.having(Access.NONE) if path != home.path]
        substitutes = {
            path: copy
            for path, copy in home.substitutes.items()
            if layout.access(path) is Access.NONE
        }
        for repository in repositories:
            index, copies = (
                real(repository.directory) / "index",
                self._home.state / "sandbox/indexes",
            )
            if layout.access(index) is Access.READ and (
                copy := await indexes.masked_copy(repository, hidden, copies)
            ):
                substitutes[index] = copy
        base = [
            *self._base,
            *(_JOINED if joining else ["--share-net"] if confinement.network else []),
        ]

        def finish() -> list[str]:
            named = bubblewrap.named_paths(program, environment)
            from_tmp = bubblewrap.needed_from_tmp(named, layout, repositories)
            # Do this last: bubblewrap fails if a socket disappears before it is mounted over.
            layout.restrict(bubblewrap.users_sockets(self._environ, confinement), Access.NONE)
            return bubblewrap.arguments(
                layout, confinement, named, from_tmp, substitutes, home.links, base
            )

        # Its new session has no controlling terminal, which Ctrl-C and password prompts need.
        setsid = self._which("setsid") if confinement.terminal else None
        inner = [setsid, "-w", "-c"] if setsid else []
        return [*joining, self._program, *await to_thread.run_sync(finish), "--", *inner]


def _not_to_be_created(confinement: Confinement) -> list[Path]:
    """Return the protected folders at the top of each writable root."""
    paths = []
    for root in confinement.roots.approved if confinement.write_workspace else ():
        # Within a repository, tools would take an empty `.git` for the project's top.
        git = [] if Repository.around(root.path.parent) else [".git"]
        names = [".perch"] if confinement.git else [".perch", ".vscode", *git]
        paths += [] if root.read_only else [root.path / name for name in names]
    return paths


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
