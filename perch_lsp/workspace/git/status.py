"""Reads `git status` without running any program that the repository's settings name."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen

from perch_lsp.workspace.git.checkpoints.git import Git, GitFailed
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


async def read_status(
    repository: Repository, places: Sequence[Path], *, untracked: Literal["no", "normal", "all"]
) -> Status:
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
    command.append(f"-u{untracked}")
    if untracked != "no":
        git, options = await _with_users_ignores(git, options)
    head, *rows = (await git.run(*options, *command, "--", *map(str, places))).names
    return Status(head.removeprefix("## "), [StatusEntry(r[0], r[1], r[3:]) for r in rows])


async def _with_users_ignores(git: Git, options: list[str]) -> tuple[Git, list[str]]:
    """Add the user's own ignore file, which is all that is taken from their global settings."""
    places = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}
    git, settings = evolve(git, variables={**git.variables, **places}), Path.home() / ".gitconfig"
    if os.path.isfile(settings):
        with contextlib.suppress(GitFailed):  # it names none
            query = "config", "-z", "--file", str(settings), "--includes", "core.excludesFile"
            return git, [*options, "-c", f"core.excludesFile={(await git.run(*query)).names[0]}"]
    return git, options
