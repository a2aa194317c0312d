"""Tools that move, copy, create and delete files and folders."""

import itertools
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from anyio import to_thread
from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, argument, template
from perch_lsp.tools.files.reading import missing
from perch_lsp.tools.files.refactoring import apply_edits, plan_edits
from perch_lsp.types.changes import Change, ChangeKind, Intent, ToolKind
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.text import count, printable

# The journal keeps a copy of all that is deleted or copied.
_MAX_FILES = 5000
_MAX_BYTES = 100_000_000


async def _members(context: Context, path: Path, kind: ChangeKind) -> list[Path]:
    """Return the files at or below `path`. Raises if any of them is hidden from Perch."""
    name = context.roots.show(path)
    if not os.path.lexists(path):
        if await context.files.exists(path):
            raise PerchError(f"{name} exists only as an unsaved buffer. Ask the user to save it.")
        raise missing(context, path)
    removed = kind is not ChangeKind.COPY
    if removed and any(root.path.is_relative_to(path) for root in context.roots.approved):
        raise PerchError(f"{name} is or holds a workspace folder, so it stays where it is.")

    def gather() -> list[Path]:
        if kind is not ChangeKind.MOVE:
            _check_size(name, path)
        found = disk.members(path)
        hidden = context.roots.hidden_filter()
        if any(hidden(member, False) for member in found):
            raise PerchError(f"{name} holds files that are off limits, so it was left alone.")
        return found

    return await to_thread.run_sync(gather, abandon_on_cancel=True)


def _check_size(name: str, path: Path) -> None:
    """Refuse a path too large for the journal. Counting stops at the limit, to stay quick."""
    sizes = list(itertools.islice(_sizes(path), _MAX_FILES + 1))
    if len(sizes) > _MAX_FILES or sum(sizes) > _MAX_BYTES:
        raise PerchError(
            f"{name} is over the limit of {_MAX_FILES:,} files and {_MAX_BYTES:,} bytes, so "
            "this could not be undone. If it must be done, use bash."
        )


def _sizes(path: Path) -> Iterator[int]:
    waiting = [path]
    while waiting:
        one = waiting.pop()
        if stat.S_ISDIR((status := one.lstat()).st_mode):
            waiting += one.iterdir()
        else:
            yield status.st_size


async def transfer(context: Context, kind: ChangeKind, source: Path, destination: str) -> Change:
    members = await _members(context, source, kind)
    target = context.roots.resolve(destination, write=True, follow=False)
    if await context.files.exists(target):
        raise PerchError(
            f"{destination} exists, and is never overwritten. Give the full new path, "
            "or delete what is there first."
        )
    if target.is_relative_to(source):
        raise PerchError(f"{destination} is inside the folder itself.")
    if kind is ChangeKind.MOVE and context.roots.in_scratch(source) != context.roots.in_scratch(
        target
    ):
        raise PerchError("To move to or from /tmp, use moveLocalFile.")
    change = Change(kind, source, destination=target, members=members)
    await to_thread.run_sync(lambda: context.roots.check(change.written, write=True))
    return change


async def _apply(context: Context, intent: Intent, done: str) -> Result:
    _, applied = await context.apply_change(intent.changes[0])
    return Result(done, shown="", remark=applied.remark)


