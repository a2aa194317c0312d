"""One step's request: the news, the tools, and a history that fits the model's window."""

from collections.abc import Awaitable, Callable

from perch_lsp.agent import briefing, remembering, routing, sizes, toolbox
from perch_lsp.agent.compaction import Compaction
from perch_lsp.agent.knowing import Knowing
from perch_lsp.agent.overflow import MOST_OVERFLOWS, blames_prompt, learn_window, window_of
from perch_lsp.agent.streaming import Streaming
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import PerchError
from perch_lsp.models import ContextOverflow, Job, Model, Request
from perch_lsp.tools.arguments import spec
from perch_lsp.types.messages import Message, Note, Reply

_USUAL_REPLY_TOKENS = 8192
_LEAST_REPLY_TOKENS = 512
_LEAST_ROOM = 500


class Asking:
    def __init__(
        self,
        thread: Thread,
        summary: Summary,
        knowing: Knowing,
        read_letters: Callable[[], Awaitable[None]],
    ) -> None:
        self._thread, self._chat, self._summary = thread, thread.chat, summary
        self._knowing, self._read_letters = knowing, read_letters
        self._streaming = Streaming(thread, summary)
        self._remembered = False
        self._measured: tuple[list[Message], int, int] = ([], 0, 0)  # of it, so many take so much
        self._fixed = 0  # the tokens of the system prompt and the tools
        self.tools: toolbox.Toolbox = {}

    async def reply(self) -> tuple[Reply, Model]:
        self._summary.check_cap()
        return await routing.with_model(self._thread, Job.MAIN, self._ask)

    async def _ask(self, model: Model) -> tuple[Reply, Model]:
        thread, chat = self._thread, self._chat
        if thread.helper:
            chat.transcript.update(thread.helper, model=model.name, activity="Thinking")
        refusal: ContextOverflow | None = None
        refused_prompt = refused_budget = asked = 0
        for _ in range(MOST_OVERFLOWS):
            request = await self._compose(model)
            prompt = self._estimate()
            budget = request.max_output_tokens or model.capabilities.max_output_tokens or 0
            # What can't be made to fit says nothing about the window.
            is_hopeless = prompt > (thread.window or prompt)
            if refusal and prompt >= refused_prompt and budget >= refused_budget:
                if is_hopeless:
                    break
                learn_window(chat, model, refusal, asked, thread.window, 0.8)
                continue
            try:
                reply = await self._streaming.reply(model, request)
            except ContextOverflow as error:
                if is_hopeless:
                    break
                refused_prompt, refused_budget = prompt, 0 if blames_prompt(error) else budget
                asked = self._size() + refused_budget
                learn_window(chat, model, error, asked, thread.window, 0.6 if refusal else 0.8)
                refusal = error
                continue
            if used := reply.usage.input_tokens:  # some servers don't count
                thread.counted = (len(thread.history), used + reply.usage.output_tokens)
            if not thread.helper:
                self._summary.show_context(model.name, self._size(), thread.window)
            return reply, model
        raise PerchError(
            f"Even compacted, this is more than {model.name} takes. Take a long message back with "
            "/rewind chat, or choose a model with a larger context: /model lists them."
        )

    async def _compose(self, model: Model) -> Request:
        thread, chat = self._thread, self._chat
        before, thread.window = thread.window, window_of(chat, model)
        tools = await toolbox.offered(thread, model)
        system, specs = briefing.system_prompt(thread), [spec(tool) for tool in tools.values()]
        if (tools, before) != (self.tools, thread.window) or not self._fixed:
            self.tools, self._fixed = tools, sizes.of_text(system) + sizes.of_tools(specs)
        await self._catch_up()
        budget = None
        if window := thread.window:
            usual = model.capabilities.max_output_tokens
            usable = min(window * 9 // 10, window - min(usual or _USUAL_REPLY_TOKENS, window // 4))
            if (size := self._size()) > usable:
                # The provider's own count shows how far off the estimates are.
                room = usable * self._estimate() // size - self._fixed
                await Compaction(thread, self._summary).make_room(max(room, _LEAST_ROOM))
                self._remembered = False
                await self._catch_up()
                # Only now: a summary that was cut short would be paid for again after /continue.
                self._summary.check_cap()
            if model.name in chat.state.windows or (usual and self._size() + usual > window):
                left = max(window - self._size(), _LEAST_REPLY_TOKENS)
                budget = min(usual or _USUAL_REPLY_TOKENS, window - usable, left)
        thread.seen.deliver()
        if chat.unstored.messages:  # the loop has stored the last step's
            await chat.store()
        key = f"{chat.id}-{thread.helper.id}" if thread.helper else chat.id
        return Request(system, thread.history, specs, key, chat.settings.effort, budget)

    async def _catch_up(self) -> None:
        thread = self._thread
        if not self._remembered:
            await remembering.brief(thread)
            self._remembered = True
        await self._knowing.brief()
        briefing.tell_situation(thread)
        if thread.news:
            news, thread.news = thread.news, []
            thread.record(Note("\n".join(news)))
        await self._read_letters()

    def _estimate(self) -> int:
        history, (measured, count, tokens) = self._thread.history, self._measured
        if measured is not history:
            count = tokens = 0
        self._measured = (history, len(history), tokens + sizes.of_history(history[count:]))
        return self._fixed + self._measured[2]

    def _size(self) -> int:
        """The provider's last count with an estimate of what came since, if that is more."""
        if (counted := self._thread.counted) is None:
            return self._estimate()
        since = sizes.of_history(self._thread.history[counted[0] :])
        return max(self._estimate(), counted[1] + since)
