"""Rates reading and setting shell variables."""

import os

from perch_lsp.permissions.shell.catalog import is_named
from perch_lsp.permissions.shell.verdict import Tally
from perch_lsp.permissions.shell.words import ShellScope
from perch_lsp.types.modes import Risk


def value_of(name: str, scope: ShellScope, tally: Tally) -> str | None:
    """Rate reading a variable, and return its value if that is known."""
    assigned = dict(scope.variables)
    if name in assigned:
        return assigned[name]
    if name == "HOME":
        return os.path.expanduser("~")
    if name == "PWD":
        return scope.folder.as_posix() if scope.folder else None
    if name == "?":
        return "0"  # any status is as harmless as this one
    if is_named("secret_variable", name):
        tally.escalate(Risk.CRITICAL, f"uses ${name}, which is likely to be a secret")
    elif not is_named("public_variable", name):
        tally.escalate(Risk.HIGH, f"uses ${name}, whose value Perch can't see")
    return None


def rate_setting(name: str, tally: Tally, *, exported: bool) -> None:
    if is_named("steering_variable", name) or not name.isidentifier():
        tally.escalate(Risk.HIGH, f"sets {name}, which can change what programs run")
    # A name in capitals may be in the environment already, and so reach programs unexported.
    elif not is_named("harmless_variable", name) and (exported or not name.islower()):
        tally.escalate(Risk.MEDIUM, f"sets {name}, which may change what a program does")
