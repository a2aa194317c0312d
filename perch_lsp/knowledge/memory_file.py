"""Parses a memory file, and adds or removes entries without changing any other byte.

The file is Markdown that people also edit. An entry is a line, with or without a bullet, and the
lines indented under it. The entries that Perch writes end in a stamp, such as
`<!-- 2026-03-01, only in /home/ann/shop -->`.
"""

import bisect
import contextlib
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.knowledge.decoding import decode_text
from perch_lsp.types.changes import Encoding
from perch_lsp.workspace.text import STRAY_BYTE, decode, encode, ending, usual_ending

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BULLET = re.compile(r"([-*+•]|\d{1,3}[.)])(\s+|$)")
_HEADING = re.compile(r"(#{1,6})(?:\s(.*))?")
_RULE = re.compile(r"[-*_=\s]+")
_FENCE = re.compile(r"```|~~~")
_COMMENT = re.compile(r"<!--((?:(?!<!--).)*?)-->")
_LONG_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)  # it may have stamped entries inside
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)?[,\s]*(?:only in\s+(.+))?", re.IGNORECASE)
_UNSAFE_IN_STAMP = re.compile(r"[%<>]|[^\S ]| (?= |$)")
_INVISIBLE = "\ufeff\x1a"  # a BOM left by joining two files, and DOS's end-of-file mark
_BYTES = Encoding("utf-8", stray_bytes=True)


@frozen
class MemoryEntry:
    text: str
    project: str | None = None  # the only workspace in which it is used
    date: str | None = None
    heading: str | None = None  # the heading above it, for an entry written by hand
    line: int | None = None  # from 0
    source: str | None = None  # its lines, as they were in the file

    @property
    def key(self) -> tuple[str, str | None, str | None]:
        return self.text, self.project, self.heading

    @property
    def statement(self) -> str:
        return f"{self.heading}: {self.text}" if self.heading else self.text


@frozen
class _Block:
    """Consecutive lines of the file, and the entry that they hold, if any."""

    lines: list[str]
    entry: MemoryEntry | None = None


class MemoryFile:
    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        self._text, self._encoding = _decode_losslessly(data, name)
        self._blocks = list(_blocks(self._text))

    @property
    def entries(self) -> list[MemoryEntry]:
        """The entries in file order, without exact duplicates."""
        found = [block.entry for block in self._blocks if block.entry]
        firsts = {entry.key: entry for entry in reversed(found)}
        return [entry for entry in found if firsts[entry.key] is entry]

    def changed(self, add: Sequence[MemoryEntry], remove: Sequence[MemoryEntry]) -> bytes:
        """Return the file's bytes with these entries added and removed."""
        gone = {entry.key for entry in remove} - {entry.key for entry in add}
        remaining = [b for b in self._blocks if not (b.entry and b.entry.key in gone)]
        present = {block.entry.key for block in remaining if block.entry}
        new = list({entry.key: entry for entry in add if entry.key not in present}.values())
        plain = [evolve(e, text=e.statement, heading=None, line=None, source=None) for e in new]
        # An entry that has a `line` is put there, unless that would change how another is read.
        for attempt in (new, plain):
            text = self._joined(remaining, attempt)
            wanted = present | {entry.key for entry in attempt}
            if {block.entry.key for block in _blocks(text) if block.entry} == wanted:
                return encode(text, self._encoding, self._name)
        raise PerchError(
            f"{self._name} can't be changed without changing what its other entries say. "
            "Look in it for a comment or a code block that isn't closed."
        )

    def _joined(self, blocks: list[_Block], add: list[MemoryEntry]) -> str:
        newline, pieces = usual_ending(self._text), [block.lines for block in blocks]
        for entry in sorted(add, key=lambda entry: (entry.line is None, entry.line)):
            place = above = 0
            while place < len(pieces) and (entry.line is None or above < entry.line):
                place, above = place + 1, above + len(pieces[place])
            pieces.insert(place, _LINE.findall(entry.source or self._format(entry) + newline))
        lines = [line for piece in pieces for line in piece]
        lines[:-1] = [line if ending(line) else line + newline for line in lines[:-1]]
        return "".join(lines)

    def _format(self, entry: MemoryEntry) -> str:
        project = _UNSAFE_IN_STAMP.sub(lambda found: quote(found[0]), entry.project or "")
        stamp = ", ".join(filter(None, [entry.date, project and f"only in {project}"]))
        line = f"- {entry.text} <!-- {stamp or 'everywhere'} -->"
        if STRAY_BYTE.search(self._text):  # the file is in Windows-1252, so match it if possible
            with contextlib.suppress(UnicodeEncodeError):
                legacy = line.encode("cp1252").decode("utf-8", "surrogateescape")
                return legacy if _readable(legacy) == line else line
        return line


