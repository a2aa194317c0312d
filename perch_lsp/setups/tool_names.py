"""Claude Code's names for Perch's tools, as its rules, hooks and subagent files use them."""

import re

_FILE_CHANGES = ("moveLocalFile", "copyLocalFile", "deleteLocalFile", "createDirectory")
_TASKS = ("check", "wait_for", "write_to", "kill")
TOOLS: dict[str, tuple[str, ...]] = {
    "Bash": ("bash", "run_in_background"),
    "Read": ("readLocalFile",),
    "Edit": ("editLocalFile",),
    "MultiEdit": ("multi_edit",),
    "NotebookEdit": (),
    "Write": ("writeLocalFile",),
    "Glob": ("glob",),
    "Grep": ("grep",),
    "LS": ("statPath",),
    "LSP": ("definition", "references", "hover", "workspace_symbols"),
    "WebFetch": ("web_fetch",),
    "WebSearch": ("web_search",),
    "Agent": ("spawn_subagent", "run_flock"),
    "Task": ("spawn_subagent", "run_flock"),
    "Skill": ("load_skill",),
    "TodoWrite": ("update_todos",),
    "AskUserQuestion": ("ask_user",),
    "ExitPlanMode": ("propose_plan",),
    "TaskOutput": ("check_background_task", "wait_for_background_task"),
    "BashOutput": ("check_background_task",),
    "TaskStop": ("kill_background_task",),
    "KillShell": ("kill_background_task",),
}
# In a subagent file, a tool brings those that do the rest of its job there.
_RELATED = {
    "Bash": (
        *_FILE_CHANGES,
        "run_sandbox_code",
        "list_background_tasks",
        *(f"{v}_background_task" for v in _TASKS),
    ),
    "Read": ("statPath",),
    "Edit": ("apply_patch", "multi_edit", "rename"),
    "MultiEdit": ("editLocalFile",),
    "NotebookEdit": ("editLocalFile",),
    "Write": ("createDirectory",),
}


def claudes_name(tool: str) -> str:
    return next((name for name, own in TOOLS.items() if tool in own), tool)


def in_subagent_file(name: str) -> tuple[str, ...]:
    """Return the tools, or patterns of them, that a name in a subagent's `tools` stands for."""
    name = name.partition("(")[0].strip()
    if name.startswith("mcp__"):
        pattern = mcp_name(name)
        return (pattern,) if pattern.count("__") > 1 else (f"{pattern}__*",)
    known = next((one for one in TOOLS if one.lower() == name.lower()), None)
    return (*TOOLS[known], *_RELATED.get(known, ())) if known else (name,)


def mcp_name(name: str) -> str:
    """Spell `mcp__SERVER` or `mcp__SERVER__TOOL` with the server's name as Perch shortens it."""
    server, separator, tool = name.removeprefix("mcp__").partition("__")
    short = re.sub(r"[^A-Za-z0-9*-]+", "_", server)[:32].strip("_")
    return f"mcp__{short}{separator}{tool}"
