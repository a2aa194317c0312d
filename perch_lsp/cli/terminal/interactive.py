"""The front end of `chat` on a terminal. One input line takes both messages and answers."""

import contextlib
import re
from collections.abc import Awaitable, Callable

import anyio
from attrs import evolve, frozen

from perch_lsp.app.app import App
from perch_lsp.app.completion import Completion, Completions
from perch_lsp.cli.exit_status import DONE, INTERRUPTED
from perch_lsp.cli.terminal import answers, clipboard, queue
from perch_lsp.cli.terminal.keyboard import Interactive, Interrupted
from perch_lsp.cli.terminal.opening import (
    Options,
    describe_worktree,
    open_chat,
    open_session,
    wants_worktree,
)
from perch_lsp.cli.terminal.picker import pick_chat
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.cli.terminal.signals import on_signals
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models import Needs
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.chats import ChatInfo, ChatSummary
from perch_lsp.types.frontend import Event
from perch_lsp.types.items import MessageItem, UserItem
from perch_lsp.types.modes import Choices
from perch_lsp.types.updates import ItemAdded, Update

_RECAP_ITEMS, _PAGE_ITEMS = 40, 200
_CHAT_ID = re.compile("[0-9a-f]{12}")
_ALIASES = {"/clear": "/new", "/quit": "/exit"}  # as other agents call them
_KEYS = "Alt-Enter starts a new line, Ctrl-C stops a turn, Ctrl-D leaves."
_WHILE_WORKING = "Enter: Steer · Tab: Queue · Ctrl-C: Stop"


@frozen
class _OwnCommand:
    """A slash command that only the terminal has."""

    arguments: str
    description: str
    run: Callable[[str], Awaitable[None]]


