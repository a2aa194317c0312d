"""A chat's git worktree: makes it, finds what has changed in it, and removes it.

Refs hold snapshots of it: `start` as it was made, `base` as far as it has been applied, and
`branched` as it was last put on a branch.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import frozen

from perch_lsp.errors import PerchError, UsageError
from perch_lsp.home import Home
from perch_lsp.workspace import disk
from perch_lsp.workspace.git.ignored import is_generated
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.programs import OWN_CONSOLE, which
from perch_lsp.workspace.secrets import is_secret

_SNAPSHOT_AUTHOR = ("-c", "user.name=Perch", "-c", "user.email=perch@localhost")
_ABSENT = "000000"
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


@frozen
class Difference:
    """A file that differs between two snapshots, with git's mode and blob id on each side."""

    name: str  # from the repository's top
    old_mode: str
    mode: str
    old_blob: str
    blob: str

    @property
    def is_new(self) -> bool:
        return self.old_mode == _ABSENT

    @property
    def is_deleted(self) -> bool:
        return self.mode == _ABSENT


@frozen
class Worktree:
    chat_id: str
    folder: Path  # where the chat works: the top, or the folder in it that the user has open
    project: Path  # the same folder in the user's tree
    _environ: Mapping[str, str]

    @classmethod
    def plan(
        cls, home: Home, chat_id: str, project: Path | None, environ: Mapping[str, str]
    ) -> "Worktree":
        """Choose the place for a new chat's worktree, without making it."""
        if project is None or (repository := Repository.around(project)) is None:
            why = f"{project.name} is not in one" if project else "no folder is open"
            raise UsageError(f"A worktree needs a git repository, and {why}.")
        top = home.state / "worktrees" / chat_id / (repository.top.name or "top")
        return cls(chat_id, top / project.relative_to(repository.top), project, environ)

    @property
    def top(self) -> Path:
        parts = self.folder.parts
        return Path(*parts[: parts.index(self.chat_id) + 2])

    @property
    def project_top(self) -> Path:
        return Path(*self.project.parts[: len(self.project.parts) - self._depth])

    @property
    def _depth(self) -> int:
        return len(self.folder.relative_to(self.top).parts)

    @property
    def exists(self) -> bool:
        return (self.top / ".git").is_file()

    async def create(self, unsaved: Mapping[Path, bytes]) -> None:
        """Check HEAD out, and lay the user's uncommitted files and `unsaved` buffers over it."""
        source = self.project_top
        if not await self.git(source, "rev-parse", "-q", "--verify", "HEAD", check=False):
            raise UsageError("A worktree starts from a commit, and this repository has none yet.")
        self.top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            await self.git(source, "worktree", "add", "--detach", str(self.top), "HEAD")
            options = "--porcelain", "-z", "-uall", "--no-renames"
            places = _all_but(await self.untracked_dependencies(source))
            status = await self.git(source, "status", *options, *places)
            await to_thread.run_sync(self._lay_over, [row[3:] for row in names(status)], unsaved)
            start = await self._snapshot("Uncommitted work", "HEAD")
            for ref in ("start", "base"):
                await self.git(self.top, "update-ref", self._ref(ref), start)
        except BaseException:
            with anyio.CancelScope(shield=True), contextlib.suppress(PerchError):
                await self.remove()
            raise

    def _lay_over(self, changed: list[str], unsaved: Mapping[Path, bytes]) -> None:
        for target in (self.top / name for name in changed):
            if target.is_symlink() or target.is_file():
                target.unlink()
        for name in changed:
            source, target = self.project_top / name, self.top / name
            if source.is_symlink() or source.is_file():
                if target.is_dir():  # a file has taken the place of a folder
                    disk.remove(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)
        for path, data in unsaved.items():
            target = self.top / path.relative_to(self.project_top)
            folders = target.relative_to(self.top).parts[:-1]
            if ".git" in folders or (any(map(is_generated, folders)) and not target.exists()):
                continue  # or the rest of a dependency's folder would never be copied
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
        self.folder.mkdir(parents=True, exist_ok=True)

    async def reconnect(self) -> None:
        """Mend the links between the worktree and its repository, in case either was moved."""
        await self.git(self.project_top, "worktree", "repair", str(self.top), check=False)

    async def unapplied(self, *, since_start: bool = False) -> list[Difference]:
        """Return the files that have changed since they were last applied, or else at all."""
        old = self._ref("start" if since_start else "base")
        now = await self._snapshot("Now", old, keeps_ignored=True)
        fields = names(await self.git(self.top, "diff-tree", "-r", "-z", "--no-renames", old, now))
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return [Difference(name, *facts[1:].split()[:4]) for facts, name in pairs]

    async def is_on_branch(self) -> bool:
        """Whether nothing has changed since `make_branch`."""
        tree = f"{self._ref('branched')}^{{tree}}"
        if not (then := await self.git(self.top, "rev-parse", "-q", "--verify", tree, check=False)):
            return False
        now = await self._snapshot("Now", "HEAD")
        return then == await self.git(self.top, "rev-parse", f"{now}^{{tree}}")

    async def changed_repositories(self) -> list[str]:
        """Return the submodules and inner repositories that have changes. No snapshot has those."""
        options = "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=none"
        places = _all_but(await self.untracked_dependencies(self.top))
        found = (row[3:] for row in names(await self.git(self.top, "status", *options, *places)))
        return [name for name in found if os.path.lexists(self.top / name / ".git")]

    async def differing_secrets(self) -> list[str]:
        """Return the untracked secret files that aren't as in the project. No snapshot has them."""

        def differs(name: str) -> bool:
            return disk.read_bytes(self.top / name) != disk.read_bytes(self.project_top / name)

        return await to_thread.run_sync(list, filter(differs, await self._untracked_secrets()))

    async def base_content(self, difference: Difference) -> bytes:
        """Return the file as it was last applied, and as a checkout would write it."""
        arguments = "--filters", f"--path={difference.name}", difference.old_blob
        return await self.git(self.top, "cat-file", *arguments)

    async def mark_applied(self, done: Collection[Difference]) -> None:
        base = self._ref("base")
        rows = os.fsencode("".join(f"{one.mode} {one.blob}\t{one.name}\0" for one in done))
        with _index() as index:
            await self.git(self.top, "read-tree", base, index=index)
            await self.git(self.top, "update-index", "-z", "--index-info", index=index, stdin=rows)
            commit = await self._commit(index, "Applied", base)
        await self.git(self.top, "update-ref", base, commit)

    async def make_branch(self, name: str, message: str) -> bool:
        """Commit all the work to a new branch. True if a commit with the user's own comes first."""
        top, start = self.top, self._ref("start")
        if name.startswith("-") or not await self.git(
            top, "check-ref-format", "--branch", name, check=False
        ):
            raise UsageError(f"{name!r} can't be a branch's name.")
        head, first_head = (await self.git(top, "rev-parse", "HEAD", f"{start}^")).split()
        is_dirty = bool(await self.git(top, "diff-tree", "-r", "--name-only", f"{start}^", start))
        has_first = is_dirty and head == first_head
        tip = await self._snapshot(message, start if has_first else "HEAD", as_user=True)
        if not await self.git(top, "diff-tree", "-r", "--name-only", f"{tip}^", tip):
            tip = f"{tip}^"  # it has committed all of it by itself
        await self.git(top, "branch", name, tip)
        await self.git(top, "update-ref", self._ref("branched"), tip)
        return has_first

    async def remove(self) -> None:
        if self.top.parent.exists():
            await to_thread.run_sync(disk.remove, self.top.parent)
        if self.project_top.is_dir():
            arguments = "worktree", "remove", "--force", str(self.top)
            await self.git(self.project_top, *arguments, check=False)
            for ref in ("start", "base", "branched"):
                await self.git(self.project_top, "update-ref", "-d", self._ref(ref), check=False)

    def _ref(self, name: str) -> str:
        return f"refs/perch/{self.chat_id}/{name}"

    async def ignored(self, top: Path) -> list[str]:
        """Return the files and folders that git ignores. A folder's name ends with a slash."""
        return names(await self.git(top, *_UNTRACKED, "--ignored", "--directory"))

    async def untracked_dependencies(self, top: Path) -> list[str]:
        """Return the virtualenvs and `node_modules` that git would ignore if it had been told."""
        found = names(await self.git(top, *_UNTRACKED, "--directory"))
        return [
            name
            for name in found
            if Path(name).name == "node_modules" or (top / name / "pyvenv.cfg").exists()
        ]

    async def _untracked_secrets(self) -> list[str]:
        places = _all_but(await self.untracked_dependencies(self.top))
        listing = await self.git(self.top, *_UNTRACKED, *places)
        return [name for name in names(listing) if is_secret(self.top / name)]

    async def _snapshot(
        self, message: str, parent: str, *, as_user: bool = False, keeps_ignored: bool = False
    ) -> str:
        """Commit the files as they are, without touching the index or any branch.

        With `keeps_ignored`, a file of the `parent` stays in, even if git now ignores it.
        """
        repository = Repository.at(self.top)
        if repository is None:
            raise PerchError(f"The worktree {self.top} has lost its repository.")
        left_out = await self._untracked_secrets() + await self.untracked_dependencies(self.top)
        left_out += await self.changed_repositories()
        with _index() as index:
            shutil.copy2(repository.index, index)  # which spares reading the unchanged files
            await self.git(self.top, "add", "--all", *_all_but(left_out), index=index)
            if keeps_ignored:
                await self._add_missing(index, parent)
            return await self._commit(index, message, parent, as_user=as_user)

    async def _add_missing(self, index: Path, parent: str) -> None:
        options = "--cached", "--name-only", "-z", "--diff-filter=D"
        gone = names(await self.git(self.top, "diff-index", *options, parent, index=index))
        there = [n for n in gone if (self.top / n).is_file() or (self.top / n).is_symlink()]
        if there:
            listing = os.fsencode("".join(f"{name}\0" for name in there))
            arguments = "update-index", "--add", "--replace", "-z", "--stdin"
            await self.git(self.top, *arguments, index=index, stdin=listing)

    async def _commit(
        self, index: Path, message: str, parent: str, *, as_user: bool = False
    ) -> str:
        tree = (await self.git(self.top, "write-tree", index=index)).decode().strip()
        is_known = as_user and await self.git(self.top, "config", "user.email", check=False)
        author = () if is_known else _SNAPSHOT_AUTHOR
        arguments = "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree
        return (await self.git(self.top, *author, *arguments)).decode().strip()

    async def git(
        self,
        folder: Path,
        *arguments: str,
        index: Path | None = None,
        stdin: bytes = b"",
        check: bool = True,
    ) -> bytes:
        """Run git with the user's settings, which decide on line endings, but with no hooks."""
        if (program := which("git")) is None:
            raise PerchError("A worktree needs git, which is not on PATH. Install git.")
        places = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        environment = {name: value for name, value in self._environ.items() if name not in places}
        environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        environment |= {"GIT_INDEX_FILE": str(index)} if index else {}
        options = "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=", "-C", str(folder)
        done = await anyio.run_process(
            [program, *options, *arguments],
            input=stdin or None,
            stdin=None if stdin else subprocess.DEVNULL,
            env=environment,
            check=False,
            creationflags=OWN_CONSOLE,
        )
        if check and done.returncode:
            raise PerchError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout


def names(output: bytes) -> list[str]:
    """Split the output of a git command that was given `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def _all_but(left_out: list[str]) -> list[str]:
    return ["--", ".", *(f":(literal,exclude){name}" for name in left_out)]


@contextlib.contextmanager
def _index() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "index")
