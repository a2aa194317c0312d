"""Collects the changes that /review, /diff, /commit and @diff are about, unsaved text included."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.git import history
from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.status import read_status
from perch_lsp.workspace.git.stored import INDEX, StoredFiles
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret, is_secret_text
from perch_lsp.workspace.text import NotText, gist, listed, printable, view

_MAX_FILES = 1000


@frozen
class FileDiff:
    path: Path
    heading: str  # its name, and whether it is new, deleted or renamed
    diff: str  # unified
    text: str | None  # afterwards, unless it is deleted


@frozen
class GitChanges:
    title: str
    files: list[FileDiff]
    left_out: list[str]  # each with the reason

    def as_text(self, room: int, *, numbered: bool = False) -> tuple[str, list[str]]:
        """Return the diffs that fit in `room` characters, and the headings of the larger ones."""
        texts = {
            f.heading: "\n".join(_numbered(f.diff)) if numbered else f.diff for f in self.files
        }
        by_size = sorted(texts, key=lambda heading: len(texts[heading]))
        too_long = [h for h in by_size if (room := room - len(h) - len(texts[h]) - 6) < 0]
        parts = [f"=== {head}\n{text}" for head, text in texts.items() if head not in too_long]
        if too_long:
            parts.append(f"Changed too, but too long to show: {listed(too_long, 100)}.")
        if self.left_out:
            parts.append(f"Left out: {listed(self.left_out)}.")
        return "\n".join(parts), too_long


async def collect(
    workspace: Workspace,
    roots: Roots,
    revision: str = "",
    *,
    until: Literal["buffers", "disk", "index"] = "buffers",
) -> GitChanges:
    """Return the changes in the first folder. Outside git, those that wait for review stand in.

    `until` says which version of the files the uncommitted changes end at.
    """
    if (repository := Repository.around(roots.first)) is None:
        return await _pending(workspace, roots, revision)
    compared = await history.comparison(repository, revision)
    sources = await _changed(workspace, roots, repository, compared)
    paths, left_out = await _choose(roots, sources)
    stored, files = StoredFiles([*paths, *(sources[path] for path in paths)]), []
    new = INDEX if until == "index" else compared.new

    async def version(commit: str | None, path: Path) -> str | None:
        data = await stored.content(repository, commit, path) if commit is not None else None
        if data is None:
            return None
        return (await to_thread.run_sync(workspace.files.decode, path, data))[0]

    async def latest(path: Path) -> str | None:
        if new is not None:
            return await version(new, path)
        if until == "disk":
            document = await to_thread.run_sync(disk.read, path)
            return document.text if document else None
        return await _now(workspace, path)

    for path in paths:
        try:
            before = await version(compared.old, sources[path])
            after = await latest(path)
        except (PerchError, OSError) as error:
            why = "not text" if isinstance(error, NotText) else "can't be read"
            left_out.append(f"{roots.show(path)} ({why})")
            continue
        if is_secret_text(sources[path].name, before or "") or is_secret_text(
            path.name, after or ""
        ):
            left_out.append(f"{roots.show(path)} (may hold secrets)")
        else:
            files.append(await to_thread.run_sync(_diff, roots, sources[path], path, before, after))
    return GitChanges(compared.title, list(filter(None, files)), left_out)


async def _changed(
    workspace: Workspace, roots: Roots, repository: Repository, compared: history.Comparison
) -> dict[Path, Path]:
    """Return the files in the workspace that may differ, each with its older name."""
    found = {}
    if compared.new or compared.old:
        found = await history.changed_between(repository, compared.old, compared.new or "HEAD")
    if compared.new is None:
        status = await read_status(repository, [repository.top], untracked="all")
        ignored = IgnoreFiles.git(repository.top)
        unsaved = (p for p in await workspace.files.unsaved_texts() if repository.top in p.parents)
        for path in [repository.top / entry.name for entry in status.entries]:
            found.setdefault(path, path)
        for path in (path for path in unsaved if not ignored.ignores(path)):
            found.setdefault(path, path)
    folders = workspace.folders
    return {new: old for new, old in found.items() if any(map(new.is_relative_to, folders))}


async def _choose(roots: Roots, sources: dict[Path, Path]) -> tuple[list[Path], list[str]]:
    """Return the paths that may be shown under both their names, and why the others aren't."""

    def work() -> tuple[list[Path], list[str]]:
        visible = set(roots.visible([*sources, *sources.values()]))
        shown, left_out = list[Path](), []
        for path in sorted(sources):
            if not {path, sources[path]} <= visible:
                left_out.append("files that are hidden from Perch")
            elif is_secret(path):
                left_out.append(f"{roots.show(path)} (may hold secrets)")
            elif path.is_symlink() or os.path.isdir(path):
                left_out.append(f"{roots.show(path)} (not a plain file)")
            else:
                shown.append(path)
        more = [f"all files after the first {_MAX_FILES:,}"] if shown[_MAX_FILES:] else []
        return shown[:_MAX_FILES], more + left_out

    return await to_thread.run_sync(work, abandon_on_cancel=True)


async def _now(workspace: Workspace, path: Path) -> str | None:
    document = await workspace.files.read(path)
    return document.text if document else None


async def _pending(workspace: Workspace, roots: Roots, revision: str) -> GitChanges:
    await workspace.review.refresh()
    pending = [path for path, file in workspace.tracker.published.items() if not file.count]
    if revision or not pending:
        raise UsageError(f"{roots.first.name} is not in a git repository, so there is no diff.")
    (paths, left_out), files = await _choose(roots, {path: path for path in pending}), []
    for path in paths:
        with contextlib.suppress(PerchError, OSError):
            before, after = await workspace.review.original(path), await _now(workspace, path)
            if is_secret_text(path.name, before or ""):
                left_out.append(f"{roots.show(path)} (may hold secrets)")
            else:
                files.append(_diff(roots, path, path, before or None, after))
    return GitChanges("Perch's pending changes", list(filter(None, files)), left_out)


def _diff(
    roots: Roots, source: Path, path: Path, before: str | None, after: str | None
) -> FileDiff | None:
    old, new = view(before or ""), view(after or "")
    if source == path and (before is None) == (after is None) and gist(old) == gist(new):
        return None
    what = " (deleted)" if after is None else " (new)" if before is None else ""
    renamed = f" (was {roots.show(source)})" if source != path else ""
    heading = printable(f"{roots.show(path)}{what}{renamed}")
    return FileDiff(path, heading, hunks.unified(old, hunks.between(old, new)), after)


def _numbered(diff: str) -> Iterator[str]:
    """Put the new text's line number before each row of a diff, since models can't count lines."""
    number = 0
    for row in diff.split("\n") if diff else []:
        if row.startswith("@@"):
            number = int(row.split("+")[1].partition(",")[0])
            yield "@@"
        elif row[:1] in "+ ":
            yield f"{number}\t{row}"
            number += 1
        else:
            yield f"\t{row}"
