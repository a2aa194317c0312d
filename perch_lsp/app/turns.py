"""Starts turns: for a message, a slash command or a rewind."""

import contextlib
import functools
from collections.abc import Sequence

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.conversation import QueuedMessage
from perch_lsp.agent.turn import Turn
from perch_lsp.app.chats import OpenChat
from perch_lsp.app.commands import SlashCommands
from perch_lsp.app.commands.shell import shell_text
from perch_lsp.app.setup_report import setup_report, unmentioned
from perch_lsp.app.worktrees.chats import enter_worktree, moved_into_worktree
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.types.chats import RewindOutcome, RewindScope
from perch_lsp.types.items import StopReason, UserItem
from perch_lsp.workspace.text import printable

MAX_MESSAGE_CHARACTERS = 1_000_000


def checked_message(text: str) -> str:
    """Return what the user wrote as it can be stored, or raise if it is empty or too long."""
    if not text.strip():
        raise UsageError("The message is empty.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise UsageError(
            f"The message is over {MAX_MESSAGE_CHARACTERS:,} characters. "
            "Put it in a file, and name that."
        )
    return printable(text)


async def send_message(
    entry: OpenChat,
    commands: SlashCommands,
    text: str,
    given: Sequence[Attachment],
    *,
    shell: bool,
    is_button: bool = False,
) -> Turn:
    """Give a message or a command to the running turn, or else to a new one.

    A button's command isn't shown as a message of the user's.
    """
    chat = entry.chat
    async with entry.sending:  # so that messages keep their order
        text = await commands.normalize(chat, checked_message(text))
        runs = await commands.is_command(chat, text) and (shell or not shell_text(text))
        needs_files = not runs or await commands.needs_files(chat, text)
        await enter_worktree(chat, text, needs_files=needs_files)
        given = await moved_into_worktree(chat, given)
    while entry.running and entry.running.closing:
        await entry.running.ended.wait()
    attachments = list(given) if runs else chat.attachments.collect(given, text)
    running = entry.running
    turn = running or entry.new_turn()
    labels = [one.label for one in attachments if one.kind is not AttachmentKind.OPEN]
    if not is_button:
        chat.transcript.add(UserItem(text=text, context=labels))
    command = None
    if runs:
        turn.command_attachments = attachments
        command = functools.partial(commands.run, chat, turn, text)
    else:
        turn.post(QueuedMessage(text, attachments))
    if not running:
        turn.start(command, takes_messages=bool(runs and shell_text(text)))
        if not (runs or entry.has_mentioned):
            entry.has_mentioned = True
            turn.start_beside(functools.partial(_mention_unused, chat))
    elif command and commands.is_slow(text):
        turn.start_beside(command)
    elif command:
        try:
            await command()
        except PerchError as error:  # no reason to end the running turn
            chat.reporter.notice(str(error), "error")
    return turn


async def _mention_unused(chat: Chat) -> None:
    with contextlib.suppress(PerchError, OSError):  # the turn itself reports broken settings
        loaded = await chat.workspace.load_settings()
        report = await setup_report(chat.workspace, loaded, chat.options.settings.agent)
        if text := await unmentioned(chat.workspace, report):
            chat.reporter.notice(text)


def ask_about_waiting_plan(entry: OpenChat) -> None:
    """Ask again about a plan that was unanswered when the chat was last closed."""
    chat = entry.chat
    if (plan := chat.options.waiting_plan) is None or entry.turn:
        return
    turn = entry.new_turn()

    async def ask() -> None:
        result = await turn.parts.main.approvals.propose(plan)
        chat.conversation.remind(f"Your plan was shown again after a restart. {result.text}")
        if not result.ends_turn:
            turn.post(QueuedMessage("Continue."), continues=True)

    turn.start(ask)


async def start_rewind(entry: OpenChat, turn_id: str, scope: RewindScope) -> RewindOutcome:
    """Stop any running turn, rewind in a turn of its own, and wait for that to end."""
    if not entry.chat.transcript.has_turn(turn_id):
        raise UsageError(f"This chat has no turn {turn_id[:40]!r}.")
    while entry.running:
        await entry.cancel()
    turn = entry.new_turn()
    rewinder = turn.parts.rewinder()
    turn.start(functools.partial(rewinder.rewind, turn_id, scope))
    await turn.ended.wait()
    if turn.failure or turn.item.stop_reason is StopReason.CANCELLED:
        raise PerchError(str(turn.failure or "The rewind was stopped."))
    return rewinder.outcome
