"""Learns from the part of a stored chat that the learner hasn't read yet."""

import datetime
import functools
import operator

import anyio
from anyio import to_thread

from perch_lsp import wire
from perch_lsp.agent import tokens
from perch_lsp.agent.state.stored import ChatState
from perch_lsp.errors import PerchError
from perch_lsp.knowledge import memory, memory_search
from perch_lsp.learning import evidence, guards, locks, tools
from perch_lsp.learning.draft import ChatFacts, Draft
from perch_lsp.learning.evidence import Event, Evidence
from perch_lsp.learning.learner import Learner, LearningOutcome, Resources
from perch_lsp.learning.ledger import Ledger
from perch_lsp.learning.timelearn import REFLECTION
from perch_lsp.models import ContextOverflow, Job, Model, Needs
from perch_lsp.settings import ROOST, Settings
from perch_lsp.store.unreviewed import Record, Unreviewed
from perch_lsp.workspace.text import clipped

_MAX_STEPS = 12
_FOREIGN_CHARACTERS = 4_000_000


class Reflection:
    """One pass over a chat. `outcome` holds what was saved, even if a later part then fails."""

    def __init__(self, resources: Resources, settings: Settings, agent: str) -> None:
        self._resources, self._database, self._settings = resources, resources.database, settings
        self._agent, self._ledger = agent, Ledger(resources.home, resources.database, agent)
        self._unreviewed, self._secrets = Unreviewed(self._database), resources.secrets(settings)
        self.outcome = LearningOutcome()

    async def run(self, chat_id: str, *, asked: bool) -> None:
        """Learn from the chat. Turns from when learning was off are read only if `asked`."""
        async with locks.held(self._resources.home, f"learning-{self._agent}"):
            if (record := await self._unreviewed.load(chat_id, with_skipped=asked)) is None:
                return
            state = wire.load(record.state, ChatState)
            found = await to_thread.run_sync(evidence.gather, record, state, self._settings)
            if found.events and state.settings.agent == self._agent:
                learner = Learner(REFLECTION, await self._model(state), self.outcome)
                title = f"{self._agent} reviews chat {chat_id}"
                async with learner.traced(self._database, self._agent, record.workspace, title):
                    try:
                        await self._read(learner, record, state, found)
                    except Exception:
                        if self.outcome.usage:  # being offline costs nothing, so it isn't counted
                            await self._unreviewed.failed(chat_id)
                        raise
            await self._unreviewed.advance(chat_id, found.progress)

    async def _model(self, state: ChatState) -> Model:
        settings = self._settings
        own = state.settings.model if state.model_chosen else settings.model_of(self._agent)
        if state.stays_local and own == ROOST:  # a second local model would push this one out
            own = state.roost_pick or own
        needs = Needs(Job.LEARNING, local_only=state.stays_local)
        return await self._resources.models.resolve(settings.learning_model or own, settings, needs)

    async def _read(
        self, learner: Learner, record: Record, state: ChatState, found: Evidence
    ) -> None:
        foreign, events = await to_thread.run_sync(self._prepare, record, found), found.events
        taken = await self._resources.taken_skill_names(self._agent)
        while events:
            part = _first_part(events, learner.room * 2 // 3)
            user_words = [words for event in part for words in event.words if words]
            as_shown = map(self._secrets.redact, user_words)  # the learner quotes them redacted
            facts = ChatFacts(
                record.workspace,
                list(dict.fromkeys([*user_words, *as_shown])),
                foreign,
                found.commands,
                state.read_outside,
                corrected=any(event.progress.corrections for event in part),
            )
            lessons, problems = await self._ledger.read()
            if problems:  # the chat stays unreviewed until that is mended
                raise PerchError(" ".join(problems))
            draft = Draft(self._agent, lessons, self._secrets, taken, facts)
            task = await to_thread.run_sync(self._task, draft, part, learner.room)
            try:
                await learner.work(task, draft, _MAX_STEPS)
            except ContextOverflow as error:
                learner.shrink(error, task)
                continue
            authors = ", ".join(sorted({event.author for event in part} - {""})) or self._agent
            with anyio.CancelScope(shield=True):
                if draft.changes:
                    origin = f"{authors} in chat {record.id}"
                    pass_id = await self._ledger.apply(
                        REFLECTION, origin, draft.changes, chat_id=record.id
                    )
                    self.outcome.passes[pass_id] = draft.changes
                progress = functools.reduce(operator.or_, (event.progress for event in part))
                await self._unreviewed.advance(record.id, progress)
            events = events[len(part) :]

    def _prepare(self, record: Record, found: Evidence) -> guards.Foreign:
        """Collect the whole chat's secrets, which the agent may repeat, and its untrusted text."""
        foreign = "\n".join(dict.fromkeys(found.foreign))[-_FOREIGN_CHARACTERS:]
        for text in [*(text for _, text in record.typed), *(one.text for one in found.events)]:
            self._secrets.collect(text)
        self._secrets.collect_variables(foreign)
        return guards.Foreign(foreign)

    def _task(self, draft: Draft, part: list[Event], room: int) -> str:
        """Write the learner's task: what is known already, and this part of the chat."""
        chat = self._secrets.redact("\n".join(event.text for event in part))
        chat = clipped(chat, tokens.characters(chat, room * 2 // 3))
        lessons = draft.lessons
        # Where not all fit, those that share words with the chat are the ones it may contradict.
        user_words = " ".join(words for event in part for words in event.words)
        near = memory_search.search(lessons, user_words, lambda lesson: lesson.text)
        shown, left = [], room - tokens.of_text(chat)
        for lesson in dict.fromkeys([*near, *reversed(lessons)]):
            if (left := left - tokens.of_text(lesson.text[:2000]) - 12) >= 0:
                shown.append(lesson)
        known = tools.listed((one for one in lessons if one in shown), with_projects=False)
        more = len(lessons) - len(shown)
        full = [
            f"{file} is nearly full."
            for file, most in memory.ROOM.items()
            if sum(len(one.text) for one in lessons if one.place == file) > most * 0.9
        ]
        rows = [known or "Nothing yet."]
        if more:
            rows.append(f"memory_search finds {more:,} more.")
        learned = self._secrets.redact("\n".join(rows + full))
        return (
            f"Today is {datetime.date.today()}.\n<learned>\n{learned}\n</learned>\n"
            f"<chat>\n{chat}\n</chat>"
        )


def _first_part(events: list[Event], room: int) -> list[Event]:
    """Return the first events that fit `room` tokens, and at least one."""
    for number, event in enumerate(events):
        if (room := room - tokens.of_text(event.text) - 1) < 0:
            return events[: max(number, 1)]
    return events
