"""Checks that a turn's edits parse, and that the model has tried them before it stops."""

from collections.abc import Callable
from pathlib import Path

from anyio import to_thread
from attrs import define, field

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Step
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.languages import new_syntax_fault
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import printable

_UNCHECKED = (
    "You have changed code and run nothing to check it. Run the test, build or script that covers "
    "the change, if there is one. Then give your whole answer again, with what you checked."
)


@define
class SyntaxCheck(Hook):
    """Reports the files that a reply's edits have broken, where no editor gives diagnostics."""

    _conversation: Conversation
    _files: Files
    _roots: Callable[[], Roots]
    _before: dict[Path, str] = field(init=False, factory=dict)

    async def before_change(self, change: Change) -> None:
        is_text = change.kind in (ChangeKind.EDIT, ChangeKind.CREATE)
        if is_text and not self._files.documents.intelligence and not is_secret(change.path):
            self._before.setdefault(change.path, change.text_before)

    async def after_step(self, step: Step) -> None:
        edited, self._before = self._before, {}
        for path, before in edited.items():
            try:
                after = await self._files.read(path)
            except (PerchError, OSError):
                continue
            if after and (
                fault := await to_thread.run_sync(new_syntax_fault, path.name, before, after.text)
            ):
                place = f"{self._roots().show(path)}:{fault.line}"
                self._conversation.remind(
                    f"Your edit left a syntax error at {place}: {printable(fault.message)}."
                )


@define
class UncheckedCode(Hook):
    """Sends the model back, once, if it would stop after changing code and running none."""

    _conversation: Conversation
    _reporter: Reporter
    _options: ChatOptions
    _stats: TurnStats
    _has_reminded: bool = field(init=False, default=False)

    async def before_stop(self) -> bool:
        if self._has_reminded or self._options.is_read_only or not self._stats.has_unchecked_code:
            return False
        self._has_reminded = True
        self._conversation.remind(_UNCHECKED)
        self._reporter.notice("Nothing has checked the change, so Perch asks the model to.")
        return True
