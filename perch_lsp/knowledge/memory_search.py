"""Word search that ignores case and accents, and works in scripts written without spaces."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
NO_MATCH = "Nothing in memory matches."
_MAX_HITS = 12
# Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_RUN = re.compile(f"[{_UNSPACED}]+|[^ {_UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")


class _FoldingTable(dict[int, str]):
    """A lazy table for `str.translate` that drops accents and turns punctuation into spaces."""

    def __missing__(self, code: int) -> str:
        kind = unicodedata.category(chr(code))
        # Only these marks are accents. Those of Thai or Hindi are vowels and tones.
        is_dropped = 0x300 <= code <= 0x36F or kind == "Cf"
        self[code] = "" if is_dropped else chr(code) if kind[0] in "LMN" else " "
        return self[code]


_FOLD = _FoldingTable(zip(map(ord, "øłđ\u0131æœ"), ["o", "l", "d", "i", "ae", "oe"], strict=True))


def folded(text: str) -> str:
    """Return only the words, in lower case and without accents."""
    return " ".join(unicodedata.normalize("NFKD", text).casefold().translate(_FOLD).split())


def words(text: str) -> list[str]:
    """Split into folded words. A script without spaces gives overlapping n-grams instead."""
    return [piece for token in _RUN.findall(folded(text)) for piece in _pieces(token)]


def _pieces(token: str) -> list[str]:
    if not _IS_UNSPACED.match(token):
        return [token]
    size = 2 if token[0] >= "\u3040" else 3
    return [token[start : start + size] for start in range(max(len(token) - size, 0) + 1)]


def _match(token: str, text: str) -> float:
    """Score a query word from 0 to 1. `text` is folded, with a space at each end."""
    if _IS_UNSPACED.match(token):
        pieces = _pieces(token)
        found = sum(piece in text for piece in pieces)
        return found / len(pieces) if found >= min(len(pieces) * 0.6, 3) else 0
    if f" {token} " in text:
        return 1
    stem = token.removesuffix("s") if len(token) > 3 else token
    return (
        0.6 if (len(stem) >= 3 and f" {stem}" in text) or (len(token) >= 5 and token in text) else 0
    )


def search(items: Sequence[T], query: str, text_of: Callable[[T], str]) -> list[T]:
    """Return the best matches first. A rare word counts for more than a common one."""
    texts = [f" {' '.join(_RUN.findall(folded(text_of(item))))} " for item in items]
    scores = [0.0] * len(items)
    for token in list(dict.fromkeys(_RUN.findall(folded(query))))[:50]:
        matches = [_match(token, text) for text in texts]
        weight = math.log(1 + len(items) / (sum(map(bool, matches)) or 1))
        scores = [score + weight * match for score, match in zip(scores, matches, strict=True)]
    if not folded(query) and query.strip():  # such as an emoji
        scores = [float(query.strip() in text_of(item)) for item in items]
    best = sorted((n for n, score in enumerate(scores) if score), key=lambda n: -scores[n])
    return [items[n] for n in best[:_MAX_HITS]]
