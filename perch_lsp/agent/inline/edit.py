"""One inline edit: gives the model its file, reports its progress, and ends it when it lands."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import anyio
from anyio import to_thread
from attrs import define, evolve, field, frozen

from perch_lsp.agent.context.diagnostics import list_problems
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Step, StopLoop
from perch_lsp.agent.inline.excerpt import describe_file
from perch_lsp.agent.inline.preview import preview
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.models import Adjusted, CallDelta, Event, Retrying
from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.annotations import InlineState
from perch_lsp.types.changes import Change, ChangeKind, Intent
from perch_lsp.types.frontend import Problem
from perch_lsp.types.items import StopReason
from perch_lsp.types.messages import UserMessage
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.following import Lines, written_by
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import printable

_MAX_ATTEMPTS = 3
_MAX_PROBLEMS = 20
_PREVIEW_SECONDS = 0.04


@frozen
class Target:
    """The lines that the user wants changed."""

    path: Path
    text: str  # the file's, in which `lines` are counted
    lines: Lines
    selected: str  # empty at a cursor


@define
class InlineEdit(Hook):
    target: Target
    _conversation: Conversation
    _turn_id: str
    _workspace: Workspace
    _roots: Callable[[], Roots]
    _attempts: int = field(init=False, default=0)
    _arguments: dict[int, str] = field(init=False, factory=dict)  # of each streaming call
    _change: Change | None = field(init=False, default=None)
    _has_landed: bool = field(init=False, default=False)
    _words: str = field(init=False, default="")
    _has_ended: bool = field(init=False, default=False)
    _changed: anyio.Event = field(init=False, factory=anyio.Event)
    _problems: list[Problem] = field(init=False, factory=list)
    _fetched: anyio.Event = field(init=False, factory=anyio.Event)

    async def fetch_problems(self) -> None:
        """Ask the editor for the file's diagnostics, while the request is being prepared."""
        path, line = self.target.path, self.target.lines.start
        source = self._workspace.documents.intelligence
        try:
            found = (await source.problems([path], 0) if source else None) or []
            own = [problem for problem in found if problem.path == path]
            self._problems = sorted(own, key=lambda problem: abs(problem.line - line))
        finally:
            self._fetched.set()

    async def before_request(self) -> None:
        """Add the file and its diagnostics to the user's message."""
        inbox, target, roots = self._conversation.inbox, self.target, self._roots()
        if not inbox:
            return
        context = describe_file(
            roots.show(target.path),
            target.text,
            target.lines,
            target.selected,
            self._conversation.window,
            is_secret=await to_thread.run_sync(is_secret, target.path),
        )
        await self._fetched.wait()
        if problems := list_problems(self._problems, roots, _MAX_PROBLEMS):
            context += f"\nThe editor's problems in this file, the nearest first:\n{problems}"
        inbox[0] = evolve(inbox[0], context=context)
        self._drop_older_copies(f'<file path="{roots.show(target.path)}"')

    def _drop_older_copies(self, tag: str) -> None:
        history = self._conversation.history
        shorter = [
            evolve(one, context="") if isinstance(one, UserMessage) and tag in one.context else one
            for one in history
        ]
        if shorter != history:
            self._conversation.replace_history(shorter)

    def on_reply_event(self, event: Event) -> None:
        if isinstance(event, CallDelta):
            self._arguments[event.index] = self._arguments.get(event.index, "") + event.text
            self._changed.set()
        elif isinstance(event, Retrying | Adjusted):
            self._clear_preview()

    async def before_tool(self, tool: Tool, intent: Intent) -> None:
        if any(change.kind is not ChangeKind.EDIT for change in intent.changes):
            raise PerchError("An inline edit can only change the text of its file.")

    async def before_change(self, change: Change) -> None:
        self._change = change

    async def after_tool(self, tool: Tool, result: Result) -> None:
        self._has_landed |= self._change is not None and not result.failed

    async def after_step(self, step: Step) -> None:
        self._words, self._attempts = step.reply.text.strip(), self._attempts + 1
        if self._has_landed:
            raise StopLoop(StopReason.DONE)
        self._clear_preview()
        if step.results and self._attempts >= _MAX_ATTEMPTS:
            raise PerchError(f"The model's edit didn't fit. {step.results[0].text}")

    async def before_stop(self) -> bool:
        """Ask once more if the model wrote the new code as its answer, as small models do."""
        parts = self._words.split("```")
        is_only_code = len(parts) == 3 and parts[0] == parts[2] == ""
        if self._attempts > 1 or not is_only_code:
            return False
        self._conversation.remind(
            "That changed nothing. If the user asked for a change, make it with your tool. "
            "Otherwise, repeat your answer."
        )
        return True

    async def show_progress(self) -> None:
        """Report the preview whenever it has grown, until the edit ends."""
        while not self._has_ended:
            if self._change is None or not self._arguments:  # or it would show what has landed
                self._show_preview()
            await anyio.sleep(_PREVIEW_SECONDS)
            await self._changed.wait()
            self._changed = anyio.Event()

    def end(self, reason: StopReason, problem: str) -> None:
        """Report how it has ended."""
        self._has_ended = True
        self._changed.set()
        target, change, words = self.target, self._change, self._words or None
        if self._has_landed and change:
            self._report("done", change.after, written_by(change.hunks), text=words)
        elif reason is StopReason.DONE:
            self._report("answered", target.text, target.lines, text=words)
        elif problem:
            self._report("failed", target.text, target.lines, text=problem)
        else:
            self._report("cancelled", target.text, target.lines)

    def _clear_preview(self) -> None:
        self._arguments, self._change = {}, None
        self._changed.set()

    def _show_preview(self) -> None:
        target = self.target
        found = (preview(target.text, target.lines, one) for one in self._arguments.values())
        lines, new = [(target.lines, None), *filter(None, found)][-1]
        self._report("working", target.text, lines, new=new and printable(new))

    def _report(
        self,
        status: Literal["working", "done", "answered", "failed", "cancelled"],
        base: str,
        lines: Lines,
        *,
        new: str | None = None,
        text: str | None = None,
    ) -> None:
        """Emit a state. `lines` are counted in `base`, and are moved to the buffer's text."""
        if buffer := self._workspace.documents.buffers().get(self.target.path):
            lines = lines.after(hunks.between(base, buffer.text))
        state = InlineState(
            chat_id=self._conversation.id,
            turn_id=self._turn_id,
            uri=self._workspace.documents.uri(self.target.path),
            status=status,
            range=lines.range,
            preview=new,
            text=text,
        )
        self._workspace.emit(state)
