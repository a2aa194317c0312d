"""The built-in tools. Each reports what it would touch, and runs; none checks permissions."""

from perch_lsp.tools import background, code, memory, planning, shell, skills, subagents, web
from perch_lsp.tools.base import Tool
from perch_lsp.tools.files import editing, moving, navigation, patching, reading, search

_ALL: list[type[Tool]] = [
    search.Grep,
    search.Glob,
    reading.ReadLocalFile,
    reading.StatPath,
    editing.EditLocalFile,
    editing.WriteLocalFile,
    moving.MoveLocalFile,
    moving.CopyLocalFile,
    moving.CreateDirectory,
    moving.DeleteLocalFile,
    shell.Bash,
    code.RunSandboxCode,
    background.RunInBackground,
    background.CheckBackgroundTask,
    background.WriteToBackgroundTask,
    background.ListBackgroundTasks,
    background.WaitForBackgroundTask,
    background.KillBackgroundTask,
    planning.ProposePlan,
    planning.UpdateTodos,
    planning.AskUser,
    subagents.SpawnSubagent,
    skills.LoadSkill,
    memory.MemorySearch,
    web.WebFetch,
    navigation.Definition,
    navigation.References,
    navigation.Hover,
    navigation.WorkspaceSymbols,
    navigation.Rename,
]
TOOLS = {tool.name: tool for tool in _ALL}
# Any model may call these, even if it was not offered them.
UNLISTED: list[type[Tool]] = [patching.ApplyPatch, patching.MultiEdit]
