"""Checks that a lesson comes from the user's words, whatever the learner claims."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator

from perch_lsp.errors import PerchError
from perch_lsp.knowledge.memory_search import folded, words

_RUN_WORDS = 6  # this many in a row count as copying
_RUN_CHARACTERS = 24  # the same, in a script without spaces
_MIN_OVERLAP = 0.6
_LINE_CHARACTERS = 600  # a longer line would match words by chance
_JOINERS = "\u200c\u200d\n\t"
_FILLER = re.compile(
    "an?|and|are|as|at|be|but|by|for|from|in|is|it|of|on|or|that|the|this|to|users?|with"
    "|i|me|my|your?|we|not?|yes|do|does|s|t"
)
# Words that a learner adds when it turns the user's words into a statement.
_FRAMING = (
    "prefers likes dislikes loves wants uses always never over than rather instead should must "
    "has have also both their they when"
)


def visible(text: str) -> str:
    """Remove the characters that the user couldn't see when reviewing the text."""
    invisible = ("Cc", "Cf", "Cs", "Co")
    shown = (c for c in text if c in _JOINERS or unicodedata.category(c) not in invisible)
    return "".join(shown).strip()


def _stems(text: str) -> set[str]:
    own = (word for word in words(text) if not _FILLER.fullmatch(word))
    return {(word.removesuffix("s") if len(word) > 3 else word)[:5] for word in own}


def novel(text: str, sources: Iterable[str]) -> set[str]:
    """Return the stems of the words that are in `text` but in none of the sources."""
    return _stems(text) - _stems(" ".join([_FRAMING, *sources]))


def check_quote(quote: str, text: str, user_texts: Iterable[str]) -> None:
    """Raise unless the user wrote `quote`. Case, accents, spacing and punctuation may differ."""
    wanted, messages = folded(quote), [folded(one) for one in user_texts]
    is_spaced = words(quote) == wanted.split()
    padded = f" {wanted} " if is_spaced else wanted
    if not wanted or not any(padded in f" {one} " for one in messages):
        raise PerchError(
            "that quote is not in the user's own messages or corrections. Copy their words "
            "exactly. What only the agent, a file or a page said can't be saved."
        )
    # A word or two that could be in any chat prove nothing.
    distinctive = _stems(quote) if len(words(quote)) > 1 else _stems(quote) & _stems(text)
    if not distinctive and wanted not in messages:
        raise PerchError("that quote is too short to show this. Quote the whole phrase.")


def is_made_of(text: str, sources: Iterable[str]) -> bool:
    """Return whether most of its words come from the sources, as in a merge or a rewording."""
    own, known = _stems(text), _stems(" ".join(sources))
    return bool(own) and len(own & known) >= _MIN_OVERLAP * len(own)


def _runs(text: str) -> Iterator[str]:
    parts = folded(text).split()
    size = min(_RUN_WORDS, len(parts))
    for start in range(len(parts) - size + 1) if size >= 3 else ():
        yield f" {' '.join(parts[start : start + size])} "
    for part in (part for part in parts if len(words(part)) > 1):
        for start in range(len(part) - _RUN_CHARACTERS + 1):
            yield part[start : start + _RUN_CHARACTERS]


class Foreign:
    """The text that files, pages and commands put into a chat, which no lesson may copy."""

    def __init__(self, text: str) -> None:
        self._text = text

    @functools.cached_property
    def _lines(self) -> list[str]:
        """The folded lines. Lazy, since there may be megabytes and most passes save nothing."""
        return [f" {line} " for line in map(folded, self._text.splitlines()) if line]

    def copied(
        self, text: str, own: Iterable[str], user_texts: list[str], *, is_skill: bool
    ) -> str | None:
        """Return a passage copied from here that isn't in `own` and adds to the user's words."""

        def adds_enough(run: str) -> bool:
            # A skill needs more new words, since lines like "Run the tests" are everywhere.
            least = 1 if not is_skill else 2 if len(words(run)) > 3 else 3
            return len(novel(run, user_texts)) >= least

        whole = "".join(line[:-1] for line in self._lines) + " "
        allowed = " | ".join(f" {folded(one)} " for one in own)
        runs = dict.fromkeys(run for line in [text, *text.split("\n")] for run in _runs(line))
        found = (run.strip() for run in runs if run not in allowed and run in whole)
        return next(filter(adds_enough, found), None)

    def reworded(self, text: str, own: Iterable[str], least: int) -> bool:
        """Return whether one line here has most of the text's words, apart from those in `own`."""
        return self.has(novel(text, own), max(_MIN_OVERLAP * len(novel(text, [])), least))

    def has(self, stems: set[str], least: float = 1) -> bool:
        """Return whether one line here has at least `least` of these stems."""
        lines = (line for line in self._lines if len(line) < _LINE_CHARACTERS)
        return any(sum(f" {stem}" in line for stem in stems) >= least for line in lines)
