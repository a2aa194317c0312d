"""Counts what a turn has changed, run and spent."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from attrs import Factory, define, field

from perch_lsp.agent.hooks import StopLoop
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.changed_files import ChangedFiles
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.items import ChangedFile, Check, StopReason, TurnItem, UsageItem
from perch_lsp.types.messages import NOTHING_USED, Usage
from perch_lsp.workspace.languages import is_code
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import dollars


@define
class Spending:
    """The tokens and money that a chat or a turn has used."""

    by_model: dict[str, Usage] = Factory(dict)

    @property
    def total(self) -> Usage:
        return sum(self.by_model.values(), NOTHING_USED)

    def add(self, model: str, usage: Usage) -> None:
        self.by_model[model] = self.by_model.get(model, NOTHING_USED) + usage


@define
class TurnStats:
    """The totals of one turn, those of its subagents included."""

    turn: TurnItem
    _reporter: Reporter
    _options: ChatOptions
    _chat_spending: Spending
    _roots: Callable[[], Roots]
    _uri: Callable[[Path], str]
    checks: list[Check] = field(init=False, factory=list)  # the commands that it ran
    # Files from before the turn that it has deleted since the user last agreed to deletions.
    deleted: int = field(init=False, default=0)
    _unanswered: int = field(init=False, default=0)
    _has_changed_code: bool = field(init=False, default=False)
    _has_checked: bool = field(init=False, default=False)
    _spending: Spending = field(init=False, factory=Spending)
    _changed: ChangedFiles = field(init=False, factory=ChangedFiles)
    _usage: UsageItem | None = field(init=False, default=None)

    @property
    def files(self) -> list[ChangedFile]:
        return self._changed.listing()

    @property
    def has_unchecked_code(self) -> bool:
        """Whether it has changed code, and has tried no check since it began to."""
        return self._has_changed_code and not self._has_checked

    def tried_a_check(self) -> None:
        """Note a call that may check the work, whether or not it was allowed to."""
        self._has_checked = self._has_changed_code

    def add_unanswered(self) -> int:
        """Count a prompt that nobody could answer, and return the total."""
        self._unanswered += 1
        return self._unanswered

    def diff(self) -> str:
        """Return the lines that the turn has changed, as far as a model may see them."""
        roots, diffs = self._roots(), self._changed.diffs()
        shown = (path for path in roots.visible(sorted(diffs)) if not is_secret(path))
        return "\n".join(f"=== {roots.show(path)}\n{diffs[path]}" for path in shown)

    def is_new(self, path: Path) -> bool:
        """Whether this turn made the file."""
        return self._changed.is_new(path)

    def add_changes(
        self, *changes: Change, by_command: bool = False, counts_deletes: bool = True
    ) -> None:
        show = self._roots().show
        for change in changes:
            if change.kind is ChangeKind.DELETE and counts_deletes:
                self.deleted += sum(not self.is_new(member) for member in change.members)
            path = change.destination or change.path
            self._has_changed_code |= is_code(path.name)
            self._changed.add(change, self._uri(path), show(path), by_command=by_command)
        if changes and self.turn.status == "ended":
            self._reporter.transcript.update(self.turn, files=self.files)

    def add_check(self, command: str, exit_code: int | None) -> None:
        self.checks.append(Check(command, exit_code))

    def expect_deletes(self, number: int) -> None:
        """Count a background command's deletions now, since its checkpoints tell too late."""
        self.deleted += number

    def approve_deletes(self, number: int) -> None:
        """Start counting deletions from zero, once that many approved ones have been made."""
        self.deleted = -number

    def spend(
        self, reporter: Reporter, model: str, usage: Usage, *, is_estimate: bool = False
    ) -> None:
        """Count a model call of the reporter's conversation, be it for a review or a summary."""
        self._spending.add(model, usage)
        self._chat_spending.add(model, usage)
        turn = self._spending.total
        item = self._show_usage(
            model,
            input_tokens=turn.input_tokens,
            cached_tokens=turn.cached_tokens,
            output_tokens=turn.output_tokens,
            cost_usd=turn.cost_usd,
            chat_cost_usd=self._chat_spending.total.cost_usd,
        )
        if is_estimate:
            self._reporter.transcript.update(item, estimated=True)
        if usage.cost_usd is not None:
            reporter.add_cost(usage.cost_usd)

    def show_context(self, model: str, tokens: int, limit: int | None) -> None:
        """Show how full that model's context window is."""
        usage = self._show_usage(model, context_tokens=tokens, context_limit=limit)
        self._reporter.transcript.update(usage, model=model)

    def _show_usage(self, model: str, **values: Any) -> UsageItem:
        if self._usage:
            self._reporter.transcript.update(self._usage, **values)
        else:
            self._usage = self._reporter.show(UsageItem(model=model, **values))
        return self._usage

    def check_cap(self) -> None:
        """Stop the loop if a spending cap has been reached."""
        if message := self.over_cap():
            raise StopLoop(StopReason.LIMIT, message)

    def over_cap(self) -> str | None:
        """Return a message for the user if a spending cap has been reached."""
        config = self._options.config
        for scope, cap, spent in (
            ("turn", config.max_turn_cost_usd, self._spending.by_model),
            ("chat", config.max_chat_cost_usd, self._chat_spending.by_model),
        ):
            if cap is None:
                continue
            for model in (model for model, used in spent.items() if used.cost_usd is None):
                self._reporter.warn_once(
                    f"{model} has no known price, so no spending cap counts it."
                )
            if (cost := sum(used.cost_usd or 0 for used in spent.values())) >= cap:
                remedy = "Send" if scope == "turn" else "Raise it, then send"
                return (
                    f"Stopped: this {scope} has cost {dollars(cost)}, and max_{scope}_cost_usd "
                    f"is {dollars(cap)}. {remedy} /continue to go on."
                )
        return None
