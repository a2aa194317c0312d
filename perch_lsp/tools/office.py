"""Makes the `office` extra's libraries, in Perch's own environment, available to sandboxed code."""

import json
import platform
import re
import shlex
import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

# Module names, and the packages that provide them.
LIBRARIES = {
    "docx": "python-docx",
    "duckdb": "duckdb",
    "matplotlib": "matplotlib",
    "openpyxl": "openpyxl",
    "pptx": "python-pptx",
    "pypdf": "pypdf",
    "pypdfium2": "pypdfium2",
    "reportlab": "reportlab",
    "xlsxwriter": "xlsxwriter",
}
_WITH_DEPENDENCIES = LIBRARIES | {"lxml": "lxml", "numpy": "numpy", "PIL": "pillow"}
_NOT_FOUND = re.compile(r"^ModuleNotFoundError: No module named '(\w+)", re.MULTILINE)


def _installed() -> dict[str, Path]:
    """Map each module to its site-packages. It imports nothing, so an install needs no restart."""
    specs = filter(None, map(find_spec, _WITH_DEPENDENCIES))
    return {spec.name: Path(spec.origin).parents[1] for spec in specs if spec.origin}


def places() -> list[Path]:
    """Return the folders that the sandbox must be able to read for the libraries to work."""
    folders = {Path(sys.prefix), Path(sys.base_prefix), *_installed().values()}
    return sorted(folder for folder in folders if folder != folder.parent)


def offer() -> str:
    """Return the JSON that tells runners/watch.py where the libraries are."""
    installed = _installed()
    return json.dumps(
        {
            "modules": list(installed),
            "folders": sorted(set(map(str, installed.values()))),
            "python": sys.executable,
            "build": [EXTENSION_SUFFIXES[0], platform.machine()],
        }
    )


def advice(output: str) -> str | None:
    """Return advice if the output shows that one of the libraries couldn't be imported."""
    wanted = [name for name in _NOT_FOUND.findall(output) if name in _WITH_DEPENDENCIES]
    if not wanted:
        return None
    module, installed = wanted[-1], _installed()
    library = _WITH_DEPENDENCIES[module]
    if module in installed:
        return f"Perch can lend {library}, but the code itself must import {module}."
    missing = {library, *(LIBRARIES[name] for name in LIBRARIES.keys() - installed.keys())}
    return (
        f"{library} is not installed. To add Perch's office libraries, with no restart, run "
        f"this outside the sandbox: `{_install_command(sorted(missing))}`."
    )


def _install_command(libraries: list[str]) -> str:
    # It never names the extra, since `perch-lsp` on a package index would be someone else's.
    prefix = Path(sys.prefix)
    if (prefix / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", prefix.name, *libraries])
    by_pip = shlex.join([sys.executable, "-m", "pip", "install", *libraries])
    if find_spec("pip"):
        return by_pip
    if (prefix / "uv-receipt.toml").exists() or shutil.which("uv"):
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *libraries])
    return f"{shlex.join([sys.executable, '-m', 'ensurepip'])} && {by_pip}"
