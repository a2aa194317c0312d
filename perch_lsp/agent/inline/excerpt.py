"""Writes what the model is given of an inline edit's file."""

from perch_lsp.agent import tokens
from perch_lsp.errors import UsageError
from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.text import split_lines, view

_MAX_TOKENS = 20_000
_HEAD_LINES = 60  # for the imports


def describe_file(
    name: str, text: str, lines: Lines, selected: str, window: int | None, *, is_secret: bool
) -> str:
    """Return the file, or as much around the selection as fits, and then the selection."""
    rows = split_lines(view(text))
    chosen = "".join(rows[lines.start : lines.end]).removesuffix("\n")
    room = min(_MAX_TOKENS, window // 3) if window else _MAX_TOKENS
    if tokens.of_text(chosen) > room:
        raise UsageError(
            "The selection is too long for an inline edit. Select less, or use a chat."
        )
    if not text:
        return f"{name} is empty."
    where = f"The user selected lines {lines.start + 1}-{lines.end}"
    if not selected:
        where = f"The cursor is on line {lines.start + 1}"
    parts = [f"{where} of {name}:\n<lines>\n{chosen}\n</lines>"]
    if selected and "\n" not in selected and selected.strip() != chosen.strip():
        parts.append(f"Of that line, just this is selected: {view(selected)}")
    if is_secret:
        return "\n".join(["The rest of the file may hold secrets, so it is left out.", *parts])
    shown = _around(rows, lines, tokens.characters(text, room))
    return "\n".join([f'<file path="{name}">\n{shown}\n</file>', *parts])


def _around(rows: list[str], lines: Lines, room: int) -> str:
    """Return the selection with the nearest lines that fit in `room` characters, and the head."""
    if sum(map(len, rows)) <= room:
        return "".join(rows).removesuffix("\n")
    head = min(_HEAD_LINES, lines.start) if sum(map(len, rows[:_HEAD_LINES])) < room // 4 else 0
    start, end = lines.start, min(lines.end, len(rows))
    room -= sum(map(len, [*rows[:head], *rows[start:end]]))
    while start > head or end < len(rows):
        above, below = rows[max(start - 1, head) : start], rows[end : end + 1]
        if (room := room - sum(map(len, above + below))) < 0:
            break
        start, end = start - len(above), end + len(below)
    before = [f"[lines {head + 1}-{start} are left out]\n"] if start > head else []
    after = [f"[lines {end + 1}-{len(rows)} are left out]"] if end < len(rows) else []
    return "".join([*rows[:head], *before, *rows[start:end], *after]).removesuffix("\n")
