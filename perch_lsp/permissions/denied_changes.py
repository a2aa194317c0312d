"""Finds uncommitted changes to denied files, which git would print even in the sandbox."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from perch_lsp.permissions.shell import Need, Verdict
from perch_lsp.workspace.git.checkpoints.git import CheckpointError
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.status import read_status


async def printed_by(verdict: Verdict, is_denied: Callable[[Path], bool]) -> list[str]:
    """Return the denied files whose changes the command prints, named from the repository's top."""
    may_stage = Need.GIT in verdict.needs
    names: list[str] = []
    for diff in dict.fromkeys(part.diff for part in verdict.parts if part.diff):
        if (repository := Repository.at(diff.top)) is None:
            continue
        with contextlib.suppress(CheckpointError):  # the command will fail too, and say why
            status = await read_status(repository, [], untracked="all" if may_stage else "no")
            for entry in status.entries:
                is_shown = may_stage or not diff.only_staged or entry.staged != " "
                path = diff.top / entry.name
                if is_shown and is_denied(path) and diff.covers(path):
                    names.append(entry.name)
    return list(dict.fromkeys(names))
