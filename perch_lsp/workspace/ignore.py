"""Re-exports what packages outside `workspace` need for ignore files."""

from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.git.repository import repository_of

__all__ = ["IgnoreFiles", "repository_of"]
