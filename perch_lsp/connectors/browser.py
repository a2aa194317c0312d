"""Opens an address in the user's browser."""

import contextlib
import os
import subprocess
import sys
import threading


def has_desktop() -> bool:
    """Whether a browser can open. With no desktop, Python would start a text browser instead."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))


def open_in_browser(address: str) -> None:
    """Open an http or https address if there is a desktop, without waiting."""

    def run() -> None:
        # In a process of its own, since a browser may print to the language server's output.
        with contextlib.suppress(OSError):
            subprocess.run(
                [sys.executable, "-I", "-m", "webbrowser", "-t", address],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                check=False,
            )

    if has_desktop():
        threading.Thread(target=run, daemon=True).start()
