"""One chat's state, and keeping it stored."""

import contextlib
from pathlib import Path

import anyio
import attrs
from attrs import Factory, define, evolve, frozen

from perch_lsp import wire
from perch_lsp.agent.services import Services
from perch_lsp.agent.thread import Thread
from perch_lsp.agent.transcript import Transcript
from perch_lsp.errors import PerchError
from perch_lsp.execution.tasks import Tasks
from perch_lsp.models import Model, Needs
from perch_lsp.permissions.rules import RuleSet
from perch_lsp.settings import Settings
from perch_lsp.store.chats import ChatHead, Origin, StoredChat, Unstored
from perch_lsp.tools.read_tracker import ReadTracker
from perch_lsp.types.items import NoticeItem
from perch_lsp.types.messages import Compacted, Message, Usage, UserMessage
from perch_lsp.types.modes import DEFAULT_AGENT, ChatSettings, Choices, Permissions
from perch_lsp.workspace.roots import Root, Roots

_UNREAD = "The user wrote this just before Perch stopped, and you had not read it:\n"


@define
class Rewound:
    """Nothing is erased by a rewind: the turns from `first` up to its own are only left out."""

    turn: int
    first: int
    hides_chat: bool = False


@frozen
class _Denied:
    """Equal while the rules and roots are, which lets the sandbox keep what it has found."""

    rules: RuleSet
    roots: Roots

    def __call__(self, path: Path) -> bool:
        return self.rules.hides(path, self.roots)


@define
class ChatState:
    """Stored as JSON: a new field needs a default."""

    settings: ChatSettings
    model_chosen: bool = False  # for this chat; otherwise it follows the settings files
    added_roots: list[Root] = Factory(list)
    plan_approved: bool = False  # it lasts for a turn, and for a `/continue` of one cut short
    rules_at_start: str | None = None  # for the reviewer, so that the agent can't rewrite them
    attached: list[Path] = Factory(list)  # for the next message
    answers: list[tuple[str, str]] = Factory(list)  # the user's at prompts, each with its turn
    tasks_started: int = 0
    rewinds: list[Rewound] = Factory(list)  # the last can be undone
    dropped: list[Rewound] = Factory(list)  # undone, but too late to bring their turns back
    told: dict[str, str] = Factory(dict)
    news: list[str] = Factory(list)  # that the model had not been given when this was stored
    spent: dict[str, Usage] = Factory(dict)  # by model
    windows: dict[str, int] = Factory(dict)  # by model: the tokens that overflows have shown to fit
    roost_pick: str | None = None
    stays_local: bool = False  # Roost may pick no hosted model for it
    read_outside: bool = False  # the model has had text from the web or an MCP server

    def shows(self, turn_id: str) -> bool:
        """Whether no rewind has left that turn out."""
        rewinds = [*self.rewinds, *self.dropped]
        return not any(r.hides_chat and r.first <= int(turn_id) < r.turn for r in rewinds)


