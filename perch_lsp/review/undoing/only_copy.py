"""Finds the steps of a plan that would remove the only copy of a text.

Perch may have moved text from one file to another. If the first file can't get it back, the
second must keep it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.review.undoing.files import File
from perch_lsp.review.undoing.tree import Slot

_WORD = re.compile(rb"[\w\x80-\xff]")
_ENOUGH_CHARACTERS = 40  # more than two files share by chance in their changed lines


@frozen
class Missing:
    """Lines that Perch removed from a file, and that will not be put back there."""

    path: Path
    lines: frozenset[bytes]
    by_choice: bool = False  # they could be put back, but that wasn't asked for

    @classmethod
    def between(
        cls, path: Path, before: File | None, after: File | None, *, by_choice: bool = False
    ) -> "Missing":
        return cls(path, frozenset(_lines(before) - _lines(after)), by_choice)


def endangered(slots: Sequence[Slot], missing: Sequence[Missing]) -> Iterator[tuple[Slot, Missing]]:
    """Yield each slot whose write would drop missing lines that no slot keeps."""
    owners: dict[bytes, list[int]] = {}
    for n, one in enumerate(missing):
        for line in one.lines:
            owners.setdefault(line, []).append(n)
    if not owners:
        return
    totals = [sum(map(len, one.lines)) for one in missing]
    kept = {line for slot in slots for line in _lines(slot.wanted) if line in owners}
    for slot in (slot for slot in slots if slot.wanted != slot.now):
        dropped = Counter[int]()
        for line in _lines(slot.now) - kept:
            for n in owners.get(line, ()):
                dropped[n] += len(line)
        for n, size in dropped.items():
            if size >= _threshold(missing[n], totals[n], slot):
                yield slot, missing[n]
                break


def _threshold(missing: Missing, total: int, slot: Slot) -> float:
    if missing.by_choice:
        return total / 2
    return 0 if slot.wanted is None else min(_ENOUGH_CHARACTERS, total / 2)


def _lines(file: File | None) -> set[bytes]:
    lines = file.data.splitlines() if file and file.is_regular else []
    return {line.strip() for line in lines if _WORD.search(line)}
