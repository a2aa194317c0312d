"""Tools that change a file's text."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, template
from perch_lsp.tools.files.reading import missing
from perch_lsp.tools.files.slips import refuse_slips
from perch_lsp.types.changes import Change, ChangeKind, Document, Intent, ToolKind
from perch_lsp.workspace import disk, replace, sync
from perch_lsp.workspace.diff import hunks, units
from perch_lsp.workspace.notebooks import cells
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import count, digest, encode

_NOT_ASCII = re.compile("[^\x00-\x7f]+")


async def edit_intent(
    context: Context, document: Document, edit: Callable[[str], str], name: str, *, mergeable: bool
) -> Intent:
    """Build the intent to edit a file. `edit` maps the old text to the new, in a worker thread."""

    def work() -> Change:
        after = edit(document.text)
        sync.refuse_unsafe(document, name)
        if document.path.exists() and not os.access(document.path, os.W_OK):
            raise PerchError(f"{name} is read-only.")
        if after == document.text:
            raise PerchError(f"That would change nothing in {name}. Line endings are always kept.")
        if document.encoding.notebook:
            after = _as_cells(after, name)
        found = units.between(document.text, after, document.path.name)
        change = Change(ChangeKind.EDIT, document.path, document, after, found, mergeable)
        _refuse_unknown_encoding(document, after, name)
        if len(encode(after, disk.encoding_after(change), name)) > disk.MAX_FILE_BYTES:
            raise PerchError(f"{name} would grow past the limit of {disk.MAX_FILE_BYTES:,} bytes.")
        return change

    change = await to_thread.run_sync(work, abandon_on_cancel=True)
    return Intent(document.path, [change], context.roots.spelled(name, write=True))


def _as_cells(text: str, name: str) -> str:
    """Return a notebook's text as it will be read back. Raise if it doesn't start with a cell."""
    if text and not cells.is_heading(text):
        raise PerchError(
            f"{name} is a notebook, which is written as cells and not as JSON. Start each cell, "
            f"the first too, with a line {cells.HEADINGS}."
        )
    return "".join(cell.text for cell in cells.split(text.replace("\r\n", "\n")))


def _refuse_unknown_encoding(document: Document, after: str, name: str) -> None:
    """Raise if the edit adds characters whose bytes depend on an encoding that isn't known."""
    if not document.encoding.unknown:
        return
    present = set(_NOT_ASCII.findall(document.text))
    if added := next((run for run in _NOT_ASCII.findall(after) if run not in present), None):
        raise PerchError(
            f"{name} is not UTF-8 and declares no encoding that fits it, so {added[:20]!r} can't "
            "be written there. Write ASCII, such as an escape. Or ask the user to open the file "
            "in its encoding, or to declare that in a `coding:` comment or in .editorconfig."
        )


async def apply_edit(
    context: Context, wanted: Change, name: str, content: str | None = None, *, is_one: bool = False
) -> Result:
    """Apply an edit and describe the result. `content` is the whole text, if the model gave it.

    `is_one` says that it is one replacement, however many hunks that makes.
    """
    change, applied = await context.apply_change(wanted)
    before = change.text_before
    if content is not None and digest(content) == digest(change.after):
        context.reads.wrote(change.path, change.after)
    else:
        context.reads.edited(change.path, before, change.after)
    if change.kind is ChangeKind.CREATE:
        messages = [f"Created {name} ({count(sum(len(h.new) for h in change.hunks), 'line')})."]
    else:
        others = 0 if is_one or content is not None else len(change.hunks) - 1
        places = f" and {count(others, 'more place')}" if others else ""
        messages = [f"Edited {name} at line {change.hunks[0].start + 1}{places}."]
    if applied.in_buffer:
        messages.append(
            "It is in the editor, not yet saved; a command's result says if it missed it."
        )
    if await _differs(context, change.path, change.after):
        messages.append(
            "It has changed again since, by typing or a formatter: read it before more edits."
        )
    diff = hunks.unified(before, change.hunks)
    return Result(" ".join(messages), shown="", diff=diff, remark=applied.remark)


@contextlib.contextmanager
def without_quoting_secrets(roots: Roots, name: str) -> Iterator[None]:
    """Replace the error of an edit that doesn't fit a likely secret, since it quotes the file."""
    try:
        yield
    except PerchError:
        if is_secret(roots.resolve(name)) or is_secret(roots.spelled(name)):
            raise PerchError(f"The old text must match exactly one place in {name}.") from None
        raise


async def _differs(context: Context, path: Path, text: str) -> bool:
    if path not in context.files.documents.buffers():
        return False
    document = await context.files.read(path)
    return document is not None and digest(document.text) != digest(text)


@frozen
class EditLocalFile(Tool):
    """Replace text in a file. old_text must match exactly one place: copy it from the file, without
    line numbers, with just enough lines around it to be unique.
    """

    name = "editLocalFile"
    title = template("Edit {path}")
    kind = ToolKind.EDIT
    essential = True

    path: str
    old_text: str
    new_text: str
    replace_all: bool = False

    async def assess(self, context: Context) -> Intent:
        path = context.roots.resolve(self.path, write=True)
        document = await context.files.read(path)
        self._refuse_empty()
        if document is None:
            raise missing(context, path)

        def edit(text: str) -> str:
            with without_quoting_secrets(context.roots, self.path):
                return self.replaced(text)

        return await edit_intent(context, document, edit, self.path, mergeable=True)

    def replaced(self, text: str) -> str:
        self._refuse_empty()
        old, new = self.old_text, self.new_text
        after = replace.replace(text, old, new, everywhere=self.replace_all, name=self.path)
        refuse_slips(old, new, self.path)
        return after

    def _refuse_empty(self) -> None:
        if not self.old_text:
            raise PerchError(
                "old_text is empty. To insert, give a neighbouring line in both texts; "
                "for a new or empty file, use writeLocalFile."
            )

    async def run(self, context: Context, intent: Intent) -> Result:
        return await apply_edit(context, intent.changes[0], self.path, is_one=not self.replace_all)


@frozen
class WriteLocalFile(Tool):
    """Create a file and its folders, or replace a file that you have read in full."""

    name = "writeLocalFile"
    title = template("Write {path}")
    kind = ToolKind.EDIT
    essential = True

    path: str
    content: str

    async def assess(self, context: Context) -> Intent:
        path = context.roots.resolve(self.path, write=True)
        if self.path.endswith("/"):
            raise PerchError(f"{self.path} names a folder. For that, use createDirectory.")
        document = await context.files.read(path)
        if document is None:
            refuse_slips("", self.content, self.path)
            is_notebook = cells.is_notebook(path.name)
            text = _as_cells(self.content, self.path) if is_notebook else self.content
            change = Change(
                ChangeKind.CREATE, path, after=text, hunks=units.between("", text, path.name)
            )
            return Intent(path, [change], context.roots.spelled(self.path, write=True))
        if document.text and not context.reads.may_replace(path, document):
            changed = context.reads.has_changed(path, document.text)
            raise PerchError(
                f"{self.path} has changed since you read it, so it was left alone. Read it again."
                if changed
                else f"{self.path} exists, and you have not read all of it. "
                "Read it first, or use editLocalFile."
            )

        def rewrite(text: str) -> str:
            refuse_slips(text, self.content, self.path)
            return replace.rewrite(text, self.content)

        return await edit_intent(context, document, rewrite, self.path, mergeable=False)

    async def run(self, context: Context, intent: Intent) -> Result:
        return await apply_edit(context, intent.changes[0], self.path, self.content)
