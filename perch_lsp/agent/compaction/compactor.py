"""Makes room in a history: first by dropping old tool output, then by a summary."""

import functools
import time
from collections.abc import Awaitable, Callable, Iterable

from attrs import define

from perch_lsp import wire
from perch_lsp.agent import tokens
from perch_lsp.agent.compaction import trimming
from perch_lsp.agent.compaction.facts import list_requests
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.routing import MAX_OVERFLOWS, Router
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.texts import prompt_text
from perch_lsp.models import ContextOverflow, Job, Model, Request, RequestRejected
from perch_lsp.types.items import UsageItem
from perch_lsp.types.messages import Message, Note, Reply, Text, ToolCall, ToolResult, UserMessage
from perch_lsp.workspace.text import clipped

_USUAL_WINDOW = 100_000
_MAX_SUMMARY_TOKENS = 4000
_RESULT_CHARACTERS = 2000


@define
class Compactor:
    _chat_id: str
    _conversation: Conversation
    _reporter: Reporter
    _router: Router
    _stats: TurnStats
    # Only a chat's own conversation has these two. The first is given the user's focus, if any.
    before_compacting: Callable[[str | None], Awaitable[None]] | None = None
    facts: Callable[[], Iterable[str]] = tuple  # kept word for word beside the summary

    async def make_room(self, room: int) -> None:
        """Bring the history well under `room` tokens, so that the next compaction is far off."""
        history = self._conversation.history
        start = trimming.recent_start(history, room // 4)
        recent = trimming.shortened(history[start:], room * 2 // 5)
        if tokens.of_history(recent) > room * 2 // 3:  # one step has too many calls to keep
            results = (n for n, message in enumerate(history) if isinstance(message, ToolResult))
            start = max(start, max(results, default=-1) + 1)
            recent = trimming.shortened(history[start:], room * 2 // 5)
        trimmed = [*map(trimming.without_output, history[:start]), *recent]
        if self.before_compacting:
            await self.before_compacting(None)
        is_enough = bool(recent) and tokens.of_history(trimmed) <= room * 2 // 3
        if is_enough or tokens.of_history(trimmed[:start]) < room // 4:
            self._replace(trimmed, "Cut tool output to make room")
        else:
            await self._summarise(history[:start], recent, room, "")

    async def compact(self, focus: str) -> None:
        """Summarise the whole history, for /compact. `focus` is what the user wants kept."""
        if self.before_compacting:
            await self.before_compacting(focus)
        conversation, usages = self._conversation, self._reporter.transcript.items_of(UsageItem)
        last = next((usage for usage in reversed(usages) if usage.context_tokens), None)
        window = last.context_limit if last else None
        before = tokens.of_history(conversation.history)
        await self._summarise(conversation.history, [], (window or _USUAL_WINDOW) // 2, focus)
        if last and last.context_tokens:
            now = max(last.context_tokens - before, 0) + tokens.of_history(conversation.history)
            self._stats.show_context(last.model, now, window)

    async def _summarise(
        self, old: list[Message], recent: list[Message], room: int, focus: str
    ) -> None:
        """Replace `old` by the user's requests, the chat's facts and a model's summary."""
        self._reporter.notice("Summarising the chat so far…")
        limit = min(room // 6, _MAX_SUMMARY_TOKENS)
        rest = whole = "\n\n".join(map(_rendered, old))
        summary = ""
        while rest:
            extend = functools.partial(self._extend_summary, rest, summary, limit, focus)
            rest, summary = await self._router.with_model(Job.SUMMARY, extend)
        if not summary:
            self._reporter.notice("The model wrote no summary; an excerpt stands in.", "warning")
            summary = clipped(whole, tokens.characters(whole, limit))
        parts = ["The earlier part of this chat was compacted. This is what remains of it."]
        asked = self._conversation.log.user_texts()
        still_there = sum(isinstance(message, UserMessage) for message in recent)
        if requests := asked[: len(asked) - still_there]:
            parts.append(list_requests(requests, room // 4))
        parts += [*self.facts(), f"Your notes on the work so far:\n{summary}"]
        self._conversation.reset_context()
        self._replace([Note("\n\n".join(parts)), *recent], "Compacted the chat")

    async def _extend_summary(
        self, text: str, summary: str, limit: int, focus: str, model: Model
    ) -> tuple[str, str]:
        """Summarise as much of `text` as the model takes. Return the rest, and the new summary."""
        overflows, learned = 0, self._router.state.windows
        while True:
            window = self._router.window_of(model) or _USUAL_WINDOW
            budget = min(limit, window // 6)
            end = tokens.characters(text[: window * tokens.BYTES_PER_TOKEN], window * 2 // 5) or 1
            lines = [f"<earlier-notes>\n{summary}\n</earlier-notes>"] if summary else []
            lines.append(f"<transcript>\n{text[:end]}\n</transcript>")
            lines.append(f"Write at most {budget // 2} words.")
            if focus:
                lines.append(f"The user wants this kept above all: {focus}")
            task = "\n".join(lines)
            request = Request(
                prompt_text("summary"),
                [UserMessage(task)],
                [],
                f"{self._chat_id}-summary",
                effort="off",
                max_output_tokens=max(window // 4, budget) if window < 4 * 8192 else None,
            )
            try:
                new = await self._ask(model, request)
            except (ContextOverflow, RequestRejected) as error:
                # After one overflow, a refusal is likely to be another in words of its own.
                is_size = isinstance(error, ContextOverflow) or model.name in learned
                if not is_size or (overflows := overflows + 1) > MAX_OVERFLOWS:
                    raise
                reply = request.max_output_tokens or model.capabilities.max_output_tokens or 0
                asked = tokens.of_text(request.system + task) + reply
                stated = error.limit if isinstance(error, ContextOverflow) else None
                self._router.learn_window(model, stated, asked, window, 0.6)
            else:
                return text[end:], clipped(new, tokens.characters(new, budget)) if new else summary

    async def _ask(self, model: Model, request: Request) -> str:
        started = time.time()
        reply = await model.reply(request, lambda _: None)
        facts = {"model": model.name, "usage": wire.dump(reply.usage), "text": reply.text.strip()}
        self._reporter.trace("summary", started, **facts, outcome=reply.finish)
        self._stats.spend(self._reporter, model.name, reply.usage)
        return reply.text.strip()

    def _replace(self, history: list[Message], what: str) -> None:
        conversation = self._conversation
        before, after = tokens.of_history(conversation.history), tokens.of_history(history)
        if history != conversation.history:
            conversation.replace_history(list(map(trimming.unsigned, history)))
            conversation.reads.forget()  # files must be read again before an overwrite
            self._reporter.notice(
                f"{what}: from about {before:,} tokens to {after:,}. The stored chat is whole."
            )


def _rendered(message: Message) -> str:
    """Return a message as plain text, for the model that summarises."""
    if isinstance(message, UserMessage):
        return f"User: {message.text}\n{clipped(message.context, _RESULT_CHARACTERS)}".strip()
    if isinstance(message, ToolResult):
        outcome = "failed" if message.failed else "gave"
        return f"{message.name} {outcome}: {clipped(message.text, _RESULT_CHARACTERS)}"
    if not isinstance(message, Reply):
        return f"Perch: {message.text}"
    return "\n".join(
        f"Agent calls {part.name} {clipped(part.arguments, _RESULT_CHARACTERS)}"
        if isinstance(part, ToolCall)
        else f"Agent: {part.text}"
        for part in message.parts
        if isinstance(part, Text | ToolCall)
    )
