"""Slash commands. They work alike in every front end."""

import os
import re
from collections.abc import Awaitable, Callable, Iterable

from attrs import evolve

from perch_lsp import wire
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.services import Services
from perch_lsp.agent.thread import Letter
from perch_lsp.agent.turn import Turn
from perch_lsp.app import connector_commands, context_commands, knowledge_commands, model_commands
from perch_lsp.app import review_commands as reviewing
from perch_lsp.app import safety_commands as safety
from perch_lsp.app.choosing import set_and_say
from perch_lsp.app.command import Command
from perch_lsp.app.config import suggest
from perch_lsp.errors import UsageError
from perch_lsp.types.modes import ChatMode, Choices, Permissions
from perch_lsp.workspace.roots import Root

# A message that starts with a path, such as /etc/hosts, is not a command.
_COMMAND = re.compile(r"/([^\W_][\w:-]*)(?:\s+(.*))?", re.DOTALL)
_SHADOWED = "my:"  # before a skill's or a prompt file's name, if a built-in command has that too
_READ_ONLY = re.compile(r"(^|\s)--read-only(\s|$)")


def is_command(text: str) -> bool:
    return _COMMAND.fullmatch(text.strip()) is not None


class SlashCommands:
    """The built-in ones, and those that skills and prompt files add."""

    def __init__(
        self, services: Services, more: Iterable[Command], agent: Callable[[], Awaitable[str]]
    ) -> None:
        self._services, self._usual_agent = services, agent
        own = [*_COMMANDS, *more, Command("help", "", "List the commands", self._help)]
        self._built_in = {c.name: c for c in sorted(own, key=lambda command: command.name)}

    async def table(self, chat: Chat | None = None) -> dict[str, Command]:
        agent = chat.settings.agent if chat else await self._usual_agent()
        found = await knowledge_commands.found(self._services, agent)
        named = (evolve(c, name=_SHADOWED * (c.name in self._built_in) + c.name) for c in found)
        return self._built_in | {command.name: command for command in named}

    async def run(self, chat: Chat, turn: Turn, text: str) -> None:
        found = _COMMAND.fullmatch(text.strip())
        assert found
        name = found[1].lower()
        table = await self.table(chat)
        if name in self._built_in and _SHADOWED + name in table:
            chat.warn_once(f"/{name} is built in. Yours of that name is /{_SHADOWED}{name}.")
        if name not in table:
            hint = suggest(f"/{name}", [f"/{other}" for other in table]) or " /help lists them."
            raise UsageError(f"There is no command /{name}.{hint}")
        await table[name].run(chat, turn, found[2] or "")

    async def _help(self, chat: Chat, turn: Turn, _: str) -> None:
        commands = (await self.table(chat)).values()
        rows = (f"/{c.name} {c.arguments}".strip() + f": {c.description}" for c in commands)
        chat.transcript.notice("\n".join(rows))


def _setter(key: str) -> Callable[[Chat, Turn, str], Awaitable[None]]:
    async def run(chat: Chat, turn: Turn, value: str) -> None:
        await set_and_say(chat, wire.load({key: value} if value else {}, Choices))

    return run


async def _edits(chat: Chat, turn: Turn, value: str) -> None:
    if value not in ("", "auto", "ask"):
        raise UsageError(f"/edits takes auto or ask, not {value!r}.")
    await set_and_say(chat, Choices(auto_edits=value == "auto" if value else None))


async def _reset(chat: Chat, turn: Turn, _: str) -> None:
    await chat.services.workspaces.forget_choices(chat.workspace)
    config, model = chat.config, chat.config.model_of(chat.settings.agent)
    chat.choose(Choices(config.mode, config.permissions, False, model, config.effort, False))
    chat.state.model_chosen = False
    chat.transcript.notice("This workspace follows your settings files again.")


def add_root(chat: Chat, given: str, *, read_only: bool) -> Root:
    folder = reviewing.typed_path(chat, given)
    if not os.path.isdir(folder):
        raise UsageError(f"{given} is not a folder.")
    if folder in chat.services.folders:
        raise UsageError(f"{folder} is a workspace folder already.")
    # A dependency's source would swamp every search, so it is searched only by name.
    root = Root(folder, read_only, searched=not read_only)
    chat.state.added_roots = [r for r in chat.state.added_roots if r.path != folder] + [root]
    return root


async def _add_dir(chat: Chat, turn: Turn, arguments: str) -> None:
    given, read_only = _READ_ONLY.subn("", arguments)
    given = given.strip().strip("\"'")
    if not given:
        raise UsageError("Name a folder: /add-dir PATH [--read-only].")
    root = add_root(chat, given, read_only=bool(read_only))
    rights = "read" if root.read_only else "read and change"
    chat.transcript.notice(f"This chat may now {rights} {root.path}.")


async def _continue(chat: Chat, turn: Turn, text: str) -> None:
    if not chat.history:
        raise UsageError("There is nothing to continue: this chat is new.")
    turn.post(Letter(text or "Continue.", []), continues=True)


_COMMANDS = [
    *connector_commands.COMMANDS,
    *context_commands.COMMANDS,
    *knowledge_commands.COMMANDS,
    *model_commands.COMMANDS,
    Command("agent", "NAME", "Choose who a new chat is with", _setter("agent")),
    Command("add-dir", "PATH [--read-only]", "Approve another folder for this chat", _add_dir),
    Command("allowed", "[remove N|RULE|all]", "List or remove saved rules", safety.allowed),
    Command("attach", "PATH", "Send any file with the next message", reviewing.attach),
    Command("changes", reviewing.CHANGES_ARGUMENTS, "Review unasked edits", reviewing.changes),
    Command("continue", "", "Go on after a limit, an error or a stop", _continue),
    Command("edits", "auto|ask", "Apply edits unasked, or ask for each", _edits),
    Command("mode", "|".join(ChatMode), "Set what a turn may do", _setter("mode")),
    Command("permissions", "|".join(Permissions), "Set what runs unasked", _setter("permissions")),
    Command("reset", "", "Forget the choices made in this workspace", _reset),
    Command("rewind", safety.REWIND_ARGUMENTS, "Go back to before a turn", safety.rewind),
    Command("sandbox", "[network|secrets on|off]", "Show or open the sandbox", safety.sandbox),
    Command("tasks", "[stop ID|all]", "List or stop background tasks", safety.tasks),
    Command("trust", "[revoke]", "Let this folder's settings loosen yours", safety.trust),
]