class Chat(Thread):
    def __init__(self, services: Services, stored: StoredChat, config: Settings) -> None:
        super().__init__(ReadTracker(stored.seen))
        self.chat, head = self, stored.head
        self.id, self.title, self.workspace = head.id, head.title, stored.workspace
        self.services, self.output_folder = services, services.home.state / "output" / head.id
        self.config = config  # the settings as last read
        self.resolved: dict[tuple[str, Needs], Model] = {}  # like them, afresh for each turn
        self.state = wire.load(head.state, ChatState)
        self._log = stored.messages
        self.told, self.news = self.state.told, list(self.state.news)
        self.transcript = Transcript(head.id, services.host.emit, stored.items, head.seq)
        self.cautions: list[str] = []  # for the user, at the next turn
        self.tasks = Tasks()
        self.settling: set[anyio.Event] = set()  # commands whose changes are being journalled
        self.helpers: list[Thread] = []  # those at work now
        self.floor = anyio.Lock(fast_acquire=True)  # the user is asked one thing at a time
        self._warned: set[str] = set()
        self.closed = False  # another process may own it now
        self.unstored = Unstored()
        self._storing = anyio.Lock(fast_acquire=True)
        self._leave_out_rewound()
        if abandoned := self.transcript.abandoned_tasks:
            self.news.append(f"Background tasks that ended when Perch did: {', '.join(abandoned)}.")
        if abandoned := self.transcript.abandoned_subagents:
            self.news.append(f"Helpers that ended when Perch did: {', '.join(abandoned)}.")
        self.answer_open_calls(
            "Perch stopped before this call finished. It may have taken effect: check before "
            "you repeat it."
        )

    @property
    def settings(self) -> ChatSettings:
        return self.state.settings

    @property
    def is_trainer(self) -> bool:
        return self.config.trains(self.settings.agent)

    def roots(self) -> Roots:
        home = self.services.home
        approved = [*map(Root, self.services.folders), *self.state.added_roots]
        output = [Root(self.output_folder, read_only=True, searched=False)] if approved else []
        roots = Roots(approved + output, private=[home.config, home.state])
        rules = RuleSet(deny=self.config.rules.deny)
        hides = any(rule.tool == "read" for rule in rules.deny)
        return evolve(roots, denied=_Denied(rules, roots)) if hides else roots

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.transcript.notice(text, "warning")

    async def settled(self) -> None:
        while self.settling:
            await next(iter(self.settling)).wait()

    def requests(self) -> list[tuple[str, str]]:
        """The turns in which the user wrote to the model, each with its first message."""
        said = [(t, m.text) for t, m in self._log if isinstance(m, UserMessage) and self.shows(t)]
        return sorted(dict(reversed(said)).items(), key=lambda request: int(request[0]))

    def said(self) -> list[str]:
        return [m.text for t, m in self._log if isinstance(m, UserMessage) and self.shows(t)]

    def went_on_since(self, turn: int) -> bool:
        later = (m for t, m in self._log if int(t) >= turn and self.shows(t))
        return any(isinstance(message, UserMessage | Compacted) for message in later)

    def shows(self, turn_id: str) -> bool:
        return self.state.shows(turn_id)

    def _leave_out_rewound(self) -> None:
        self.history, self.counted = [], None
        for message in (message for turn, message in self._log if self.shows(turn)):
            if isinstance(message, Compacted):
                self.history = list(message.messages)
            else:
                self.history.append(message)

    def apply_rewinds(self) -> None:
        """The model must be told afresh, and read afresh, what it knew from the turns that went."""
        self._leave_out_rewound()
        self.transcript.mark_rewound(lambda turn_id: not self.shows(turn_id))
        self.seen.forget()
        self.told.clear()
        self.state.plan_approved, self.news = False, []

    def choose(self, choices: Choices) -> None:
        chosen = attrs.asdict(choices, filter=lambda _, value: value is not None)
        before, self.state.settings = self.settings, evolve(self.settings, **chosen)
        if self.settings.stricter_than(before):
            self.state.plan_approved = False
        self.state.model_chosen |= choices.model is not None
        if self.settings != before and self.transcript.turn_id:
            self.transcript.add(NoticeItem(text=describe(self.settings), settings=self.settings))

    def record(self, message: Message) -> None:
        self._append(message)
        super().record(message)

    def shrink(self, history: list[Message]) -> None:
        self._append(Compacted(list(history)))
        super().shrink(history)

    def _append(self, entry: Message | Compacted) -> None:
        self.unstored.messages.append((len(self._log), self.transcript.turn_id, entry))
        self._log.append((self.transcript.turn_id, entry))

    async def try_to_store(self) -> None:
        with contextlib.suppress(PerchError):  # a turn's own storing reports it
            await self.store()

    async def store(self) -> None:
        """What can't be stored now is kept for the next time."""
        if self.closed:
            return
        with anyio.CancelScope(shield=True):
            async with self._storing:
                news, self.unstored = self.unstored, Unstored()
                news.items |= self.transcript.take_unstored()
                news.seen |= self.seen.take_unstored()
                # As notes, not messages: whoever resumes the chat may be someone else.
                self.state.news = [*self.news, *(_UNREAD + one.text for one in self.inbox)]
                head = ChatHead(self.id, self.title, self.transcript.seq, wire.dump(self.state))
                who = (self.config.user_id, self.is_trainer, self.settings.agent)
                origin = Origin(*who, self.workspace)
                try:
                    await self.services.chats.save(head, origin, news)
                except BaseException:
                    news.messages += self.unstored.messages
                    news.trace += self.unstored.trace
                    self.unstored = news
                    raise


def describe(settings: ChatSettings) -> str:
    unasked = settings.auto_edits and settings.permissions is Permissions.DEFAULT
    edits = ", with edits applied unasked" if unasked else ""
    effort = f"{settings.effort}, with Flock" if settings.flock else settings.effort
    agent = f"; agent {settings.agent}" if settings.agent != DEFAULT_AGENT else ""
    return (
        f"Mode {settings.mode}; permissions {settings.permissions}{edits}; "
        f"model {settings.model}; effort {effort}{agent}."
    )
