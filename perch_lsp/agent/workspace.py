"""A project that is open in Perch."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from anyio import to_thread
from attrs import evolve

from perch_lsp.agent.services import Services
from perch_lsp.connectors.servers import McpServers
from perch_lsp.errors import PerchError
from perch_lsp.execution.tasks import Task
from perch_lsp.knowledge.sources import Sources
from perch_lsp.review.annotations.findings import Findings
from perch_lsp.review.annotations.notes import Notes
from perch_lsp.review.review import Review
from perch_lsp.review.tracker import Tracker
from perch_lsp.review.watcher import Watcher
from perch_lsp.settings import LoadedSettings
from perch_lsp.store.annotations import AnnotationStore
from perch_lsp.store.reviews import ReviewStore
from perch_lsp.store.workspaces import WorkspaceStore, workspace_key
from perch_lsp.types.frontend import Documents, Event
from perch_lsp.workspace.disk_documents import DiskDocuments
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.roots import Root, Roots


class SettingsSource(Protocol):
    def read(self, folders: Sequence[Path], *, trusted: bool) -> LoadedSettings:
        """Read the settings that apply in these folders. This blocks."""


class Workspace:
    """Owns a project's folders, its pending changes, findings and notes, and its MCP servers.

    Each chat works in one workspace, and a process can have several.
    """

    def __init__(
        self,
        services: Services,
        folders: Sequence[Path],
        documents: Documents,
        settings: SettingsSource,
        emit: Callable[[Event], None],
        project: "Workspace | None" = None,
    ) -> None:
        """For a chat's worktree, `project` is the workspace whose trust and settings it has."""
        self.project = project
        self.isolated_preferences: WorkspaceStore | None = None  # used instead of the stored ones
        self.keeps_allowed_changes_pending = False
        self._database, self._settings = services.database, settings
        self.folders = list(folders)
        self.home, self.documents, self.emit = services.home, documents, emit
        self.sources = Sources()  # of rules, skills and prompts, as the settings last had them
        self.files = Files(documents, services.file_locks)
        self.review_store = ReviewStore(services.database)
        self.tracker = Tracker(self.files, self.review_store, self.folders, emit)
        self.watcher = Watcher(self.tracker)
        self.review = Review(
            self.tracker, self.watcher, services.journal, services.checkpoints, emit
        )
        annotations = AnnotationStore(services.database), self.tracker, lambda: self._own_key, emit
        self.findings, self.notes = Findings(*annotations), Notes(*annotations)
        self.background_commands: list[Task] = []  # those running now, in any of its chats
        self.mcp_servers = McpServers(
            services.home, services.environ, services.task_group, services.processes
        )

    def for_worktree(self, services: Services, folder: Path) -> "Workspace":
        """Return the workspace of a chat's worktree. The editor shows none of its changes."""
        return Workspace(services, [folder], DiskDocuments(), self._settings, lambda _: None, self)

    async def close(self) -> None:
        """Stop the MCP servers, and store the pending changes."""
        for server in self.mcp_servers:
            server.stop()
        with contextlib.suppress(PerchError):  # hunks can be worked out again from what is stored
            await self.tracker.flush()

    def set_folders(self, folders: Sequence[Path]) -> None:
        self.folders[:] = folders  # in place, since the tracker has this list too

    @property
    def main_folder(self) -> Path | None:
        """The folder that holds the project's settings, and that relative paths start from."""
        return next(iter(self.folders), None)

    @property
    def key(self) -> str:
        """The name under which the workspace's chats and preferences are stored."""
        return (self.project or self)._own_key

    @property
    def _own_key(self) -> str:
        return workspace_key(self.main_folder) if self.main_folder else ""

    @property
    def folder_keys(self) -> list[str]:
        """The key that each folder has when it is opened alone."""
        return list(map(workspace_key, (self.project or self).folders))

    @property
    def preferences(self) -> WorkspaceStore:
        """What is remembered for the workspace: choices, trust and saved rules."""
        return self.preferences_of(self.key)

    def preferences_of(self, key: str, former_keys: Sequence[str] = ()) -> WorkspaceStore:
        isolated = (self.project or self).isolated_preferences
        return isolated or WorkspaceStore(self._database, key, former_keys)

    def roots(self, *extra: Root) -> Roots:
        """Return the folders and `extra` as roots, with Perch's own folders off limits."""
        approved = [*map(Root, self.folders), *extra]
        return Roots(approved, private=[self.home.config, self.home.state])

    async def load_settings(self) -> LoadedSettings:
        folders, trusted = list(self.folders), (await self.preferences.read()).trusted
        loaded = await to_thread.run_sync(lambda: self._settings.read(folders, trusted=trusted))
        if self.project:  # but for its hooks and plugins, since it runs its own copies of them
            own, loaded = loaded.settings, await self.project.load_settings()
            settings = evolve(loaded.settings, hooks=own.hooks, plugins=own.plugins)
            loaded = evolve(loaded, settings=settings)
        self.sources = Sources.of(loaded.settings)
        return loaded
