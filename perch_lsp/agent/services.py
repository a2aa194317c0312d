"""The resources that all workspaces of a process share."""

from collections.abc import Mapping

from anyio.abc import TaskGroup
from attrs import frozen

from perch_lsp.execution.login_shell import UserEnvironment
from perch_lsp.execution.processes import Processes
from perch_lsp.execution.sandbox import Sandboxes
from perch_lsp.home import Home
from perch_lsp.models import Models
from perch_lsp.store.chats import ChatStore
from perch_lsp.store.database import Database
from perch_lsp.store.journal import Journal
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.locks import FileLocks


@frozen(kw_only=True)
class Services:
    """Only code that wires parts together takes this. A part is given just what it uses."""

    home: Home
    environ: Mapping[str, str]
    user_environment: UserEnvironment  # for commands
    task_group: TaskGroup
    database: Database
    chats: ChatStore
    journal: Journal
    models: Models
    processes: Processes
    sandboxes: Sandboxes
    checkpoints: Checkpoints
    file_locks: FileLocks
