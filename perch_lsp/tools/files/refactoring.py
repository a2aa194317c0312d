"""Plans and applies the edits in several files that an editor's language server has worked out."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result
from perch_lsp.tools.files.editing import apply_edit, edit_intent
from perch_lsp.tools.files.reading import missing
from perch_lsp.types.changes import Change

_MAX_FILES = 200


async def plan_edits(context: Context, edits: Mapping[Path, Callable[[str], str]]) -> list[Change]:
    if len(edits) > _MAX_FILES:
        raise PerchError(f"It would change {len(edits):,} files; the limit is {_MAX_FILES}.")
    context.roots.check(sorted(edits), write=True)
    changes = []
    for path, edit in sorted(edits.items()):
        other = await context.files.read(path)
        if other is None:
            raise missing(context, path)
        # `edit` runs here, not in a thread, since it uses the editor's state.
        if (after := edit(other.text)) != other.text:
            name, done = context.roots.show(path), functools.partial(_replace_whole, after)
            changes += (await edit_intent(context, other, done, name, mergeable=True)).changes
    return changes


async def apply_edits(context: Context, changes: Sequence[Change]) -> Result:
    messages, diffs, failed = [], [], False
    for change in changes:
        name = context.roots.show(change.path)
        try:
            result = await apply_edit(context, change, name)
        except PerchError as error:
            messages.append(f"NOT done in {name}: {error}")
            failed = True
        else:
            messages.append(result.text)
            diffs.append(f"=== {name}\n{result.diff}")
    text = "\n".join(messages)
    return Result(text, failed, shown=text if failed else "", diff="\n".join(diffs) or None)


def _replace_whole(new: str, _old: str) -> str:
    return new
