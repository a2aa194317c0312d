"""One ACP session: a chat, and the prompts that run its turns."""

import functools
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import anyio
from acp import schema
from anyio import to_thread

from perch_lsp.acp import config
from perch_lsp.acp.content import Block, read_prompt, split_context
from perch_lsp.acp.display import Display
from perch_lsp.acp.documents import ClientDocuments
from perch_lsp.acp.link import Link, SessionUpdate
from perch_lsp.acp.prompts import ClientFrontend, Kind, answer_to
from perch_lsp.app.app import App
from perch_lsp.errors import PerchError
from perch_lsp.types.frontend import Event
from perch_lsp.types.items import NoticeItem, StopReason, TurnItem
from perch_lsp.types.modes import Choices
from perch_lsp.types.updates import ItemAdded, ItemChanged, Update
from perch_lsp.wire import Json

Stop = Literal["end_turn", "max_turn_requests", "cancelled"]


class AcpChat:
    def __init__(self, app: App, link: Link, folder: Path, flags: Json) -> None:
        self._app, self.link = app, link
        self._display, self._documents = Display(link), ClientDocuments(link, folder)
        self._stop_turn = functools.partial(app.task_group.start_soon, self.cancel)
        self._frontend = ClientFrontend(link, self._display, self._wake, self._stop_turn)
        self.session = app.open_session([folder], self._frontend, self._documents, flags)
        self.session.never_wake()  # ACP has no turn without a prompt
        self.session.subscribe(self._on_event)
        self._pasted = tempfile.TemporaryDirectory(prefix="perch-acp-")
        self._context: list[str] = []  # the client's own, which goes with the next message
        self._changed = anyio.Event()  # a turn has ended, or waits for the next message
        self._sending = anyio.Lock()
        self._confirming = anyio.CancelScope()
        self._cancels = 0
        self._has_ended = self._is_closed = False
        app.task_group.start_soon(self._run)

    @property
    def id(self) -> str:
        return self.link.chat_id

    async def prompt(self, blocks: Sequence[Block]) -> Stop:
        """Start, steer or answer a turn. Return when it ends, or waits for the next message."""
        cancels = self._cancels
        try:
            async with self._sending:
                if not await self._send(blocks, cancels):
                    return "cancelled"
            if self._cancels != cancels:  # it came before there was a turn to stop
                await self.cancel()
            stop = await self._wait()
            return stop if self._cancels == cancels else "cancelled"
        except anyio.get_cancelled_exc_class():  # by `$/cancel_request`
            self._stop_turn()
            raise
        finally:
            self.link.send(self._title)
            self.announce_commands()
            await self.link.flush()

    async def cancel(self) -> None:
        self._cancels += 1
        self._confirming.cancel()
        await self.session.cancel(self.id)

    async def configure(self, choices: Choices) -> None:
        await self.session.configure(self.id, choices)
        self.link.send(self._settings)
        await self.link.flush()

    async def replay(self) -> None:
        self._display.replay((await self.session.load(self.id, sys.maxsize)).items)
        await self.link.flush()

    def announce_commands(self) -> None:
        self.link.send(self._commands)

    async def close(self) -> None:
        self._is_closed = True
        self._confirming.cancel()
        await self._app.close_session(self.session)
        self._wake()
        await self.link.flush()
        self.link.close()

    async def _run(self) -> None:
        with self._pasted:
            await self.link.run()

    async def _send(self, blocks: Sequence[Block], cancels: int) -> bool:
        """Send the message. Return False if it is a command that was cancelled before it ran."""
        session, frontend = self.session, self._frontend
        await self._documents.refresh()
        context, own = split_context(blocks)
        folder = Path(self._pasted.name).resolve()
        text, attachments = await to_thread.run_sync(read_prompt, own, folder)
        is_command = await session.is_command(self.id, text)
        if is_command and text.lstrip().lower().startswith("/rewind"):
            await self._documents.fetch_changed()
        if is_command and self._cancels != cancels:
            return False
        if is_command and text.lstrip().startswith("!"):
            chosen = await self._confirm(text) if len(own) == 1 else "reject_once"
            if chosen is None:
                return False
            is_command = chosen == "allow_once"
        self._context += context
        if not session.is_running(self.id):
            self._display.forget_turn()
            # Without a form, an optional question would end the prompt of a script that can't
            # reply. A command such as /commit does have to ask.
            frontend.attended = self.link.has_forms or is_command
        if is_command:
            await session.send(self.id, text, attachments, shell=True)
        elif frontend.question and (attachments or text.strip()):
            question, frontend.question = frontend.question, None
            session.answer(question.prompt_id, answer_to(question, text))
            if attachments:  # an answer is only words, so the whole message steers the turn too
                await session.send(self.id, text, attachments)
        else:
            await session.send(self.id, await self._with_context(text), attachments)
            self._context = []
        return True

    async def _with_context(self, text: str) -> str:
        """Put the client's context first, where it can be neither a command nor the title."""
        if not self._context:
            return text
        if text.strip() and not (await self.session.load(self.id, 1)).title:
            await self.session.history.rename(self.id, text)
        whole = "\n\n".join([*self._context, text])
        return f"Context:\n{whole}" if await self.session.is_command(self.id, whole) else whole

    async def _confirm(self, text: str) -> Kind | None:
        with anyio.CancelScope() as self._confirming:
            return await self._frontend.confirm_command(text.strip()[1:].strip())
        return None

    async def _wait(self) -> Stop:
        while self.session.is_running(self.id) and not self._has_ended:
            if self._frontend.question:
                return "end_turn"
            await self._changed.wait()
        if self._is_closed:
            return "cancelled"
        match (await self.session.wait(self.id)).stop_reason:
            case StopReason.CANCELLED:
                return "cancelled"
            case StopReason.LIMIT:
                return "max_turn_requests"
            case StopReason.ERROR:  # ACP has no such reason, and a script must see the failure
                raise PerchError(self._display.last_error() or "The turn failed.")
        return "end_turn"

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    def _on_event(self, event: Event) -> None:
        if not (isinstance(event, Update) and event.chat_id == self.id):
            return
        self._display.on_update(event)
        match event:
            case ItemAdded(item=NoticeItem(settings=settings)) if settings:
                self.link.send(self._settings)
            case ItemAdded(item=TurnItem()):
                self._has_ended = False
            case ItemChanged(item=TurnItem(status="ended")) if event.sets("status"):
                self._has_ended = True
                self._wake()

    async def _settings(self) -> list[SessionUpdate]:
        if self._is_closed:  # or asking would open the chat again
            return []
        modes, options = await config.describe(self.session, self.id)
        return [
            schema.CurrentModeUpdate(
                session_update="current_mode_update", current_mode_id=modes.current_mode_id
            ),
            schema.ConfigOptionUpdate(
                session_update="config_option_update", config_options=options
            ),
        ]

    async def _title(self) -> list[SessionUpdate]:
        if self._is_closed or not (title := (await self.session.load(self.id, 1)).title):
            return []
        return [schema.SessionInfoUpdate(session_update="session_info_update", title=title)]

    async def _commands(self) -> list[SessionUpdate]:
        if self._is_closed:
            return []
        commands = [
            schema.AvailableCommand(
                name=one.name, description=one.description, input=_hint(one.arguments)
            )
            for one in await self.session.commands(self.id)
        ]
        return [
            schema.AvailableCommandsUpdate(
                session_update="available_commands_update", available_commands=commands
            )
        ]


def _hint(arguments: str) -> schema.AvailableCommandInput | None:
    if not arguments:
        return None
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=arguments))
