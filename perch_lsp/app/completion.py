"""Completes a `/` command, its argument or an `@` mention."""

import os
import re
import time
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.commands import SlashCommands
from perch_lsp.types.attachments import MENTIONS, AttachmentKind
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.text import printable

_MAX_ITEMS = 30
_CACHE_SECONDS = 5
_SYMBOL_LETTERS = 3  # from so many on, symbols are offered beside files, if they come at once
_SYMBOL_SECONDS, _ASKED_SYMBOL_SECONDS = 0.3, 3


@frozen
class Completion:
    text: str
    description: str


@frozen
class Completions:
    prefix: str  # the end of the text, which an item replaces
    items: list[Completion]


class Completer:
    def __init__(self, workspace: Workspace, commands: SlashCommands) -> None:
        self._workspace, self._commands = workspace, commands
        self._names: list[str] = []
        self._listed_at = -_CACHE_SECONDS - 1.0

    async def complete(self, text: str) -> Completions:
        text = text[-2000:]
        if found := re.fullmatch(r"/([\w:-]*)", text):
            table = await self._commands.table()
            commands = (c for c in table.values() if c.name.startswith(found[1].lower()))
            return Completions(text, [Completion(f"/{c.name}", c.description) for c in commands])
        if found := re.fullmatch(r"/(?:attach|add-dir) +([^-].*|)", text):
            names = await to_thread.run_sync(self._paths_starting_with, found[1])
            return Completions(found[1], [Completion(printable(n), "") for n in names[:_MAX_ITEMS]])
        if found := re.search(r'(?<![^\s(])@("[^"\n\0]*|[^\s"\0]*)\Z', text):
            return Completions(found[0], await self._mentions(found[1].removeprefix('"')))
        if found := re.fullmatch(r"/mcp +(?:login|logout|cancel|restart|allow) +(\S*)", text):
            servers = (one for one in self._workspace.mcp_servers if one.name.startswith(found[1]))
            return Completions(found[1], [Completion(one.name, one.status) for one in servers])
        if (found := re.fullmatch(r"/([\w:-]+) +(?:\S+ +)*(\S*)", text)) and (
            command := (await self._commands.table()).get(found[1])
        ):
            words = re.findall(r"(?<![\w-])[a-z-][a-z-]+", command.arguments)
            return Completions(
                found[2], [Completion(w, "") for w in words if w.startswith(found[2])]
            )
        return Completions("", [])

    async def _mentions(self, typed: str) -> list[Completion]:
        resources = self._resources(typed)
        if resources and ":" in typed:
            return resources
        if "#" in typed:
            file, _, name = typed.rpartition("#")
            return await self._symbols(file, name, _ASKED_SYMBOL_SECONDS)
        names = await to_thread.run_sync(_best, typed.lower(), await self._workspace_names())
        files = [
            Completion(_mention(name), "folder" if name[-1] == "/" else "file")
            for name in names[:_MAX_ITEMS]
        ]
        special = [
            Completion(f"@{name}", description)
            for name, (kind, description) in MENTIONS.items()
            if name.startswith(typed) and self._is_available(kind)
        ]
        may_be_symbol = len(typed) >= _SYMBOL_LETTERS and typed.isidentifier()
        symbols = await self._symbols("", typed, _SYMBOL_SECONDS) if may_be_symbol else []
        return special + files + symbols + resources

    def _resources(self, typed: str) -> list[Completion]:
        """Complete `server:uri` from the running MCP servers' lists."""
        name, colon, part = typed.lower().partition(":")
        return [
            Completion(_mention(f"{server.name}:{one.uri}"), one.description)
            for server in self._workspace.mcp_servers
            for one in server.resources
            if one.uri.isprintable()
            and (
                server.name.lower() == name and part in one.uri.lower()
                if colon
                else name in f"{server.name}:{one.uri}".lower()
            )
        ][:_MAX_ITEMS]

    def _is_available(self, kind: AttachmentKind) -> bool:
        documents = self._workspace.documents
        if kind is AttachmentKind.DEBUG:
            return documents.debugger is not None and documents.debugger.state.status == "paused"
        return kind is not AttachmentKind.TERMINAL or documents.intelligence is not None

    async def _symbols(self, file: str, typed: str, seconds: float) -> list[Completion]:
        source, roots = self._workspace.documents.intelligence, self._workspace.roots()
        found = (await source.symbols(typed, seconds) if source else None) or []
        inside = [path for path in {one.path for one in found} if roots.containing(path)]
        visible = set(await to_thread.run_sync(roots.visible, inside))
        items = {
            Completion(_mention(f"{roots.show(one.path)}#{one.short_name}"), "symbol"): None
            for one in sorted(found, key=lambda one: len(one.short_name))
            if one.path in visible
            and file in roots.show(one.path)
            and typed.lower() in one.short_name.lower()
            and re.fullmatch(r"[\w$]+", one.short_name)
        }
        return list(items)[:_MAX_ITEMS]

    def _paths_starting_with(self, typed: str) -> list[str]:
        head, slash, start = typed.rpartition("/")
        base = self._workspace.main_folder or Path()
        try:
            with os.scandir(base / os.path.expanduser(head + slash)) as entries:
                fitting = (
                    entry for entry in entries if entry.name.lower().startswith(start.lower())
                )
                return sorted(
                    f"{head}{slash}{entry.name}{'/' if entry.is_dir() else ''}" for entry in fitting
                )
        except (OSError, ValueError):
            return []

    async def _workspace_names(self) -> list[str]:
        workspace = self._workspace
        if workspace.folders and time.monotonic() - self._listed_at > _CACHE_SECONDS:
            roots = workspace.roots()
            ripgrep = find_ripgrep((await workspace.load_settings()).settings.ripgrep)
            searches = (
                Search(roots, top, {}, ripgrep, None) for top in roots.searched_by_default()
            )
            paths = [path for search in searches for path in await search.files()]
            files = await to_thread.run_sync(lambda: list(map(roots.show, paths)))
            folders = {name.rpartition("/")[0] + "/" for name in files if "/" in name}
            self._names, self._listed_at = [*files, *folders], time.monotonic()
        return self._names


def _mention(name: str) -> str:
    return printable(f'@"{name}"' if " " in name else f"@{name}")


def _best(typed: str, names: list[str]) -> list[str]:
    """Return the names that contain the typed text, best match first."""

    def rank(name: str) -> tuple[bool, bool, int, str]:
        base = name.lower().rstrip("/").rpartition("/")[2]
        return not base.startswith(typed), not name.lower().startswith(typed), len(name), name

    return sorted((name for name in names if typed in name.lower()), key=rank)
