"""`doctor`: what Perch would use in this folder, and what is wrong."""

import contextlib
import itertools
import math
import os
import platform
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from anyio import to_thread

from perch_lsp import __version__
from perch_lsp.app.app import App
from perch_lsp.app.headless import headless
from perch_lsp.app.session import Session
from perch_lsp.cli import neovim
from perch_lsp.cli.escapes import visible
from perch_lsp.errors import PerchError
from perch_lsp.execution.environment import command_environment
from perch_lsp.models import Needs, Proof
from perch_lsp.settings import Settings
from perch_lsp.store.chats import ChatStore
from perch_lsp.workspace.programs import NO_SHELL, find_shell, which
from perch_lsp.workspace.search import find_ripgrep
from perch_lsp.workspace.text import count, dollars

_FOLDERS = ("checkpoints", "worktrees", "output", "scratch", "documents")
_PROGRAMS = {"python": ["python", "python3"], "node": ["node"], "git": ["git"]}


class _Doctor:
    def __init__(self, app: App, session: Session, folder: Path) -> None:
        self._app, self._preferences, self._folder = app, session.preferences, folder
        self._settings = Settings()
        self.problems = 0

    async def examine(self, *, offline: bool) -> None:
        _line("ok", "perch", f"{__version__}, in {self._folder}")
        await self._check("storage", self._storage)
        if has_settings := await self._check("settings", self._read_settings):
            await self._check("history", self._history)
            await self._check("model", lambda: self._model(offline))
        secrets = self._app.models.key_variables(self._settings)
        user = self._app.user_environment
        await user.load()
        if user.problem:
            _line("note", "shell", user.problem)
        environment = command_environment(self._folder, user.variables, secrets)
        await self._check("shell", lambda: _shell(environment))
        for label, names in _PROGRAMS.items():
            found = (which(name, environment["PATH"]) for name in names)
            if program := next(filter(None, found), None):
                _line("ok", label, f"{program} ({await _version(program, environment)})")
            else:
                _line("note", label, "not on the PATH that commands get")
        if problem := await self._app.sandboxes.problem():
            _line("note", "sandbox", f"none, so Auto Review reviews all but reads. {problem}")
        else:
            _line("ok", "sandbox", "it works")
        if ripgrep := find_ripgrep(self._settings.ripgrep):
            _line("ok", "ripgrep", ripgrep)
        else:
            _line("note", "ripgrep", "not found; search works without it, more slowly")
        if (version := neovim.version()) and version >= neovim.OLDEST:
            _line("ok", "neovim", "{}.{}".format(*version))
        else:
            _line("note", "neovim", "the plugin needs {}.{} or later".format(*neovim.OLDEST))
        if has_settings:
            for row in (await self._preferences.describe_setup()).split("\n"):
                _line("note" if row.startswith("  -") else "ok", "set-up", row)

    async def _check(self, label: str, check: Callable[[], Awaitable[str]]) -> bool:
        try:
            _line("ok", label, await check())
        except PerchError as error:
            _line("WRONG", label, str(error))
            self.problems += 1
            return False
        return True

    async def _storage(self) -> str:
        await self._app.database.check()
        path, state = self._app.database.path, self._app.home.state
        places = {"the database": list(state.glob(f"{path.name}*"))}
        places |= {f"{name}/": [state / name] for name in _FOLDERS}
        sizes = {name: await to_thread.run_sync(_size, paths) for name, paths in places.items()}
        parts = ", ".join(f"{_amount(size)} in {name}" for name, size in sizes.items() if size)
        return f"{path} ({parts})"

    async def _history(self) -> str:
        chats = count(await ChatStore(self._app.database).count(), "chat")
        if days := self._settings.keep_chats_days:
            return f"{chats}, each kept for {count(days, 'day')} after its last use"
        return f"{chats}, kept for ever unless you set keep_chats_days"

    async def _read_settings(self) -> str:
        loaded = await self._preferences.load()
        self._settings = loaded.settings
        for warning in loaded.warnings:
            _line("note", "settings", warning)
        file = self._app.home.config_file
        return str(file) if file.exists() else f"the defaults; there is no {file}"

    async def _model(self, offline: bool) -> str:
        models, remembered = self._app.models, await self._preferences.remembered()
        find = models.preview if offline else models.resolve
        setting = await self._preferences.usual_model(self._settings)
        model = await find(setting, self._settings, Needs())
        name, capabilities = model.name, model.capabilities
        facts = []
        if setting == remembered.model:
            facts.append("chosen in this workspace; /reset forgets that")
        if source := models.keyed_providers(self._settings).get(name.partition("/")[0]):
            facts.append(f"key from {source}")
        if capabilities.local and capabilities.context_tokens:
            facts.append(f"{capabilities.context_tokens:,} tokens of context")
        if not capabilities.tools:
            facts.append("it takes no tools")
        if not offline:
            await models.check(name, self._settings)
        return f"{name} ({', '.join([*facts, 'not tried' if offline else 'it answers'])})"


def _size(paths: list[Path]) -> int:
    """Add up the bytes of these files, and of all files in these folders."""
    walks = (walk for path in paths for walk in os.walk(path))
    inner = (Path(folder, name) for folder, _, names in walks for name in names)
    total = 0
    for file in itertools.chain(filter(Path.is_file, paths), inner):
        with contextlib.suppress(OSError):  # another window has just removed it
            total += file.lstat().st_size
    return total


def _amount(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{math.ceil(size / 1e3)} kB"


async def _shell(environment: dict[str, str]) -> str:
    if shell := find_shell(environment["PATH"]):
        return shell
    raise PerchError(NO_SHELL)


async def _version(program: str, environment: dict[str, str]) -> str:
    try:
        with anyio.fail_after(10):
            done = await anyio.run_process(
                [program, "--version"], env=environment, stdin=subprocess.DEVNULL, check=False
            )
    except (OSError, TimeoutError):
        return "it doesn't run"
    return (done.stdout or done.stderr).decode(errors="replace").strip().partition("\n")[0]


def _line(status: str, label: str, text: str) -> None:
    print(f"{status:<6}{label:<10}{visible(text)}", flush=True)


async def doctor(folder: Path, *, offline: bool) -> int:
    async with headless(folder) as (app, session):
        examination = _Doctor(app, session, folder)
        await examination.examine(offline=offline)
    return 1 if examination.problems else 0


async def prove_model(folder: Path, name: str) -> int:
    """Print a report on one model, with no key, password or path in it."""
    async with headless(folder) as (app, session):
        settings = (await session.preferences.load()).settings
        model = await app.models.resolve(name, settings, Needs())
        system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
        _line("ok", "perch", f"{__version__}, {system}")
        _line("ok", "model", f"{model.name}, over {model.provider.api} at {model.provider.address}")
        size, reasoning = model.capabilities.context_tokens, model.capabilities.reasoning
        levels = ", ".join(reasoning) if isinstance(reasoning, tuple) else reasoning or "unknown"
        _line(
            "ok", "catalog", f"context: {f'{size:,}' if size else 'unknown'}; reasoning: {levels}"
        )
        proof, failed = Proof(model), False
        async for finding in proof.findings():
            failed |= finding.status == "wrong"
            _line(finding.status.replace("wrong", "WRONG"), finding.check, finding.text)
        used = proof.usage
        price = "" if used.cost_usd is None else f", {dollars(used.cost_usd)}"
        if used.input_tokens:
            _line(
                "ok", "used", f"{used.input_tokens:,} tokens in, {used.output_tokens:,} out{price}"
            )
        else:
            _line("note", "used", "the server reported no tokens")
    return int(failed)
