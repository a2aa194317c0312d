"""Tells the model at its first request what it would otherwise spend steps on finding out."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.errors import PerchError
from perch_lsp.workspace.git.ignored import is_cache
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.status import read_status
from perch_lsp.workspace.programs import which
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import printable

_TOPIC = "project"
_GIT_SECONDS = 2
_STATUS_BYTES, _FILES_BYTES, _BRANCH_BYTES = 200, 360, 80
_MAX_BYTES = 500_000
_PROGRAMS = "python python3 uv node npm pnpm yarn bun go cargo java mvn gradle gcc clang make cmake"
_PROGRAMS += " ruby php dotnet"
# In order: a file at the top, a pattern that its text must have, and the command that follows.
_TEST_COMMANDS = [
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("mvnw", "", "./mvnw test"),
    ("pom.xml", "", "mvn test"),
    ("gradlew", "", "./gradlew test"),
    ("pytest.ini", "", "pytest"),
    ("pyproject.toml", "pytest", "pytest"),
    ("setup.cfg", "pytest", "pytest"),
    ("tox.ini", "pytest", "pytest"),
    ("conftest.py", "", "pytest"),
    ("tests/conftest.py", "", "pytest"),
    ("manage.py", "django", "python manage.py test"),
    (".rspec", "", "bundle exec rspec"),
    ("bin/rails", "", "bin/rails test"),
    ("composer.json", r'"test"\s*:', "composer test"),
    ("mix.exs", "", "mix test"),
    ("Package.swift", "", "swift test"),
    ("Makefile", r"(?m)^test\s*:", "make test"),
    ("justfile", r"(?m)^test\b.*:", "just test"),
    ("CMakeLists.txt", r"enable_testing|include\(CTest", "ctest, in a build folder"),
]
_NODE_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run"}


@frozen
class ProjectContext(Hook):
    """Describes the first folder once, and again after a compaction or a rewind."""

    _conversation: Conversation
    _roots: Callable[[], Roots]
    _environment: Callable[[], Mapping[str, str]]  # of commands

    async def before_request(self) -> None:
        roots = self._roots()
        if _TOPIC in self._conversation.sent_context or not roots.approved:
            return
        lines = [await _git(roots)]
        with contextlib.suppress(OSError, PerchError):
            lines += await to_thread.run_sync(_from_disk, roots, self._environment())
        self._conversation.remind_if_changed(_TOPIC, printable("\n".join(filter(None, lines))))


async def _git(roots: Roots) -> str:
    if (repository := Repository.around(roots.first)) is None:
        return "It is not a git repository."
    with anyio.move_on_after(_GIT_SECONDS), contextlib.suppress(PerchError):
        status = await read_status(repository, [roots.first], untracked="normal")
        letters = {repository.top / e.name: (e.staged + e.unstaged).strip() for e in status.entries}
        visible = await to_thread.run_sync(roots.visible, list(letters))
        rows = [f"{letters[p]} {roots.show(p)}{'/' if p.is_dir() else ''}" for p in visible]
        branch = status.branch.encode()[:_BRANCH_BYTES].decode(errors="ignore")
        return f"Git branch: {branch}. Status now: {_first(rows, _STATUS_BYTES) or 'clean'}."
    return ""


def _from_disk(roots: Roots, environment: Mapping[str, str]) -> list[str]:
    top, hidden = roots.first, roots.hidden_filter()
    with os.scandir(top) as scan:
        entries = [(e.name, e.is_dir()) for e in scan if e.name != ".git" and not is_cache(e.name)]
    entries.sort(key=lambda entry: (entry[0].startswith("."), entry[0].lower()))
    names = [n + ("/" if folder else "") for n, folder in entries if not hidden(top / n, folder)]
    programs = [name for name in _PROGRAMS.split() if which(name, environment["PATH"])]
    venv = environment.get("VIRTUAL_ENV")
    active = f" The virtualenv {roots.show(Path(venv))[-60:]} is active." if venv else ""
    tests = _test_command(top, environment["PATH"], hidden)
    return [
        f"Top level: {_first(names, _FILES_BYTES) or 'empty'}.",
        f"On PATH: {', '.join(programs)}.{active}" if programs else "",
        f"Tests, by the project's files: {tests}" if tests else "",
    ]


def _test_command(top: Path, path: str, hidden: Callable[[Path, bool], bool]) -> str | None:
    def text(name: str) -> str | None:
        file = top / name
        if not file.is_file() or hidden(file, False) or file.stat().st_size > _MAX_BYTES:
            return None
        return file.read_text("utf-8-sig", "replace")

    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        if "no test specified" not in json.loads(text("package.json") or "")["scripts"]["test"]:
            managers = (how for lock, how in _NODE_MANAGERS.items() if (top / lock).exists())
            return f"{next(managers, 'npm')} test"
    for name, pattern, command in _TEST_COMMANDS:
        if (found := text(name)) is not None and re.search(pattern, found):
            needs_uv = command == "pytest" and not which(command, path) and text("uv.lock")
            return "uv run pytest" if needs_uv else command
    return None


def _first(items: list[str], room: int) -> str:
    """Join as many of the items as fit in that many bytes, and count the others."""
    shown = []
    for item in items:
        if (room := room - len(item.encode(errors="replace")) - 2) < 0:
            break
        shown.append(item)
    rest = len(items) - len(shown)
    return ", ".join([*shown, *([f"{rest:,} more"] if rest else [])])
