"""A turn, from the user's message to a stop reason."""

import logging
from collections.abc import Awaitable, Callable

import anyio
from anyio import to_thread

from perch_lsp.agent import briefing, connecting
from perch_lsp.agent.attachments import Attachment
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.crew import Crew
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.agent.loop import Loop
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Letter
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.knowledge.rules import project_rules
from perch_lsp.types.items import StopReason, TurnItem
from perch_lsp.types.messages import Note
from perch_lsp.types.modes import Choices, Permissions

_log = logging.getLogger(__name__)


class Turn:
    def __init__(self, chat: Chat) -> None:
        self.item = chat.transcript.add(TurnItem())
        self.closing = False  # it takes no more letters
        self.ended = anyio.Event()
        self.command: Callable[[], Awaitable[None]] | None = None  # a slash command's work
        self.context: list[Attachment] = []  # what came with the latest slash command
        self.failure: Exception | None = None
        self.summary = Summary(chat, self.item)
        self.dialogue = TurnDialogue(chat, self.item)
        self._chat, self._transcript = chat, chat.transcript
        self._scope = anyio.CancelScope()
        self._crew = Crew(chat, self.summary, self.dialogue)
        self._loop = Loop(chat, self.summary, self.dialogue, self._crew)
        self.knowing = self._loop.knowing
        self._continues = self._in_loop = False
        self._task: anyio.TaskInfo | None = None

    def cancel(self) -> None:
        self.closing = True
        self._scope.cancel()

    def post(self, letter: Letter, *, continues: bool = False) -> None:
        self._continues |= continues
        self._loop.post(letter)
        self._crew.pass_on(letter)
        self._chat.services.tasks.start_soon(self._chat.try_to_store)  # it may be read much later

    @property
    def has_model_work(self) -> bool:
        return self._in_loop or self.command is None

    @property
    def is_steered(self) -> bool:
        """Whether the caller is a command that was sent during this turn, and runs beside it."""
        return self._task != anyio.get_current_task()

    async def run(self) -> None:
        """The model runs only if there is a letter."""
        stop, self._task = StopReason.CANCELLED, anyio.get_current_task()
        for watcher in self._chat.services.watchers:
            watcher.turn_started(self._chat)
        try:
            with self._scope:
                if self.command:
                    try:
                        await self._read_settings()
                    except UsageError as error:  # it may be the /rewind that mends them
                        self._chat.warn_once(str(error))
                    await self.command()
                stop = await self._work() if self._chat.inbox else StopReason.DONE
        except Exception as error:
            stop = self._fail(error)
        finally:
            self.closing = True
            with anyio.CancelScope(shield=True):
                await self._end(stop)

    async def _work(self) -> StopReason:
        chat = self._chat
        self._in_loop = True
        await self._read_settings()
        chat.state.plan_approved &= self._continues
        if chat.state.rules_at_start is None:
            chat.state.rules_at_start = await to_thread.run_sync(project_rules, chat.roots())
        await connecting.prepare(chat, self.dialogue)
        await chat.settled()
        await briefing.note_changed_files(chat)
        stop = await self._loop.run()
        chat.state.plan_approved &= stop is not StopReason.DONE
        return stop

    async def _read_settings(self) -> None:
        chat, loaded = self._chat, await self._chat.services.load_settings()
        chat.config, chat.resolved = loaded.settings, {}
        for warning in [*loaded.warnings, *chat.cautions]:
            chat.warn_once(warning)
        for folder in (folder for folder in chat.services.folders if not folder.is_dir()):
            chat.warn_once(
                f"The workspace folder {folder} is gone. Put it back, or open it in its new place."
            )
        await advise(chat)
        if not chat.state.model_chosen:
            chat.choose(Choices(model=chat.config.model_of(chat.settings.agent)))
            chat.state.model_chosen = False

    def _fail(self, error: Exception) -> StopReason:
        self.failure = error
        if isinstance(error, PerchError):
            self._transcript.notice(str(error), "error")
        else:
            _log.error("A turn failed", exc_info=error)
            self._transcript.notice(f"The turn failed through a fault in Perch: {error!r}", "error")
        return StopReason.ERROR

    async def _end(self, stop: StopReason) -> None:
        chat = self._chat
        await self._crew.dismiss()
        chat.answer_open_calls("Not run: the turn was stopped first.")
        summary = {"files": self.summary.files, "checks": self.summary.checks}
        try:
            await self._loop.read_letters()  # unanswered, but not lost
            await chat.services.review.tracker.flush()
            if stop is StopReason.CANCELLED:
                chat.record(Note("The user stopped the turn here."))
            # Stored before it is announced: a client may quit the moment that it hears.
            with self._transcript.held_back():
                self._transcript.update(self.item, status="ended", stop_reason=stop, **summary)
                await chat.store()
        except Exception as error:
            if stop is not StopReason.ERROR:
                self._fail(error)
            self._transcript.update(self.item, status="ended", stop_reason=StopReason.ERROR)
        finally:
            chat.inbox.clear()
            self.ended.set()
            for watcher in chat.services.watchers:
                watcher.turn_ended(chat)


async def advise(chat: Chat) -> None:
    """What the user should know of the permission mode before leaving it alone."""
    if chat.settings.permissions is Permissions.AUTO_REVIEW:
        if problem := await chat.services.sandboxes.problem():
            chat.warn_once(
                f"There is no sandbox, so only commands that read go unreviewed. {problem}"
            )
        else:
            chat.warn_once(
                "Auto Review: what runs unasked can be undone with /rewind, except for what the "
                "project's own commands change in ignored or very large files."
            )
