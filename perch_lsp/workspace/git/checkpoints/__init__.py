"""Exact copies of a folder's files in a private git directory, to find what a command changed."""

from perch_lsp.workspace.git.checkpoints.checkpoints import (
    Checkpoints,
    Difference,
    FileDelta,
    FileVersion,
)
from perch_lsp.workspace.git.checkpoints.git import CheckpointError

__all__ = ["CheckpointError", "Checkpoints", "Difference", "FileDelta", "FileVersion"]
