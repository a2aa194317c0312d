"""Fires the events of a session, a message, a stop and a compaction."""

import anyio
from attrs import Factory, define, field

from perch_lsp.agent.conversation import Conversation, QueuedMessage
from perch_lsp.agent.hooks import Hook, Step
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.user_hooks.events import Events
from perch_lsp.agent.user_hooks.outcome import Outcome
from perch_lsp.errors import PerchError
from perch_lsp.settings.hooks import HookEvent
from perch_lsp.types.messages import Reply

_MAX_CONTINUATIONS = 8  # in a row, at a stop hook's demand


@define
class TurnEvents(Hook):
    _events: Events
    _conversation: Conversation
    _reporter: Reporter
    _role: Role
    _has_begun: bool = field(init=False, default=False)
    _was_compacted: bool = field(init=False, default=False)
    _continuations: int = field(init=False, default=0)
    _last_words: str = field(init=False, default="")
    _passed: list[QueuedMessage] = field(init=False, factory=list)
    _screening: anyio.Lock = field(init=False, default=Factory(anyio.Lock))

    async def start_session(self) -> None:
        """Fire SessionStart, unless this process has done so for the chat."""
        events, session = self._events, self._events.session
        session.last_events = events
        if not session.has_started:
            session.has_started = True
            is_resumed = any(isinstance(one, Reply) for one in self._conversation.history)
            source = "resume" if is_resumed else "startup"
            self._heed(
                HookEvent.SESSION_START,
                await events.fire(HookEvent.SESSION_START, source, source=source),
            )

    async def before_request(self) -> None:
        has_begun, was_compacted = self._has_begun, self._was_compacted
        self._has_begun, self._was_compacted = True, False
        if was_compacted:
            event = HookEvent.SESSION_START
            self._heed(event, await self._events.fire(event, "compact", source="compact"))
        if not (has_begun or self._role.is_main):
            event = HookEvent.SUBAGENT_START
            self._heed(event, await self._events.fire(event, self._role.kind))

    async def screen(self, message: QueuedMessage) -> bool:
        """Run the hooks on a message of the user's, and return whether a model may read it."""
        async with self._screening:  # so that messages keep their order
            outcome = await self._events.fire(HookEvent.PROMPT, prompt=message.text)
            if reason := outcome.blocked or outcome.stop:
                self._reporter.notice(f"A hook has blocked your message: {reason}", "warning")
                return False
            self._heed(HookEvent.PROMPT, outcome)
            self._passed.append(message)
            return True

    async def screen_inbox(self) -> bool:
        """Drop the queued messages that a hook blocks. Return False if that was all of them."""
        inbox = self._conversation.inbox
        was_empty = not inbox
        while unscreened := self._unscreened():
            if not await self.screen(unscreened[0]):
                inbox[:] = [one for one in inbox if one is not unscreened[0]]
        return was_empty or bool(inbox)

    def drop_unscreened(self) -> None:
        unscreened, inbox = set(map(id, self._unscreened())), self._conversation.inbox
        inbox[:] = [one for one in inbox if id(one) not in unscreened]

    @property
    def screens(self) -> bool:
        return bool(self._events.listening(HookEvent.PROMPT))

    def _unscreened(self) -> list[QueuedMessage]:
        passed = set(map(id, self._passed))
        return [one for one in self._conversation.inbox if self.screens and id(one) not in passed]

    async def after_step(self, step: Step) -> None:
        self._last_words = step.reply.text.strip()

    async def before_stop(self) -> bool:
        if self._conversation.inbox:
            return False
        event, subject = (
            (HookEvent.STOP, None)
            if self._role.is_main
            else (HookEvent.SUBAGENT_STOP, self._role.kind)
        )
        outcome = await self._events.fire(
            event,
            subject,
            saves=True,
            stop_hook_active=self._continuations > 0,
            last_assistant_message=self._last_words,
        )
        reasons = [text for text in [outcome.blocked, *outcome.context] if text]
        if outcome.stop:
            self._reporter.notice(f"A hook has stopped the turn: {outcome.stop}", "warning")
        elif reasons and self._continuations >= _MAX_CONTINUATIONS:
            times = f"{_MAX_CONTINUATIONS} times in a row"
            self._reporter.notice(
                f"A {event} hook has objected {times}, so it ends here.", "warning"
            )
        elif reasons:
            self._continuations += 1
            self._conversation.remind(
                *(f"A {event} hook says not to stop yet: {r}" for r in reasons)
            )
            return True
        return False

    async def before_compacting(self, focus: str | None) -> None:
        """Fire PreCompact. `focus` is None unless the user asked, and only then can it block."""
        trigger = "auto" if focus is None else "manual"
        outcome = await self._events.fire(
            HookEvent.BEFORE_COMPACTION, trigger, trigger=trigger, custom_instructions=focus or ""
        )
        if outcome.blocked and focus is not None:
            raise PerchError(f"A hook has blocked the compaction: {outcome.blocked}")
        if outcome.blocked:
            self._reporter.notice(
                "A hook objects to the compaction, but the context is full.", "warning"
            )
        self._was_compacted = True

    def _heed(self, event: HookEvent, outcome: Outcome) -> None:
        self._conversation.remind(*(f"A {event} hook says:\n{text}" for text in outcome.context))
        if outcome.stop:
            raise PerchError(f"A hook has stopped the turn: {outcome.stop}")
