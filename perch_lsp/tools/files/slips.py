"""Refuses new text with one of two slips that models make: line numbers, and left-out code."""

import itertools
import re
from pathlib import PurePath

from perch_lsp.errors import PerchError
from perch_lsp.workspace.languages import is_code

_NUMBER = re.compile(r" *(\d+)(?:[\t→]|$)")
_COMMENT = r"\s*(?:\{?/\*+|//+|#+|--|<!--|;+|\(|\[|\.\.\.|…)"
_LEFT_OUT = re.compile(
    rf"{_COMMENT}.{{0,40}}?(?:"
    r"\b(?:rest|remainder|remaining|other|existing|previous|everything else)\b.{0,50}?"
    r"\b(?:unchanged|the same|as before|as is|omitted|goes here)\b"
    r"|(?:\.\.\.|…)\s*\(?(?:rest of|existing|unchanged|remaining|same as before)"
    r"|\b(?:rest of (?:the )?(?:file|code|class)|existing code)\W*$)",
    re.IGNORECASE,
)


def refuse_slips(old: str, new: str, name: str) -> None:
    """Raise PerchError if `new`, which is to replace `old`, has either slip."""
    old_lines, new_lines = old.splitlines(), new.splitlines()
    # A new file of numbered rows may be data.
    may_be_data = not old and not is_code(name) and PurePath(name).suffix != ".md"
    if _is_numbered(new_lines) and not _has_numbers(old_lines) and not may_be_data:
        raise PerchError(
            f"Each line starts with its number and a tab, as readLocalFile shows it. Those are not "
            f"part of {name}, so it was left alone. Send the text without them."
        )
    kept, earlier = set(new_lines), set(old_lines)
    dropped = sum(line not in kept for line in old_lines if line.strip())
    added = [line for line in new_lines if line not in earlier]
    marker = next((line for line in added if len(line) < 200 and _LEFT_OUT.match(line)), None)
    if marker and dropped > len(added) - 1:
        raise PerchError(
            f"The line `{marker.strip()}` seems to stand for text that is left out, which would be "
            f"lost, so {name} was left alone. Write it all, or edit only a part."
        )


def _is_numbered(lines: list[str]) -> bool:
    if lines and lines[-1].startswith("["):  # readLocalFile's closing note
        lines = lines[:-1]
    found = [_NUMBER.match(line) for line in lines]
    numbers = [int(one[1][:9]) for one in found if one]
    is_counting = all(b == a + 1 for a, b in itertools.pairwise(numbers))
    has_text = not all(line.strip().isdigit() for line in lines)
    return len(lines) > 1 and len(numbers) == len(lines) and is_counting and has_text


def _has_numbers(lines: list[str]) -> bool:
    return 2 * sum(bool(_NUMBER.match(line)) for line in lines) > len(lines) - 2 and any(
        map(_NUMBER.match, lines)
    )
