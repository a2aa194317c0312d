"""A turn: all that happens from the user's message until the chat is idle again."""

import functools
import logging
from collections.abc import Awaitable, Callable

import anyio
from anyio import to_thread

from perch_lsp.agent.assembly import TurnParts
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.context.system_prompt import remind_of_changed_files
from perch_lsp.agent.conversation import QueuedMessage
from perch_lsp.agent.inline.edit import InlineEdit, Target
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.knowledge.rules import project_rules
from perch_lsp.settings import LoadedSettings
from perch_lsp.types.attachments import Attachment
from perch_lsp.types.items import NoticeItem, StopReason, TurnItem
from perch_lsp.types.messages import Note
from perch_lsp.types.modes import Permissions

_log = logging.getLogger(__name__)


class Turn:
    def __init__(self, chat: Chat, inline: Target | None = None) -> None:
        """With `inline`, the turn is an inline edit of those lines."""
        self.item = chat.transcript.add(TurnItem(inline=True if inline else None))
        parts = chat.conversation, self.item.id, chat.workspace, chat.roots.current
        self._inline = InlineEdit(inline, *parts) if inline else None
        self.parts = TurnParts(chat, self.item, self._inline)
        self.closing = bool(inline)  # it takes no more messages
        chat.is_listed |= not inline
        self.ended = anyio.Event()
        self.failure: Exception | None = None
        self.command_attachments: list[Attachment] = []  # sent with the latest slash command
        self.settings_just_read: LoadedSettings | None = None  # saves an inline edit a second read
        self._chat, self._transcript = chat, chat.transcript
        self._scope = anyio.CancelScope()
        self._command: Callable[[], Awaitable[None]] | None = None
        self._beside: dict[anyio.CancelScope, anyio.Event] = {}  # each is set at its end
        self._woken = anyio.Event()  # by a message, or by the end of one of those
        self._continues = self._in_loop = False
        self._is_wanted = False  # a message has come that the loop should answer
        self._has_screened = False  # the user's hooks have seen the messages that were queued
        self._task: anyio.TaskInfo | None = None

    def start(
        self, command: Callable[[], Awaitable[None]] | None = None, *, takes_messages: bool = False
    ) -> None:
        """Run the turn in the background. After a `command`, the loop runs if a message waits.

        With `takes_messages`, a message doesn't wait for the command, which may never end.
        """

        async def start_it() -> None:
            assert command
            self.start_beside(command, fails_turn=True)

        self._command = start_it if command and takes_messages else command
        self._chat.services.task_group.start_soon(self._run)

    def start_beside(
        self, command: Callable[[], Awaitable[None]], *, fails_turn: bool = False
    ) -> None:
        """Run a slow command while the turn goes on. The turn waits for it, or stops it."""
        scope = anyio.CancelScope()

        async def run() -> None:
            try:
                with scope:
                    await command()
            except Exception as error:
                (self._fail if fails_turn else self._report)(error)
            finally:
                self._beside.pop(scope).set()
                self._woken.set()

        self._beside[scope] = anyio.Event()
        self._chat.services.task_group.start_soon(run)

    def cancel(self) -> None:
        self.closing = True
        self._scope.cancel()

    def post(self, message: QueuedMessage, *, continues: bool = False) -> None:
        """Queue a message for the model. `continues` keeps the last turn's plan approved."""
        self._continues |= continues
        if self._has_screened and self.parts.main.turn_events.screens:
            self.start_beside(functools.partial(self._screen_and_queue, message))
        else:
            self._queue(message)

    async def _screen_and_queue(self, message: QueuedMessage) -> None:
        if await self.parts.main.turn_events.screen(message):
            self._queue(message)

    def _queue(self, message: QueuedMessage) -> None:
        chat, self._is_wanted = self._chat, True
        chat.options.waiting_plan = None
        chat.name_after(message.text)
        chat.conversation.post(message)
        self.parts.subagents.relay(message)
        self._woken.set()
        if not self._inline:  # whose message is read and stored at once
            chat.services.task_group.start_soon(chat.try_to_store)  # it may be read much later

    @property
    def has_model_work(self) -> bool:
        """Whether the loop is running or about to, as opposed to only a slash command."""
        return self._in_loop or self._command is None

    @property
    def caller_runs_beside(self) -> bool:
        """Whether the caller is a command that was sent during this turn, and runs beside it."""
        return self._task != anyio.get_current_task()

    async def _run(self) -> None:
        chat, reason = self._chat, StopReason.CANCELLED
        self._task = anyio.get_current_task()
        chat.observer.turn_started(chat)
        try:
            with self._scope:
                if chat.prepare:
                    await chat.prepare()
                if self._command:
                    try:
                        await self._read_settings()
                    except UsageError as error:  # the command may be the /rewind that mends them
                        chat.reporter.warn_once(str(error))
                    await self._command()
                reason = await (self._edit(self._inline) if self._inline else self._work())
        except Exception as error:
            reason = self._fail(error)
        finally:
            self.closing = True
            with anyio.CancelScope(shield=True):
                await self._end(reason)

    async def _work(self) -> StopReason:
        """Run the loop if there is work for the model, and wait for the commands beside it."""
        reason, inbox = StopReason.DONE, self._chat.conversation.inbox
        self._is_wanted = bool(inbox) or not self._command
        while self._is_wanted or self._beside:
            if not self._is_wanted:
                self._woken = anyio.Event()
                await self._woken.wait()
                continue
            try:
                self.failure = None
                reason = await self._run_loop()
            except Exception as error:  # no reason to stop a command of the user's
                reason = self._fail(error)
            self._is_wanted = reason is StopReason.DONE and bool(inbox)
        return StopReason.ERROR if self.failure else reason

    async def _edit(self, inline: InlineEdit) -> StopReason:
        self._in_loop = True
        self.start_beside(inline.fetch_problems)
        self._chat.services.task_group.start_soon(inline.show_progress)
        await self._read_settings(self.settings_just_read)
        if not await self.parts.main.turn_events.screen_inbox():
            raise PerchError("A hook has blocked the instruction.")
        stop = await self.parts.loop.run(self._chat.options.config.max_steps)
        if stop.message:
            raise PerchError(stop.message)
        return stop.reason

    async def _run_loop(self) -> StopReason:
        chat, self._in_loop = self._chat, True
        await self._read_settings()
        await chat.services.user_environment.load()
        if problem := chat.services.user_environment.problem:
            chat.reporter.warn_once(problem)
        if not await self._run_opening_hooks():
            return StopReason.REJECTED
        if not self._continues:
            chat.options.end_plan()
        if chat.safety.rules_at_start is None:
            rules = await to_thread.run_sync(
                project_rules, chat.roots.current(), chat.workspace.sources
            )
            chat.safety.set_rules_at_start(rules)
        await chat.mcp_offer.prepare(await chat.mcp_trust.check(self.parts.main.approvals))
        await chat.checkpoints.wait_until_recorded()
        await chat.checkpoints.record_abandoned({task.turn_id for task in chat.tasks.running})
        await remind_of_changed_files(chat.conversation, chat.workspace.files, chat.roots.current())
        stop = await self.parts.loop.run(chat.options.config.max_steps)
        if stop.message:
            chat.reporter.notice(f"{stop.message} {stop.remedy}".strip(), "warning")
        if stop.reason is StopReason.DONE:
            chat.options.end_plan()
        return stop.reason

    async def _run_opening_hooks(self) -> bool:
        """Run the user's hooks on the session and the messages. False if they blocked them all."""
        main = self.parts.main
        if await main.events.ask_about_hooks():
            await self._read_settings()  # the folder may now be trusted
        await main.turn_events.start_session()
        has_work, self._has_screened = await main.turn_events.screen_inbox(), True
        return has_work

    async def _read_settings(self, known: LoadedSettings | None = None) -> None:
        chat, loaded = self._chat, known or await self._chat.workspace.load_settings()
        chat.options.set_config(loaded.settings)
        chat.router.clear_cache()
        for warning in loaded.warnings:
            chat.reporter.warn_once(warning)
        chat.reporter.show_deferred_warnings()
        folders = (chat.workspace.project or chat.workspace).folders
        for folder in (folder for folder in folders if not folder.is_dir()):
            chat.reporter.warn_once(
                f"The workspace folder {folder} is gone. Put it back, or open it in its new place."
            )
        if not self._inline:
            await explain_auto_review(chat)
        if not chat.options.model_chosen:
            chat.options.use_configured_model()

    def _fail(self, error: Exception) -> StopReason:
        self.failure = error
        self._report(error)
        return StopReason.ERROR

    def _report(self, error: Exception) -> None:
        if isinstance(error, PerchError):
            self._transcript.add(
                NoticeItem(text=str(error), level="error", needs_key=error.needs_key or None)
            )
        else:
            _log.error("A turn failed", exc_info=error)
            self._transcript.notice(f"The turn failed through a fault in Perch: {error!r}", "error")

    async def _end(self, reason: StopReason) -> None:
        chat, conversation, stats = self._chat, self._chat.conversation, self.parts.stats
        for scope, ended in list(self._beside.items()):
            scope.cancel()
            await ended.wait()
        await self.parts.subagents.stop_all()
        self.parts.main.turn_events.drop_unscreened()
        self.parts.main.events.notify("idle_prompt", "Perch is waiting for you.", when_idle=True)
        conversation.answer_open_calls("Not run: the turn was stopped first.")
        if reason is not StopReason.DONE and self._in_loop:
            for task in chat.tasks.all.values():  # only the user restarts what was stopped
                task.wakes = False
        if chat.tasks.running and reason is not StopReason.CANCELLED:
            await chat.workspace.tracker.running.catch_up(only_background=True)
        if self._in_loop and not self._inline:
            chat.is_unread = chat.marks_unread and reason is not StopReason.CANCELLED
        totals = {"files": stats.files, "checks": stats.checks}
        try:
            await conversation.read_inbox(chat.attachments.describe_local)  # unanswered, not lost
            await chat.workspace.tracker.flush()
            if reason is StopReason.CANCELLED:
                conversation.record(Note("The user stopped the turn here."))
            # Store the end before announcing it, since a client may quit as soon as it hears.
            with self._transcript.held_back():
                self._transcript.update(self.item, status="ended", stop_reason=reason, **totals)
                await chat.store()
        except Exception as error:
            if reason is not StopReason.ERROR:
                self._fail(error)
            self._transcript.update(self.item, status="ended", stop_reason=StopReason.ERROR)
        finally:
            conversation.clear_inbox()
            if self._inline:
                self._inline.end(reason, str(self.failure or ""))
            self.ended.set()
            chat.observer.turn_ended(chat)


async def explain_auto_review(chat: Chat) -> None:
    """Tell a user of Auto Review, once in each workspace, what it does not protect."""
    if chat.options.settings.permissions is not Permissions.AUTO_REVIEW:
        return
    if problem := await chat.services.sandboxes.problem():
        chat.reporter.warn_once(
            f"There is no sandbox, so only commands that read go unreviewed. {problem}"
        )
    elif await to_thread.run_sync(
        chat.services.home.is_first_time, f"auto-review {chat.workspace.key}"
    ):
        chat.reporter.warn_once(
            "Auto Review: /rewind can undo what runs without asking, except for what the "
            "project's own commands change in ignored folders such as build/, and in large files."
        )
