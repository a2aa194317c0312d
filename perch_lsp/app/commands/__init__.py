"""Slash commands. They work alike in every front end."""

import re
from collections.abc import Awaitable, Callable, Iterable

from attrs import evolve
from rapidfuzz.distance import OSA

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands import (
    context,
    git,
    knowledge,
    mcp,
    mcp_prompts,
    models,
    options,
    review,
    safety,
    worktree,
)
from perch_lsp.app.commands.base import Command
from perch_lsp.app.commands.shell import run_as_user, shell_text
from perch_lsp.app.config import suggest
from perch_lsp.connectors.library import COMMAND_PREFIX
from perch_lsp.connectors.servers import McpServers
from perch_lsp.errors import UsageError
from perch_lsp.knowledge.skills import command_name

# A message that starts with a path, such as /etc/hosts, is not a command.
_COMMAND = re.compile(r"/([^\W_][\w:-]*)(?:\s+(.*))?", re.DOTALL)
_DOTTED = re.compile(r"\s*/([\w:-]+(?:\.[\w:-]+)+)(?!\S)")
_SHADOWED = "my:"  # before a skill's or a prompt file's name, if a built-in command has that too
_OWN = "perch:"  # before a built-in command's name, if it has given way
_WITH_FILES = ("commit", "continue", "diff", "init", "review")
_SENTENCE_WORDS = 2
_FAMILIES = (context, git, knowledge, mcp, models, options, review, safety, worktree)
_ELSEWHERE = {  # other tools' commands, which are the front end's here
    "new clear": "Start a new chat with your editor's New Chat command.",
    "resume history chats": "Open an earlier chat from your editor's list, or with --resume.",
    "exit quit": "Just close the editor: the chat is stored.",
    "login": "Enter a key with your editor's command for that, or with `perch-lsp login`.",
    "hooks agents doctor config": "/setup lists what sets Perch up.",
    "undo": "/rewind takes a turn back.",
    "memory": "/timelearn lists what Perch has learned.",
}


def is_command(text: str) -> bool:
    """Whether it is a slash command or a `!` command."""
    return bool(_COMMAND.fullmatch(text.strip()) or shell_text(text))


class SlashCommands:
    """The built-in commands, and those that skills and prompt files add."""

    def __init__(
        self,
        skills: knowledge.SkillCommands,
        more: Iterable[Command],
        usual_agent: Callable[[], Awaitable[str]],
        mcp_servers: McpServers,
    ) -> None:
        self._mcp_servers = mcp_servers
        self._skills, self._usual_agent = skills, usual_agent
        own: list[Command] = [command for family in _FAMILIES for command in family.COMMANDS]
        own += [*more, Command("help", "", "List the commands", self._help)]
        self._built_in = {c.name: c for c in sorted(own, key=lambda command: command.name)}

    async def table(self, chat: Chat | None = None) -> dict[str, Command]:
        """Return the commands of that chat, or of a new one, by name."""
        agent = chat.options.settings.agent if chat else await self._usual_agent()
        table = dict(self._built_in)
        for command in await self._skills.commands(agent):
            name, own = command.name, self._built_in.get(command.name)
            is_needed = name == "worktree" and chat and chat.worktree  # by the editors' buttons
            if own and own.gives_way and not is_needed:
                table[_OWN + name] = evolve(own, name=_OWN + name)
            elif own:
                name = _SHADOWED + name
            table[name] = evolve(command, name=name)
        return table | mcp_prompts.commands(self._mcp_servers)

    async def normalize(self, chat: Chat, text: str) -> str:
        """Turn `/a.b` into `/a-b` if `a.b.md` is a prompt file. Otherwise it is just a path."""
        if typed := _DOTTED.match(text):
            name, agent = command_name(typed[1]), chat.options.settings.agent
            if any(one.name == name for one in await self._skills.commands(agent)):
                return f"/{name}{text[typed.end() :]}"
        return text

    async def is_command(self, chat: Chat, text: str) -> bool:
        """Whether to run it. `/health returns 500, why?` is a message, but `/modle x` a mistake."""
        found = _COMMAND.fullmatch(text.strip())
        if not found or len((found[2] or "").split()) < _SENTENCE_WORDS:
            return is_command(text)
        name, table = found[1].lower(), await self.table(chat)
        is_typo = any(OSA.distance(name, other) <= len(name) // 5 for other in table)
        return is_typo or ":" in name or name.startswith(COMMAND_PREFIX)

    async def needs_files(self, chat: Chat, text: str) -> bool:
        """Whether the command works on the project's files, unlike /model or a mistyped one."""
        if (found := _COMMAND.fullmatch(text.strip())) is None:
            return True
        name = found[1].lower()
        command = (await self.table(chat)).get(name)
        is_theirs = command is not None and command is not self._built_in.get(name)
        return is_theirs or name in _WITH_FILES or name.startswith(COMMAND_PREFIX)

    def is_slow(self, text: str) -> bool:
        found = _COMMAND.fullmatch(text.strip())
        own = self._built_in.get(found[1].lower().removeprefix(_OWN)) if found else None
        return (
            found is None
            or found[1].lower().startswith(COMMAND_PREFIX)
            or bool(own and own.is_slow)
        )

    async def run(self, chat: Chat, turn: Turn, text: str) -> None:
        if command := shell_text(text):
            chat.name_after(text)
            await run_as_user(chat, turn, command)
            return
        found = _COMMAND.fullmatch(text.strip())
        assert found
        await mcp_prompts.start_server_of(found[1].lower(), chat, turn)
        name, table = found[1].lower(), await self.table(chat)
        if name in self._built_in and _SHADOWED + name in table:
            chat.reporter.warn_once(
                f"/{name} is built in. Yours of that name is /{_SHADOWED}{name}."
            )
        if _OWN + name in table:
            chat.reporter.warn_once(f"/{name} is yours. Perch's own is /{_OWN}{name}.")
        if name not in table:
            name = name.removeprefix(_OWN)
        if name not in table:
            close = [f"/{one}" for one in table if OSA.distance(name, one) <= 1 + len(name) // 6]
            pointer = next(
                (f" {t}" for names, t in _ELSEWHERE.items() if name in names.split()), ""
            )
            hint = pointer or suggest(f"/{name}", close) or " /help lists them."
            raise UsageError(f"There is no command /{name}.{hint}")
        await table[name].run(chat, turn, found[2] or "")

    async def _help(self, chat: Chat, turn: Turn, _: str) -> None:
        commands = (await self.table(chat)).values()
        rows = (f"/{c.name} {c.arguments}".strip() + f": {c.description}" for c in commands)
        own = "!COMMAND: Run a command yourself, and add its output to the chat"
        chat.reporter.notice("\n".join([*rows, own]))
