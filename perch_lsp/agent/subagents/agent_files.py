"""Offers a chat's subagent files to its model, and makes a role of the one that it chooses."""

import fnmatch
from collections.abc import Sequence

from attrs import define, evolve, field

from perch_lsp.agent.context.loader import InstructionLoader
from perch_lsp.agent.context.rules import room_for
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.routing import Router
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.subagents.role import SubagentRole, reading_tools
from perch_lsp.errors import PerchError
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.agent_files import EXPLORER, AgentFile
from perch_lsp.knowledge.skills import command_name
from perch_lsp.setups.tool_names import in_subagent_file
from perch_lsp.tools.base import Tool
from perch_lsp.tools.mcp import McpCall, McpSearch
from perch_lsp.types.modes import ChatMode, ChatSettings
from perch_lsp.workspace.text import listed, one_line

_LISTING_BYTES, _MIN_LISTING_BYTES = 12_000, 1000
_WIDTHS = (600, 300, 150, 60)
_PROMPT_BYTES = 64_000
# Claude Code's built-in kinds. None is an ordinary subagent.
_BUILT_IN = {"explorer": EXPLORER, "explore": EXPLORER, "plan": EXPLORER, "general-purpose": None}


class FileRole(SubagentRole):
    """A subagent that a file describes. The file can only take rights away."""

    def __init__(self, file: AgentFile, model: str | None) -> None:
        super().__init__("subagent")
        self._file, self.model = file, model
        self.kind = "Explore" if file is EXPLORER else file.name  # as Claude Code's hooks know it
        self.max_steps = file.max_steps
        skills = f"First load these skills: {', '.join(file.skills)}." if file.skills else ""
        self.instructions = f"{markdown.head(file.prompt, _PROMPT_BYTES)}\n\n{skills}".strip()

    def settings(self, options: ChatOptions) -> ChatSettings:
        own, file = options.settings, self._file
        mode = ChatMode.ASK if file.only_reads else own.mode
        return evolve(own, mode=mode, effort=file.effort or own.effort)

    def tools(self, available: list[type[Tool]]) -> list[type[Tool]]:
        usable = reading_tools(available) if self._file is EXPLORER else available
        return super().tools([tool for tool in usable if self._is_offered(tool)])

    def may_call(self, names: Sequence[str]) -> bool:
        listed_ = self._file.tools
        is_listed = listed_ is None or _names_one(listed_, names)
        return is_listed and not _names_one(self._file.without_tools, names)

    def _is_offered(self, tool: type[Tool]) -> bool:
        file = self._file
        if tool in (McpCall, McpSearch):
            return file.tools is None or any(name.startswith("mcp_") for name in file.tools)
        return self.may_call([tool.name]) or (tool.name == "load_skill" and bool(file.skills))


def _names_one(written: Sequence[str], names: Sequence[str]) -> bool:
    patterns = (pattern for one in written for pattern in in_subagent_file(one))
    return any(fnmatch.filter(names, pattern) for pattern in patterns)


@define
class AgentFiles(Hook):
    _conversation: Conversation
    _loader: InstructionLoader
    _router: Router
    _files: dict[str, AgentFile] | None = field(init=False, default=None)

    async def before_request(self) -> None:
        conversation = self._conversation
        if conversation.has_small_window:  # it has no tool to start one with
            return
        if self._files is None:
            self._files, _ = await self._loader.read(self._loader.agent_files)
        room = max(room_for(conversation.window, _LISTING_BYTES), _MIN_LISTING_BYTES)
        listing = _listing(list(self._files.values()), room)
        conversation.remind_or_withdraw("subagents", listing, "No subagent file is left.")

    async def role(self, name: str) -> SubagentRole:
        """Return the role of that kind of subagent. The files are read again, as one may be new."""
        files, _ = await self._loader.read(self._loader.agent_files)
        in_plugins = {key.rpartition(":")[2]: file for key, file in files.items()}
        known, key = _BUILT_IN | in_plugins | files, command_name(name)
        if key not in known:
            names = listed([EXPLORER.name, *files], 50)
            raise PerchError(
                f"There is no agent called {name!r}. Leave it out, or use one of: {names}."
            )
        if (file := known[key]) is None:
            return SubagentRole("subagent")
        model = file.model and await self._router.find_model(
            file.model, f"The subagent {file.name}"
        )
        return FileRole(file, model)


def _listing(files: list[AgentFile], room: int) -> str:
    if not files:
        return ""
    lead = "Kinds of subagent, for spawn_subagent's `agent`:"
    for width in _WIDTHS:
        text = "\n".join([lead, *(f"- {f.name}: {one_line(f.description, width)}" for f in files)])
        if markdown.size(text) <= room:
            return markdown.escape_tags(text)
    return f"{lead} {markdown.head(', '.join(file.name for file in files), room)}"
