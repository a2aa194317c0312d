"""Describes what a sandboxed command is allowed to do."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.execution.sandbox.loopback import Loopback
from perch_lsp.workspace.roots import Roots

# Names that configure or instruct Perch or the editor. Lower case, as many disks ignore case.
CONFIG_NAMES = frozenset(
    {
        ".perch",
        ".perchignore",
        ".mcp.json",
        ".vscode",
        ".nvim.lua",
        ".nvimrc",
        ".exrc",
        ".agents",
        ".claude",
        ".clinerules",
        ".codex",
        ".cursor",
        ".cursorrules",
        "agents.md",
        "agents.override.md",
        "claude.md",
        "claude.local.md",
        "perch.md",
        "copilot-instructions.md",
    }
)
COPILOTS_RULES = (".github", "instructions")
PROTECTED = CONFIG_NAMES | {".git"}


class SandboxError(PerchError):
    """The command was not started, because it could not be confined."""


@frozen
class Confinement:
    roots: Roots
    scratch: Path  # private to a chat, and kept between its commands
    write_workspace: bool
    network: bool = False
    secrets: bool = False  # show secret files and variables, but never the home's credentials
    also_write: Sequence[Path] = ()
    also_read: Sequence[Path] = ()  # even where /tmp or a hidden folder would cover them
    # Whether to hide a file or folder in the roots. The answers are cached for as long as an equal
    # function is passed, so pass a different one when they would change.
    also_hide: Callable[[Path], bool] | None = None
    # Takes the protected files and folders that were found, and returns more to make read-only.
    also_protect: Callable[[Sequence[Path], Roots], Iterable[Path]] | None = None
    read_only: Sequence[Path] = ()  # in the roots
    packages: bool = False  # it may write the project's package caches in the home folder
    git: bool = False  # it may write the repositories, and see and write all that they track
    git_settings: bool = False  # with `git`: their settings and hooks too
    loopback: Loopback | None = None  # to share, if it has no network
    folder: Path | None = None  # where it starts, if not in the first root
    terminal: bool = False  # its standard input is a terminal, which it is to control

    @property
    def working_folder(self) -> Path:
        return self.folder or self.roots.first

    @property
    def temporary(self) -> Path:
        return self.scratch / "tmp"

    @property
    def cache(self) -> Path:
        return self.scratch / "cache"
