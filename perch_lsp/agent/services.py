"""What every chat of a process shares."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from anyio.abc import TaskGroup
from attrs import frozen

from perch_lsp.agent.prompt_board import PromptBoard
from perch_lsp.connectors.servers import McpServers
from perch_lsp.execution.processes import Processes
from perch_lsp.execution.sandbox import Sandboxes
from perch_lsp.execution.tasks import Task
from perch_lsp.home import Home
from perch_lsp.models import Models
from perch_lsp.review.review import Review
from perch_lsp.settings import Loaded
from perch_lsp.store.chats import ChatStore
from perch_lsp.store.journal import Journal
from perch_lsp.store.reviews import ReviewStore
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.types.frontend import Host
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git.checkpoints import Checkpoints

if TYPE_CHECKING:
    from perch_lsp.agent.chat import Chat


class Watcher(Protocol):
    """Hears of a chat's events from above. None of these may block or raise."""

    def turn_started(self, chat: "Chat") -> None: ...

    def turn_ended(self, chat: "Chat") -> None: ...

    def compacting(self, chat: "Chat") -> None:
        """The chat has been stored, and its history is about to shrink."""


@frozen(kw_only=True)
class Services:
    host: Host
    home: Home
    environ: Mapping[str, str]
    folders: list[Path]  # changes in place as the editor's do
    load_settings: Callable[[], Awaitable[Loaded]]
    tasks: TaskGroup
    files: Files
    processes: Processes
    sandboxes: Sandboxes
    checkpoints: Checkpoints
    background: list[Task]  # those of every chat that are running
    models: Models
    prompts: PromptBoard
    chats: ChatStore
    journal: Journal
    workspaces: WorkspaceStore
    reviews: ReviewStore
    review: Review
    servers: McpServers
    watchers: list[Watcher]
