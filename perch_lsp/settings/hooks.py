"""A hook: a command of the user's or the team's that runs at some point of a chat."""

import enum
from pathlib import Path

from attrs import frozen


class HookEvent(enum.StrEnum):
    SESSION_START = "SessionStart"
    SESSION_END = "SessionEnd"
    PROMPT = "UserPromptSubmit"
    BEFORE_TOOL = "PreToolUse"
    PERMISSION = "PermissionRequest"
    AFTER_TOOL = "PostToolUse"
    TOOL_FAILED = "PostToolUseFailure"
    NOTIFICATION = "Notification"
    STOP = "Stop"
    SUBAGENT_START = "SubagentStart"
    SUBAGENT_STOP = "SubagentStop"
    BEFORE_COMPACTION = "PreCompact"


@frozen(kw_only=True)
class HookSource:
    name: str  # as it is shown
    is_folders: bool = False  # it came with the project, so it runs only once it is approved
    plugin: Path | None = None
    is_codex: bool = False


@frozen(kw_only=True)
class UserHook:
    event: HookEvent
    command: str
    source: HookSource
    timeout_s: float
    args: tuple[str, ...] | None = None  # with these, `command` is a program, and there is no shell
    matcher: str = ""
    conditions: tuple[str, ...] | None = None  # permission rules, of which the call must match one
    is_async: bool = False
    scripts: tuple[Path, ...] = ()  # the project's files that its command names
    settings_files: tuple[Path, ...] = ()  # all that could define it or turn it off

    @property
    def files(self) -> tuple[Path, ...]:
        return self.scripts + self.settings_files

    @property
    def needs_approval(self) -> bool:
        """Whether the project decides what it does. The user's own may run a project's script."""
        return self.source.is_folders or any(script.exists() for script in self.scripts)
