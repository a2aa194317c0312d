"""The slash commands that set a chat's mode, permissions, agent and folders."""

import os
import re
from collections.abc import Awaitable, Callable

from perch_lsp import wire
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.choices import configure_and_show
from perch_lsp.app.commands.base import Command, typed_path
from perch_lsp.errors import UsageError
from perch_lsp.types.modes import PERMISSION_VALUES, ChatMode, Choices, Permissions
from perch_lsp.workspace.roots import Root

_READ_ONLY = re.compile(r"(^|\s)--read-only(\s|$)")


def _setter(key: str) -> Callable[[Chat, Turn, str], Awaitable[None]]:
    async def run(chat: Chat, turn: Turn, value: str) -> None:
        await configure_and_show(chat, wire.load({key: value} if value else {}, Choices))

    return run


async def _permissions(chat: Chat, turn: Turn, value: str) -> None:
    named = {name: one for one in Permissions for name in (one.value, one.label.lower())}
    if value and value.lower() not in named:
        raise UsageError(f"/permissions takes one of {PERMISSION_VALUES}; not {value!r}.")
    await configure_and_show(chat, Choices(permissions=named.get(value.lower())))
    if not value:
        chat.reporter.notice(f"/permissions takes one of {PERMISSION_VALUES}.")


async def _edits(chat: Chat, turn: Turn, value: str) -> None:
    if value not in ("", "auto", "ask"):
        raise UsageError(f"/edits takes auto or ask, not {value!r}.")
    await configure_and_show(chat, Choices(auto_edits=value == "auto" if value else None))


async def _reset(chat: Chat, turn: Turn, _: str) -> None:
    await chat.preferences.forget_choices()
    chat.options.reset()
    chat.reporter.notice("This workspace follows your settings files again.")


def add_root(chat: Chat, given: str, *, read_only: bool) -> Root:
    folder = typed_path(chat, given)
    if not os.path.isdir(folder):
        raise UsageError(f"{given} is not a folder.")
    if folder in chat.workspace.folders:
        raise UsageError(f"{folder} is a workspace folder already.")
    # A read-only folder is often a dependency, which would swamp searches that don't name it.
    root = Root(folder, read_only, searched=not read_only)
    chat.roots.add(root)
    return root


async def _add_dir(chat: Chat, turn: Turn, arguments: str) -> None:
    given, read_only = _READ_ONLY.subn("", arguments)
    given = given.strip().strip("\"'")
    if not given:
        raise UsageError("Name a folder: /add-dir PATH [--read-only].")
    root = add_root(chat, given, read_only=bool(read_only))
    rights = "read" if root.read_only else "read and change"
    chat.reporter.notice(f"This chat may now {rights} {root.path}.")


COMMANDS = [
    Command("agent", "NAME", "Choose who a new chat is with", _setter("agent")),
    Command("add-dir", "PATH [--read-only]", "Approve another folder for this chat", _add_dir),
    Command("edits", "auto|ask", "Apply edits without asking, or ask for each", _edits),
    Command("mode", "|".join(ChatMode), "Set what a turn may do", _setter("mode")),
    Command("permissions", "|".join(Permissions), "Set what runs without asking", _permissions),
    Command("reset", "", "Forget the choices made in this workspace", _reset),
]
