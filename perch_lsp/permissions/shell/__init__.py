"""Rates the risk of a shell command from its text and the files that it names. Nothing is run."""

from perch_lsp.permissions.shell.verdict import Part, Verdict
from perch_lsp.permissions.shell.walk import rate_command

__all__ = ["Part", "Verdict", "rate_command"]
