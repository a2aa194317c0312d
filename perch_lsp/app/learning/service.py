"""Decides when to learn. Learning reads stored chats, so it never holds up a live one."""

import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

import anyio

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.services import Services
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.learning.jobs import Scheduler
from perch_lsp.app.learning.lessons import LessonService
from perch_lsp.app.learning.text import announcement
from perch_lsp.errors import PerchError
from perch_lsp.learning.learner import LearningOutcome, Resources
from perch_lsp.learning.reflection import Reflection
from perch_lsp.store.lessons import LessonStore
from perch_lsp.store.unreviewed import Unreviewed
from perch_lsp.types.frontend import LessonsChanged
from perch_lsp.types.items import NoticeItem

_log = logging.getLogger(__name__)
_POLL_SECONDS = 15  # to notice what other processes do, and that the machine has slept
_BACKLOG_SECONDS = 30 * 24 * 3600
_RETRY_SECONDS = 3600


class LearningService:
    """Starts a reflection when a chat goes idle, is compacted, or is sent /learn."""

    def __init__(
        self, services: Services, workspace: Workspace, emit: Callable[[LessonsChanged], None]
    ) -> None:
        self._workspace, self._emit = workspace, emit
        self._database, self._task_group = services.database, services.task_group
        self._resources = Resources(
            services.home, services.environ, services.models, services.database, workspace.folders
        )
        self.lessons = LessonService(self._resources, workspace, emit)
        self.scheduler = Scheduler(services.home, services.database, self.lessons, emit)
        self._chats = WeakValueDictionary[str, Chat]()  # those that have had a turn here
        self._busy: set[str] = set()
        self._ended_at: dict[str, float] = {}
        # By chat: the time of its last activity when it was tried, and the time of that try.
        self._tried: dict[str, tuple[float, float]] = {}
        self._unshown: list[tuple[str, NoticeItem]] = []  # for an agent's next turn in any chat
        self._running: set[anyio.Event] = set()
        self._wakeup = anyio.Event()
        self._last_state: dict[str, object] | None = None  # each agent's lesson count and job
        workspace.review_store.listener = self

    async def run(self) -> None:
        """Run due jobs and learn from idle chats, until cancelled."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._repeat, self._run_jobs)
            group.start_soon(self._repeat, self._learn_from_idle_chats)

    async def drain(self) -> None:
        """Wait for the background work that turns have started."""
        while self._running:
            await next(iter(self._running)).wait()

    async def learn_now(self, chat: Chat, *, wait: bool) -> None:
        """Learn from a chat because the user asked for it."""
        await self._workspace.review.refresh()
        await chat.store()
        agent = chat.options.settings.agent
        if wait:
            await self._reflect(chat.id, agent, asked=True)
        else:
            self._start(lambda: self._try_to_reflect(chat.id, agent, asked=True))

    # ChatObserver

    def turn_started(self, chat: Chat) -> None:
        self._chats[chat.id] = chat
        self._busy.add(chat.id)
        for pair in [pair for pair in self._unshown if pair[0] == chat.options.settings.agent]:
            self._unshown.remove(pair)
            chat.reporter.show(pair[1])

    def turn_ended(self, chat: Chat) -> None:
        self._busy.discard(chat.id)
        self._ended_at[chat.id] = time.time()
        if not chat.options.config.learning:
            self._start(lambda: self._skip(chat))
        self._wake()

    def compacting(self, chat: Chat) -> None:
        self._start(lambda: self._try_to_reflect(chat.id, chat.options.settings.agent, asked=False))

    # CorrectionListener

    async def corrector(self) -> tuple[str, list[str]]:
        """Return the session's user, and the agents that learn from their corrections."""
        with contextlib.suppress(PerchError):
            settings = (await self._workspace.load_settings()).settings
            agents = settings.agent_names if settings.learning else []
            return settings.user_id, list(filter(settings.trains, agents))
        return "", []

    def corrected(self) -> None:
        self._wake()

    def _wake(self) -> None:
        self._wakeup.set()
        self._wakeup = anyio.Event()

    async def _repeat(self, work: Callable[[], Awaitable[float]]) -> None:
        """Call `work` for ever. It returns the seconds until it has more to do."""
        while True:
            wakeup, wait = self._wakeup, float(_POLL_SECONDS)
            try:
                wait = min(wait, await work()) if self._database.path.exists() else wait
            except PerchError as error:  # the next turn reports it
                _log.debug("Learning waits: %s", error)
            except Exception:
                _log.exception("Learning failed")
            with anyio.move_on_after(wait):
                await wakeup.wait()

    async def _run_jobs(self) -> float:
        """Finish interrupted passes, run due jobs, and report what other windows have learned."""
        store = LessonStore(self._database)
        for agent in await store.unfinished():
            await self.lessons.ledger(agent).read()
        await self.scheduler.run_due()
        counts, jobs = await store.counts(), {j.agent: j for j in await self.scheduler.store.all()}
        now: dict[str, object] = {a: (counts.get(a), jobs.get(a)) for a in {*counts, *jobs}}
        before, self._last_state = now if self._last_state is None else self._last_state, now
        for agent in {*before, *now}:
            if before.get(agent) != now.get(agent):
                self._emit(LessonsChanged(agent))
        waits = (job.next_at - time.time() for job in jobs.values())
        return max(min(waits, default=_POLL_SECONDS), 0.5)

    async def _learn_from_idle_chats(self) -> float:
        """Learn from one chat that has been idle long enough, even if its editor has closed."""
        settings, wait = (await self._workspace.load_settings()).settings, float(_POLL_SECONDS)
        if not settings.learning:
            return wait
        whose = (self._workspace.key, settings.user_id, time.time() - _BACKLOG_SECONDS)
        for one in await Unreviewed(self._database).backlog(*whose):
            active_at, tried_at = self._tried.get(one.chat_id, (0, 0))
            is_stuck = active_at == one.at and time.time() - tried_at < _RETRY_SECONDS
            if is_stuck or one.chat_id in self._busy or not settings.trains(one.agent):
                continue
            # A window that has the chat open goes first, so that the notice is shown in it.
            idle = settings.learning_idle_s * (1 if self._open_chat(one.chat_id) else 1.25)
            due = max(one.at, self._ended_at.get(one.chat_id, 0)) + idle
            if due <= time.time():
                self._tried[one.chat_id] = (one.at, time.time())
                await self._try_to_reflect(one.chat_id, one.agent, asked=False)
                return 0
            wait = min(wait, due - time.time())
        return wait

    def _start(self, task: Callable[[], Awaitable[None]]) -> None:
        async def work() -> None:
            try:
                await task()
            finally:
                self._running.discard(done)
                done.set()

        self._running.add(done := anyio.Event())
        self._task_group.start_soon(work)

    async def _skip(self, chat: Chat) -> None:
        """Mark the chat as skipped, so that no other window or later start learns from it."""
        with contextlib.suppress(PerchError):
            await Unreviewed(self._database).skip(chat.id, len(chat.safety.answers))

    async def _try_to_reflect(self, chat_id: str, agent: str, *, asked: bool) -> None:
        try:
            await self._reflect(chat_id, agent, asked=asked)
        except Exception as error:
            if not isinstance(error, PerchError):
                _log.exception("A reflection failed")
            if chat := self._open_chat(chat_id):
                chat.reporter.warn_once(
                    f"Learning from this chat failed; /learn tries again. {error}"
                )

    async def _reflect(self, chat_id: str, agent: str, *, asked: bool) -> None:
        settings = (await self._workspace.load_settings()).settings
        if not (settings.learning and settings.trains(agent)):
            return
        reflection = Reflection(self._resources, settings, agent)
        try:
            await reflection.run(chat_id, asked=asked)
        except BaseException:
            asked = False  # the error is reported, so don't also say that nothing was learned
            raise
        finally:
            if reflection.outcome.passes or asked:
                await self._announce(chat_id, agent, reflection.outcome)
            if reflection.outcome.usage:
                self._emit(LessonsChanged(agent))

    async def _announce(self, chat_id: str, agent: str, outcome: LearningOutcome) -> None:
        if (chat := self._open_chat(chat_id)) is None:
            self._unshown.append((agent, announcement(outcome, in_another_chat=True)))
            return
        chat.reporter.show(announcement(outcome, in_another_chat=False))
        if chat_id not in self._busy:  # a running turn stores it with its next step
            await chat.try_to_store()

    def _open_chat(self, chat_id: str) -> Chat | None:
        chat = self._chats.get(chat_id)
        return None if chat is None or chat.closed else chat
