"""`run`, and `chat` on a pipe. During a turn, only prompts read input."""

import contextlib
import json
import sys
from collections.abc import Callable

import anyio

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.cli.exit_status import DONE, FAILED, INTERRUPTED, UNANSWERED, USAGE
from perch_lsp.cli.piping import silence
from perch_lsp.cli.terminal import answers
from perch_lsp.cli.terminal.keyboard import Interactive, Interrupted, Keyboard, Piped
from perch_lsp.cli.terminal.opening import (
    Options,
    describe_worktree,
    open_chat,
    open_session,
    wants_worktree,
)
from perch_lsp.cli.terminal.result import RunResult
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.cli.terminal.signals import on_signals
from perch_lsp.errors import UsageError
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.chats import ChatInfo
from perch_lsp.types.frontend import NobodyToAsk
from perch_lsp.types.items import StopReason
from perch_lsp.types.updates import Update, WireUpdate


class _TurnByTurn:
    def __init__(
        self, app: App, options: Options, keyboard: Callable[[], Keyboard] | None, *, attended: bool
    ) -> None:
        self._app, self.screen, self._keyboard, self.attended = app, Screen(), keyboard, attended
        self.session = open_session(app, options, self)
        self.session.never_wake()

    def on_update(self, show: Callable[[Update], None]) -> None:
        self.session.subscribe(lambda event: show(event) if isinstance(event, Update) else None)

    async def ask(self, prompt: Prompt) -> object:
        self.screen.prompt(prompt)
        if self.attended:
            self.screen.ring()
        try:
            if self._keyboard:
                keyboard = self._keyboard()
                self.screen.print_choices(answers.keys_for(prompt))
                while True:
                    line = await keyboard.line(lambda: "? ")
                    try:
                        if answer := await answers.answer_or_edit(keyboard, prompt, line):
                            return answer
                    except UsageError as error:
                        self.screen.print_wrapped(str(error), "red")
        except Interrupted:
            self.interrupt(prompt.chat_id)
            await anyio.sleep_forever()
        except EOFError:
            pass
        advice = " Go on with `perch-lsp chat --continue`, or choose other --permissions."
        self.screen.print_wrapped(
            f"Nobody can answer here.{'' if self.screen.has_unanswered else advice}", "yellow"
        )
        self.screen.has_unanswered = True
        raise NobodyToAsk("Nobody could answer, so nothing was done.")

    def interrupt(self, chat_id: str) -> None:
        self._app.task_group.start_soon(self.session.cancel, chat_id)

    async def run_turn(self, chat_id: str, text: str, *, shell: bool = False) -> int:
        """Send a message, wait for its turn to end, and return the exit status."""
        await self.session.send(chat_id, text, shell=shell)
        outcome = await self.session.wait(chat_id)
        if outcome.stop_reason is StopReason.CANCELLED:
            return INTERRUPTED
        if self.screen.has_unanswered:
            return UNANSWERED
        if outcome.usage_error:
            return USAGE
        return DONE if outcome.stop_reason is StopReason.DONE else FAILED

    def print_worktree(self, chat: ChatInfo) -> None:
        if text := describe_worktree(chat):
            self.screen.print(text)


def _print_json(update: Update | WireUpdate) -> None:
    try:
        print(json.dumps(wire.dump(update)), flush=True)
    except BrokenPipeError:  # the turn still ends properly
        silence(sys.stdout)


async def run(options: Options, text: str, *, as_json: bool, quiet: bool) -> int:
    attended = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    async with App.running() as app:
        terminal = _TurnByTurn(app, options, Interactive if attended else None, attended=attended)
        show_all = _print_json if as_json else terminal.screen.show
        terminal.on_update(terminal.screen.show_notices if quiet else show_all)
        chat = await open_chat(terminal.session, options)
        result = RunResult(chat)
        terminal.on_update(result.take)
        if not text.startswith("/"):  # while the turn waits for the login shell and for git
            app.task_group.start_soon(terminal.session.load_provider, chat.settings.model)
        async with on_signals(app, lambda: terminal.interrupt(chat.id)):
            status = await terminal.run_turn(chat.id, text)
        if quiet and not as_json and result.answer:
            terminal.screen.print_answer(result.answer)
        if status != INTERRUPTED:
            await terminal.session.finish_learning()
    # Only now, since learning and the user's last hooks can still send updates.
    if options.worktree or result.has_called_model:
        terminal.print_worktree(chat)
    if as_json:
        _print_json(result.as_update(status))
    return status


async def piped_chat(options: Options) -> int:
    if options.picks:
        raise UsageError("Without a terminal, --resume needs an id. `perch-lsp chats` lists them.")
    keyboard, status, first = Piped(), DONE, options.opening.strip()
    async with App.running() as app:
        # It counts as unattended, since an optional question would use up a line of the input.
        terminal = _TurnByTurn(app, options, lambda: keyboard, attended=False)
        terminal.on_update(terminal.screen.show)
        chats = [await open_chat(terminal.session, options)]
        with anyio.CancelScope() as reading, contextlib.suppress(EOFError):
            async with on_signals(app, reading.cancel):
                while (line := first or (await keyboard.line(str)).strip()) != "/exit":
                    first = ""
                    if line in ("/new", "/new --worktree"):
                        apart = wants_worktree(line.partition(" ")[2], options)
                        chat = await terminal.session.new_chat(options.choices, worktree=apart)
                        chats.append(chat)
                    elif line:
                        status = await terminal.run_turn(chats[-1].id, line, shell=True)
    for chat in chats:
        terminal.print_worktree(chat)
    return INTERRUPTED if reading.cancel_called else status
