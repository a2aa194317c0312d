"""Builds and sends one request, with a history that fits the model's context window."""

from collections.abc import Awaitable, Callable

from attrs import Factory, define, field

from perch_lsp.agent import tokens
from perch_lsp.agent.compaction.compactor import Compactor
from perch_lsp.agent.compaction.trimming import unsigned
from perch_lsp.agent.context.refusals import RefusalRecovery
from perch_lsp.agent.context.streaming import ReplyStream
from perch_lsp.agent.context.system_prompt import system_prompt
from perch_lsp.agent.conversation import Conversation, TokenCount
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.routing import MAX_OVERFLOWS, Router
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.models import ContextOverflow, Job, Model, Request, RequestRejected
from perch_lsp.types.attachments import Attachment
from perch_lsp.types.messages import Message, Reply, ToolSpec

_USUAL_REPLY_TOKENS = 8192
_MIN_REPLY_TOKENS = 512
_MIN_HISTORY_TOKENS = 500
_FIRST_SHARE, _LATER_SHARE = 0.8, 0.6  # of a request that overflowed, to try next


@define
class _Estimate:
    """Estimates a request's tokens, measuring only what has changed since the last time."""

    fixed: int = 0  # of the system prompt and the tools
    _prefix: tuple[str, list[ToolSpec]] | None = None
    _history: list[Message] = Factory(list)
    _messages: int = 0  # how many of them are counted in `_tokens`
    _tokens: int = 0

    def set_prefix(self, system: str, specs: list[ToolSpec]) -> None:
        if (system, specs) != self._prefix:
            self._prefix = (system, specs)
            self.fixed = tokens.of_text(system) + tokens.of_tools(specs)

    def of(self, history: list[Message]) -> int:
        if history is not self._history:  # it was compacted
            self._history, self._messages, self._tokens = history, 0, 0
        self._tokens += tokens.of_history(history[self._messages :])
        self._messages = len(history)
        return self.fixed + self._tokens


@define
class RequestBuilder:
    _conversation: Conversation
    _reporter: Reporter
    _role: Role
    _options: ChatOptions
    _router: Router
    _stats: TurnStats
    _compactor: Compactor
    _hooks: Hook
    _offer_tools: Callable[[Model], list[ToolSpec]]
    _describe_attachments: Callable[[list[Attachment]], Awaitable[str]]
    _store: Callable[[], Awaitable[None]]
    _store_new_messages: Callable[[], Awaitable[None]]
    _estimate: _Estimate = field(init=False, factory=_Estimate)

    async def send(self) -> Reply:
        """Get the model's next reply. It is in the history, and stored, when this returns."""
        self._stats.check_cap()
        stream = ReplyStream(self._conversation, self._reporter, self._stats, self._hooks)
        reply = await self._router.with_model(Job.MAIN, lambda model: self._ask(model, stream))
        await self._store()
        if reply.finish == "refusal":
            raise PerchError(f"{reply.model} declined to answer. Rephrase, or try another model.")
        return reply

    async def _ask(self, model: Model, stream: ReplyStream) -> Reply:
        """Send the request to this model, and make it smaller after each overflow."""
        conversation, learn_window = self._conversation, self._router.learn_window
        self._reporter.update_card(model=model.name, activity="Thinking")
        overflow: ContextOverflow | None = None
        refused_prompt = refused_budget = asked = 0  # in tokens, like `prompt` and `budget`
        for _ in range(MAX_OVERFLOWS):
            request = await self._build(model)
            prompt = self._estimate.of(conversation.history)
            budget = request.max_output_tokens or model.capabilities.max_output_tokens or 0
            # If even the compacted prompt is too long, an overflow says nothing of the window.
            cannot_fit = prompt > (conversation.window or prompt)
            if overflow and prompt >= refused_prompt and budget >= refused_budget:
                if cannot_fit:
                    break
                learn_window(model, overflow.limit, asked, conversation.window, _FIRST_SHARE)
                continue
            try:
                reply = await self._reply(model, request, stream)
            except ContextOverflow as error:
                if cannot_fit:
                    break
                refused_prompt, refused_budget = prompt, 0 if error.prompt_alone else budget
                asked = self._size() + refused_budget
                share = _LATER_SHARE if overflow else _FIRST_SHARE
                learn_window(model, error.limit, asked, conversation.window, share)
                overflow = error
                continue
            if used := reply.usage.input_tokens:  # some servers don't count
                total = used + reply.usage.output_tokens
                conversation.counted = TokenCount(len(conversation.history), total)
            if self._role.is_main:
                self._stats.show_context(model.name, self._size(), conversation.window)
            return reply
        quote = f" ({overflow.provider_message})" if overflow and overflow.provider_message else ""
        raise PerchError(
            f"Even compacted, this is more than {model.name} takes{quote}. Take a long message "
            "back with /rewind chat, or choose a model with a larger context: /model lists them."
        )

    async def _reply(self, model: Model, request: Request, stream: ReplyStream) -> Reply:
        try:
            return await stream.reply(model, request)
        except RequestRejected as refusal:
            parts = (self._conversation, self._reporter, self._stats, stream)
            return await RefusalRecovery(*parts, model, request, refusal).reply()

    async def _build(self, model: Model) -> Request:
        conversation = self._conversation
        window = conversation.window = self._router.window_of(model)
        system, refused = system_prompt(conversation, self._role), conversation.refused_tools
        specs = [
            spec for spec in self._offer_tools(model) if (model.name, spec.name) not in refused
        ]
        self._estimate.set_prefix(system, specs)
        conversation.fixed_tokens = self._estimate.fixed
        await self._add_context()
        budget = await self._fit(model, window) if window else None
        conversation.reads.deliver()
        await self._store_new_messages()
        effort = self._role.settings(self._options).effort
        history = conversation.history
        if conversation.thinking_refusals[model.name] > 1:  # so it was not one bad signature
            history = list(map(unsigned, history))
        return Request(
            system, history, specs, conversation.id, effort, budget, self._role.streams_calls
        )

    async def _add_context(self) -> None:
        """Append the hooks' reminders to the history, and then the user's queued messages."""
        await self._hooks.before_request()
        self._conversation.send_reminders()
        await self._conversation.read_inbox(self._describe_attachments)

    async def _fit(self, model: Model, window: int) -> int | None:
        """Compact the history if it is too long. Return a limit for the reply, if it needs one."""
        usual = model.capabilities.max_output_tokens
        usable = min(window * 9 // 10, window - min(usual or _USUAL_REPLY_TOKENS, window // 4))
        if (size := self._size()) > usable:
            # Scale by the provider's own count, which shows how far off the estimates are.
            estimate = self._estimate.of(self._conversation.history)
            room = usable * estimate // size - self._estimate.fixed
            await self._compactor.make_room(max(room, _MIN_HISTORY_TOKENS))
            await self._add_context()
            # Not during the summary: half of one would be paid for again after /continue.
            self._stats.check_cap()
        if model.name in self._router.state.windows or (usual and self._size() + usual > window):
            left = max(window - self._size(), _MIN_REPLY_TOKENS)
            return min(usual or _USUAL_REPLY_TOKENS, window - usable, left)
        return None

    def _size(self) -> int:
        """Return the larger of the estimate, and the provider's last count plus what came since."""
        history, counted = self._conversation.history, self._conversation.counted
        estimate = self._estimate.of(history)
        if counted is None:
            return estimate
        return max(estimate, counted.tokens + tokens.of_history(history[counted.messages :]))