@frozen
class MoveLocalFile(Tool):
    """Move or rename a file or folder. It never overwrites."""

    name = "moveLocalFile"
    title = template("Move {source} to {destination}")
    kind = ToolKind.MOVE

    source: str
    destination: str = argument("The full new path.")

    async def assess(self, context: Context) -> Intent:
        source = context.roots.resolve(self.source, write=True, follow=False)
        roots = context.roots
        if roots.in_scratch(source) != roots.in_scratch(
            roots.spelled(self.destination, write=True)
        ):
            # The scratch folder has no journal, so a rewind couldn't rely on the file being there.
            copy = await transfer(context, ChangeKind.COPY, source, self.destination)
            deletion = await DeleteLocalFile(self.source).assess(context)
            return Intent(copy.destination, [copy, *deletion.changes])
        change = await transfer(context, ChangeKind.MOVE, source, self.destination)
        # The imports go first. Afterwards the editor would offer to update them, outside review.
        try:
            return Intent(change.destination, [*await _import_edits(context, change), change])
        except PerchError as error:
            return Intent(change.destination, [change], warning=f"No import was updated. {error}")

    async def run(self, context: Context, intent: Intent) -> Result:
        if any(change.kind in (ChangeKind.COPY, ChangeKind.DELETE) for change in intent.changes):
            return await self._copy_and_delete(context, intent.changes)
        edits = [change for change in intent.changes if change.kind is ChangeKind.EDIT]
        moves = [change for change in intent.changes if change.kind is ChangeKind.MOVE]
        edited = await apply_edits(context, edits)
        imports = f"\nThe editor updated the imports:\n{edited.text}" if edits else ""
        if not moves:
            return evolve(edited, text=f"The user skipped the move itself.{imports}")
        try:
            _, applied = await context.apply_change(moves[0])
        except PerchError as error:
            raise PerchError(f"{error}{imports}") from error
        warning = f"\n{intent.warning}" if intent.warning else ""
        text = f"Moved {self.source} to {self.destination}.{imports}{warning}"
        remark = " ".join(filter(None, [applied.remark, intent.warning]))
        return evolve(edited, text=text, remark=remark or None)

    async def _copy_and_delete(self, context: Context, changes: list[Change]) -> Result:
        if changes[0].kind is not ChangeKind.COPY:
            return Result("The user skipped the copy, so nothing was moved.")
        remarks = [(await context.apply_change(change))[1].remark for change in changes]
        done = f"{'Moved' if changes[1:] else 'Only copied'} {self.source} to {self.destination}."
        return Result(done, shown="", remark=next(filter(None, remarks), None))


async def _import_edits(context: Context, move: Change) -> list[Change]:
    source = context.files.documents.intelligence
    if source and move.destination:
        return await plan_edits(context, await source.imports(move.path, move.destination))
    return []


@frozen
class CopyLocalFile(Tool):
    """Copy a file or folder. It never overwrites."""

    name = "copyLocalFile"
    title = template("Copy {source} to {destination}")
    kind = ToolKind.EDIT

    source: str
    destination: str = argument("The full new path.")

    async def assess(self, context: Context) -> Intent:
        source = context.roots.resolve(self.source)
        change = await transfer(context, ChangeKind.COPY, source, self.destination)
        if source in await context.files.unsaved_texts():
            change = evolve(change, before=await context.files.read(source))
        return Intent(source, [change])

    async def run(self, context: Context, intent: Intent) -> Result:
        return await _apply(context, intent, f"Copied {self.source} to {self.destination}.")


@frozen
class CreateDirectory(Tool):
    """Create a folder and its parents."""

    name = "createDirectory"
    title = template("Create the folder {path}")
    kind = ToolKind.EDIT

    path: str

    async def assess(self, context: Context) -> Intent:
        path = context.roots.resolve(self.path, write=True)
        if path.is_dir():
            return Intent(path)
        if await context.files.exists(path):
            raise PerchError(f"{self.path} exists, and is not a folder.")
        return Intent(path, [Change(ChangeKind.MKDIR, path)])

    async def run(self, context: Context, intent: Intent) -> Result:
        if not intent.changes:
            return Result(f"{self.path} exists already.")
        return await _apply(context, intent, f"Created {self.path}.")


@frozen
class DeleteLocalFile(Tool):
    """Delete a file or a whole folder."""

    name = "deleteLocalFile"
    title = template("Delete {path}")
    kind = ToolKind.DELETE

    path: str

    async def assess(self, context: Context) -> Intent:
        path = context.roots.resolve(self.path, write=True, follow=False)
        members = await _members(context, path, ChangeKind.DELETE)
        await context.files.refuse_unsaved(path)
        is_file = members == [path] and not path.is_symlink()
        document = await to_thread.run_sync(disk.read_if_text, path) if is_file else None
        removed = hunks.between(document.text, "") if document else []
        change = Change(ChangeKind.DELETE, path, document, hunks=removed, members=members)
        return Intent(path, [change])

    async def run(self, context: Context, intent: Intent) -> Result:
        members = intent.changes[0].members
        inside = "" if members == [intent.path] else f" and its {count(len(members), 'file')}"
        return await _apply(context, intent, printable(f"Deleted {self.path}{inside}."))
