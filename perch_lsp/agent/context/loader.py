"""Reads rule, skill, prompt and subagent files, taking unsaved buffers into account."""

from collections.abc import Callable
from typing import TypeVar

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.agent.workspace import Workspace
from perch_lsp.knowledge.agent_files import AgentFile, find_agent_files
from perch_lsp.knowledge.prompt_files import PromptFile, find_prompt_files
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.skills import Skill, find_skills
from perch_lsp.workspace.roots import Roots

T = TypeVar("T")

_ENDINGS = (".md", ".mdc", ".markdown", ".txt", "rules")


async def read(workspace: Workspace, roots: Roots, job: Callable[[Reader], T]) -> tuple[T, Reader]:
    """Run `job` in a thread. Return its result, and the reader with the problems that it met."""
    files = workspace.files
    is_any_open = any(path.name.lower().endswith(_ENDINGS) for path in files.documents.buffers())
    unsaved = await files.unsaved_texts() if is_any_open else {}

    def work() -> tuple[T, Reader]:
        reader = Reader(roots, unsaved, workspace.sources)
        return job(reader), reader

    return await to_thread.run_sync(work, abandon_on_cancel=True)


@frozen
class InstructionLoader:
    """Reads for one chat: under its roots and deny rules, and with its agent's learned skills."""

    _workspace: Workspace
    _workspace_keys: list[str]
    _options: ChatOptions
    _roots: ChatRoots

    async def read(self, job: Callable[[Reader], T]) -> tuple[T, Reader]:
        return await read(self._workspace, self._roots.current(), job)

    def skills(self, reader: Reader) -> dict[str, Skill]:
        agent = self._options.settings.agent
        return find_skills(reader, self._workspace.home, agent, *self._workspace_keys)

    def prompt_files(self, reader: Reader) -> dict[str, PromptFile]:
        return find_prompt_files(reader, self._workspace.home)

    def agent_files(self, reader: Reader) -> dict[str, AgentFile]:
        return find_agent_files(reader, self._workspace.home)
