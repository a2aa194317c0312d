"""Works out which uncommitted changes `git diff` and `git status -v` would print."""

import glob
import os
import re

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.roles import rate_operands
from perch_lsp.permissions.shell.verdict import GitDiff
from perch_lsp.permissions.shell.words import exists
from perch_lsp.workspace.git.repository import repository_of

_SUMMARIES = [
    *("--stat", "--numstat", "--shortstat", "--dirstat", "--summary", "--compact-summary"),
    *("--name-only", "--name-status", "--raw", "--quiet", "-s", "--no-patch"),
]
_PATCHES = ["-p", "-u", "-U", "--patch", "--unified"]
_PATHSPEC = re.compile(r"(?::(\([^)]*\)|[!^/]+))?(.*)", re.DOTALL)  # git's "magic", then a path


def diff(call: Call, arguments: Arguments) -> None:
    rate_operands(call, arguments)
    is_summary = arguments.given(_SUMMARIES) and not arguments.given(_PATCHES)
    is_diff = call.tally.stem[-1] in ("diff", "diff-index", "diff-files")  # and not `log`, say
    if is_diff and not is_summary and not arguments.given(["--no-index"]):
        _record(call, arguments, only_staged=bool(arguments.given(["--cached", "--staged"])))


def status(call: Call, arguments: Arguments) -> None:
    rate_operands(call, arguments)
    if call.tally.stem[-1] == "status" and (verbose := arguments.given(["-v", "--verbose"])):
        _record(call, arguments, only_staged=len(verbose) == 1)


def _record(call: Call, arguments: Arguments, *, only_staged: bool) -> None:
    if call.folder is None or (top := repository_of(call.folder)) is None:
        return
    words = [word.text for word in arguments.operands if word.known]
    paths = [text for text in words if re.search(r"^:|[*?]", text) or exists(text, call.folder)]
    revisions = [text for text in words if text not in paths]
    if len(revisions) > 1 or any(".." in text for text in revisions):  # it compares commits
        return
    included: list[str] = []
    excluded: list[str] = []
    for text in paths:
        magic, path = _PATHSPEC.findall(text)[0]
        start = top if re.search("/|top", magic) else call.folder
        patterns = excluded if re.search("[!^]|exclude", magic) else included
        patterns.append(os.path.normpath(os.path.join(glob.escape(str(start)), path)))
    call.tally.diff = GitDiff(top, tuple(included), tuple(excluded), only_staged)
