"""The process-wide application, in which front ends open sessions."""

import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from perch_lsp.agent.services import Services
from perch_lsp.app.session import Session
from perch_lsp.execution.login_shell import UserEnvironment
from perch_lsp.execution.output import prune_chat_folders
from perch_lsp.execution.processes import Processes
from perch_lsp.execution.sandbox import Sandboxes
from perch_lsp.home import Home
from perch_lsp.models import Models
from perch_lsp.store.chats import ChatStore
from perch_lsp.store.database import Database
from perch_lsp.store.journal import Journal
from perch_lsp.types.frontend import Documents, Frontend
from perch_lsp.wire import Json
from perch_lsp.workspace.disk_documents import DiskDocuments
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.locks import FileLocks


class App:
    """Owns what all sessions share, such as the database. Make one with `App.running`."""

    def __init__(self, task_group: TaskGroup) -> None:
        self.home, self.environ, self.task_group = Home.find(), os.environ, task_group
        self.database = Database(self.home)
        self.models = Models(self.home, self.environ)
        self.sandboxes = Sandboxes(self.home, self.environ)
        self.user_environment = UserEnvironment(self.environ)
        self._services = Services(
            home=self.home,
            environ=self.environ,
            user_environment=self.user_environment,
            task_group=task_group,
            database=self.database,
            chats=ChatStore(self.database),
            journal=Journal(self.database),
            file_locks=FileLocks(self.home),
            models=self.models,
            processes=Processes(),
            sandboxes=self.sandboxes,
            checkpoints=Checkpoints(self.home),
        )
        self._sessions: list[Session] = []

    @classmethod
    @contextlib.asynccontextmanager
    async def running(cls) -> AsyncIterator["App"]:
        """Run an App. At the end, every turn is cancelled and stored, and every command killed."""
        failure = None
        async with contextlib.AsyncExitStack() as closers, anyio.create_task_group() as task_group:
            app = cls(task_group)
            closers.push_async_callback(app._close)
            task_group.start_soon(app._prune)
            try:
                yield app
            except Exception as error:  # the task group would wrap it in an ExceptionGroup
                failure = error
            finally:
                with anyio.CancelScope(shield=True):
                    for session in list(app._sessions):
                        await session.end_hooks()
            task_group.cancel_scope.cancel()
        if failure:
            raise failure

    def open_session(
        self,
        folders: Sequence[Path],
        frontend: Frontend,
        documents: Documents | None = None,
        flags: Json | None = None,
    ) -> Session:
        """Open a workspace for a front end. Without `documents`, edits go straight to the disk.

        `flags` are settings that override all files, as those of the command line do.
        """
        documents = documents or DiskDocuments()
        self._sessions.append(Session(self._services, folders, frontend, documents, flags or {}))
        return self._sessions[-1]

    async def close_session(self, session: Session) -> None:
        """End one session, with its turns, tasks and MCP servers, while the others go on."""
        await session.close_all()
        await session.release()
        self._sessions.remove(session)

    async def _prune(self) -> None:
        """Remove old tool output, scratch folders and checkpoints."""
        for name in ("output", "scratch"):
            folder = self.home.state / name
            await to_thread.run_sync(prune_chat_folders, folder, abandon_on_cancel=True)
        await self._services.checkpoints.prune()

    async def _close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._services.processes.aclose()
            await self.models.aclose()
            for session in self._sessions:
                await session.release()
            self.database.close()
