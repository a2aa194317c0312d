"""Undoes one change to a file that may have changed again since."""

import stat
from collections.abc import Callable
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.review.undoing.files import File
from perch_lsp.types.changes import Encoding, Hunk
from perch_lsp.workspace.diff import hunks, units
from perch_lsp.workspace.text import NotText, encode, gist, split_lines

Decode = Callable[[Path, bytes], tuple[str, Encoding]]


@frozen
class Merged:
    file: File | None
    conflicts: bool = False  # some of the change is still there
    lines: tuple[int, ...] = ()  # where, counted from 1, if that is known


@frozen
class Merger:
    decode: Decode
    discards: bool = False  # in a conflict, drop what was written later

    def undo(self, path: Path, now: File | None, before: File | None, after: File | None) -> Merged:
        """Return `now` without the change from `before` to `after`."""
        if now and before and after and now.is_regular and before.is_regular and after.is_regular:
            data, lines = self._undo_content(path, now.data, before.data, after.data)
            file = File(data, _undo_executable(now.mode, before.mode, after.mode))
            return Merged(file, lines is not None, lines or ())
        if self._is_same(path, now, before):
            return Merged(now)
        may_discard = self.discards and after and not (now and now.is_folder)
        if may_discard or self._is_same(path, now, after):
            return Merged(before)
        return Merged(now, True, self._changed_lines(path, now, after))

    def _lines(self, path: Path, data: bytes) -> list[str]:
        return split_lines(self.decode(path, data)[0])

    def _is_same(self, path: Path, one: File | None, other: File | None) -> bool:
        """Compare two files, ignoring permissions, encoding, CRLF and a final newline."""
        if one is None or other is None:
            return one is other
        if stat.S_IFMT(one.mode) != stat.S_IFMT(other.mode):
            return False
        if one.data == other.data:
            return True
        try:
            return gist(self.decode(path, one.data)[0]) == gist(self.decode(path, other.data)[0])
        except NotText:
            return False

    def _changed_lines(self, path: Path, now: File | None, after: File | None) -> tuple[int, ...]:
        if not (now and after and now.is_regular and after.is_regular):
            return ()
        try:
            found = hunks.between_lines(self._lines(path, now.data), self._lines(path, after.data))
        except NotText:
            return ()
        return tuple(hunk.start + 1 for hunk in found)

    def _undo_content(
        self, path: Path, now: bytes, before: bytes, after: bytes
    ) -> tuple[bytes, tuple[int, ...] | None]:
        """Return the content, and the lines in conflict or None if there is no conflict."""
        if now in (before, after):
            return before, None
        if before == after:
            return now, None
        try:
            text, encoding = self.decode(path, now)
            old, new = self._lines(path, before), self._lines(path, after)
            edits, left = self._merge(path, old, new, units.pieces(new, split_lines(text)))
            if encoding.notebook:  # a cell that comes back gets its outputs from there
                versions = encoding.notebook + self.decode(path, before)[1].notebook
                encoding = evolve(encoding, notebook=versions)
            data = encode("".join(hunks.apply_to_lines(new, edits)), encoding)
        except PerchError:  # binary, or the file's current encoding can't hold the old text
            return (before, None) if self.discards else (now, ())
        return data, tuple(_line_after(edits, edit) for edit in left) or None

    def _merge(
        self, path: Path, old: list[str], new: list[str], later: list[Hunk]
    ) -> tuple[list[Hunk], list[Hunk]]:
        """Return the edits of `new` to make, and the later edits that keep a hunk from going."""
        undone, kept, left = set(units.pieces(new, old)), set(later), list[Hunk]()
        for unit in units.between_lines(new, old, path.name):
            colliding = [e for e in later if e == unit or hunks.collide(unit, e)]
            foreign = [edit for edit in colliding if edit != unit and edit not in undone]
            if foreign and not self.discards:
                left += foreign
            else:
                kept.difference_update(colliding)
                kept.add(unit)
        return sorted(kept, key=lambda hunk: (hunk.start, hunk.end)), list(dict.fromkeys(left))


def _line_after(edits: list[Hunk], edit: Hunk) -> int:
    above = (one for one in edits if one is not edit and one.end <= edit.start)
    return edit.start + sum(len(one.new) - len(one.old) for one in above) + 1


def _undo_executable(now: int, before: int, after: int) -> int:
    if not (before ^ after) & stat.S_IXUSR:
        return now
    return now | (now & 0o444) >> 2 if before & stat.S_IXUSR else now & ~0o111
