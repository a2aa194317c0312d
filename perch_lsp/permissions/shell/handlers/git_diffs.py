"""Works out which uncommitted changes `git diff` and `git status -v` would print."""

import glob
import os
import re
from pathlib import Path

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.roles import rate_operands
from perch_lsp.permissions.shell.verdict import GitDiff
from perch_lsp.permissions.shell.words import Word, exists
from perch_lsp.workspace.git.repository import repository_of

_SUMMARIES = [
    *("--stat", "--numstat", "--shortstat", "--dirstat", "--summary", "--compact-summary"),
    *("--name-only", "--name-status", "--raw", "--quiet", "-s", "--no-patch"),
]
_PATCHES = ["-p", "-u", "-U", "--patch", "--unified", "--patch-with-stat", "--patch-with-raw"]
_RANGE = re.compile(r"\.\.|\^[!-]")  # of commits
_PATHSPEC = re.compile(r"(?::(\([^)]*\)|[!^/]+))?(.*)", re.DOTALL)  # git's "magic", then a path


def diff(call: Call, arguments: Arguments) -> None:
    rate_operands(call, arguments)
    is_diff = call.tally.stem[-1] in ("diff", "diff-index", "diff-files")  # and not `log`, say
    is_summary = arguments.given(_SUMMARIES) and not arguments.given(_PATCHES)
    if not is_diff or is_summary or arguments.given(["--no-index"]):
        return
    if call.folder is None or (top := repository_of(call.folder)) is None:
        return
    revisions, paths = _revisions_and_paths(call, arguments)
    if any(word.known for word in revisions[1:]) or any(_RANGE.search(w.text) for w in revisions):
        return  # it compares commits
    included, excluded = _patterns(paths, call.folder, top)
    if not included and arguments.given(["--relative"]):
        included = (glob.escape(str(call.folder)),)
    is_cached = bool(arguments.given(["--cached", "--staged"]))
    staged, unstaged = is_cached or bool(revisions), not is_cached
    call.tally.diff = GitDiff(top, staged, unstaged, included, excluded)


def status(call: Call, arguments: Arguments) -> None:
    rate_operands(call, arguments)
    verbose = arguments.given(["-v", "--verbose"]) if call.tally.stem[-1] == "status" else []
    if verbose and call.folder and (top := repository_of(call.folder)):
        # Git prints the whole diff here, whatever paths it is given.
        call.tally.diff = GitDiff(top, staged=True, unstaged=len(verbose) > 1)


def _revisions_and_paths(call: Call, arguments: Arguments) -> tuple[list[Word], list[str]]:
    operands = arguments.operands
    if Word("--") in call.words:
        count = len(operands) - len(call.words[call.words.index(Word("--")) + 1 :])
    else:
        are_paths = (re.search(r"^:|[*?]", w.text) or exists(w.text, call.folder) for w in operands)
        count = next((n for n, is_path in enumerate(are_paths) if is_path), len(operands))
    # A path that isn't known may be any in the folder.
    return operands[:count], [word.text if word.known else "." for word in operands[count:]]


def _patterns(paths: list[str], folder: Path, top: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Turn pathspecs into patterns for the absolute paths that they include, and exclude."""
    included: list[str] = []
    excluded: list[str] = []
    for text in paths:
        magic, path = _PATHSPEC.findall(text)[0]
        start = glob.escape(str(top if re.search("/|top", magic) else folder))
        patterns = excluded if re.search("[!^]|exclude", magic) else included
        # Git takes a pathspec as a pattern, and as a plain name too.
        patterns += (
            os.path.normpath(os.path.join(start, one)) for one in (path, glob.escape(path))
        )
    return tuple(included), tuple(excluded)
