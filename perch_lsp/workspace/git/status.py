"""Reads `git status` without running any program that the repository's settings name."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.workspace.git.checkpoints.git import GitFailed
from perch_lsp.workspace.git.reflog import git_in
from perch_lsp.workspace.git.repository import Repository


@frozen
class StatusEntry:
    staged: str  # git's two letters
    unstaged: str
    name: str  # from the repository's top

    @property
    def is_in_conflict(self) -> bool:
        return "U" in (self.staged, self.unstaged)


@frozen
class Status:
    branch: str  # as git words it, such as "main...origin/main [ahead 1]"
    entries: list[StatusEntry]


async def read_status(repository: Repository, places: Sequence[Path], *, untracked: bool) -> Status:
    """Return the status of the files at or under `places`. Raises CheckpointError."""
    git, options = git_in(repository), ["--literal-pathspecs"]
    with contextlib.suppress(GitFailed):  # there are no filters
        filters = await git.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        options += [word for name in filters.names for word in ("-c", f"{name}=")]
    command = [
        "status",
        "--porcelain",
        "-z",
        "--branch",
        "--no-renames",
        "--ignore-submodules=dirty",
    ]
    command.append("-unormal" if untracked else "-uno")
    head, *rows = (await git.run(*options, *command, "--", *map(str, places))).names
    return Status(head.removeprefix("## "), [StatusEntry(r[0], r[1], r[3:]) for r in rows])
