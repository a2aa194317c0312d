"""Parses the patch format that OpenAI's models are trained on, and applies its hunks to a text."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from attrs import Factory, define

from perch_lsp.errors import PerchError
from perch_lsp.workspace import replace
from perch_lsp.workspace.text import plain_spaces, view

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
HEADER = re.compile(
    r"^(\*\*\* (Add File|Delete File|Update File|Move to): *)(\S.*?)\s*$", re.MULTILINE
)
_PUNCTUATION = str.maketrans(
    "\u2010\u2011\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d", "------''\"\""
)
# Ways to compare lines, from the strictest.
_COMPARISONS: list[Callable[[str], str]] = [
    str,
    str.rstrip,
    str.strip,
    lambda line: plain_spaces(line).translate(_PUNCTUATION).strip(),
]


@define
class PatchHunk:
    anchors: list[str] = Factory(list)  # lines somewhere above it, in order
    lines: list[tuple[str, str]] = Factory(list)  # each with its sign: a space, - or +
    at_end: bool = False


@define
class FilePatch:
    action: Literal["add", "delete", "update"]
    path: str
    move_to: str | None = None
    hunks: list[PatchHunk] = Factory(list)

    @property
    def content(self) -> str:
        """The text of an added file."""
        return "".join(f"{line}\n" for hunk in self.hunks for _, line in hunk.lines)


def parse(patch: str) -> list[FilePatch]:
    """Raises PerchError, with what to fix."""
    rows = patch.replace("\r\n", "\n").strip().split("\n")
    if rows[0].strip() != _BEGIN or rows[-1].strip() != _END:
        raise PerchError(f"A patch starts with the line `{_BEGIN}` and ends with `{_END}`.")
    files: list[FilePatch] = []
    for number, row in enumerate(rows[1:-1], 2):
        if header := HEADER.fullmatch(row):
            _start(files, header[2], header[3], number)
        elif files and files[-1].action != "delete":
            _add_row(files[-1], row, number)
        elif row.strip():
            raise PerchError(
                f"Line {number} of the patch should be `*** Update File: PATH`, "
                "`*** Add File: PATH` or `*** Delete File: PATH`."
            )
    if not files:
        raise PerchError("The patch names no file.")
    for file in files:
        for hunk in file.hunks:
            while hunk.lines and hunk.lines[-1] == ("", ""):  # an empty row between two parts
                hunk.lines.pop()
    return files


def _start(files: list[FilePatch], kind: str, path: str, number: int) -> None:
    if kind == "Add File":
        files.append(FilePatch("add", path))
    elif kind != "Move to":
        files.append(FilePatch("delete" if kind == "Delete File" else "update", path))
    elif files and files[-1].action == "update":
        files[-1].move_to = path
    else:
        raise PerchError(f"Line {number} of the patch must follow `*** Update File: PATH`.")


def _add_row(file: FilePatch, row: str, number: int) -> None:
    starts_hunk = row.startswith("@@") and file.action == "update"
    if not file.hunks or (starts_hunk and file.hunks[-1].lines):
        file.hunks.append(PatchHunk())
    hunk = file.hunks[-1]
    if starts_hunk:
        anchor = re.sub(r"^@@( -[\d,]+ \+[\d,]+ @@)?", "", row).strip()  # as in a unified diff
        hunk.anchors += [anchor] if anchor else []
    elif row.strip() == _END_OF_FILE:
        hunk.at_end = True
    elif row[:1] in (("", "+") if file.action == "add" else ("", " ", "-", "+")):
        hunk.lines.append((row[:1], row[1:]))
    else:
        signs = "+" if file.action == "add" else "a space, - or +"
        raise PerchError(f"Line {number} of the patch must start with {signs}: {row[:80]!r}")


def apply(text: str, hunks: Sequence[PatchHunk], name: str) -> str:
    """Return the text with the hunks applied, each at its first match after the one before."""
    plain = view(text)
    lines = plain.removesuffix("\n").split("\n") if plain else []
    result, done = list[str](), 0
    for number, hunk in enumerate(hunks, 1):
        old = [line for sign, line in hunk.lines if sign != "+"]
        if (at := _place(lines, hunk, old, done)) is None:
            nearest = replace.describe_nearest(plain, "\n".join(old or hunk.anchors))
            order = " Hunks must be in the file's order." if done else ""
            raise PerchError(f"Hunk {number} doesn't match {name}.{order} {nearest}")
        result += lines[done:at]
        for sign, line in hunk.lines:
            result += [] if sign == "-" else [line if sign == "+" else lines[at]]
            at += sign != "+"
        done = at
    result += lines[done:]
    end = "\n" if result and (plain.endswith("\n") or not plain) else ""
    return replace.rewrite(text, "\n".join(result) + end)


def _place(lines: list[str], hunk: PatchHunk, old: list[str], start: int) -> int | None:
    """Return the index at which the hunk's old lines start."""
    anchor = None
    for wanted in hunk.anchors:
        anchor = _find(lines, [wanted], start)
        if anchor is None:  # models also give just the start of the line
            rows = range(start, len(lines))
            anchor = next((n for n in rows if lines[n].lstrip().startswith(wanted)), None)
        if anchor is None:
            return None
        start = anchor + 1
    if not old:
        return len(lines) if anchor is None or hunk.at_end else start
    if anchor is not None and lines[anchor].strip() == old[0].strip():
        start = anchor  # the hunk repeats it
    return _find(lines, old, max(start, len(lines) - len(old)) if hunk.at_end else start)


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    for compare in _COMPARISONS:
        ours, theirs = list(map(compare, wanted)), list(map(compare, lines[start:]))
        for at, line in enumerate(theirs):
            if line == ours[0] and theirs[at : at + len(ours)] == ours:
                return start + at
    return None
