"""The slash commands about pending hunks and attached files, which the terminal needs."""

import os
from collections.abc import Iterator
from pathlib import Path

from perch_lsp.agent import attachments
from perch_lsp.agent.attachments import Attachment, Kind
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.errors import UsageError
from perch_lsp.types.pending import PendingFile
from perch_lsp.workspace.names import real
from perch_lsp.workspace.text import count, split_lines

CHANGES_ARGUMENTS = "[show|accept|reject [PATH]]"
_SHOWN_LINES = 400


def typed_path(chat: Chat, given: str) -> Path:
    name = given.strip().strip("\"'")
    if not name or "\0" in name:
        raise UsageError("Give a path.")
    base = chat.services.folders[0] if chat.services.folders else Path.cwd()
    return real(base / os.path.expanduser(name))


async def changes(chat: Chat, turn: Turn, arguments: str) -> None:
    review, (verb, _, given) = chat.services.review, arguments.partition(" ")
    if verb not in ("", "show", "accept", "reject"):
        raise UsageError(f"Write /changes {CHANGES_ARGUMENTS}.")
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
    chat.transcript.notice("\n".join(rows) or "Nothing is waiting for review.")


def _heading(file: PendingFile) -> str:
    source = f" from {file.source}" if file.source else ""
    return f"{file.path}: {file.change}{source}, {count(len(file.hunks), 'hunk')}"


def _shown(file: PendingFile) -> Iterator[str]:
    yield _heading(file)
    for hunk in (hunk for hunk in file.hunks if not hunk.whole):
        yield f"@@ line {hunk.range.start.line + 1} @@"
        for sign, text in (("-", hunk.old_text), ("+", hunk.new_text)):
            yield from (sign + line.rstrip("\r\n") for line in split_lines(text))


async def attach(chat: Chat, turn: Turn, arguments: str) -> None:
    attached = [Attachment(Kind.ATTACHED, typed_path(chat, arguments))]
    if not os.path.isfile(attached[0].path):
        raise UsageError(f"{arguments} is not a file. For a folder, use /add-dir.")
    attachments.grant(chat, attached)
    chat.state.attached.append(attached[0].path)
    chat.transcript.notice(f"{attached[0].label} goes with your next message.")
