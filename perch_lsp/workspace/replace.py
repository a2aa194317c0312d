"""Turns a model's edit into a file's new text, with the file's own line endings and indentation."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.text import (
    REPLACEMENT,
    STRAY_BYTE,
    ending,
    numbered,
    plain_spaces,
    split_lines,
    usual_ending,
    view,
)

_TAB_WIDTHS = (4, 2, 8, 3)
_MAX_REINDENTED_LINES = 1000  # they become one regex, which holds the GIL while it runs
_MAX_PLACES = 1000  # that `made_unique` chooses among


@frozen
class _Match:
    start: int  # offsets into `view(text)`
    end: int
    replacement: str


def rewrite(text: str, content: str) -> str:
    """Return `content`, with each line that it shares with `text` kept byte for byte."""
    content = content.removeprefix("\ufeff")
    return _match_endings(text, _lf(content), usual_ending(text)) if text else content


def replace(text: str, old: str, new: str, *, everywhere: bool, name: str) -> str:
    """Replace `old` by `new` in `text`. If there is no exact match, allow other indentation."""
    plain = view(text)
    old, new = _lf(old.removeprefix("\ufeff")), _lf(new.removeprefix("\ufeff"))
    matches = _find(plain, old, new) or _find_with_other_spaces(plain, old, new)
    if not matches:
        raise PerchError(f"old_text is not in {name}. {describe_nearest(plain, old)}")
    if len(matches) > 1 and not everywhere:
        lines = dict.fromkeys(str(plain.count("\n", 0, m.start) + 1) for m in matches[:10])
        raise PerchError(
            f"old_text matches {len(matches)} places in {name} (from line {', '.join(lines)}). "
            "Add surrounding lines to make it unique, or set replace_all."
        )
    # Each CRLF's offset in `plain`, where it is one character instead of two.
    crlfs = [found.start() - n for n, found in enumerate(re.finditer("\r\n", text))]
    usual = usual_ending(text)
    pieces, done = [], 0
    for match in matches:
        start, end = (at + bisect.bisect_left(crlfs, at) for at in (match.start, match.end))
        if start < done:
            continue  # it overlaps the one before
        line_end = text.find("\n", start)
        newline = ending(text[max(0, line_end - 1) : line_end + 1]) if line_end >= 0 else usual
        pieces += [text[done:start], _match_endings(text[start:end], match.replacement, newline)]
        done = end
    return "".join([*pieces, text[done:]])


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _find(plain: str, old: str, new: str) -> list[_Match]:
    # `old` may end in a newline that the file's last line lacks. The result lacks it too.
    padded = plain + "\n" if old.endswith("\n") and not plain.endswith("\n") else plain
    matches = [_Match(at, at + len(old), new) for at in _occurrences(padded, old)]
    if not matches or (len(matches) == 1 and _starts_inside_indent(padded, matches[0].start)):
        reindented = list(_find_reindented(padded, old, new))
        if not matches or len(reindented) == 1:
            matches = reindented
    return [
        _Match(m.start, len(plain), m.replacement.removesuffix("\n")) if m.end > len(plain) else m
        for m in matches
        if m.start < len(plain)
    ]


def _find_with_other_spaces(plain: str, old: str, new: str) -> list[_Match]:
    """Match whatever kind of space either has, and keep the file's in the unchanged parts."""
    from rapidfuzz.distance import Indel

    wanted, matches = plain_spaces(old), []
    for at in _occurrences(plain_spaces(plain), wanted):
        pieces = (
            plain[at + step.src_start : at + step.src_end]
            if step.tag == "equal"
            else new[step.dest_start : step.dest_end]
            for step in Indel.opcodes(old, new)
        )
        matches.append(_Match(at, at + len(old), "".join(pieces)))
    return matches


