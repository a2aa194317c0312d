"""Rates the risk of a shell command from its text and the files that it names. Nothing is run."""

from perch_lsp.permissions.shell.verdict import Need, Part, Runs, Verdict
from perch_lsp.permissions.shell.walk import rate_command

__all__ = ["Need", "Part", "Runs", "Verdict", "rate_command"]
