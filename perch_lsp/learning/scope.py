"""Decides from the user's wording whether a memory is for one project or for all."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Literal

from perch_lsp.knowledge.memory_search import folded

Scope = Literal["project", "everywhere"]
_PLACE = "(project|repo|repository|codebase|workspace)"
_THIS_PROJECT = re.compile(rf"\bthis {_PLACE}\b")
_ALL_PROJECTS = re.compile(rf"\b(everywhere|(all|any|every|other) (\w+ ){{0,2}}{_PLACE}s?)\b")
_MAY_BE_LOCAL = re.compile(rf"\b({_PLACE}s?|here|we|our|this|these|team|app|service)\b")
_LIMIT = re.compile(r"\b(only|just|though|at least)\b")
_OF_ONESELF = re.compile(r"\b(i|me|my)\b")
_TRAIT = re.compile(
    r"((the )?user )?((always|never|strongly) )?(prefers|likes|dislikes|loves|hates|wants)\b"
    r"|(the )?user s (name|favou?rite|preferred)\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")


def of_memory(
    text: str, quote: str, user_texts: Iterable[str], workspace: str, given: Scope | None
) -> Scope | None:
    """Return a memory's scope, or None for its file's default. In doubt, it is not widened."""
    text, quote = folded(text), folded(quote)
    if _THIS_PROJECT.search(text):
        return "project"
    if given or not quote:
        return given
    messages = (one for one in user_texts if quote in folded(one))
    sentences = [folded(part) for one in messages for part in _SENTENCE_END.split(one)]
    around = " ".join([quote, *(one for one in sentences if quote in one)])
    if _ALL_PROJECTS.search(around):
        return None
    if _THIS_PROJECT.search(around):
        return "project"
    # Earlier sentences give context. A later one counts only if it limits the statement.
    last = max((n for n, one in enumerate(sentences) if quote in one), default=len(sentences))
    relevant = (one for n, one in enumerate(sentences) if n <= last or _LIMIT.search(one))
    whole, name = " ".join([text, *relevant]), folded(PurePath(workspace).name)
    is_local = _MAY_BE_LOCAL.search(whole) or f" {name} " in f" {whole} "
    is_trait = _TRAIT.match(text) and _OF_ONESELF.search(around)
    return "everywhere" if is_trait and not is_local else None
