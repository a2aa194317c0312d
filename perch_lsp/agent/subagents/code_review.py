"""Runs /review: a read-only subagent whose findings are shown at their lines."""

import contextlib
from pathlib import Path

from attrs import define, field

from perch_lsp.agent import tokens
from perch_lsp.agent.context.git_changes import GitChanges
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.subagents.role import ReadOnlyRole
from perch_lsp.agent.subagents.subagent import Subagent, SubagentPool
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.review.annotations.anchors import Anchored
from perch_lsp.review.annotations.findings import Reported
from perch_lsp.review.mark import new_id
from perch_lsp.tools.base import Result, Tool
from perch_lsp.tools.files.reading import ReadLocalFile
from perch_lsp.tools.findings import ReportFinding
from perch_lsp.types.changes import Hunk, Intent
from perch_lsp.types.items import FindingItem, StopReason, SubagentItem
from perch_lsp.workspace import replace
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import clipped, count, listed, printable, split_lines

_DIFF_CHARACTERS = 200_000
_MAX_FINDINGS, _MESSAGE_CHARACTERS = 100, 2000
_MAX_ATTACHED = 200


@define
class CodeReview(Hook):
    _pool: SubagentPool
    _workspace: Workspace
    _roots: Roots
    _changes: GitChanges
    _seen: dict[Path, str] = field(init=False, factory=dict)  # the texts that the model last saw
    _found: list[FindingItem] = field(init=False, factory=list)
    _earlier: list[str] = field(init=False, factory=list)  # the ids of the last review's findings

    async def run(self, window: int | None) -> None:
        """Review the changes. `window` is that of the reviewing model, in tokens."""
        changes, reporter = self._changes, self._pool.chat_reporter
        anchors = self._workspace.findings.anchors
        await anchors.refresh()
        self._earlier = [one.id for one in anchors.all]
        self._seen = {file.path: file.text for file in changes.files if file.text is not None}
        room = min(_DIFF_CHARACTERS, (window or _DIFF_CHARACTERS) * tokens.BYTES_PER_TOKEN // 3)
        diff, too_long = changes.as_text(room, numbered=True)
        if changes.left_out:
            reporter.notice(f"Not reviewed: {listed(changes.left_out)}.", "warning")
        if too_long:
            text = f"The reviewer has no room for the diffs of {listed(too_long, 5)}"
            reporter.notice(f"{text}, and may not read them.", "warning")
        what = f"Review {changes.title}, in {count(len(changes.files), 'file')}"
        role = ReadOnlyRole("code_review", extra_tools=[ReportFinding])
        role.hears_user = False
        reviewer = Subagent(self._pool, SubagentItem(name="Reviewer", task=what), role, self)
        try:
            paths = [file.path for file in changes.files[:_MAX_ATTACHED]]
            await reviewer.work(f"{what}:\n{diff}", about=paths)
        finally:
            self._tell_the_chat()
        if reviewer.stop_reason is not StopReason.DONE:
            raise PerchError(f"The review is incomplete. {reviewer.card.text}")
        await self._clear_earlier()
        advice = " To drop one, send /dismiss NUMBER REASON." if self._found else ""
        reporter.notice(f"{count(len(self._found), 'finding')} in {changes.title}.{advice}")

    async def before_tool(self, tool: Tool, intent: Intent) -> None:
        path = intent.path
        if path and (isinstance(tool, ReadLocalFile) or path not in self._seen):
            with contextlib.suppress(PerchError, OSError):
                if document := await self._workspace.files.read(path):
                    self._seen[path] = document.text

    async def after_tool(self, tool: Tool, result: Result) -> None:
        if isinstance(tool, ReportFinding):
            await self._record(tool)

    async def _record(self, report: ReportFinding) -> None:
        path, reporter = self._roots.resolve(report.path), self._pool.chat_reporter
        base, line = self._seen.get(path), report.line - 1
        if base is None:
            raise PerchError(f"Not recorded: there is no text file {report.path}. Name another.")
        if line >= max(size := len(split_lines(base)), 1):
            raise PerchError(f"Not recorded: {report.path} has {count(size, 'line')}.")
        if len(self._found) >= _MAX_FINDINGS:
            raise PerchError(f"Not recorded: {_MAX_FINDINGS} findings are the limit. Finish now.")
        fix, message = _fix(report, base), clipped(report.message.strip(), _MESSAGE_CHARACTERS)
        number, chat_id = len(self._found) + 1, self._pool.chat_conversation.id
        now = await self._workspace.files.read(path)
        where = Lines(line, line + 1).after(hunks.between(base, now.text) if now else [])
        item = FindingItem(
            finding_id=new_id(),
            number=number,
            uri=self._workspace.documents.uri(path),
            path=self._roots.show(path),
            line=where.start + 1,
            severity=report.severity,
            text=printable(message),
            diff=hunks.unified(base, fix) or None,
        )
        turn_id = reporter.transcript.turn_id
        body = Reported(chat_id, turn_id, number, line, item.text, report.severity, fix)
        await self._clear_earlier()
        await self._workspace.findings.anchors.save(Anchored(item.finding_id, path, base, body))
        self._found.append(reporter.show(item))  # only now, or its card would count as closed

    async def _clear_earlier(self) -> None:
        earlier, self._earlier = self._earlier, []
        if earlier:
            await self._workspace.findings.anchors.remove(earlier)

    def _tell_the_chat(self) -> None:
        """Give the chat's own model the findings, so that the user can ask for some to be fixed."""
        rows = [f"{one.number}. {one.path}:{one.line}: {one.text}" for one in self._found]
        if rows:
            lead = f"The user ran /review on {self._changes.title}. The reviewer found:"
            self._pool.chat_conversation.remind("\n".join([lead, *rows]))


def _fix(report: ReportFinding, text: str) -> list[Hunk]:
    if not report.old_text or report.new_text is None:
        return []
    lines = range(report.line - 1, report.line)
    old, new = replace.made_unique(text, report.old_text, report.new_text, lines)
    try:
        after = replace.replace(text, old, new, everywhere=False, name=report.path)
    except PerchError as error:
        raise PerchError(f"Not recorded; report it again, with or without a fix. {error}") from None
    return hunks.between(text, after)
