"""The prompts that Perch shows the user, and their answers. docs/protocol.md describes them."""

import enum
from typing import Literal

from attrs import frozen

from perch_lsp.types.changes import ChangeKind, ToolKind
from perch_lsp.types.modes import Permissions, Risk


@frozen
class Position:
    line: int
    character: int = 0


@frozen
class Range:
    start: Position
    end: Position


@frozen
class HunkPreview:
    hunk_id: str
    range: Range
    old_text: str
    new_text: str
    old_parts: list[str]
    new_parts: list[str]


@frozen(kw_only=True)
class FilePreview:
    uri: str
    path: str
    change: ChangeKind
    destination: str | None = None
    diff: str
    hunks: list[HunkPreview]
    file_id: str | None = None  # only if it has no hunks


@frozen(kw_only=True)
class PermissionPrompt:
    prompt_id: str
    chat_id: str
    kind: Literal["permission"] = "permission"
    tool: str
    tool_kind: ToolKind | None = None
    title: str
    risk: Risk
    reason: str
    command: str | None = None
    files: list[FilePreview] | None = None
    saves: list[str] | None = None
    always: str | None = None
    helper: str | None = None

    def has_shown(self, diff: str) -> bool:
        """Whether the prompt showed each line that this diff adds or removes."""
        shown = {line for file in self.files or [] for line in file.diff.split("\n")}
        return shown.issuperset(line for line in diff.split("\n") if line[:1] in ("+", "-"))


class Consent(enum.StrEnum):
    """The user's decision on a permission prompt."""

    ONCE = "allowOnce"
    ALWAYS = "allowAlways"
    REJECT = "reject"


@frozen
class PermissionAnswer:
    decision: Consent = Consent.REJECT
    hunk_ids: list[str] | None = None
    feedback: str | None = None
    skip_file_ids: list[str] | None = None


@frozen
class Plan:
    title: str
    steps: list[str]


@frozen(kw_only=True)
class PlanPrompt:
    prompt_id: str
    chat_id: str
    kind: Literal["plan"] = "plan"
    plan: Plan


class PlanDecision(enum.StrEnum):
    APPROVE = "approve"
    REVISE = "revise"
    REJECT = "reject"


@frozen
class PlanAnswer:
    decision: PlanDecision = PlanDecision.REJECT
    plan: Plan | None = None
    permissions: Permissions | None = None
    auto_edits: bool | None = None
    feedback: str | None = None


@frozen(kw_only=True)
class QuestionPrompt:
    prompt_id: str
    chat_id: str
    kind: Literal["question"] = "question"
    question: str
    options: list[str]
    helper: str | None = None


@frozen
class QuestionAnswer:
    answer: str | None = None


Prompt = PermissionPrompt | PlanPrompt | QuestionPrompt

AUTO_EDITS = "Apply edits from here on, still ask for commands"
