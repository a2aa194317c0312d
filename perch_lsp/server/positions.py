"""Converts LSP positions to and from offsets in a text, in each of the three encodings."""

import bisect
import itertools
import re

from attrs import frozen
from lsprotocol import types

from perch_lsp.errors import UsageError
from perch_lsp.types.approvals import Range
from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.text import ending, split_lines

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_STRIDE = 2048
_LONE_CR = re.compile(r"\r(?!\n)")
_ANY_BREAK = re.compile(r"\r\n|\r|\n")


def lsp_range(span: Range) -> types.Range:
    return types.Range(*(types.Position(end.line, end.character) for end in (span.start, span.end)))


def touched_lines(span: Range) -> Lines:
    """Return the lines that a range touches. One that stops at a line's start doesn't touch it."""
    start, end = span.start, span.end
    if not 0 <= start.line <= end.line < 2**31 - 1 or min(start.character, end.character) < 0:
        raise UsageError("a range must not be negative, or run backwards")
    return Lines(start.line, max(start.line + 1, end.line + bool(end.character)))


@frozen
class Positions:
    encoding: str = "utf-16"
    # Neovim treats a CR as text and not as a line break, unless every line ends in one.
    cr_is_text: bool = False

    def _breaks_at_cr(self, text: str) -> bool:
        has_one = "\r" in text and _LONE_CR.search(text) is not None
        return has_one and not (self.cr_is_text and "\n" in text)

    def _span(self, text: str, where: types.Range) -> list[int]:
        """Return a range's offsets. It runs on each keystroke, so it avoids listing all lines."""
        ends = (where.start, where.end)
        if self._breaks_at_cr(text):
            starts = self._line_starts(text)
            return sorted(self._offset(text, starts, end) for end in ends)
        return sorted(self._offset_nearby(text, end) for end in ends)

    def _offset_nearby(self, text: str, position: types.Position) -> int:
        at, left = 0, position.line
        while at < len(text) and (passed := text.count("\n", at, at + _STRIDE)) < left:
            at, left = at + _STRIDE, left - passed
        for _ in range(left):
            if not (at := text.find("\n", at) + 1):
                return len(text)
        following = text.find("\n", at) + 1
        starts = [at, following] if following else [at]
        return self._offset(text, starts, types.Position(0, position.character))

    def _line_starts(self, text: str) -> list[int]:
        if self._breaks_at_cr(text):
            return [0, *(found.end() for found in _ANY_BREAK.finditer(text))]
        return [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n")[:-1])]

    def _offset(self, text: str, starts: list[int], position: types.Position) -> int:
        if position.line >= len(starts):
            return len(text)
        start = starts[position.line]
        line = text[start : starts[position.line + 1] if position.line + 1 < len(starts) else None]
        keeps_cr = self.cr_is_text and line.endswith("\n")
        line = line.removesuffix("\n" if keeps_cr else ending(line))
        if line.isascii():
            return start + min(position.character, len(line))
        codec, width = _CODECS[self.encoding]
        sizes = (len(character.encode(codec, "surrogatepass")) // width for character in line)
        return start + bisect.bisect_right(list(itertools.accumulate(sizes)), position.character)

    def _position(self, text: str, starts: list[int], offset: int) -> types.Position:
        line = bisect.bisect_right(starts, offset) - 1
        codec, width = _CODECS[self.encoding]
        units = len(text[starts[line] : offset].encode(codec, "surrogatepass")) // width
        return types.Position(line, units)

    def position(self, text: str, offset: int) -> types.Position:
        return self._position(text, self._line_starts(text), offset)

    def cut(self, text: str, where: types.Range) -> str:
        start, end = self._span(text, where)
        return text[start:end]

    def apply(self, text: str, where: types.Range, new: str) -> str:
        # Neovim describes changes as if every buffer ended in a newline.
        added_newline = ""
        if self.cr_is_text and not ending(text):
            added_newline = "\r\n" if "\r\n" in text + new else "\n"
        text += added_newline
        start, end = self._span(text, where)
        changed = text[:start] + new + text[end:]
        return changed.removesuffix(ending(changed)) if added_newline else changed

    def edits(self, text: str, hunks: list[Hunk]) -> list[types.TextEdit]:
        """Return the smallest edit for each hunk, so that cursors and marks near it stay put."""
        starts = self._line_starts(text)
        offsets = [0, *itertools.accumulate(map(len, split_lines(text)))]
        edits = []
        for hunk in hunks:
            start, end, new = _trimmed(offsets[hunk.start], "".join(hunk.old), "".join(hunk.new))
            # Inserting after the last newline makes Neovim add an empty line; before it is safe.
            last = ending(text)
            if start == len(text) and last and new.endswith(last):
                start = end = start - len(last)
                new = last + new.removesuffix(last)
            span = types.Range(*(self._position(text, starts, at) for at in (start, end)))
            edits.append(types.TextEdit(span, new))
        return edits


def _trimmed(start: int, old: str, new: str) -> tuple[int, int, str]:
    """Return a replacement's start, end and text, without the prefix and suffix that it keeps."""

    def shared(one: str, other: str) -> int:
        pairs = enumerate(zip(one, other, strict=False))
        return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))

    head = shared(old, new)
    if old[:head].endswith("\r"):  # never between CR and LF
        head -= 1
    old, new = old[head:], new[head:]
    tail = shared(old[::-1], new[::-1])
    if tail and old[-tail] == "\n" and "\r" in (old[-tail - 1 : -tail], new[-tail - 1 : -tail]):
        tail -= 1
    return start + head, start + head + len(old) - tail, new[: len(new) - tail]
