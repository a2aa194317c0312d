"""Holds a chat in the terminal, for `run` and `chat`."""

import asyncio
import contextlib
import json
import signal
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import anyio
from attrs import Factory, frozen

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.app.completion import Completion, Completions
from perch_lsp.app.session import Session
from perch_lsp.cli.piping import silence
from perch_lsp.cli.terminal import answers
from perch_lsp.cli.terminal.keyboard import Interactive, Interrupted, Keyboard, Piped
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.approvals import PlanPrompt, Prompt
from perch_lsp.types.chats import ChatInfo
from perch_lsp.types.frontend import Frontend, NobodyToAsk
from perch_lsp.types.items import StopReason
from perch_lsp.types.modes import Choices
from perch_lsp.types.updates import Update

DONE, FAILED, USAGE, UNANSWERED, INTERRUPTED = 0, 1, 2, 3, 130
_RECAP_ITEMS = 20
_OWN_COMMANDS = [Completion("/new", "Start another chat"), Completion("/exit", "Leave")]
_ALIASES = {"/clear": "/new", "/quit": "/exit"}  # as other agents call them
_KEYS = "Alt-Enter starts a new line, Ctrl-C stops a turn, Ctrl-D leaves."


@frozen
class Options:
    folder: Path
    choices: Choices = Choices()
    flags: wire.Json = Factory(dict)
    latest: bool = False
    resume: str | None = None
    add_dirs: Sequence[str] = ()
    opening: str = ""  # the first message of `chat`
    is_demo: bool = False  # the opening waits in the input line, and the chat won't be kept

    def __attrs_post_init__(self) -> None:
        if self.latest and self.resume:
            raise UsageError("Give --continue or --resume, not both.")


def _open_session(
    app: App, options: Options, frontend: Frontend, show: Callable[[Update], None]
) -> Session:
    session = app.open_session([options.folder], frontend, flags=options.flags)
    session.subscribe(lambda event: show(event) if isinstance(event, Update) else None)
    return session


async def _open_chat(session: Session, options: Options) -> ChatInfo:
    chat_id = options.resume
    if options.latest and chat_id is None:
        if not (recent := await session.recent(1)):
            raise UsageError("There is no chat in this folder to continue.")
        chat_id = recent[0].chat_id
    if chat_id is None:
        chat = await session.new_chat(options.choices)
    else:
        chat = await session.resume(chat_id, options.choices)
    for folder in options.add_dirs:
        await session.add_folder(chat.id, folder)
    return chat


@contextlib.asynccontextmanager
async def _on_signals(app: App, handle: Callable[[], object]) -> AsyncIterator[None]:
    """Call `handle`, instead of exiting, on Ctrl-C and on a request to terminate."""
    if sys.platform == "win32":  # its event loop takes no signal handlers
        soon = asyncio.get_running_loop().call_soon_threadsafe
        usual = signal.signal(signal.SIGINT, lambda *_: soon(handle))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
        return
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        listening = anyio.CancelScope()

        async def listen() -> None:
            with listening:
                async for _ in signals:
                    handle()

        app.task_group.start_soon(listen)
        try:
            yield
        finally:
            listening.cancel()


async def _answer(keyboard: Keyboard, prompt: Prompt, line: str) -> wire.Json | None:
    """Turn a typed line into an answer. For the edit key, first let the user edit the plan."""
    if isinstance(prompt, PlanPrompt) and line.strip().lower() in answers.EDIT_KEYS:
        label = "The title, then a step a line. Alt-Enter adds a line, and Enter approves.\n"
        edited = await keyboard.line(lambda: label, answers.plan_as_text(prompt.plan))
        return answers.edited_plan(edited)
    return answers.read_answer(prompt, line)


def _print_json(update: Update) -> None:
    try:
        print(json.dumps(wire.dump(update)), flush=True)
    except BrokenPipeError:  # the turn still ends properly
        silence(sys.stdout)


class _TurnByTurn:
    """The front end of `run` and of a piped `chat`. During a turn, only prompts read input."""

    def __init__(
        self,
        app: App,
        options: Options,
        keyboard: Callable[[], Keyboard] | None,
        *,
        attended: bool,
        as_json: bool = False,
    ) -> None:
        self._app, self._screen, self._keyboard, self.attended = app, Screen(), keyboard, attended
        self._unanswered = False
        show = _print_json if as_json else self._screen.show
        self.session = _open_session(app, options, self, show)
        self.session.never_wake()

    async def ask(self, prompt: Prompt) -> object:
        self._screen.prompt(prompt)
        try:
            if self._keyboard:
                keyboard = self._keyboard()
                self._screen.print_choices(answers.keys_for(prompt))
                while True:
                    line = await keyboard.line(lambda: "? ")
                    try:
                        if answer := await _answer(keyboard, prompt, line):
                            return answer
                    except UsageError as error:
                        self._screen.print_wrapped(str(error), "red")
        except Interrupted:
            self.interrupt(prompt.chat_id)
            await anyio.sleep_forever()
        except EOFError:
            pass
        advice = " Go on with `perch-lsp chat --continue`, or choose other --permissions."
        self._screen.print_wrapped(
            f"Nobody can answer here.{'' if self._unanswered else advice}", "yellow"
        )
        self._unanswered = True
        raise NobodyToAsk("Nobody could answer, so nothing was done.")

    def interrupt(self, chat_id: str) -> None:
        self._app.task_group.start_soon(self.session.cancel, chat_id)

    async def run_turn(self, chat_id: str, text: str, *, shell: bool = False) -> int:
        """Send a message, wait for its turn to end, and return the exit status."""
        await self.session.send(chat_id, text, shell=shell)
        outcome = await self.session.wait(chat_id)
        if outcome.stop_reason is StopReason.CANCELLED:
            return INTERRUPTED
        if self._unanswered:
            return UNANSWERED
        if outcome.usage_error:
            return USAGE
        return DONE if outcome.stop_reason is StopReason.DONE else FAILED


