"""Matches `command(TEXT)` rules, which go by a command's text as Claude Code's `Bash(…)` does."""

import contextlib
import fnmatch
import os
import re
import shlex
from collections.abc import Iterator, Sequence

from perch_lsp.permissions.shell import Part
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace.roots import Roots

# With these, `find` does more than a rule for `find *` meant to allow.
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir", "-delete")


def matches_wildcards(pattern: str, text: str) -> bool:
    """Match a text against a pattern in which only `*` is special."""
    return fnmatch.fnmatchcase(text, re.sub(r"[?\[]", r"[\g<0>]", pattern))


def forbids(pattern: str, command: str, parts: tuple[Part, ...]) -> bool:
    """Whether a deny or ask rule matches the command, or any spelling of one of its parts."""
    texts = {command}
    for part in parts:
        texts.add(part.text)
        for words in filter(None, (part.words, part.bare)):
            texts |= {" ".join(words), " ".join([os.path.basename(words[0]), *words[1:]])}
    patterns = {pattern, _unquoted(pattern)}
    patterns |= {one.removesuffix(" *") for one in patterns}
    return any(matches_wildcards(one, _spaced(text)) for one in patterns for text in texts)


def doing_the_same(changes: Sequence[Change], roots: Roots) -> Iterator[str]:
    """Yield the commands that would delete or move the same files, for deny and ask rules."""
    for change in changes:
        name = roots.show(change.path)
        if change.kind is ChangeKind.DELETE:
            yield from (
                f"rm {flag}{name}" for flag in (["-r ", "-rf "] if change.is_folder else [""])
            )
        elif change.kind is ChangeKind.MOVE and change.destination:
            yield f"mv {name} {roots.show(change.destination)}"


def is_exactly(pattern: str, command: str) -> bool:
    """Whether a rule without wildcards spells out the whole command, with all its parts."""
    return "*" not in pattern and pattern == re.sub("[ \t]+", " ", command.strip())


def allows(pattern: str, part: Part) -> bool:
    """Whether an allow rule matches one part of a command."""
    if part.opaque or not part.words:
        return False
    if re.match(r"\w+=", part.words[0]):  # an assignment, which the rule must spell out
        return part.words[0] in _unquoted(pattern).split()
    is_find = part.bare[:1] == ("find",)
    if is_find and any(one in part.words and one not in pattern.split() for one in _FIND_ACTIONS):
        return False
    spellings = [(pattern, _spaced(part.text))]
    if part.resolved:
        spellings.append((_unquoted(pattern), " ".join(part.words)))
    return any(
        matches_wildcards(one, text) or (one.count("*") == 1 and one == f"{text} *")
        for one, text in spellings
    )


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _unquoted(pattern: str) -> str:
    with contextlib.suppress(ValueError):
        return " ".join(shlex.split(pattern))
    return pattern
