"""Copies text to the user's clipboard."""

import base64
import contextlib
import os
import subprocess
import sys

import anyio

from perch_lsp.workspace.programs import bare_environment, which

# Each program, by the variable that shows that its desktop is there.
_PROGRAMS = [
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
]
_DESKTOP_VARIABLES = ("WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "DISPLAY", "XAUTHORITY")
_SECONDS = 3


async def copy_by_program(text: str) -> bool:
    """Copy with the desktop's own program. Return False if there is none, or if it fails."""
    commands = [command for variable, command in _PROGRAMS if os.environ.get(variable)]
    if sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ:
        commands = [["pbcopy"]]
    desktop = {name: os.environ[name] for name in _DESKTOP_VARIABLES if name in os.environ}
    for name, *arguments in commands:
        if not (program := which(name)):
            continue
        with (
            contextlib.suppress(OSError, subprocess.CalledProcessError),
            anyio.move_on_after(_SECONDS),
        ):
            # No pipes for its output: it may stay behind to own the selection.
            await anyio.run_process(
                [program, *arguments],
                input=text.encode(errors="replace"),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=bare_environment() | desktop,
            )
            return True
    return False


def copy_sequence(text: str) -> str:
    """Return the escape sequence (OSC 52) that asks a terminal to copy, which works over SSH."""
    return f"\x1b]52;c;{base64.b64encode(text.encode(errors='replace')).decode()}\a"
