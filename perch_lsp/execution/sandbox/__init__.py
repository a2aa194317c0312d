"""The OS sandbox: bubblewrap on Linux, and a seatbelt profile on macOS."""

from perch_lsp.execution.sandbox.confinement import CONFIG_NAMES, Confinement, SandboxError
from perch_lsp.execution.sandbox.sandboxes import Sandboxes
from perch_lsp.execution.sandbox.symptoms import may_have_blocked

__all__ = ["CONFIG_NAMES", "Confinement", "SandboxError", "Sandboxes", "may_have_blocked"]
