"""Finds uncommitted changes to denied files, which git would print even in the sandbox."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from perch_lsp.permissions.shell import Need, Verdict
from perch_lsp.permissions.shell.verdict import GitDiff
from perch_lsp.workspace.git.checkpoints.git import CheckpointError
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.status import StatusEntry, read_status


async def printed_by(verdict: Verdict, is_denied: Callable[[Path], bool]) -> list[str]:
    """Return the denied files whose changes the command prints, named from the repository's top."""
    names: list[str] = []
    for diff in dict.fromkeys(part.diff for part in verdict.parts if part.diff):
        if (repository := Repository.at(diff.top)) is None:
            continue
        adds = (part for part in verdict.parts if part.bare[:2] == ("git", "add"))
        added = [path for part in adds for path in part.reads or [diff.top]]
        with contextlib.suppress(CheckpointError):  # the command will fail too, and say why
            status = await read_status(repository, [], untracked="all" if added else "no")
            for entry in status.entries:
                path = diff.top / entry.name
                is_added = any(map(path.is_relative_to, added))
                is_shown = (is_added and diff.staged) or _is_shown(entry, diff, verdict)
                if is_shown and is_denied(path) and diff.covers(path):
                    names.append(entry.name)
    return list(dict.fromkeys(names))


def _is_shown(entry: StatusEntry, diff: GitDiff, verdict: Verdict) -> bool:
    """Whether the diff has this change, unless the command adds it first."""
    is_staged, is_unstaged = (letter not in " ?" for letter in (entry.staged, entry.unstaged))
    may_unstage = Need.GIT in verdict.needs  # as `git reset` does
    return (is_staged and (diff.staged or may_unstage)) or (is_unstaged and diff.unstaged)
