"""Bash's brace, tilde and file name expansion.

A *pattern* is a word before expansion, with each quoted special character escaped by a backslash.
"""

import fnmatch
import os
import re
from pathlib import Path

from attrs import frozen

from perch_lsp.permissions.shell.disk import Disk
from perch_lsp.workspace.names import join_path

_MAX_WORDS = 2000
_MAX_BRACED = 1000  # characters
_SPECIAL = re.compile(r"[\\*?\[\]{},~]")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_BRACES = re.compile(r"\\.|\{((?:\\.|[^\\{}])*)\}", re.DOTALL)
_RANGE = re.compile(r"(0|[1-9]\d{0,2})\.\.(0|[1-9]\d{0,2})")


@frozen
class Word:
    text: str  # as written, if it isn't known
    known: bool = True
    many: bool = False  # it may stand for any number of words


@frozen
class ShellScope:
    """One state that the shell may be in."""

    folder: Path | None  # None if it can't be known
    variables: tuple[tuple[str, str | None], ...] = ()

    def setting(self, name: str, value: str | None) -> "ShellScope":
        return ShellScope(self.folder, tuple((dict(self.variables) | {name: value}).items()))


def exists(text: str, folder: Path | None) -> bool:
    return (path := join_path(text, folder)) is not None and os.path.lexists(path)


def quote(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def unquote(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern)


def with_home(pattern: str) -> str | None:
    """Expand a leading `~`. Return None for `~user`, which Perch doesn't look up."""
    if not pattern.startswith("~"):
        return pattern
    user, slash, rest = pattern.partition("/")
    return quote(os.path.expanduser("~")) + slash + rest if user == "~" else None


def is_glob(pattern: str) -> bool:
    bare = _ESCAPED.sub("", pattern)
    return "*" in bare or "?" in bare or "]" in bare.partition("[")[2]


def expand(pattern: str, folder: Path | None, disk: Disk, listed: list[Path]) -> list[str] | None:
    """Return a pattern's words, or None if unknown. Globbed folders are added to `listed`."""
    if not _SPECIAL.search(pattern):
        return [pattern]
    alternatives = _braces(pattern)
    if alternatives is None:
        return None
    words: list[str] = []
    for alternative in alternatives:
        homed = with_home(alternative)
        matches = _glob(homed, folder, disk, listed) if homed and is_glob(homed) else []
        if homed is None or matches is None:
            return None
        if homed:
            words += matches or [unquote(homed)]
    return words if len(words) <= _MAX_WORDS else None


def _braces(pattern: str) -> list[str] | None:
    done: list[str] = []
    waiting = [pattern]
    for _ in range(_MAX_WORDS):
        if not waiting:
            return done
        pattern = waiting.pop()
        bare = _ESCAPED.sub("_", pattern).partition("{")[2].rpartition("}")[0]
        if "," not in bare and ".." not in bare:
            done.append(pattern)
            continue
        if len(pattern) > _MAX_BRACED:
            return None
        groups = [group for group in _BRACES.finditer(pattern) if group[1] is not None]
        for group in groups:
            if span := _RANGE.fullmatch(group[1]):
                first, last = map(int, span.groups())
                step = 1 if first <= last else -1
                choices = [str(number) for number in range(first, last + step, step)]
            elif "\\," in group[1] or (".." in group[1] and "," not in group[1]):
                return None
            else:
                choices = group[1].split(",")
            if span or len(choices) > 1:
                before, after = pattern[: group.start()], pattern[group.end() :]
                outside = _ESCAPED.sub("", before)
                if outside.count("{") != outside.count("}"):  # nested, or unbalanced
                    return None
                waiting += [before + choice + after for choice in reversed(choices)]
                break
        else:
            if len(groups) != _ESCAPED.sub("", pattern).count("}"):
                return None
            done.append(pattern)
    return None


def _glob(pattern: str, folder: Path | None, disk: Disk, listed: list[Path]) -> list[str] | None:
    if re.search(r"\[[:=.]", pattern) or join_path(unquote(pattern), folder) is None:
        return None

    def place(path: str) -> Path:
        return join_path(path, folder) or Path("/")

    found = [""]
    for index, piece in enumerate(pattern.replace("\\/", "/").split("/")):
        found = [f"{path}/" for path in found] if index else found
        if not is_glob(piece):
            found = [path + unquote(piece) for path in found]
            continue
        if len(piece) > _MAX_BRACED or ("\\" in piece and "[" in _ESCAPED.sub("", piece)):
            return None
        spelled = _ESCAPED.sub(lambda char: re.sub(r"[*?\[]", r"[\g<0>]", char[1]), piece)
        matches = re.compile(fnmatch.translate(spelled.replace("[^", "[!"))).match
        dotted = spelled.startswith(".")
        listed += [place(path) for path in found]
        found = [
            path + name
            for path in found
            # Before version 5.2, bash lets `.*` match `..`.
            for name in [*(entry.name for entry in disk.entries(place(path))), ".."]
            if matches(name) and (dotted or not name.startswith("."))
        ]
        if disk.exhausted or len(found) > _MAX_WORDS:
            return None
    return sorted(path for path in found if exists(path, folder))
