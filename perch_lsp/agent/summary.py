"""What a turn has changed, run and spent so far."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.items import ChangedFile, Check, TurnItem, UsageItem
from perch_lsp.types.messages import NOTHING_USED, Usage
from perch_lsp.workspace.text import dollars

_NEW = (ChangeKind.CREATE, ChangeKind.COPY, ChangeKind.MKDIR)
_LISTED = 500


class OverCap(PerchError):
    pass


class Summary:
    def __init__(self, chat: Chat, turn: TurnItem) -> None:
        self._chat, self.turn = chat, turn
        self._changed: dict[Path, ChangedFile] = {}
        self._usage: UsageItem | None = None
        self.spent: dict[str, Usage] = {}  # by model
        self.checks: list[Check] = []
        self.deleted = 0  # files that were there before the turn, since the user last agreed

    @property
    def files(self) -> list[ChangedFile]:
        return sorted(self._changed.values(), key=lambda file: file.path)[:_LISTED]

    def is_new(self, path: Path) -> bool:
        return path in self._changed and self._changed[path].change in _NEW

    def add(self, *changes: Change) -> None:
        show = self._chat.roots().show
        for change in changes:
            path, kind = change.destination or change.path, change.kind
            added = sum(len(hunk.new) for hunk in change.hunks)
            removed = sum(len(hunk.old) for hunk in change.hunks)
            was_new = self.is_new(change.path)
            if kind is ChangeKind.DELETE:
                self.deleted += sum(not self.is_new(member) for member in change.members)
            earlier = None if kind is ChangeKind.COPY else self._changed.pop(change.path, None)
            if earlier and kind is not ChangeKind.DELETE:
                added, removed = added + earlier.added, removed + earlier.removed
                if earlier.change is ChangeKind.DELETE:
                    kind = ChangeKind.EDIT
                elif was_new or kind is ChangeKind.EDIT:
                    kind = earlier.change
            if not (was_new and kind is ChangeKind.DELETE):  # a scratch file is no change
                uri = self._chat.services.host.uri(path)
                self._changed[path] = ChangedFile(uri, show(path), kind, added, removed)
        if self.turn.status == "ended":
            self._chat.transcript.update(self.turn, files=self.files)

    def spend(self, thread: Thread, model: str, usage: Usage) -> None:
        """Every call to a model counts: a helper's, the reviewer's and a summary's too."""
        chat = self._chat
        for account in (self.spent, chat.state.spent):
            account[model] = account.get(model, NOTHING_USED) + usage
        turn = total(self.spent)
        self._show(
            model,
            input_tokens=turn.input_tokens,
            cached_tokens=turn.cached_tokens,
            output_tokens=turn.output_tokens,
            cost_usd=turn.cost_usd,
            chat_cost_usd=total(chat.state.spent).cost_usd,
        )
        if thread.helper and usage.cost_usd is not None:
            cost = (thread.helper.cost_usd or 0) + usage.cost_usd
            chat.transcript.update(thread.helper, cost_usd=cost)

    def show_context(self, model: str, tokens: int, limit: int | None) -> None:
        self._show(model, context_tokens=tokens, context_limit=limit)
        assert self._usage
        self._chat.transcript.update(self._usage, model=model)

    def _show(self, model: str, **values: Any) -> None:
        if self._usage:
            self._chat.transcript.update(self._usage, **values)
        else:
            self._usage = self._chat.transcript.add(UsageItem(model=model, **values))

    def check_cap(self) -> None:
        if why := self.over_cap():
            raise OverCap(why)

    def over_cap(self) -> str | None:
        """Why no more may be spent."""
        config = self._chat.config
        for scope, cap, account in (
            ("turn", config.max_turn_cost_usd, self.spent),
            ("chat", config.max_chat_cost_usd, self._chat.state.spent),
        ):
            if cap is None:
                continue
            for model in (model for model, used in account.items() if used.cost_usd is None):
                self._chat.warn_once(f"{model} has no known price, so no spending cap counts it.")
            if (cost := sum(used.cost_usd or 0 for used in account.values())) >= cap:
                remedy = "Send" if scope == "turn" else "Raise it, then send"
                return (
                    f"Stopped: this {scope} has cost {dollars(cost)}, and max_{scope}_cost_usd "
                    f"is {dollars(cap)}. {remedy} /continue to go on."
                )
        return None


def total(account: Mapping[str, Usage]) -> Usage:
    return sum(account.values(), NOTHING_USED)
