"""Gives the model its agent's instructions and memory."""

from anyio import to_thread
from attrs import define, field

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.workspace import Workspace
from perch_lsp.knowledge import memory, memory_search
from perch_lsp.types.messages import Message

_MAX_CHARACTERS = 6500
_WINDOW_DIVISOR = 5  # a character for so many tokens of the window is about a twentieth of it


@define
class MemoryContext(Hook):
    _conversation: Conversation
    _reporter: Reporter
    _options: ChatOptions
    _workspace: Workspace
    _workspace_keys: list[str]
    _sent_for: list[Message] | None = field(init=False, default=None)  # a compaction replaces it

    async def before_request(self) -> None:
        """Read the memory for a turn's first request, and again after a compaction."""
        conversation, agent = self._conversation, self._options.settings.agent
        if self._sent_for is conversation.history:
            return
        own = (self._options.config.of_agent(agent).instructions or "").strip()
        conversation.remind_or_withdraw(
            "agent",
            own and f"You are the agent {agent!r}. The user's instructions for it:\n{own}",
            "The user has withdrawn the instructions for your agent.",
        )
        window = conversation.window
        room = min(window // _WINDOW_DIVISOR, _MAX_CHARACTERS) if window else _MAX_CHARACTERS
        conversation.remind_or_withdraw(
            "memory",
            memory.for_prompt(await self._memories(), room),
            "Your memory of the user is now empty. Disregard what it held.",
        )
        self._sent_for = conversation.history

    async def search(self, query: str) -> str:
        """Return the matching memories, for the memory_search tool."""
        hits = await to_thread.run_sync(
            memory_search.search, await self._memories(), query, lambda one: one.entry.statement
        )
        return "\n".join(f"{hit.file}: {hit.shown}" for hit in hits) or memory_search.NO_MATCH

    async def _memories(self) -> list[memory.Memory]:
        folder = self._workspace.home.agent_folder(self._options.settings.agent)
        memories, problems = await to_thread.run_sync(memory.read, folder)
        for problem in problems:
            self._reporter.warn_once(problem)
        return memory.used_in(memories, [*self._workspace_keys, *self._workspace.folder_keys])
