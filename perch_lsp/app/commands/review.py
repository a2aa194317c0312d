"""The slash commands that review pending hunks and attach files, as the terminal has no panel."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.commands.base import Command, typed_path
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.review.review import NotRejected
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.types.frontend import NobodyToAsk
from perch_lsp.types.items import TurnItem
from perch_lsp.types.pending import OnConflict, PendingFile, Rejected, Selection
from perch_lsp.workspace.text import count, split_lines

_ARGUMENTS = "[show|accept|reject|undo] [--turn|--chat] [PATH]"
_SHOWN_LINES, _LISTED_FILES = 400, 50
_CHOICES = {
    "Leave them pending": None,
    "Restore the old text, and drop my changes there": OnConflict.DISCARD,
    "Restore the old text around my lines": OnConflict.MERGE,
    "Keep them as they are, and stop listing them": OnConflict.KEEP,
}


def _reviewed(chat: Chat) -> Workspace:
    """Return the user's own workspace. A worktree's changes are pending only once applied."""
    return chat.workspace.project or chat.workspace


async def _changes(chat: Chat, turn: Turn, arguments: str) -> None:
    review, words = _reviewed(chat).review, arguments.split(" ")
    verb = words.pop(0) if not words[0].startswith("--") else ""
    flags = {word.removeprefix("--") for word in words if word.startswith("--")}
    given = " ".join(word for word in words if not word.startswith("--"))
    on_conflict = [OnConflict(flag) for flag in flags & set(OnConflict)] if verb == "reject" else []
    is_valid = flags <= {"turn", "chat", *on_conflict} and len(on_conflict) < 2
    if verb not in ("", "show", "accept", "reject", "undo") or not is_valid:
        raise UsageError(
            f"Write /changes {_ARGUMENTS}. A reject also takes --discard, --merge or --keep."
        )
    if verb == "undo":
        if flags or given.strip():
            raise UsageError("/changes undo takes back the whole of the last reject.")
        chat.reporter.notice(await review.undo_reject())
        return
    selection = _selection(chat, flags, given)
    files, rows = await review.listing(selection), []
    if selection.path and not files:
        raise UsageError(f"There are no pending changes in {given}.")
    if verb == "show":
        rows = _first([row for file in files for row in _shown(file)], _SHOWN_LINES, "more line")
    elif files:
        if verb == "accept":
            await review.accept(selection)
            what = files[0].path if len(files) == 1 else count(len(files), "file")
            rows = [f"Accepted the changes to {what}."]
        elif verb == "reject":
            await _reject(chat, turn, selection, next(iter(on_conflict), None))
        left = await review.listing() if verb else files
        rows += _first(list(map(_heading, left)), _LISTED_FILES, "more file")
    if rows or not files:
        hint = " /worktree shows what isn't applied yet." if chat.worktree else ""
        chat.reporter.notice("\n".join(rows) or f"There are no pending changes.{hint}")


def _selection(chat: Chat, flags: set[str], given: str) -> Selection:
    path = typed_path(chat, given) if given.strip() else None
    if path and chat.worktree and path.is_relative_to(chat.worktree):
        path = Path(chat.preferences.key) / path.relative_to(chat.worktree)
    selection = Selection(path, chat_id=chat.id if flags & {"turn", "chat"} else None)
    if "turn" not in flags:
        return selection
    changing = [turn.id for turn in chat.transcript.items_of(TurnItem) if turn.files]
    return evolve(selection, turn_id=changing[-1] if changing else "")


async def _reject(
    chat: Chat, turn: Turn, selection: Selection, on_conflict: OnConflict | None
) -> None:
    def report(rejected: Rejected | None) -> None:
        if rejected:
            chat.reporter.notice(f"{rejected.text} /changes undo takes this back.")

    try:
        report(await _reviewed(chat).review.reject(selection, on_conflict=on_conflict))
    except NotRejected as error:
        report(error.rejected)
        if on_conflict or not error.can_discard:
            raise
        question, approvals = (
            f"{error}\nWhat should Perch do with these changes?",
            turn.parts.main.approvals,
        )
        choice = None
        with contextlib.suppress(NobodyToAsk):
            choice = _CHOICES.get(await approvals.ask_own_question(question, list(_CHOICES)))
        if not choice:
            advice = "To choose, add --discard, --merge or --keep."
            raise PerchError(f"{error}\n{advice}") from None
        await _reject(chat, turn, selection, choice)


def _first(rows: list[str], most: int, noun: str) -> list[str]:
    return rows[:most] + ([f"… and {count(len(rows) - most, noun)}."] if rows[most:] else [])


def _heading(file: PendingFile) -> str:
    source = f" from {file.source}" if file.source else ""
    size = count(file.count, "file") if file.count else count(len(file.hunks), "hunk")
    lines = f", +{file.added} -{file.removed}" if file.added or file.removed else ""
    return f"{file.path}{'/' if file.count else ''}: {file.change}{source}, {size}{lines}"


def _shown(file: PendingFile) -> Iterator[str]:
    yield " ".join(filter(None, [_heading(file), file.note and f"({file.note})"]))
    for hunk in file.hunks:
        place = "as a whole" if hunk.whole else f"line {hunk.range.start.line + 1}"
        place = place if hunk.cell is None else f"cell {hunk.cell + 1}"
        yield f"@@ {place} @@ {hunk.owner}"
        yield from filter(None, [hunk.caution])
        if hunk.conflicts:
            yield f"You have changed it since, at line {hunk.conflicts[0] + 1}."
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
    Command("changes", _ARGUMENTS, "List, accept or reject the pending changes", _changes),
]
