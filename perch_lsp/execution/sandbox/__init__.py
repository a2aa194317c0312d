"""The OS sandbox: bubblewrap on Linux, and a seatbelt profile on macOS."""

from perch_lsp.execution.sandbox.confinement import GOVERNING, Confinement, SandboxError
from perch_lsp.execution.sandbox.sandboxes import Sandboxes
from perch_lsp.execution.sandbox.symptoms import in_the_way

__all__ = ["GOVERNING", "Confinement", "SandboxError", "Sandboxes", "in_the_way"]
