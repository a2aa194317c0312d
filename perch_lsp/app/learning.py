"""When learning happens. It works on stored chats, so it never holds up a live one."""

import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

import anyio

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.services import Services
from perch_lsp.app.jobs import Scheduler
from perch_lsp.app.learning_commands import LearningCommands, announcement
from perch_lsp.app.lessons import LessonService
from perch_lsp.errors import PerchError
from perch_lsp.learning.reflection import Reflection
from perch_lsp.store.database import Database
from perch_lsp.store.lessons import LessonStore
from perch_lsp.store.unreviewed import Unreviewed
from perch_lsp.types.items import NoticeItem

_log = logging.getLogger(__name__)
_POLL_SECONDS = 15  # for what other processes do, and for a machine that has slept
_BACKLOG_SECONDS = 30 * 24 * 3600
_RETRY_SECONDS = 3600


class Learning:
    def __init__(self, services: Services, database: Database) -> None:
        self._services, self._database = services, database
        self.lessons = LessonService(services, database)
        self.jobs = Scheduler(services, database, self.lessons)
        self.commands = LearningCommands(self.lessons, self._on_request).table()
        self._chats = WeakValueDictionary[str, Chat]()  # those that have had a turn here
        self._busy: set[str] = set()
        self._ended: dict[str, float] = {}
        self._tried: dict[str, tuple[float, float]] = {}  # the backlog's time, and that of the try
        self._untold: list[tuple[str, NoticeItem]] = []  # by agent, of chats that aren't open
        self._started: set[anyio.Event] = set()
        self._news = anyio.Event()
        self._seen: dict[str, object] | None = None
        services.reviews.listener = self

    async def run(self) -> None:
        """For as long as a server or an interactive chat lives."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._repeat, self._run_jobs)
            group.start_soon(self._repeat, self._review_idle_chats)

    async def drain(self) -> None:
        """`perch-lsp run` has had its turn, and is about to exit."""
        while self._started:
            await next(iter(self._started)).wait()

    def turn_started(self, chat: Chat) -> None:
        self._chats[chat.id] = chat
        self._busy.add(chat.id)
        for pair in [pair for pair in self._untold if pair[0] == chat.settings.agent]:
            self._untold.remove(pair)
            chat.transcript.add(pair[1])

    def turn_ended(self, chat: Chat) -> None:
        self._busy.discard(chat.id)
        self._ended[chat.id] = time.time()
        if not chat.config.learning:
            self._start(lambda: self._skip(chat))
        self._wake()

    def compacting(self, chat: Chat) -> None:
        self._start(lambda: self._in_background(chat.id, chat.settings.agent, asked=False))

    async def corrector(self) -> tuple[str, list[str]]:
        with contextlib.suppress(PerchError):
            settings = (await self._services.load_settings()).settings
            agents = settings.agent_names if settings.learning else []
            return settings.user_id, list(filter(settings.trains, agents))
        return "", []

    def corrected(self) -> None:
        self._wake()

    def _wake(self) -> None:
        self._news.set()
        self._news = anyio.Event()

    async def _repeat(self, look: Callable[[], Awaitable[float]]) -> None:
        """`look` says in how many seconds it has work."""
        while True:
            news, wait = self._news, float(_POLL_SECONDS)
            try:
                wait = min(wait, await look()) if self._database.path.exists() else wait
            except PerchError as error:  # the next turn reports it
                _log.debug("Learning waits: %s", error)
            except Exception:
                _log.exception("Learning failed")
            with anyio.move_on_after(wait):
                await news.wait()

    async def _run_jobs(self) -> float:
        lessons = LessonStore(self._database)
        for agent in await lessons.unfinished():
            await self.lessons.ledger(agent).read()
        await self.jobs.run_due()
        counts, jobs = await lessons.counts(), {j.agent: j for j in await self.jobs.store.all()}
        before = self._seen
        self._seen = {agent: (counts.get(agent), jobs.get(agent)) for agent in {*counts, *jobs}}
        before = self._seen if before is None else before
        for agent in {*before, *self._seen}:
            if before.get(agent) != self._seen.get(agent):
                self._services.host.show_learning(agent)  # another window may have done it
        waits = (job.next_at - time.time() for job in jobs.values())
        return max(min(waits, default=_POLL_SECONDS), 0.5)

    async def _review_idle_chats(self) -> float:
        """Those that a closed editor left are idle too."""
        settings, wait = (await self._services.load_settings()).settings, float(_POLL_SECONDS)
        if not settings.learning:
            return wait
        who = (self.lessons.workspace, settings.user_id, time.time() - _BACKLOG_SECONDS)
        for one in await Unreviewed(self._database).backlog(*who):
            at, tried = self._tried.get(one.chat_id, (0, 0))
            is_stuck = at == one.at and time.time() - tried < _RETRY_SECONDS
            if is_stuck or one.chat_id in self._busy or not settings.trains(one.agent):
                continue
            # A window that has the chat open goes first, so that the notice is shown in it.
            patience = settings.learning_idle_s * (1 if self._open_chat(one.chat_id) else 1.25)
            due = max(one.at, self._ended.get(one.chat_id, 0)) + patience
            if due <= time.time():
                self._tried[one.chat_id] = (one.at, time.time())
                await self._in_background(one.chat_id, one.agent, asked=False)
                return 0
            wait = min(wait, due - time.time())
        return wait

    def _start(self, task: Callable[[], Awaitable[None]]) -> None:
        async def work() -> None:
            try:
                await task()
            finally:
                self._started.discard(done)
                done.set()

        self._started.add(done := anyio.Event())
        self._services.tasks.start_soon(work)

    async def _skip(self, chat: Chat) -> None:
        """So that neither another window nor a later start takes the chat for a backlog."""
        with contextlib.suppress(PerchError):
            await Unreviewed(self._database).skip(chat.id, len(chat.state.answers))

    async def _on_request(self, chat: Chat, in_mid_turn: bool) -> None:
        await self._services.review.tracker.catch_up()
        await chat.store()
        if in_mid_turn:
            self._start(lambda: self._in_background(chat.id, chat.settings.agent, asked=True))
        else:
            await self._reflect(chat.id, chat.settings.agent, asked=True)

    async def _in_background(self, chat_id: str, agent: str, *, asked: bool) -> None:
        try:
            await self._reflect(chat_id, agent, asked=asked)
        except Exception as error:
            if not isinstance(error, PerchError):
                _log.exception("A reflection failed")
            if chat := self._open_chat(chat_id):
                chat.warn_once(f"Learning from this chat failed; /learn tries again. {error}")

    async def _reflect(self, chat_id: str, agent: str, *, asked: bool) -> None:
        settings = (await self._services.load_settings()).settings
        if not (settings.learning and settings.trains(agent)):
            return
        reflection = Reflection(self._services, self._database, settings, agent)
        try:
            await reflection.run(chat_id, asked=asked)
        except BaseException:
            asked = False  # the failure is the news
            raise
        finally:
            if reflection.outcome.passes or asked:
                await self._tell(chat_id, agent, announcement(reflection.outcome))
            if reflection.outcome.usage:
                self._services.host.show_learning(agent)

    async def _tell(self, chat_id: str, agent: str, notice: NoticeItem) -> None:
        if chat := self._open_chat(chat_id):
            chat.transcript.add(notice)
            if chat_id not in self._busy:  # a turn stores it with its next step
                with contextlib.suppress(PerchError):
                    await chat.store()
        else:
            notice.text = notice.text.replace("Learned", "Learned from an earlier chat", 1)
            self._untold.append((agent, notice))

    def _open_chat(self, chat_id: str) -> Chat | None:
        chat = self._chats.get(chat_id)
        return None if chat is None or chat.closed else chat
