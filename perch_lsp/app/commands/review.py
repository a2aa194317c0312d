"""The slash commands that review pending hunks and attach files, as the terminal has no panel."""

import os
from collections.abc import Iterator

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command, typed_path
from perch_lsp.errors import UsageError
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.types.pending import PendingFile
from perch_lsp.workspace.text import count, split_lines

_ARGUMENTS = "[show|accept|reject [PATH]]"
_SHOWN_LINES = 400


async def _changes(chat: Chat, turn: Turn, arguments: str) -> None:
    review, (verb, _, given) = chat.workspace.review, arguments.partition(" ")
    if verb not in ("", "show", "accept", "reject"):
        raise UsageError(f"Write /changes {_ARGUMENTS}.")
    path = typed_path(chat, given) if given.strip() else None
    files, rows = await review.listing(path), []
    if path and not files:
        raise UsageError(f"Nothing is pending in {given}.")
    if verb == "show":
        rows = [row for file in files for row in _shown(file)]
        if more := len(rows[_SHOWN_LINES:]):
            rows[_SHOWN_LINES:] = [f"… and {count(more, 'more line')}."]
    else:
        if verb and files:
            await (review.accept if verb == "accept" else review.reject)(path)
            what = files[0].path if len(files) == 1 else count(len(files), "file")
            rows = [f"{verb.capitalize()}ed the changes to {what}."]
        rows += map(_heading, await review.listing())
    chat.reporter.notice("\n".join(rows) or "Nothing is waiting for review.")


def _heading(file: PendingFile) -> str:
    source = f" from {file.source}" if file.source else ""
    return f"{file.path}: {file.change}{source}, {count(len(file.hunks), 'hunk')}"


def _shown(file: PendingFile) -> Iterator[str]:
    yield _heading(file)
    for hunk in (hunk for hunk in file.hunks if not hunk.whole):
        yield f"@@ line {hunk.range.start.line + 1} @@"
        for sign, text in (("-", hunk.old_text), ("+", hunk.new_text)):
            yield from (sign + line.rstrip("\r\n") for line in split_lines(text))


async def _attach(chat: Chat, turn: Turn, arguments: str) -> None:
    path = typed_path(chat, arguments)
    if not os.path.isfile(path):
        raise UsageError(f"{arguments} is not a file. For a folder, use /add-dir.")
    chat.attachments.attach(path)
    label = Attachment(AttachmentKind.ATTACHED, path).label
    chat.reporter.notice(f"{label} goes with your next message.")


COMMANDS = [
    Command("attach", "PATH", "Send any file with the next message", _attach),
    Command("changes", _ARGUMENTS, "Review unasked edits", _changes),
]
