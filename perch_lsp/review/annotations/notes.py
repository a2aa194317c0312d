"""The notes that the user leaves on lines, until they are sent as one message."""

from collections.abc import Callable
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.errors import UsageError
from perch_lsp.review.annotations.anchors import Anchored, Anchors, Placed
from perch_lsp.review.mark import new_id
from perch_lsp.review.tracker import Tracker
from perch_lsp.store.annotations import AnnotationStore
from perch_lsp.types.annotations import LineNote, LineNotes
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.text import clipped, printable, split_lines, view

_MAX_NOTES, _MAX_CHARACTERS = 100, 10_000
_QUOTED_CHARACTERS = 3000


@frozen
class Written:
    """A note as it is stored, as JSON, so field names must not change."""

    lines: Lines
    text: str


@frozen
class NotesMessage:
    ids: list[str]
    text: str  # the user's own words, each with its place
    attachments: list[Attachment]


class Notes:
    def __init__(
        self,
        store: AnnotationStore,
        tracker: Tracker,
        workspace_key: Callable[[], str],
        emit: Callable[[LineNotes], None],
    ) -> None:
        self._tracker, self._emit = tracker, emit
        self.anchors = Anchors("note", Written, store, tracker.files, workspace_key, self._publish)
        self._published = LineNotes([])

    async def listing(self) -> LineNotes:
        await self.anchors.refresh()
        return self._published

    async def set(self, path: Path, lines: Lines, text: str, note_id: str | None = None) -> str:
        """Add a note, or change the text of one. Return its id."""
        buffer = self._tracker.files.documents.buffers().get(path)
        base, text = buffer.text if buffer else None, printable(text).strip()  # before any wait
        if not text or len(text) > _MAX_CHARACTERS:
            raise UsageError(f"A note needs a text, of at most {_MAX_CHARACTERS:,} characters.")
        await self.anchors.refresh()
        if known := next((one for one in self.anchors.all if one.id == note_id), None):
            await self.anchors.save(evolve(known, body=evolve(known.body, text=text)))
            return known.id
        if len(self.anchors.all) >= _MAX_NOTES:
            raise UsageError(f"{_MAX_NOTES} notes are waiting, which is the limit. Send them.")
        if base is None:
            if (document := await self._tracker.files.read(path)) is None:
                raise UsageError(f"There is no file {path.name}.")
            base = document.text
        if lines.start > len(split_lines(base)):
            raise UsageError(f"{path.name} has no line {lines.start + 1}.")
        await self.anchors.save(note := Anchored(new_id(), path, base, Written(lines, text)))
        return note.id

    async def remove(self, note_id: str | None) -> None:
        """Remove that note, or all."""
        await self.anchors.refresh()
        await self.anchors.remove([one.id for one in self.anchors.all if note_id in (None, one.id)])

    async def as_message(self, lead: str) -> NotesMessage:
        await self.anchors.refresh()
        if not (placed := self._in_order()):
            raise UsageError("There are no notes to send.")
        rows, attached = [lead.strip() or "My notes on these lines:", ""], []
        for one in placed:
            path, lines = one.original.path, _place(one)
            about = Attachment(
                AttachmentKind.NOTE, path, (lines.start + 1, lines.end), self._history(one, lines)
            )
            text = one.original.body.text.replace("\n", "\n  ")
            rows.append(f"- {self._tracker.roots.show(path)}{about.line_numbers}: {text}")
            attached.append(about)
        return NotesMessage([one.original.id for one in placed], "\n".join(rows), attached)

    def _history(self, one: Placed[Written], lines: Lines) -> str:
        """Say what the model can't see in the lines as they are now."""
        original, then = one.original, one.original.body.lines
        noted = split_lines(original.base)[then.start : then.end]
        if noted != split_lines(one.text or "")[lines.start : lines.end]:
            return f"When the note was written, they were:\n{_quoted(''.join(noted))}"
        file = self._tracker.published.get(original.path)
        replaced = [
            hunk.old_text
            for hunk in (file.hunks if file else [])
            if hunk.range.start.line <= lines.end and lines.start <= hunk.range.end.line
        ]
        old = "".join(replaced)
        return old and f"Perch's change there waits for review. It replaced:\n{_quoted(old)}"

    def _in_order(self) -> list[Placed[Written]]:
        return sorted(self.anchors.placed(), key=lambda one: (one.original.path, _place(one).start))

    def _publish(self) -> None:
        uri, show = self._tracker.files.documents.uri, self._tracker.roots.show
        pairs = ((one.original, _place(one).range) for one in self._in_order())
        now = LineNotes(
            [LineNote(n.id, uri(n.path), show(n.path), at, n.body.text) for n, at in pairs]
        )
        if now != self._published:
            self._published = now
            self._emit(now)


def _place(one: Placed[Written]) -> Lines:
    """Return a note's lines. If they have been removed, it stays on the nearest one."""
    lines = one.original.body.lines.after(one.changes)
    size = max(len(split_lines(one.original.base if one.text is None else one.text)), 1)
    start = min(lines.start, size - 1)
    return Lines(start, max(min(lines.end, size), start + 1))


def _quoted(text: str) -> str:
    return clipped(view(text).removesuffix("\n"), _QUOTED_CHARACTERS)