def _occurrences(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


def _starts_inside_indent(text: str, at: int) -> bool:
    before = text[text.rfind("\n", 0, at) + 1 : at]
    return before.isspace() and text[at] in " \t"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _find_reindented(plain: str, old: str, new: str) -> Iterator[_Match]:
    old_lines, new_lines = old.split("\n"), new.split("\n")
    given = [_indent(line) for line in old_lines if line.strip(" \t")]
    if not given or len(old_lines) > _MAX_REINDENTED_LINES:
        return
    patterns = [
        rf"([ \t]*){re.escape(body)}" if (body := line.lstrip(" \t")) else r"[ \t]*"
        for line in old_lines
    ]
    if not old_lines[-1]:
        patterns[-1] = ""  # leave the next line's indentation alone
    wanted = [_indent(line) for line in new_lines if line.strip()]
    for found in re.finditer("^" + "\n".join(patterns), plain, re.MULTILINE):
        if convert := _indent_converter(given, list(found.groups()), wanted):
            lines = (
                convert(_indent(line)) + line.lstrip(" \t") if line.strip() else line
                for line in new_lines
            )
            yield _Match(found.start(), found.end(), "\n".join(lines))


def _indent_converter(
    given: list[str], actual: list[str], wanted: list[str]
) -> Callable[[str], str] | None:
    """Return a map from the model's indents to the file's, if all lines differ by one shift."""
    levels = sorted({len(indent) for indent in given + wanted if "\t" not in indent})
    step = min((b - a for a, b in itertools.pairwise(levels)), default=None)
    fits = []
    for tab in _TAB_WIDTHS:
        pairs = zip(given, actual, strict=True)
        shifts = {len(theirs.expandtabs(tab)) - len(ours.expandtabs(tab)) for ours, theirs in pairs}
        shift = min(shifts)
        if len(shifts) == 1 and all(len(i.expandtabs(tab)) + shift >= 0 for i in wanted):
            fits.append((tab, shift))
    if not fits:
        return None
    tab, shift = min(fits, key=lambda fit: (fit[0] != step, fit[1] != 0))
    known = dict(zip(given, actual, strict=True))
    uses_tabs = "\t" in ("".join(actual) or "".join(given))

    def convert(indent: str) -> str:
        width = len(indent.expandtabs(tab)) + shift
        fresh = "\t" * (width // tab) + " " * (width % tab) if uses_tabs else " " * width
        return known.get(indent, fresh)

    return convert


def _match_endings(original: str, wanted: str, newline: str) -> str:
    """Return `wanted` (LF endings) with each line's ending taken from the line it replaces."""
    lines = split_lines(original)
    *whole, last = wanted.split("\n")
    wanted_lines = [line + "\n" for line in whole] + ([last] if last else [])
    for hunk in reversed(hunks.between_lines([view(line) for line in lines], wanted_lines)):
        replaced = lines[hunk.start : hunk.end]
        above = ending(lines[hunk.start - 1]) if hunk.start else ""
        endings = [ending(line) for line in replaced]
        fresh = []
        for n, line in enumerate(hunk.new):
            end = (endings[min(n, len(endings) - 1)] if endings else "") or above or newline
            fresh.append(line[:-1] + end if line.endswith("\n") else line)
        lines[hunk.start : hunk.end] = _restore_stray_bytes("".join(replaced), fresh)
    return "".join(lines)


def _restore_stray_bytes(replaced: str, lines: list[str]) -> list[str]:
    """Turn each U+FFFD back into the byte that it stood for, if the model kept them all."""
    if not STRAY_BYTE.search(replaced):
        return lines
    originals = [c for c in replaced if c == REPLACEMENT or STRAY_BYTE.match(c)]
    if len(originals) != sum(line.count(REPLACEMENT) for line in lines):
        return lines
    supply = iter(originals)
    return [re.sub(REPLACEMENT, lambda _: next(supply), line) for line in lines]


def describe_nearest(plain: str, old: str) -> str:
    """Quote the lines that are most like `old`, and name any character that only looks the same."""
    from rapidfuzz import fuzz, process  # difflib takes a minute over a file of 20 MB

    lines = [line[:300] for line in split_lines(plain)]
    bodies = [line.strip() for line in lines]
    wanted = [line.strip()[:300] for line in old.strip("\n").split("\n")]
    anchor = max(wanted, key=len)
    best = process.extract(anchor, [*dict.fromkeys(bodies)], scorer=fuzz.ratio, limit=3)
    close = {body for body, score, _ in best if score >= 50}
    starts = [max(0, n - wanted.index(anchor)) for n, body in enumerate(bodies) if body in close]
    if not starts:
        return "Nothing in it is close: read the file again."

    def similarity(start: int) -> float:
        pairs = zip(wanted[:20], bodies[start : start + 20], strict=False)
        return sum(itertools.starmap(fuzz.ratio, pairs))

    first = max(0, max(starts[:200], key=similarity) - 1)
    shown = lines[first : first + min(len(wanted), 30) + 2]
    odd = (c for c in dict.fromkeys("".join(shown)) if not c.isascii() and c not in old)
    names = [_name(c) for c in odd if unicodedata.category(c)[0] in "ZCPM"][:3]
    note = f"\nThey have {', '.join(names)}, which your text lacks." if names else ""
    return f"The nearest lines are:\n{numbered(shown, first + 1)}{note}"


def _name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


def made_unique(text: str, old: str, new: str, lines: range) -> tuple[str, str]:
    """Add context to a replacement that fits several places, if just one is on those `lines`."""
    text = view(text)
    if not old or not 1 < text.count(old) < _MAX_PLACES:
        return old, new
    places = [found.span() for found in re.finditer(re.escape(old), text)]
    inside = [
        (start, end)
        for start, end in places
        if text.count("\n", 0, start) < lines.stop and text.count("\n", 0, end - 1) >= lines.start
    ]
    if len(inside) != 1:
        return old, new
    first, last = start, end = inside[0]
    step = 16
    while text.find(text[first:last]) != text.rfind(text[first:last]):
        first, last, step = max(first - step, 0), last + step, step * 2
    return text[first:last], text[first:start] + new + text[end:last]