async def run(options: Options, text: str, *, as_json: bool) -> int:
    attended = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    async with App.running() as app:
        keyboard = Interactive if attended else None
        terminal = _TurnByTurn(app, options, keyboard, attended=attended, as_json=as_json)
        chat = await _open_chat(terminal.session, options)
        if not text.startswith("/"):  # while the turn waits for the login shell and for git
            app.task_group.start_soon(terminal.session.load_provider, chat.settings.model)
        async with _on_signals(app, lambda: terminal.interrupt(chat.id)):
            status = await terminal.run_turn(chat.id, text)
        if status != INTERRUPTED:
            await terminal.session.finish_learning()
        return status


async def chat(options: Options) -> int:
    if sys.stdin.isatty() and sys.stdout.isatty():
        with Interactive.patch_output():
            return await _InteractiveChat(options).run()
    keyboard, status, first = Piped(), DONE, options.opening.strip()
    async with App.running() as app:
        # It counts as unattended, since an optional question would use up a line of the input.
        terminal = _TurnByTurn(app, options, lambda: keyboard, attended=False)
        current = await _open_chat(terminal.session, options)
        with anyio.CancelScope() as reading, contextlib.suppress(EOFError):
            async with _on_signals(app, reading.cancel):
                while (line := first or (await keyboard.line(str)).strip()) != "/exit":
                    first = ""
                    if line == "/new":
                        current = await terminal.session.new_chat(options.choices)
                    elif line:
                        status = await terminal.run_turn(current.id, line, shell=True)
    return INTERRUPTED if reading.cancel_called else status


class _InteractiveChat:
    """The front end of `chat` on a terminal. One input line takes both messages and answers."""

    attended = True
    _session: Session
    _chat_id: str

    def __init__(self, options: Options) -> None:
        self._options, self._screen = options, Screen(live=True)
        self._keyboard = Interactive(self._complete, self._screen.unfinished)
        self._waiting: Prompt | None = None

    async def run(self) -> int:
        async with App.running() as app:
            session = self._session = _open_session(app, self._options, self, self._show)
            app.task_group.start_soon(session.start_background)
            chat = await _open_chat(session, self._options)
            self._chat_id = chat.id
            self._screen.recap((await session.load(chat.id, _RECAP_ITEMS)).items)
            self._keyboard.add_history(await session.requests(chat.id))
            where = f"Perch in {self._options.folder}. {chat.settings.describe()}"
            self._screen.print_wrapped(f"{where}\n/help lists commands. {_KEYS}", "dim")
            with anyio.CancelScope() as reading:
                async with _on_signals(app, reading.cancel):
                    await self._read_lines()
        if await session.requests(self._chat_id) and not self._options.is_demo:
            self._screen.print(f"To go on: perch-lsp chat --resume {self._chat_id}", "dim")
        return INTERRUPTED if reading.cancel_called else DONE

    async def ask(self, prompt: Prompt) -> object:
        """Show the prompt. The input line answers it through `Session.answer`."""
        self._waiting = prompt
        self._screen.prompt(prompt)
        self._screen.print_choices(answers.keys_for(prompt))
        try:
            await anyio.sleep_forever()
        finally:
            self._waiting = None
        return None

    async def _read_lines(self) -> None:
        opening = self._options.opening.strip()
        while True:
            text, opening = opening, ""
            try:
                if text and not self._options.is_demo:
                    self._screen.print(f"> {text}", "bold")
                else:
                    text = await self._keyboard.line(self._label, text)
                await self._handle(text.strip())
            except Interrupted:
                if not self._is_working:
                    self._screen.print("Ctrl-D or /exit leaves.", "dim")
                await self._session.cancel(self._chat_id)
            except EOFError:
                return
            except PerchError as error:
                self._screen.print_wrapped(str(error), "red")

    async def _handle(self, line: str) -> None:
        session = self._session
        if line in _ALIASES and all(
            command.name != line[1:] for command in await session.commands(self._chat_id)
        ):
            line = _ALIASES[line]
        if line == "/exit":
            raise EOFError
        if line == "/new":
            chat = await session.new_chat(self._options.choices)
            earlier, self._chat_id = self._chat_id, chat.id
            await session.close(earlier)
            self._screen.print_wrapped(f"A new chat. {chat.settings.describe()}", "dim")
        elif (prompt := self._waiting) and not await session.is_command(self._chat_id, line):
            if answer := await _answer(self._keyboard, prompt, line):
                session.answer(prompt.prompt_id, answer)
                self._waiting = None
        elif line:
            steers = self._is_working
            await session.send(self._chat_id, line, shell=True)
            if line == "/help":
                if not steers:
                    await session.wait(self._chat_id)
                own = (f"{one.text}: {one.description}" for one in _OWN_COMMANDS)
                self._screen.print_wrapped("\n".join([*own, f"@ mentions a file. {_KEYS}"]))

    async def _complete(self, text: str) -> Completions:
        with contextlib.suppress(PerchError):
            found = await self._session.completer.complete(text)
            own = [one for one in _OWN_COMMANDS if text and one.text.startswith(text)]
            return Completions(found.prefix, found.items + own)
        return Completions("", [])

    def _label(self) -> str:
        if self._waiting:
            return "? "
        return "(working) > " if self._is_working else "> "

    @property
    def _is_working(self) -> bool:
        return self._session.is_running(self._chat_id)

    def _show(self, update: Update) -> None:
        self._screen.show(update)
        self._keyboard.redraw()
