"""Tracks which lines of each file the model has read, so that it can't overwrite the others."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp import wire
from perch_lsp.tools.lines import line_count
from perch_lsp.types.changes import Document
from perch_lsp.workspace.text import digest


@frozen
class ReadState:
    digest: str
    unseen: list[tuple[int, int]] = Factory(list)  # 0-based, half-open ranges of lines


class ReadTracker:
    def __init__(self, stored: Mapping[Path, wire.Json]) -> None:
        self._states = {path: wire.load(body, ReadState) for path, body in stored.items()}
        self._unstored: set[Path] = set()
        # Each file's state before the reads whose results the model hasn't received yet.
        self._undelivered: dict[Path, ReadState | None] = {}

    def read(self, path: Path, text: str, ranges: Iterable[tuple[int, int]]) -> None:
        """Record that these ranges of lines were read. Reads of the same text add up."""
        now, state = digest(text), self._states.get(path)
        unseen = state.unseen if state and state.digest == now else [(0, line_count(text))]
        for first, end in ranges:
            parts = (p for a, b in unseen for p in ((a, min(b, first)), (max(a, end), b)))
            unseen = [(a, b) for a, b in parts if a < b]
        self._undelivered.setdefault(path, state)
        self._set(path, ReadState(now, unseen))

    def deliver(self) -> None:
        """Mark the reads as sent to the model. Until then they don't permit an overwrite."""
        self._undelivered.clear()

    def forget(self) -> None:
        for path in list(self._states):
            self._set(path, ReadState(""))

    def wrote(self, path: Path, text: str) -> None:
        self._undelivered.pop(path, None)
        self._set(path, ReadState(digest(text)))

    def edited(self, path: Path, before: str, after: str) -> None:
        whole = self._states.get(path) == ReadState(digest(before))
        if self.is_whole(path, before):
            self._undelivered.pop(path, None)
        self._set(path, ReadState(digest(after), [] if whole else [(0, line_count(after))]))

    def is_whole(self, path: Path, text: str) -> bool:
        """Whether the model has seen all of this text."""
        return self._undelivered.get(path, self._states.get(path)) == ReadState(digest(text))

    def may_replace(self, path: Path, document: Document) -> bool:
        """Whether the model may overwrite the file.

        A read in the same reply will do, unless the user has changed the file since an earlier one
        or has unsaved text in it.
        """
        is_being_read = self._states.get(path) == ReadState(digest(document.text))
        is_users = document.unsaved or self.has_changed(path, document.text)
        return self.is_whole(path, document.text) or (is_being_read and not is_users)

    def has_changed(self, path: Path, text: str) -> bool:
        """Whether the model has been given another text of this file."""
        state = self._undelivered.get(path, self._states.get(path))
        return state is not None and state.digest not in ("", digest(text))

    def digest_of(self, path: Path) -> str | None:
        state = self._states.get(path)
        return (state.digest or None) if state else None

    def latest(self, limit: int) -> list[Path]:
        return list(self._states)[-limit:]

    def take_unstored(self) -> dict[Path, wire.Json]:
        """Return the states that changed since the last call, for the caller to store."""
        paths, self._unstored = self._unstored, set()
        return {path: wire.dump(self._states[path]) for path in paths}

    def _set(self, path: Path, state: ReadState) -> None:
        self._states.pop(path, None)
        self._states[path] = state
        self._unstored.add(path)
