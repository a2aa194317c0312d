"""The built-in tools. Each reports what it would touch, and runs; none checks permissions."""

from perch_lsp.tools.background import (
    CheckBackgroundTask,
    KillBackgroundTask,
    ListBackgroundTasks,
    RunInBackground,
    WaitForBackgroundTask,
)
from perch_lsp.tools.base import Tool
from perch_lsp.tools.code import RunSandboxCode
from perch_lsp.tools.files.editing import EditLocalFile, WriteLocalFile
from perch_lsp.tools.files.moving import (
    CopyLocalFile,
    CreateDirectory,
    DeleteLocalFile,
    MoveLocalFile,
)
from perch_lsp.tools.files.navigation import Definition, References, Rename
from perch_lsp.tools.files.reading import ReadLocalFile, StatPath
from perch_lsp.tools.files.search import Glob, Grep
from perch_lsp.tools.memory import MemorySearch
from perch_lsp.tools.planning import AskUser, ProposePlan, UpdateTodos
from perch_lsp.tools.shell import Bash
from perch_lsp.tools.skills import LoadSkill
from perch_lsp.tools.subagents import SpawnSubagent
from perch_lsp.tools.web import WebFetch

_ALL: list[type[Tool]] = [
    Grep,
    Glob,
    ReadLocalFile,
    StatPath,
    EditLocalFile,
    WriteLocalFile,
    MoveLocalFile,
    CopyLocalFile,
    CreateDirectory,
    DeleteLocalFile,
    Bash,
    RunSandboxCode,
    RunInBackground,
    CheckBackgroundTask,
    ListBackgroundTasks,
    WaitForBackgroundTask,
    KillBackgroundTask,
    ProposePlan,
    UpdateTodos,
    AskUser,
    SpawnSubagent,
    LoadSkill,
    MemorySearch,
    WebFetch,
    Definition,
    References,
    Rename,
]
TOOLS = {tool.name: tool for tool in _ALL}