def _decode_losslessly(data: bytes, name: str) -> tuple[str, Encoding]:
    """Decode so that `encode` gives the same bytes back. Bytes that aren't UTF-8 stay escaped."""
    if b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):
        codec = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
        with contextlib.suppress(UnicodeDecodeError):
            if "\0" not in (text := data.decode(codec)) and re.search("[ \r\n]", text):
                return text, Encoding(codec)
    text, encoding = decode(data, name)
    if encoding.codec not in ("utf-8", "latin-1"):
        return text, encoding
    body = data[len(encoding.bom) :].decode("utf-8", "surrogateescape")
    return body, evolve(_BYTES, bom=encoding.bom)


def _readable(line: str) -> str:
    """Return a line as text. Each is decoded alone, since one file can mix two encodings."""
    if STRAY_BYTE.search(line):
        line = decode_text(line.encode("utf-8", "surrogateescape"))
    return line.strip(_INVISIBLE)


def _depth(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


def _blocks(text: str) -> Iterator[_Block]:
    raw = _LINE.findall(text)
    lines = [_readable(line.rstrip("\r\n")) for line in raw]
    start, heading, closers = 0, None, _closers(lines)
    while start < len(lines):
        first, end, entry = lines[start].strip(), start + 1, None
        if titled := _HEADING.fullmatch(first):
            title = re.sub(r" #+$", "", " ".join((titled[2] or "").split()))
            heading = title if title and len(titled[1]) > 1 else None
        elif first and not _RULE.fullmatch(first):
            end = _end(lines, start, closers)
            entry = _entry("\n".join(lines[start:end]).strip(), heading)
        source = "".join(raw[start:end])
        yield _Block(raw[start:end], entry and evolve(entry, line=start, source=source))
        start = end


def _closers(lines: list[str]) -> dict[str, list[int]]:
    """Index the lines that could close each kind of block, so that an unclosed one is cheap."""
    found: dict[str, list[int]] = {"```": [], "~~~": [], "<!--": []}
    for n, line in enumerate(lines):
        if _FENCE.fullmatch(line.strip()):
            found[line.strip()].append(n)
        elif "-->" in _COMMENT.sub("", line):
            found["<!--"].append(n)
    return found


def _end(lines: list[str], start: int, closers: dict[str, list[int]]) -> int:
    """Return the index of the line after the entry that begins at `start`."""
    first, ends = lines[start].strip(), []
    if (fence := _FENCE.match(first)) and first.count(fence[0]) == 1:
        ends = closers[fence[0]]
    elif first.startswith("<!--") and "-->" not in first:
        ends = closers["<!--"]
    last = ends[bisect.bisect(ends, start)] if ends and ends[-1] > start else start
    depth, later = _depth(lines[start]), range(last + 1, len(lines))
    return next((n for n in later if not lines[n].strip() or _depth(lines[n]) <= depth), len(lines))


def _entry(text: str, heading: str | None) -> MemoryEntry | None:
    date = project = None
    for comment in filter(None, (" ".join(c.split()) for c in _COMMENT.findall(text))):
        if stamp := _STAMP.fullmatch(comment):
            date, project = stamp[1] or date, unquote(stamp[2]) if stamp[2] else project
        if stamp or comment == "everywhere":
            heading = None  # Perch appends, so the heading above its entries is unrelated
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
    # Search only up to the last `-->`. Past it, each `<!--` would scan to the end for nothing.
    closed, closing, rest = _COMMENT.sub(" ", text).rpartition("-->")
    text = " ".join((_LONG_COMMENT.sub(" ", closed + closing) + rest).split())
    return MemoryEntry(text, project, date, heading) if text else None
