"""The handlers of the requests about chats."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from perch_lsp import wire
from perch_lsp.app.completion import Completions
from perch_lsp.app.session import Session
from perch_lsp.errors import UsageError
from perch_lsp.server import protocol
from perch_lsp.server.attachments import attachments
from perch_lsp.types.modes import Choices
from perch_lsp.types.views import ModelMenu

_PAGE = 200


def positive(name: str, value: int | None, default: int) -> int:
    if value is not None and not 0 < value < 2**31:
        raise UsageError(f"{name} must be a positive number")
    return value or default


class ChatMethods:
    def __init__(self, session: Session, uri: Callable[[Path], str]) -> None:
        self._session, self._uri = session, uri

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
            protocol.QUEUE: self._queue,
            protocol.BUTTON: self._button,
            protocol.READ: self._read,
            protocol.COMMANDS: self._commands,
            protocol.MODELS: self._models,
        }

    def answer(self, params: wire.Json) -> None:
        """Answer a prompt. The other keys depend on its kind, and are checked when it ends."""
        self._session.answer(wire.load(params, protocol.PromptRef).prompt_id, params)

    async def _new(self, params: protocol.NewParams) -> protocol.NewResult:
        choices = wire.load(wire.dump(params), Choices)
        chat = await self._session.new_chat(choices, worktree=bool(params.worktree))
        return protocol.NewResult(
            chat.id, chat.settings, chat.worktree.as_uri() if chat.worktree else None
        )

    async def _send(self, params: protocol.SendParams) -> protocol.SendResult:
        attached = attachments(params.context)
        return protocol.SendResult(
            await self._session.send(
                params.chat_id, params.text, attached, shell=True, queue=bool(params.queue)
            )
        )

    async def _queue(self, params: protocol.QueueParams) -> None:
        send = bool(params.send)
        await self._session.change_queued(params.chat_id, params.id, params.text, send=send)

    async def _button(self, params: protocol.ButtonParams) -> protocol.SendResult:
        return protocol.SendResult(await self._session.press(params.chat_id, params.text))

    async def _read(self, params: protocol.ChatRef) -> None:
        await self._session.mark_read(params.chat_id)

    async def _cancel(self, params: protocol.ChatRef) -> None:
        await self._session.load(params.chat_id, 1)  # an unknown id is an error
        await self._session.cancel(params.chat_id)

    async def _configure(self, params: protocol.ConfigureParams) -> protocol.ConfigureResult:
        choices = wire.load(wire.dump(params), Choices)
        return protocol.ConfigureResult(await self._session.configure(params.chat_id, choices))

    async def _load(self, params: protocol.LoadParams) -> protocol.LoadResult:
        limit = positive("limit", params.limit, _PAGE)
        before = positive("before", params.before, 0) or None
        await self._session.ask_again(params.chat_id)
        page = await self._session.load(params.chat_id, limit, before)
        items, prompts = wire.dump(page.items), wire.dump(page.prompts)
        return protocol.LoadResult(
            items, page.seq, prompts, page.settings, page.title, page.before, page.summary
        )

    async def _list(self, params: protocol.ListParams) -> protocol.ListResult:
        limit = positive("limit", params.limit, _PAGE)
        return protocol.ListResult(await self._session.recent(limit))

    async def _rewind(self, params: protocol.RewindParams) -> protocol.RewindResult:
        done = await self._session.rewind(params.chat_id, params.turn_id, params.scope)
        groups = (done.reverted, done.conflicts, done.kept)
        return protocol.RewindResult(*(sorted(set(map(self._uri, paths))) for paths in groups))

    async def _complete(self, params: protocol.CompleteParams) -> Completions:
        return await self._session.completer.complete(params.text)

    async def _close(self, params: protocol.ChatRef) -> None:
        await self._session.close(params.chat_id)

    async def _commands(self, _: protocol.Nothing) -> protocol.CommandsResult:
        return protocol.CommandsResult(await self._session.commands())

    async def _models(self, params: protocol.ChatRef) -> ModelMenu:
        return await self._session.model_menu(params.chat_id)