class InteractiveChat:
    attended = True
    _chat: ChatInfo

    def __init__(self, app: App, options: Options) -> None:
        self._app, self._options, self._screen = app, options, Screen(live=True)
        self._session = open_session(app, options, self)
        self._keyboard = Interactive(self._complete, self._rows_above)
        self._queue = queue.Queue(self._session, self._screen, self._keyboard)
        self._waiting: Prompt | None = None
        self._parting = ""
        self._is_reading = False  # the input line is the chat's, and not a picker's or an edit's
        self._commands = {
            "/copy": _OwnCommand("", "Copy the last answer", self._copy),
            "/exit": _OwnCommand("", "Leave", self._exit),
            "/new": _OwnCommand("[--worktree]", "Start another chat", self._new),
            "/queue": _OwnCommand(
                queue.ARGUMENTS,
                "Queue a message for after this turn, or change one",
                lambda arguments: self._queue.run(self._chat.id, arguments),
            ),
            "/resume": _OwnCommand("[ID|WORDS]", "Find an earlier chat, and go on", self._resume),
        }

    async def run(self) -> int:
        session, options = self._session, self._options
        with anyio.CancelScope() as reading:
            async with on_signals(self._app, reading.cancel):
                if options.picks:
                    if not (chat_id := await pick_chat(session, self._screen, self._keyboard)):
                        return DONE
                    options = evolve(options, resume=chat_id)
                self._chat = await open_chat(session, options)
                session.report_status()
                session.subscribe(self._on_event)
                self._app.task_group.start_soon(session.start_background)
                await self._introduce(f"Perch in {options.folder}")
                self._screen.print_wrapped(f"/help lists commands. {_KEYS}", "dim")
                if not options.opening.strip():  # which would take the plan's place
                    self._app.task_group.start_soon(self._check_model)
                    await session.ask_again(self._chat.id)
                try:
                    await self._read_lines()
                finally:
                    with anyio.CancelScope(shield=True):
                        self._parting = await self._how_to_return()
        return INTERRUPTED if reading.cancel_called else DONE

    def print_parting(self) -> None:
        """Say how to come back. Call this last, after the end of a running turn is printed."""
        if self._parting:
            self._screen.print(self._parting, "dim")

    async def ask(self, prompt: Prompt) -> object:
        """Show the prompt. The input line answers it through `Session.answer`."""
        self._waiting = prompt
        self._screen.prompt(prompt)
        self._screen.print_choices(answers.keys_for(prompt))
        self._screen.ring()
        try:
            await anyio.sleep_forever()
        finally:
            self._waiting = None
        return None

    # The input line

    async def _read_lines(self) -> None:
        opening = self._options.opening.strip()
        if self._options.is_demo:
            self._keyboard.draft, opening = opening, ""
        while True:
            text, opening, queues = opening, "", False
            try:
                if text:
                    self._screen.print(f"> {text}", "bold")
                else:
                    text, queues = await self._read_line()
                await self._handle(text.strip(), queues=queues)
            except Interrupted:
                if not self._is_working:
                    self._screen.print("Ctrl-D or /exit leaves.", "dim")
                await self._session.cancel(self._chat.id)
            except EOFError:
                return
            except PerchError as error:
                self._screen.print_wrapped(str(error), "red")

    async def _read_line(self) -> tuple[str, bool]:
        self._is_reading = True
        try:
            return await self._keyboard.message(self._label, lambda: self._is_working)
        finally:
            self._is_reading = False

    async def _handle(self, line: str, *, queues: bool) -> None:
        session, chat_id = self._session, self._chat.id
        name, arguments, *_ = *line.split(maxsplit=1), "", ""
        if command := await self._own_command(name, arguments):
            await command.run(arguments)
        elif queues:
            await session.send(chat_id, line, shell=True, queue=True)
        elif (prompt := self._waiting) and not await session.is_command(chat_id, line):
            if answer := await answers.answer_or_edit(self._keyboard, prompt, line):
                session.answer(prompt.prompt_id, answer)
                self._waiting = None
        elif line:
            steers = self._is_working
            await session.send(chat_id, line, shell=True)
            if line == "/help":
                if not steers:
                    await session.wait(chat_id)
                self._print_help()

    async def _own_command(self, name: str, arguments: str) -> _OwnCommand | None:
        """Find the terminal's command, unless a skill has that name or the line is a sentence."""
        command = self._commands.get(_ALIASES.get(name, name))
        if command is None or (name in ("/new", "/exit") and not arguments):
            return command
        if _ALIASES.get(name, name) == "/new" and len(arguments.split()) > 1:
            return None
        is_taken = any(
            f"/{one.name}" == name for one in await self._session.commands(self._chat.id)
        )
        return None if is_taken or (arguments and not command.arguments) else command

    async def _complete(self, text: str) -> Completions:
        with contextlib.suppress(PerchError):
            if self._is_reading:
                found = await self._session.completer.complete(text)
                taken = {one.text.strip() for one in found.items}
                own = [
                    Completion(name, command.description)
                    for name, command in self._commands.items()
                    if text and name.startswith(text) and name not in taken
                ]
                return Completions(found.prefix, found.items + own)
        return Completions("", [])

    def _label(self) -> str:
        """Show the chat's state, and on a line that has been entered, what that line does."""
        if self._keyboard.was_queued:
            return "Queue > "
        if self._waiting:
            return "Waiting for you > "
        if (entered := self._keyboard.entered) is None:
            return "Working > " if self._is_working else "> "
        return "Steer > " if self._is_working and entered.strip()[:1] not in "/!" else "> "

    def _rows_above(self) -> list[str]:
        steers = self._is_reading and self._is_working and not self._waiting
        keys = [_WHILE_WORKING] if steers else []
        return [*self._screen.unfinished(), *self._queue.rows(), *keys]

    @property
    def _is_working(self) -> bool:
        return self._session.is_running(self._chat.id)

    # The terminal's own commands

    def _print_help(self) -> None:
        rows = [
            f"{name} {command.arguments}".strip() + f": {command.description}"
            for name, command in self._commands.items()
        ]
        rows += [f"@ mentions a file. {_KEYS}", f"While Perch is working: {_WHILE_WORKING}"]
        self._screen.print_wrapped("\n".join(rows))

    async def _exit(self, _: str) -> None:
        raise EOFError

    async def _new(self, arguments: str) -> None:
        apart = wants_worktree(arguments, self._options)
        await self._switch(await self._session.new_chat(self._options.choices, worktree=apart))
        await self._introduce("A new chat")

    async def _resume(self, words: str) -> None:
        session, chat_id = self._session, words if _CHAT_ID.fullmatch(words) else None
        if not (
            chat_id := chat_id or await pick_chat(session, self._screen, self._keyboard, words)
        ):
            return
        if chat_id == self._chat.id:
            self._screen.print("You are in that chat already.", "dim")
            return
        await self._switch(await session.resume(chat_id, Choices()))
        await self._introduce(f"Back in chat {chat_id}")
        await session.ask_again(chat_id)

    async def _copy(self, _: str) -> None:
        text = await self._last_answer()
        if await clipboard.copy_by_program(text):
            self._screen.print("Copied the last answer.", "dim")
        else:
            self._screen.send_control(clipboard.copy_sequence(text))
            self._screen.print_wrapped(
                "Sent the last answer to your terminal's clipboard. "
                "If nothing pastes, allow OSC 52 in the terminal.",
                "dim",
            )

    async def _last_answer(self) -> str:
        before = None
        while True:
            page = await self._session.load(self._chat.id, _PAGE_ITEMS, before)
            for item in reversed(page.items):
                if isinstance(item, MessageItem) and not item.parent_id and item.text.strip():
                    return item.text.strip("\n")
            if (before := page.before) is None:
                raise UsageError("This chat has no answer to copy yet.")

    # Coming to a chat, and leaving it

    async def _switch(self, chat: ChatInfo) -> None:
        parting = await self._how_to_return()
        earlier, self._chat = self._chat, chat
        await self._session.close(earlier.id)
        if parting:
            self._screen.print(parting, "dim")

    async def _introduce(self, where: str) -> None:
        chat = self._chat
        page = await self._session.load(chat.id, _RECAP_ITEMS)
        self._queue.messages = page.summary.queued or []
        if page.before is not None:
            self._screen.print(f"… For the earlier part: perch-lsp chats export {chat.id}", "dim")
        self._screen.recap(page.items)
        self._keyboard.add_history(await self._session.requests(chat.id))
        apart = ", in a worktree" if chat.worktree else ""
        self._screen.print_wrapped(f"{where}{apart}.", "dim")
        self._screen.print_facts(chat.settings.describe())
        await self._session.mark_read(chat.id)

    async def _check_model(self) -> None:
        """Say now that there is no model, and not only after the first message."""
        try:
            settings = (await self._session.preferences.load()).settings
            await self._app.models.preview(self._chat.settings.model, settings, Needs())
        except PerchError as error:
            self._screen.print_wrapped(str(error), "yellow")

    async def _how_to_return(self) -> str:
        chat = self._chat
        has_turns = await self._session.requests(chat.id) and not self._options.is_demo
        resume = f"To go on: perch-lsp chat --resume {chat.id}"
        return "\n".join(filter(None, [describe_worktree(chat), resume if has_turns else None]))

    # Events

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Update):
            self._screen.show(event)
            item = event.item if isinstance(event, ItemAdded) else None
            queued = (one.text for one in self._queue.messages)
            if isinstance(item, UserItem) and item.text in queued:
                self._screen.print(f"> {item.text}", "bold")
        elif isinstance(event, ChatSummary) and event.chat_id == self._chat.id:
            self._queue.messages = event.queued or []
            if event.unread:
                self._app.task_group.start_soon(self._mark_read, event.chat_id)
        self._keyboard.redraw()

    async def _mark_read(self, chat_id: str) -> None:
        with contextlib.suppress(PerchError):  # the next turn reports a failure to store
            if chat_id == self._chat.id:  # or this would open it again
                await self._session.mark_read(chat_id)
