"""Finds the hooks of an event, builds their input, and keeps what they need from turn to turn."""

import contextlib
from collections.abc import Callable, Sequence

import anyio
from anyio.abc import TaskGroup
from attrs import define, field

from perch_lsp.agent.calls.approvals import Approvals
from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.agent.user_hooks.outcome import Outcome, combined
from perch_lsp.agent.user_hooks.runner import HookRunner
from perch_lsp.agent.user_hooks.transcript_file import TranscriptFile
from perch_lsp.agent.user_hooks.trust import HookTrust
from perch_lsp.errors import PerchError
from perch_lsp.settings.hooks import HookEvent, UserHook
from perch_lsp.setups.hook_files import matches
from perch_lsp.types.modes import Permissions
from perch_lsp.wire import Json

_MODES = {Permissions.AUTO_REVIEW: "auto", Permissions.TAKE_THE_WHEEL: "bypassPermissions"}
_IDLE_SECONDS = 60
_LAPSED = "The hook that checks such calls has changed, and isn't approved yet."


@define
class HookSession:
    """What a chat's hooks share for as long as it is open."""

    chat_id: str
    trust: HookTrust
    transcript: TranscriptFile
    has_started: bool = field(init=False, default=False)
    last_events: "Events | None" = field(init=False, default=None)  # those of its latest turn

    async def end(self) -> bool:
        """Fire SessionEnd, if the session has started. Return whether a hook listens for that."""
        events, self.last_events = self.last_events, None
        if events is None or not events.listening(HookEvent.SESSION_END):
            return False
        with anyio.CancelScope(shield=True), contextlib.suppress(PerchError, OSError):
            await events.fire(HookEvent.SESSION_END, "other", reason="other")
        return True


@define
class Events:
    """Fires the events of one conversation, during one turn."""

    session: HookSession
    _options: ChatOptions
    _roots: ChatRoots
    _role: Role
    _conversation_id: str
    _approvals: Approvals
    _runner: HookRunner
    _task_group: TaskGroup

    def listening(self, event: HookEvent) -> list[UserHook]:
        hooks = self._options.config.hooks if self._roots.current().approved else ()
        return [hook for hook in hooks if hook.event is event]

    async def ask_about_hooks(self) -> bool:
        """Ask about all of the folder's new hooks at once. Return True if they are approved."""
        return await self.session.trust.ask_about(self._options.config.hooks, self._approvals)

    def notify(self, kind: str, message: str, *, when_idle: bool = False) -> None:
        """Fire Notification in the background: now, or once no turn has followed for a while."""

        async def fire() -> None:
            await anyio.sleep(_IDLE_SECONDS if when_idle else 0)
            if not when_idle or self.session.last_events is self:
                with contextlib.suppress(PerchError, OSError):
                    given = {"message": message, "title": "Perch", "notification_type": kind}
                    await self.fire(HookEvent.NOTIFICATION, kind, saves=False, **given)

        if self.listening(HookEvent.NOTIFICATION):
            self._task_group.start_soon(fire)

    async def fire(
        self, event: HookEvent, subject: str | None = None, *, saves: bool = False, **given: object
    ) -> Outcome:
        """Run the event's hooks whose matcher takes `subject`, or all if there is none."""
        hooks = [
            one for one in self.listening(event) if subject is None or matches(one.matcher, subject)
        ]
        return await self.fire_each(hooks, lambda _: [given], saves=saves)

    async def fire_each(
        self, hooks: Sequence[UserHook], inputs: Callable[[UserHook], list[Json]], *, saves: bool
    ) -> Outcome:
        """Run each hook once for each of its inputs. The same command runs only once for one."""
        runs: dict[object, tuple[UserHook, Json]] = {}
        due = [hook for hook in hooks if inputs(hook)]
        # A script may have changed since the turn began, but some events can't wait for an answer.
        can_ask = due and due[0].event not in (HookEvent.SESSION_END, HookEvent.NOTIFICATION)
        trust = self.session.trust
        allowed = await trust.allowed(due, self._approvals if can_ask else None)
        guards = [one for one in due if one not in allowed and one.event is HookEvent.BEFORE_TOOL]
        lapsed = [Outcome(asks=_LAPSED)] if await trust.has_lapsed(guards) else []
        for hook in allowed:
            for given in inputs(hook):
                key = hook.command, hook.args, hook.source.plugin, repr(given)
                runs.setdefault(key, (hook, self._common(hook.event) | given))
        if not runs:
            return combined(lapsed)
        self.session.transcript.update()
        return combined([await self._runner.run(list(runs.values()), saves=saves), *lapsed])

    def _common(self, event: HookEvent) -> Json:
        settings, role = self._role.settings(self._options), self._role
        mode = _MODES.get(settings.permissions, "acceptEdits" if settings.auto_edits else "default")
        agent = {} if role.is_main else {"agent_id": self._conversation_id, "agent_type": role.kind}
        return {
            "session_id": self.session.chat_id,
            "transcript_path": str(self.session.transcript.path),
            "cwd": str(self._roots.current().first),
            "permission_mode": "plan" if role.is_read_only(self._options) else mode,
            "hook_event_name": event.value,
            **agent,
        }
