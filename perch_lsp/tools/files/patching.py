"""The tools that make several edits in one call, in the forms that other harnesses use."""

import functools
from collections.abc import Callable
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, template
from perch_lsp.tools.files.editing import (
    EditLocalFile,
    WriteLocalFile,
    apply_edit,
    edit_intent,
    without_quoting_secrets,
)
from perch_lsp.tools.files.moving import DeleteLocalFile, transfer
from perch_lsp.tools.files.reading import missing
from perch_lsp.types.changes import Change, ChangeKind, Intent, ToolKind
from perch_lsp.workspace import patches
from perch_lsp.workspace.patches import FilePatch
from perch_lsp.workspace.text import listed

_MAX_FILES = 200


async def _edits_intent(context: Context, name: str, edits: list[Callable[[str], str]]) -> Intent:
    path = context.roots.resolve(name, write=True)
    if (document := await context.files.read(path)) is None:
        raise missing(context, path)

    def edit_all(text: str) -> str:
        with without_quoting_secrets(context.roots, name):
            return functools.reduce(lambda so_far, edit: edit(so_far), edits, text)

    return await edit_intent(context, document, edit_all, name, mergeable=True)


@frozen
class ApplyPatch(Tool):
    """Change files with a patch, from *** Begin Patch to *** End Patch."""

    name = "apply_patch"
    kind = ToolKind.EDIT
    is_suggested = False

    patch: str

    @property
    def title(self) -> str:
        headers = patches.HEADER.findall(self.patch)
        return (
            f"Patch {listed((path for _, kind, path in headers if kind != 'Move to'), 3)}".strip()
        )

    async def assess(self, context: Context) -> Intent:
        by_path: dict[Path, list[FilePatch]] = {}
        for part in patches.parse(self.patch):
            by_path.setdefault(context.roots.spelled(part.path, write=True), []).append(part)
        if len(by_path) > _MAX_FILES:
            raise PerchError(f"It names {len(by_path):,} files; the limit is {_MAX_FILES}.")
        try:
            changes = [c for parts in by_path.values() for c in await _changes(context, parts)]
        except PerchError as error:
            raise PerchError(f"{error}\nNothing of the patch was applied.") from None
        # The gate checks the name of just one link, besides the files that the links lead to.
        links = [path for path in by_path if path.is_symlink()]
        written = [one.destination or one.path for one in changes]
        if links[1:] or len(set(written)) < len(written):
            raise PerchError("It reaches files by two names or links. Send a patch for each.")
        return Intent(changes[0].path, changes, next(iter(links), None))

    async def run(self, context: Context, intent: Intent) -> Result:
        messages, diffs, remarks, failed = [], [], [], set[Path]()
        for change in intent.changes:
            name = context.roots.show(change.path)
            try:
                if change.path in failed:
                    raise PerchError("Its edit failed, so it was not moved.")
                result = await _apply(context, change, name)
            except PerchError as error:
                result = Result(f"NOT done in {name}: {error}")
                failed.add(change.path)
            messages.append(result.text)
            remarks += [result.remark] if result.remark else []
            diffs += [f"=== {name}\n{result.diff}"] if result.diff else []
        text, remark = "\n".join(messages), " ".join(dict.fromkeys(remarks)) or None
        shown = text if failed or len(diffs) < len(messages) else ""
        return Result(text, bool(failed), shown=shown, diff="\n".join(diffs) or None, remark=remark)


async def _changes(context: Context, parts: list[FilePatch]) -> list[Change]:
    """Plan all that a patch does to one file."""
    name, actions = parts[0].path, [part.action for part in parts]
    if actions in (["add"], ["delete", "add"]):
        return (await WriteLocalFile(name, parts[-1].content).assess(context)).changes
    if actions == ["delete"]:
        if context.roots.resolve(name, follow=False).is_dir():
            raise PerchError(f"{name} is a folder. For that, use deleteLocalFile.")
        return (await DeleteLocalFile(name).assess(context)).changes
    if set(actions) != {"update"}:
        raise PerchError(f"The patch would {' and '.join(actions)} {name}. Do just one.")
    edits: list[Callable[[str], str]] = [
        functools.partial(patches.apply, hunks=part.hunks, name=name)
        for part in parts
        if any(sign in ("-", "+") for hunk in part.hunks for sign, _ in hunk.lines)
    ]
    destination = parts[-1].move_to if parts[-1].move_to != name else None
    changes = (
        (await _edits_intent(context, name, edits)).changes if edits or not destination else []
    )
    if destination:
        source = context.roots.resolve(name, write=True, follow=False)
        changes.append(await transfer(context, ChangeKind.MOVE, source, destination))
    return changes


async def _apply(context: Context, change: Change, name: str) -> Result:
    if change.kind in (ChangeKind.EDIT, ChangeKind.CREATE):
        content = change.after if change.kind is ChangeKind.CREATE else None
        return await apply_edit(context, change, name, content)
    _, applied = await context.apply_change(change)
    moved = change.destination and f"Moved {name} to {context.roots.show(change.destination)}."
    return Result(moved or f"Deleted {name}.", remark=applied.remark)


@frozen
class Replacement:
    old_text: str
    new_text: str
    replace_all: bool = False


@frozen
class MultiEdit(Tool):
    """Make several replacements in one file, each in the text that the one before leaves."""

    name = "multi_edit"
    title = template("Edit {path}")
    kind = ToolKind.EDIT
    is_suggested = False

    path: str
    edits: list[Replacement]

    async def assess(self, context: Context) -> Intent:
        first = EditLocalFile(self.path, "", "")
        singles = (
            evolve(first, old_text=one.old_text, new_text=one.new_text, replace_all=one.replace_all)
            for one in self.edits
        )
        return await _edits_intent(context, self.path, [one.replaced for one in singles])

    async def run(self, context: Context, intent: Intent) -> Result:
        return await apply_edit(context, intent.changes[0], self.path)
