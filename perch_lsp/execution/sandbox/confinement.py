"""What a caller asks of the sandbox."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.workspace.roots import Roots

# What governs Perch or the editor. In lower case, since many file systems ignore case.
GOVERNING = frozenset(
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
PROTECTED = GOVERNING | {".git"}


class SandboxError(PerchError):
    """The command was not started, because it could not be confined."""


@frozen
class Confinement:
    roots: Roots
    scratch: Path  # private to a chat, and kept between its commands
    write_workspace: bool
    network: bool = False
    secrets: bool = False  # the roots' secret files and the variables, never the home's credentials
    also_write: Sequence[Path] = ()
    also_read: Sequence[Path] = ()  # even where /tmp or a hidden folder would cover them
    # Asked about the files and folders in the roots. Its answers are remembered for as long as an
    # equal function is given, so give another when they would change.
    also_hide: Callable[[Path], bool] | None = None
    # Given the protected files and folders that were found, it names more to keep from change.
    also_protect: Callable[[Sequence[Path], Roots], Iterable[Path]] | None = None

    @property
    def temporary(self) -> Path:
        return self.scratch / "tmp"

    @property
    def cache(self) -> Path:
        return self.scratch / "cache"
