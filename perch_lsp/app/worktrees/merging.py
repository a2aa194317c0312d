"""Merges a worktree's changes into the user's files, as changes that wait for review."""

import os
import stat
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from anyio import to_thread
from attrs import Factory, define

from perch_lsp.app.worktrees.worktree import Difference, Worktree
from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind, Hunk
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.text import NotText, split_lines, view

_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_MARKER = "<<<<<<< yours"


@define
class Merge:
    _worktree: Worktree
    _title: str  # the chat's
    _files: Files  # the project's
    _apply: Callable[[Change], Awaitable[object]]
    done: list[Difference] = Factory(list)
    marked: list[str] = Factory(list)  # each conflict, as PATH:LINE
    left: dict[str, str] = Factory(dict)  # by name: why it was not applied

    async def run(self, differences: list[Difference]) -> None:
        # Deletions come first, since a file may take the place of a folder, or the reverse.
        for one in sorted(differences, key=lambda one: not one.is_deleted):
            try:
                await self._merge(one)
                self.done.append(one)
            except (PerchError, OSError) as error:
                self.left[one.name] = str(error).rstrip(".")

    async def _merge(self, one: Difference) -> None:
        path, source = self._worktree.project_top / one.name, self._worktree.top / one.name
        if not path.is_relative_to(self._worktree.project):
            raise PerchError("it is outside the folder that you have open")
        if _SUBMODULE in (one.mode, one.old_mode):
            raise PerchError("it is a repository of its own")
        base = None if one.is_new else await self._worktree.base_content(one)
        theirs = None if one.is_deleted else await to_thread.run_sync(_content, source)
        if theirs is None or _LINK in (one.mode, one.old_mode):
            await self._replace(path, source, base, theirs)
            return
        try:
            await self._merge_text(one, path, source, base, theirs)
        except NotText:
            await self._replace(path, source, base, theirs)
        if _EXECUTABLE in (one.mode, one.old_mode) and one.mode != one.old_mode and path.is_file():
            path.chmod(path.stat().st_mode & ~0o111 | stat.S_IMODE(source.stat().st_mode) & 0o111)

    async def _merge_text(
        self, one: Difference, path: Path, source: Path, base: bytes | None, theirs: bytes
    ) -> None:
        files = self._files
        old, (new, encoding) = (
            files.decode(path, base or b"")[0] if base else "",
            files.decode(path, theirs),
        )
        if (mine := await files.read(path)) is None:
            if base is not None:
                raise PerchError("you have deleted it, and the chat has changed it")
            if encoding.bom or not encoding.is_utf8 or encoding.notebook:  # a copy keeps these
                await self._replace(path, source, base, theirs)
            else:
                await self._apply(
                    Change(ChangeKind.CREATE, path, None, new, hunks.between("", new))
                )
            return
        if f"\n{mine.text}".count(f"\n{_MARKER}") > f"\n{old}".count(f"\n{_MARKER}"):
            raise PerchError("it has a conflict from an earlier apply. Resolve that first")
        merged = new if mine.text == old else await self._three_way(mine.text, old, new)
        if merged != mine.text:
            changes = await to_thread.run_sync(_hunks, mine.text, merged)
            await self._apply(Change(ChangeKind.EDIT, path, mine, merged, changes, mergeable=True))
        if merged.count(_MARKER) > mine.text.count(_MARKER) + new.count(_MARKER):
            lines = enumerate(split_lines(merged), 1)
            self.marked += [f"{one.name}:{n}" for n, line in lines if line.startswith(_MARKER)]

    async def _three_way(self, mine: str, old: str, new: str) -> str:
        if "\r\n" in mine and "\r\n" not in old + new:  # git's checkout has other line endings
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        elif "\r\n" not in mine and "\r\n" in old:
            old, new = view(old), view(new)
        with tempfile.TemporaryDirectory() as folder:
            sides = {"yours": mine, "before": old, "worktree": new}
            for name, text in sides.items():
                Path(folder, name).write_bytes(text.encode(errors="surrogateescape"))
            labels = "-L", "yours", "-L", "before", "-L", f"chat: {self._title}"
            merged = await self._worktree.git(
                Path(folder), "merge-file", "-p", *labels, *sides, check=False
            )
        if not merged and mine and new:
            raise PerchError("git couldn't merge it")
        return merged.decode(errors="surrogateescape")

    async def _replace(
        self, path: Path, source: Path, base: bytes | None, theirs: bytes | None
    ) -> None:
        """Delete, create or replace a file as a whole, if the user hasn't changed it too."""
        if (mine := await to_thread.run_sync(_content, path)) == theirs:
            return
        await self._files.refuse_unsaved(path)
        if mine != base:
            what = "deleted" if theirs is None else "changed"
            raise PerchError(f"you have changed it, and the chat has {what} it")
        if mine is not None:
            before = (
                None if path.is_symlink() else await to_thread.run_sync(disk.read_if_text, path)
            )
            gone = hunks.between(before.text, "") if before else []
            await self._apply(Change(ChangeKind.DELETE, path, before, hunks=gone, members=[path]))
        if theirs is not None:
            await self._apply(Change(ChangeKind.COPY, source, destination=path, members=[source]))


def _hunks(mine: str, merged: str) -> list[Hunk]:
    """Return the changes. Each conflict is one hunk, so that a reject removes all its markers."""
    lines, found, is_open = split_lines(mine), list[Hunk](), False
    for hunk in hunks.between(mine, merged):
        if is_open:
            first = found.pop()
            new = (*first.new, *lines[first.end : hunk.start], *hunk.new)
            found.append(Hunk(first.start, tuple(lines[first.start : hunk.end]), new))
        else:
            found.append(hunk)
        markers = [line for line in hunk.new if line.startswith((_MARKER, ">>>>>>> chat:"))]
        is_open = markers[-1].startswith(_MARKER) if markers else is_open
    return found


def _content(path: Path) -> bytes | None:
    """Return what git would hold for a file or a link."""
    return os.fsencode(os.readlink(path)) if path.is_symlink() else disk.read_bytes(path)
