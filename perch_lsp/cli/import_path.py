"""Keeps a project's modules from taking the place of Perch's libraries.

It imports only what Python has loaded before any code of Perch's.
"""

import os
import sys


def protect_imports() -> None:
    """Drop the project's folders from `sys.path`, and move the rest of PYTHONPATH to its end.

    The variable itself stays, since the user's commands need it.
    """
    given = os.environ.get("PYTHONPATH", "")
    try:
        here = os.path.realpath(os.getcwd())
        added = {here, *map(os.path.realpath, given.split(os.pathsep))}  # `python -m` adds `here`
    except OSError:  # the current folder is gone
        return
    own = os.path.realpath(os.path.join(os.path.dirname(__file__), "..", ".."))
    libraries = [
        os.path.realpath(os.path.join(top, "lib")) for top in (sys.prefix, sys.base_prefix)
    ]
    first, last = [], []
    for entry in sys.path:
        folder = os.path.realpath(entry)
        if folder not in added or folder == own or any(_is_in(folder, top) for top in libraries):
            first.append(entry)
        elif folder != here and (here == os.sep or not _is_in(folder, here)):
            last.append(entry)  # some installers provide Perch's libraries this way
    sys.path[:] = first + last


def _is_in(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
