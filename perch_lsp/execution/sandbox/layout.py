"""Works out which paths a command may read or write, for both bubblewrap and seatbelt."""

import enum
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from perch_lsp.execution.sandbox.confinement import PROTECTED, Confinement, SandboxError
from perch_lsp.execution.sandbox.home_folder import HomeView
from perch_lsp.execution.sandbox.scanner import ScanResult
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.names import real
from perch_lsp.workspace.secrets import is_secret

MAX_RULES = 1_000  # each is a mount, and bubblewrap's time grows with the square of their number
_NOT_HOMES = (Path("/"), Path("/tmp"))  # as HOME is in some containers


class Access(enum.IntEnum):
    WRITE = enum.auto()
    READ = enum.auto()
    NONE = enum.auto()


class Layout:
    """Access rules by path. The innermost rule decides, and the default is read-only."""

    def __init__(self) -> None:
        self.rules: dict[Path, Access] = {}

    def access(self, path: Path) -> Access:
        found = (self.rules[place] for place in (path, *path.parents) if place in self.rules)
        return next(found, Access.READ)

    def grant(self, path: Path, access: Access) -> None:
        """Add a rule. Of two rules for the same path, the stricter one wins."""
        self.rules[path] = max(access, self.rules.get(path, access))

    def restrict(self, paths: Iterable[Path], access: Access) -> None:
        """Limit the real paths of these to `access`. It never grants more than they had."""
        for path in sorted({real(path) for path in paths if os.path.exists(path)}):
            if self.access(path) < access:
                self.rules[path] = access

    def having(self, access: Access) -> list[Path]:
        return [path for path, given in self.rules.items() if given is access]

    def pinned(self) -> list[Path]:
        """Return the writable folders above rules. Renaming one would get around its rules."""
        above = {folder for path in self.rules for folder in path.parents} - self.rules.keys()
        return sorted(folder for folder in above if self.access(folder) is Access.WRITE)


def lay_out(
    confinement: Confinement,
    private: Sequence[Path],
    scan: ScanResult,
    home: HomeView,
    repositories: Sequence[Repository],
) -> Layout:
    layout = Layout()
    for root in confinement.roots.approved:
        if real(root.path) != root.path:
            raise SandboxError(f"{root.path} leads elsewhere now. Open or approve it again.")
        writable = confinement.write_workspace and not root.read_only
        if root.path.is_dir():
            writable = writable and root.path.name.lower() not in PROTECTED
            layout.grant(root.path, Access.WRITE if writable else Access.READ)
    # The two subfolders get their own rules, so that a command can't replace them with links.
    for folder in (confinement.scratch, confinement.temporary, confinement.cache):
        layout.grant(real(folder), Access.WRITE)
    for path in confinement.also_write:
        if real(path) != path and layout.access(path) is Access.WRITE:
            raise SandboxError(f"{path} is a link that a command could have made. Remove it.")
        if path.exists():
            layout.grant(real(path), Access.WRITE)
    if confinement.git:
        _open_repositories(layout, repositories, home.path, settings=confinement.git_settings)
    _hide_home(layout, home)
    for path in confinement.also_read:
        if layout.access(real(path)) is not Access.WRITE:
            layout.grant(real(path), Access.READ)
    layout.restrict([*private, *home.secrets], Access.NONE)
    for path in home.settings:
        if layout.access(path) is Access.NONE and not confinement.roots.containing(path):
            layout.rules[path] = Access.READ
    secrets = [] if confinement.secrets else filter(is_secret, scan.maybe_secret)
    layout.restrict([*scan.hidden, *secrets], Access.NONE)
    # A `.git` file may point at any folder.
    git_folders = [p for one in nested_repositories(scan) for p in (one.directory, one.common)]
    layout.restrict([*scan.protected, *git_folders, *confinement.read_only], Access.READ)
    if confinement.write_workspace and confinement.also_protect:
        layout.restrict(confinement.also_protect(scan.protected, confinement.roots), Access.READ)
    if len(layout.rules) > MAX_RULES:
        raise SandboxError(
            f"The sandbox would have to hide or protect {len(layout.rules):,} separate files, and "
            f"its limit is {MAX_RULES:,}. Name whole folders in .perchignore, or open fewer."
        )
    return layout


def _hide_home(layout: Layout, home: HomeView) -> None:
    is_in_root = layout.access(home.path) is Access.WRITE or home.path in layout.rules
    if home.path.is_dir() and not is_in_root and home.path not in _NOT_HOMES:
        layout.rules[home.path] = Access.NONE
    for path in home.writable:
        layout.grant(path, Access.WRITE)
    for path in sorted(home.shown):
        if layout.access(path) is Access.NONE:
            layout.rules[path] = Access.READ


def _open_repositories(
    layout: Layout, repositories: Sequence[Repository], home: Path, *, settings: bool
) -> None:
    for repository in repositories:
        # Git changes files all over a repository, even if only a part of it is open.
        top = [] if home.is_relative_to(repository.top) else [repository.top]
        for path in map(real, [*top, repository.directory, repository.common]):
            if layout.access(path) is not Access.WRITE:
                layout.grant(path, Access.WRITE)
        if not settings:
            (repository.common / "hooks").mkdir(exist_ok=True)  # only what exists can be protected
            submodules = (head.parent for head in repository.common.glob("modules/*/HEAD"))
            names = ("config", "hooks")
            guarded = (one / name for one in (repository.common, *submodules) for name in names)
            layout.restrict(guarded, Access.READ)


def nested_repositories(scan: ScanResult) -> list[Repository]:
    tops = (path.parent for path in scan.protected if path.name == ".git")
    return list(filter(None, map(Repository.at, tops)))
