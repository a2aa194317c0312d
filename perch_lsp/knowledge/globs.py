"""Reads and matches the globs that say which files a rule applies to."""

import functools
import re
from collections.abc import Callable
from typing import Any

from perch_lsp.errors import PerchError
from perch_lsp.knowledge.front_matter import as_list

_MAX_CHARACTERS = 10_000  # of one rule's globs
_MAX_STARS = 8  # in one alternative; each multiplies the time that a failed match takes


def read_globs(value: Any) -> tuple[str, ...]:
    globs: list[str] = []
    for item in as_list(value):
        item = re.sub(r",\s+", ",", item).replace("\\*", "/*").replace("*\\", "*/")
        # A space is part of a name, unless it stands between two patterns.
        pieces = re.findall(r"[^\s;]+", item)
        globs += pieces if all("*" in piece for piece in pieces) else [item]
    return tuple(dict.fromkeys(glob for glob in globs if glob.lower() not in ("null", "~")))


@functools.lru_cache(maxsize=1024)
def matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a function that tests a relative path against the globs."""
    from wcmatch import glob as wildcard

    whole = ",".join(globs)
    stars = (len(re.findall(r"\*+", piece)) for piece in whole.split(","))
    if len(whole) > _MAX_CHARACTERS or max(stars) > _MAX_STARS:
        raise PerchError(
            f"its globs are over {_MAX_CHARACTERS:,} characters, or one has over {_MAX_STARS} "
            "wildcards"
        )
    # As in .gitignore, a bare name matches at any depth, and a folder matches all its files.
    patterns = []
    for glob in globs:
        sign, pattern = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
        pattern = pattern.rstrip("/")
        pattern = re.sub(r"^\.?/", "", pattern) if "/" in pattern else f"**/{pattern}"
        pattern = re.sub(r"(?<![^/])\*\*(?=[^/*])", "**/*", pattern)  # `src/**.ts`
        # Also match brackets literally, for folders such as app/[id]/page.tsx.
        for spelled in {pattern, re.sub(r"[][]", r"\\\g<0>", pattern)}:
            patterns.append(sign + spelled)
            if "*" not in spelled.rpartition("/")[2]:  # it may name a folder
                patterns.append(f"{sign}{spelled}/**")
    flags = wildcard.GLOBSTAR | wildcard.BRACE | wildcard.DOTGLOB | wildcard.FORCEUNIX
    try:
        return wildcard.compile(patterns, flags=flags | wildcard.NEGATE | wildcard.NEGATEALL).match
    except Exception:  # wcmatch's errors have no common base class
        raise PerchError("its globs are not valid, or have too many alternatives") from None
