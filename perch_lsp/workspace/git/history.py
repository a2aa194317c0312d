"""Reads the user's git history: what a revision means, and what has changed in it or since."""

import contextlib
from pathlib import Path

import anyio
from attrs import frozen

from perch_lsp.errors import UsageError
from perch_lsp.workspace.git.checkpoints.git import CheckpointError, GitFailed
from perch_lsp.workspace.git.reflog import git_in
from perch_lsp.workspace.git.repository import Repository

_FOLLOW_SECONDS = 3


@frozen
class Comparison:
    """Two states of a repository."""

    title: str
    old: str | None  # a commit; None before the first one
    new: str | None = None  # a commit; None for the files as they are


async def comparison(repository: Repository, revision: str) -> Comparison:
    """Work out what to compare for a branch, a commit, a range, or else the uncommitted changes."""
    head = await _commit(repository, "HEAD")
    if not revision:
        return Comparison("the uncommitted changes", head)
    first, dots, last = revision.replace("...", "..").partition("..")
    start, end = await _named(repository, first or "HEAD"), await _named(repository, last or "HEAD")
    if not dots and not await _is_branch(repository, revision):
        return Comparison(f"commit {revision}", await _commit(repository, f"{start}^"), start)
    try:
        fork = (await git_in(repository).run("merge-base", start, end)).line
    except GitFailed:
        raise UsageError(f"{first} and {last or 'HEAD'} have no commit in common.") from None
    if dots:
        return Comparison(f"the commits {revision}", fork, end)
    if fork == end != start:  # the branch is ahead, and there is no commit of our own
        return Comparison(f"branch {revision}", fork, start)
    return Comparison(f"the changes since {revision}", fork)


async def _commit(repository: Repository, name: str) -> str | None:
    with contextlib.suppress(GitFailed):
        arguments = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        return (await git_in(repository).run(*arguments)).line
    return None


async def _named(repository: Repository, name: str) -> str:
    if "\0" in name or (commit := await _commit(repository, name)) is None:
        raise UsageError(f"Git knows no branch or commit {name[:80]!r} here.")
    return commit


async def _is_branch(repository: Repository, name: str) -> bool:
    """Whether it names a branch, or a tag, which also stands for the changes since."""
    arguments = "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name
    return name not in ("HEAD", "@") and bool((await git_in(repository).run(*arguments)).line)


async def changed_between(repository: Repository, old: str | None, new: str) -> dict[Path, Path]:
    """Return the files that differ between two commits, each with its name in the older one."""
    git, top, found = git_in(repository), repository.top, {}
    trees = [old, new] if old else ["--root", "--no-commit-id", new]
    options = "-r", "-z", "-M", "--name-status", "--ignore-submodules"
    fields = iter((await git.run("diff-tree", *options, *trees, "--")).names)
    for status in fields:
        before = next(fields)
        found[top / (next(fields) if status.startswith("R") else before)] = top / before
    return found


async def recent_subjects(repository: Repository, most: int) -> list[str]:
    with contextlib.suppress(GitFailed):  # there is no commit yet
        options = "-z", "--no-show-signature", "--no-merges", "--format=%s", f"-{most}"
        return (await git_in(repository).run("log", *options)).names
    return []


async def earlier_names(path: Path) -> set[Path]:
    """Return the paths that a file has had in git's history."""
    if repository := Repository.around(path.parent):
        with anyio.move_on_after(_FOLLOW_SECONDS), contextlib.suppress(CheckpointError):
            options = "-z", "--no-show-signature", "--follow", "--name-only", "--format="
            log = await git_in(repository).run(
                "--literal-pathspecs", "log", *options, "--", str(path)
            )
            return {repository.top / name for name in log.names if name}
    return set()
