"""The handlers of the `perch/` requests."""

from collections.abc import Callable
from typing import Any

from perch_lsp import wire
from perch_lsp.agent.attachments import Attachment, Kind
from perch_lsp.app import model_commands
from perch_lsp.app.app import App
from perch_lsp.app.completion import Completions
from perch_lsp.errors import UsageError
from perch_lsp.server import protocol
from perch_lsp.server.documents import real_path
from perch_lsp.types.modes import Choices
from perch_lsp.types.views import ModelMenu
from perch_lsp.workspace.text import printable

_PAGE = 200
_MOST_ATTACHMENTS = 100


def attachments(context: list[wire.Json] | None) -> list[Attachment]:
    known = [
        one
        for one in context or []
        if one.get("kind") in ("file", "attachment", "selection", "diagnostic")
    ]
    if len(known) > _MOST_ATTACHMENTS:
        raise UsageError(f"context may have at most {_MOST_ATTACHMENTS} entries")
    return [_attachment(wire.load(entry, protocol.ContextEntry)) for entry in known]


def _attachment(entry: protocol.ContextEntry) -> Attachment:
    path = real_path(entry.uri or "")
    if path is None:
        raise UsageError(f"a {entry.kind} in context needs the uri of a file")
    if entry.kind == "file":
        return Attachment(Kind.OPEN, path)
    if entry.kind == "attachment":
        return Attachment(Kind.ATTACHED, path)
    if entry.range is None or not 0 <= entry.range.start.line <= entry.range.end.line:
        raise UsageError(f"a {entry.kind} in context needs a range that doesn't run backwards")
    start, end = entry.range.start, entry.range.end
    # A range that stops at the start of a line doesn't include that line.
    lines = (start.line + 1, max(start.line + 1, end.line + bool(end.character)))
    if entry.kind == "selection":
        return Attachment(Kind.SELECTION, path, lines)
    source = f" ({entry.source})" if entry.source else ""
    return Attachment(Kind.DIAGNOSTIC, path, lines, printable(f"{entry.message or ''}{source}"))


def positive(name: str, value: int | None, usual: int) -> int:
    if value is not None and not 0 < value < 2**31:
        raise UsageError(f"{name} must be a positive number")
    return value or usual


class ChatMethods:
    def __init__(self, app: App) -> None:
        self._app = app

    def handlers(self) -> dict[protocol.Method, Callable[[Any], Any]]:
        return {
            protocol.NEW: self._new,
            protocol.SEND: self._send,
            protocol.CANCEL: self._cancel,
            protocol.CONFIGURE: self._configure,
            protocol.LOAD: self._load,
            protocol.LIST: self._list,
            protocol.REWIND: self._rewind,
            protocol.COMPLETE: self._complete,
            protocol.CLOSE: self._close,
            protocol.COMMANDS: self._commands,
            protocol.MODELS: self._models,
        }

    def answer(self, params: wire.Json) -> None:
        """Its other keys depend on the kind of prompt, which checks them."""
        self._app.services.prompts.answer(wire.load(params, protocol.PromptRef).prompt_id, params)

    async def _new(self, choices: Choices) -> protocol.NewResult:
        chat = await self._app.new_chat(choices)
        return protocol.NewResult(chat.id, chat.settings)

    async def _send(self, params: protocol.SendParams) -> protocol.SendResult:
        attached = attachments(params.context)
        turn = await self._app.send(await self._app.chat(params.chat_id), params.text, attached)
        return protocol.SendResult(turn.item.id)

    async def _cancel(self, params: protocol.ChatRef) -> None:
        await self._app.chat(params.chat_id)
        await self._app.cancel(params.chat_id)

    async def _configure(self, params: protocol.ConfigureParams) -> protocol.ConfigureResult:
        chat = await self._app.chat(params.chat_id)
        await self._app.configure(chat, wire.load(wire.dump(params), Choices))
        return protocol.ConfigureResult(chat.settings)

    async def _load(self, params: protocol.LoadParams) -> protocol.LoadResult:
        limit = positive("limit", params.limit, _PAGE)
        before = positive("before", params.before, 0) or None
        chat = await self._app.chat(params.chat_id)
        items, before = chat.transcript.page(before, limit)
        prompts = [wire.dump(prompt) for prompt in self._app.services.prompts.waiting(chat.id)]
        seq = chat.transcript.seq
        return protocol.LoadResult(
            wire.dump(items), seq, prompts, chat.settings, chat.title, before
        )

    async def _list(self, params: protocol.ListParams) -> protocol.ListResult:
        heads = await self._app.recent(positive("limit", params.limit, _PAGE))
        return protocol.ListResult(
            [protocol.ChatSummary(h.id, h.title, h.when, self._app.is_running(h.id)) for h in heads]
        )

    async def _rewind(self, params: protocol.RewindParams) -> protocol.RewindResult:
        chat = await self._app.chat(params.chat_id)
        done = await self._app.rewind(chat, params.turn_id, params.scope)
        groups = (done.outcome.reverted, done.outcome.conflicts, done.kept)
        return protocol.RewindResult(*(sorted(set(map(chat.services.host.uri, g))) for g in groups))

    async def _complete(self, params: protocol.CompleteParams) -> Completions:
        return await self._app.completer.complete(params.text)

    async def _close(self, params: protocol.ChatRef) -> None:
        await self._app.close(params.chat_id)

    async def _commands(self, _: protocol.Nothing) -> protocol.CommandsResult:
        commands = (await self._app.commands.table()).values()
        return protocol.CommandsResult(
            [protocol.CommandSummary(c.name, c.arguments, c.description) for c in commands]
        )

    async def _models(self, params: protocol.ChatRef) -> ModelMenu:
        return await model_commands.menu(await self._app.chat(params.chat_id))
