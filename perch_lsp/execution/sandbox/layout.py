"""What a command may do where, worked out once for both systems."""

import enum
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from perch_lsp.execution.sandbox.confinement import PROTECTED, Confinement, SandboxError
from perch_lsp.execution.sandbox.survey import Findings
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.names import real
from perch_lsp.workspace.secrets import is_secret

MAX_RULES = 1_000  # each is a mount, and bubblewrap's time grows with the square of their number


class Access(enum.IntEnum):
    WRITE = enum.auto()
    READ = enum.auto()
    NONE = enum.auto()


class Layout:
    """The innermost rule decides. Where there is none, files can be read."""

    def __init__(self) -> None:
        self.rules: dict[Path, Access] = {}

    def access(self, path: Path) -> Access:
        found = (self.rules[place] for place in (path, *path.parents) if place in self.rules)
        return next(found, Access.READ)

    def grant(self, path: Path, access: Access) -> None:
        """Of two rules for one path, the stricter holds."""
        self.rules[path] = max(access, self.rules.get(path, access))

    def restrict(self, paths: Iterable[Path], access: Access) -> None:
        """Never opens anything up, wherever a link leads."""
        for path in sorted({real(path) for path in paths if os.path.exists(path)}):
            if self.access(path) < access:
                self.rules[path] = access

    def having(self, access: Access) -> list[Path]:
        return [path for path, given in self.rules.items() if given is access]

    def pinned(self) -> list[Path]:
        """Folders that must keep their names, or a rule's files could be moved from under it."""
        above = {folder for path in self.rules for folder in path.parents} - self.rules.keys()
        return sorted(folder for folder in above if self.access(folder) is Access.WRITE)


def lay_out(confinement: Confinement, private: Sequence[Path], findings: Findings) -> Layout:
    layout = Layout()
    for root in confinement.roots.approved:
        if real(root.path) != root.path:
            raise SandboxError(f"{root.path} leads elsewhere now. Open or approve it again.")
        writable = confinement.write_workspace and not root.read_only
        if root.path.is_dir():
            writable = writable and root.path.name.lower() not in PROTECTED
            layout.grant(root.path, Access.WRITE if writable else Access.READ)
    # With rules of their own, these two can't be swapped for links to somewhere else.
    for folder in (confinement.scratch, confinement.temporary, confinement.cache):
        layout.grant(real(folder), Access.WRITE)
    for path in confinement.also_write:
        if real(path) != path and layout.access(path) is Access.WRITE:
            raise SandboxError(f"{path} is a link that a command could have made. Remove it.")
        if path.exists():
            layout.grant(real(path), Access.WRITE)
    for path in confinement.also_read:
        layout.grant(real(path), Access.READ)
    layout.restrict(private, Access.NONE)
    secrets = [] if confinement.secrets else filter(is_secret, findings.suspects)
    layout.restrict([*findings.hidden, *secrets], Access.NONE)
    layout.restrict([*findings.protected, *_git_directories(findings)], Access.READ)
    if confinement.write_workspace and confinement.also_protect:
        layout.restrict(
            confinement.also_protect(findings.protected, confinement.roots), Access.READ
        )
    if len(layout.rules) > MAX_RULES:
        raise SandboxError(
            f"The sandbox would have to hide or protect {len(layout.rules):,} separate files, and "
            f"its limit is {MAX_RULES:,}. Name whole folders in .perchignore, or open fewer."
        )
    return layout


def nested_repositories(findings: Findings) -> list[Repository]:
    tops = (path.parent for path in findings.protected if path.name == ".git")
    return list(filter(None, map(Repository.at, tops)))


def _git_directories(findings: Findings) -> list[Path]:
    """A `.git` file may point at a folder of any name."""
    return [path for one in nested_repositories(findings) for path in (one.directory, one.common)]
