"""`run` and `chat`."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import anyio
from attrs import frozen

from perch_lsp import wire
from perch_lsp.agent.chat import Chat, describe
from perch_lsp.agent.turn import Turn
from perch_lsp.app import choosing, commands
from perch_lsp.app.app import App
from perch_lsp.app.completion import Completion, Completions
from perch_lsp.cli.host import Terminal, print_json
from perch_lsp.cli.terminal import answers
from perch_lsp.cli.terminal.keyboard import Interactive, Interrupted, Keyboard, Piped
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.approvals import PlanPrompt, Prompt
from perch_lsp.types.frontend import NobodyToAsk
from perch_lsp.types.items import StopReason
from perch_lsp.types.modes import Choices
from perch_lsp.types.updates import Update

DONE, FAILED, USAGE, UNANSWERED, INTERRUPTED = 0, 1, 2, 3, 130
_RECAP_ITEMS = 20
_OWN_COMMANDS = [Completion("/new", "Start another chat"), Completion("/exit", "Leave")]
_FAMILIAR = {"/clear": "/new", "/quit": "/exit"}  # from other agents
_KEYS = "Alt-Enter starts a new line, Ctrl-C stops a turn, Ctrl-D leaves."


@frozen(kw_only=True)
class Options:
    folder: Path
    choices: Choices = Choices()
    flags: wire.Json
    latest: bool = False
    resume: str | None = None
    add_dirs: Sequence[str] = ()
    opening: str = ""  # the first message of `chat`
    is_demo: bool = False  # the opening waits in the input line, and the chat won't be kept


async def _open_chat(app: App, options: Options) -> Chat:
    chat_id = options.resume
    if options.latest and chat_id is None:
        if not (recent := await app.recent(1)):
            raise UsageError("There is no chat in this folder to continue.")
        chat_id = recent[0].id
    if chat_id is None:
        chat = await app.new_chat(options.choices)
    else:
        chat = await app.chat(chat_id)
        await choosing.check(chat, options.choices)
        chat.choose(options.choices)
    for folder in options.add_dirs:
        commands.add_root(chat, folder, read_only=False)
    return chat


@contextlib.asynccontextmanager
async def _on_signals(app: App, handle: Callable[[int], None]) -> AsyncIterator[None]:
    if sys.platform == "win32":  # its event loop takes no signal handlers
        soon = asyncio.get_running_loop().call_soon_threadsafe
        usual = signal.signal(signal.SIGINT, lambda number, _: soon(handle, number))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
        return
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        listening = anyio.CancelScope()

        async def listen() -> None:
            with listening:
                async for number in signals:
                    handle(number)

        app.services.tasks.start_soon(listen)
        try:
            yield
        finally:
            listening.cancel()


async def _answer(keyboard: Keyboard, prompt: Prompt, line: str) -> wire.Json | None:
    if isinstance(prompt, PlanPrompt) and line.strip().lower() in answers.EDIT_KEYS:
        label = "The title, then a step a line. Alt-Enter adds a line, and Enter approves.\n"
        return answers.edited_plan(
            await keyboard.line(lambda: label, answers.plan_as_text(prompt.plan))
        )
    return answers.read_answer(prompt, line)


class _Prompter:
    """Asks one prompt at a time, where nothing else reads the keyboard."""

    def __init__(self, screen: Screen, keyboard: Callable[[], Keyboard] | None) -> None:
        self._screen, self._keyboard = screen, keyboard
        self.turn: Turn | None = None
        self.unanswered = False

    async def ask(self, prompt: Prompt) -> object:
        self._screen.prompt(prompt)
        try:
            if self._keyboard:
                keyboard = self._keyboard()
                self._screen.offer(answers.keys_for(prompt))
                while True:
                    line = await keyboard.line(lambda: "? ")
                    if answer := await _answer(keyboard, prompt, line):
                        return answer
        except Interrupted:
            assert self.turn
            self.turn.cancel()
            await anyio.sleep_forever()
        except EOFError:
            pass
        self.unanswered = True
        self._screen.tell(
            "Nobody can answer here. Go on with `perch-lsp chat --continue`, "
            "or choose other --permissions.",
            "yellow",
        )
        raise NobodyToAsk("Nobody could answer, so nothing was done.")

    async def converse(self, app: App, chat: Chat, text: str) -> int:
        """One turn. Gives the exit status."""
        self.turn = turn = await app.send(chat, text)
        await turn.ended.wait()
        if turn.item.stop_reason is StopReason.CANCELLED:
            return INTERRUPTED
        if self.unanswered:
            return UNANSWERED
        if isinstance(turn.failure, UsageError):
            return USAGE
        return DONE if turn.item.stop_reason is StopReason.DONE else FAILED


async def run(options: Options, text: str, *, as_json: bool) -> int:
    screen = Screen()
    attended = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    prompter = _Prompter(screen, Interactive if attended else None)
    host = Terminal(print_json if as_json else screen.show, prompter.ask, attended=attended)
    async with App.running(host, [options.folder], options.flags) as app:
        chat = await _open_chat(app, options)
        async with _on_signals(app, lambda _: prompter.turn.cancel() if prompter.turn else None):
            status = await prompter.converse(app, chat, text)
        if status != INTERRUPTED:
            await app.learning.drain()
        return status


async def chat(options: Options) -> int:
    if sys.stdin.isatty() and sys.stdout.isatty():
        with Interactive.sharing_the_screen():
            return await _Conversation(options).hold()
    screen, keyboard, status, first = Screen(), Piped(), DONE, options.opening.strip()
    prompter = _Prompter(screen, lambda: keyboard)
    host = Terminal(screen.show, prompter.ask, attended=False)  # a question would eat a line
    async with App.running(host, [options.folder], options.flags) as app:
        current = await _open_chat(app, options)
        with anyio.CancelScope() as talking, contextlib.suppress(EOFError):
            async with _on_signals(app, lambda _: talking.cancel()):
                while (line := first or (await keyboard.line(str)).strip()) != "/exit":
                    first = ""
                    if line == "/new":
                        current = await app.new_chat(options.choices)
                    elif line:
                        status = await prompter.converse(app, current, line)
    return INTERRUPTED if talking.cancel_called else status


class _Conversation:
    """One input line serves for messages, for steering a running turn and for answers."""

    _app: App
    _chat: Chat

    def __init__(self, options: Options) -> None:
        self._options, self._screen = options, Screen(live=True)
        self._keyboard = Interactive(self._complete, self._screen.unfinished)
        self._host = Terminal(self._show, self._ask)
        self._waiting: Prompt | None = None
        self._turn: Turn | None = None

    async def hold(self) -> int:
        async with App.running(self._host, [self._options.folder], self._options.flags) as app:
            self._app = app
            app.services.tasks.start_soon(app.start_background)
            self._chat = await _open_chat(app, self._options)
            self._screen.recap(self._chat.transcript.page(None, _RECAP_ITEMS)[0])
            self._keyboard.recall(text for _, text in self._chat.requests())
            where = f"Perch in {self._options.folder}. {describe(self._chat.settings)}"
            self._screen.tell(f"{where}\n/help lists commands. {_KEYS}", "dim")
            with anyio.CancelScope() as talking:
                async with _on_signals(app, lambda _: talking.cancel()):
                    await self._talk()
        if self._chat.requests() and not self._options.is_demo:
            self._screen.say(f"To go on: perch-lsp chat --resume {self._chat.id}", "dim")
        return INTERRUPTED if talking.cancel_called else DONE

    async def _talk(self) -> None:
        opening = self._options.opening.strip()
        while True:
            text, opening = opening, ""
            try:
                if text and not self._options.is_demo:
                    self._screen.say(f"> {text}", "bold")
                else:
                    text = await self._keyboard.line(self._label, text)
                await self._take(text.strip())
            except Interrupted:
                if not self._is_working:
                    self._screen.say("Ctrl-D or /exit leaves.", "dim")
                await self._app.cancel(self._chat.id)
            except EOFError:
                return
            except PerchError as error:
                self._screen.tell(str(error), "red")

    async def _take(self, line: str) -> None:
        app = self._app
        if line in _FAMILIAR and line[1:] not in await app.commands.table(self._chat):
            line = _FAMILIAR[line]
        if line == "/exit":
            raise EOFError
        if line == "/new":
            earlier, self._chat = self._chat, await app.new_chat(self._options.choices)
            await app.close(earlier.id)
            self._screen.tell(f"A new chat. {describe(self._chat.settings)}", "dim")
        elif (prompt := self._waiting) and not commands.is_command(line):
            if answer := await _answer(self._keyboard, prompt, line):
                app.services.prompts.answer(prompt.prompt_id, answer)
                self._waiting = None
        elif line:
            steers, self._turn = self._is_working, await app.send(self._chat, line)
            if line == "/help":
                if not steers:
                    await self._turn.ended.wait()
                own = (f"{one.text}: {one.description}" for one in _OWN_COMMANDS)
                self._screen.tell("\n".join([*own, f"@ mentions a file. {_KEYS}"]))

    async def _complete(self, text: str) -> Completions:
        with contextlib.suppress(PerchError):
            found = await self._app.completer.complete(text)
            own = [one for one in _OWN_COMMANDS if text and one.text.startswith(text)]
            return Completions(found.prefix, found.items + own)
        return Completions("", [])

    def _label(self) -> str:
        if self._waiting:
            return "? "
        return "(working) > " if self._is_working else "> "

    @property
    def _is_working(self) -> bool:
        return self._turn is not None and self._turn.item.status != "ended"

    def _show(self, update: Update) -> None:
        self._screen.show(update)
        self._keyboard.redraw()

    async def _ask(self, prompt: Prompt) -> object:
        self._waiting = prompt
        self._screen.prompt(prompt)
        self._screen.offer(answers.keys_for(prompt))
        try:
            await anyio.sleep_forever()
        finally:
            self._waiting = None
        return None
