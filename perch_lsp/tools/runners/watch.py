"""Runs a script and lists the files that it opens: watch.py SCRIPT LIST OFFER.

It runs in the project's Python, whatever its version, and imports nothing of Perch.
OFFER is JSON describing Perch's office libraries. It is empty after a restart in Perch's Python.
"""

import ast
import json
import os
import platform
import runpy
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec


def imports(script: str) -> "set[str]":
    try:
        with open(script, "rb") as file:
            nodes = list(ast.walk(ast.parse(file.read())))
    except (SyntaxError, ValueError):  # running it will say so
        return set()
    names = [one.name for node in nodes if isinstance(node, ast.Import) for one in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names}


def lacks(module: str) -> bool:
    spec = find_spec(module)
    return not (spec and spec.origin)  # a plain folder named docx has a spec, but no origin


def borrow(script: str, listing: str, offer: str) -> None:
    """Add Perch's libraries after the project's own, if the script imports one that is missing.

    Compiled ones load only in a matching Python, so any other is replaced by Perch's.
    """
    lent = json.loads(offer)
    if not any(map(lacks, imports(script).intersection(lent["modules"]))):
        return
    if lent["build"] == [EXTENSION_SUFFIXES[0], platform.machine()]:
        sys.path += lent["folders"]
    elif os.path.exists(lent["python"]):
        os.execv(lent["python"], [lent["python"], "-B", __file__, script, listing, ""])


def main(script: str, listing: str, offer: str) -> None:
    sys.argv, sys.path[0] = [script], os.getcwd()
    if offer:
        borrow(script, listing, offer)
    opened = os.open(listing, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def note(event: str, arguments: "tuple[object, ...]") -> None:
        if event in ("open", "sqlite3.connect") and isinstance(
            arguments[0], (str, bytes, os.PathLike)
        ):
            os.write(opened, os.fsencode(os.path.abspath(arguments[0])) + b"\0")

    sys.addaudithook(note)
    try:
        runpy.run_path(script, run_name="__main__")
    except ModuleNotFoundError:
        if not offer:
            print(
                "This ran in Perch's Python, for its office libraries, and so without the "
                "project's. Use the two in separate runs, with a file in OUTPUT_DIR between them.",
                file=sys.stderr,
            )
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
