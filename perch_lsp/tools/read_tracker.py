"""Which text of each file the model has seen, so that it can't write over what it hasn't."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp import wire
from perch_lsp.tools.lines import line_count
from perch_lsp.workspace.text import digest


@frozen
class ReadState:
    digest: str
    unseen: list[tuple[int, int]] = Factory(list)  # ranges of lines, from 0, without their end


class ReadTracker:
    def __init__(self, stored: Mapping[Path, wire.Json]) -> None:
        self._sights = {path: wire.load(body, ReadState) for path, body in stored.items()}
        self._unstored: set[Path] = set()
        self._undelivered: dict[
            Path, ReadState | None
        ] = {}  # how each stood before this reply's reads

    def read(self, path: Path, text: str, ranges: Iterable[tuple[int, int]]) -> None:
        """Pages of one text add up."""
        now, sight = digest(text), self._sights.get(path)
        unseen = sight.unseen if sight and sight.digest == now else [(0, line_count(text))]
        for first, end in ranges:
            parts = (p for a, b in unseen for p in ((a, min(b, first)), (max(a, end), b)))
            unseen = [(a, b) for a, b in parts if a < b]
        self._undelivered.setdefault(path, sight)
        self._set(path, ReadState(now, unseen))

    def deliver(self) -> None:
        """A write in the same reply as a read was composed without it."""
        self._undelivered.clear()

    def forget(self) -> None:
        for path in list(self._sights):
            self._set(path, ReadState(""))

    def wrote(self, path: Path, text: str) -> None:
        self._undelivered.pop(path, None)
        self._set(path, ReadState(digest(text)))

    def edited(self, path: Path, before: str, after: str) -> None:
        whole = self._sights.get(path) == ReadState(digest(before))
        if self.is_whole(path, before):
            self._undelivered.pop(path, None)
        self._set(path, ReadState(digest(after), [] if whole else [(0, line_count(after))]))

    def is_whole(self, path: Path, text: str) -> bool:
        return self._undelivered.get(path, self._sights.get(path)) == ReadState(digest(text))

    def digest_of(self, path: Path) -> str | None:
        sight = self._sights.get(path)
        return (sight.digest or None) if sight else None

    def latest(self, limit: int) -> list[Path]:
        return list(self._sights)[-limit:]

    def take_unstored(self) -> dict[Path, wire.Json]:
        paths, self._unstored = self._unstored, set()
        return {path: wire.dump(self._sights[path]) for path in paths}

    def _set(self, path: Path, sight: ReadState) -> None:
        self._sights.pop(path, None)
        self._sights[path] = sight
        self._unstored.add(path)
