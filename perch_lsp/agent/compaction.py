"""Making room in a model's context: first old tool output goes, then a summary is made."""

import time
from collections.abc import Iterator

from perch_lsp import wire
from perch_lsp.agent import briefing, routing, sizes, trimming
from perch_lsp.agent.overflow import MOST_OVERFLOWS, learn_window, window_of
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Thread
from perch_lsp.models import ContextOverflow, Job, Model, Request
from perch_lsp.types.items import PlanItem, TodosItem, TurnItem, UsageItem
from perch_lsp.types.messages import Message, Note, Reply, Text, ToolCall, ToolResult, UserMessage
from perch_lsp.workspace.text import clipped

_USUAL_WINDOW = 100_000
_MOST_NOTE_TOKENS = 4000
_RESULT_CHARACTERS = 2000
_LISTED_FILES = 100
_LEAST_REQUEST_TOKENS = 90  # what a long one is cut to at the most


class Compaction:
    def __init__(self, thread: Thread, summary: Summary) -> None:
        self._thread, self._chat, self._summary = thread, thread.chat, summary

    async def make_room(self, room: int) -> None:
        """Bring the history well under `room` tokens, so that the cache holds for long after."""
        history = self._thread.history
        start = trimming.recent_start(history, room // 4)
        recent = trimming.squeezed(history[start:], room * 2 // 5)
        if sizes.of_history(recent) > room * 2 // 3:  # one step has too many calls to keep
            results = (n for n, message in enumerate(history) if isinstance(message, ToolResult))
            start = max(start, max(results, default=-1) + 1)
            recent = trimming.squeezed(history[start:], room * 2 // 5)
        trimmed = [*map(trimming.without_output, history[:start]), *recent]
        await self._announce()
        is_enough = bool(recent) and sizes.of_history(trimmed) <= room * 2 // 3
        if is_enough or sizes.of_history(trimmed[:start]) < room // 4:
            self._replace(trimmed, "Cut tool output to make room")
        else:
            await self._summarise(history[:start], recent, room, "")

    async def compact(self, focus: str) -> None:
        await self._announce()
        thread, usages = self._thread, self._chat.transcript.items_of(UsageItem)
        last = next((usage for usage in reversed(usages) if usage.context_tokens), None)
        window, before = last.context_limit if last else None, sizes.of_history(thread.history)
        await self._summarise(thread.history, [], (window or _USUAL_WINDOW) // 2, focus)
        if last and last.context_tokens:
            tokens = max(last.context_tokens - before, 0) + sizes.of_history(thread.history)
            self._summary.show_context(last.model, tokens, window)

    async def _announce(self) -> None:
        if self._thread is self._chat:
            await self._chat.store()
            for watcher in self._chat.services.watchers:
                watcher.compacting(self._chat)

    async def _summarise(
        self, old: list[Message], recent: list[Message], room: int, focus: str
    ) -> None:
        self._thread.notice("Summarising the chat so far…")
        most = min(room // 6, _MOST_NOTE_TOKENS)
        text = whole = "\n\n".join(map(_rendered, old))
        notes = ""
        while text:

            async def read_on(
                model: Model, text: str = text, notes: str = notes
            ) -> tuple[str, str]:
                return await self._read_on(model, text, notes, most, focus)

            text, notes = await routing.with_model(self._thread, Job.SUMMARY, read_on)
        if not notes:
            self._thread.notice("The model wrote no summary; an excerpt stands in.", "warning")
            notes = clipped(whole, sizes.characters(whole, most))
        asked = [m.text for m in recent if isinstance(m, UserMessage)]
        kept = [*self._facts(room // 4, len(asked)), f"Your notes on the work so far:\n{notes}"]
        lead = "The earlier part of this chat was compacted. This is what remains of it."
        self._thread.told.clear()
        self._replace([Note("\n\n".join([lead, *kept])), *recent], "Compacted the chat")

    async def _read_on(
        self, model: Model, text: str, notes: str, most: int, focus: str
    ) -> tuple[str, str]:
        """Take as much of the text as fits into the notes. Gives the rest, and the new notes."""
        chat, overflows = self._chat, 0
        while True:
            window = window_of(chat, model) or _USUAL_WINDOW
            budget = min(most, window // 6)
            end = max(sizes.characters(text[: window * sizes.BYTES_A_TOKEN], window * 2 // 5), 1)
            wishes = [f"Write at most {budget // 2} words."]
            wishes += [f"The user wants this kept above all: {focus}"] if focus else []
            earlier = [f"<earlier-notes>\n{notes}\n</earlier-notes>"] if notes else []
            case = "\n".join([*earlier, f"<transcript>\n{text[:end]}\n</transcript>", *wishes])
            request = Request(
                briefing.prompt("summary"),
                [UserMessage(case)],
                [],
                f"{chat.id}-summary",
                effort="off",
                max_output_tokens=max(window // 4, budget) if window < 4 * 8192 else None,
            )
            try:
                new = await self._ask(model, request)
            except ContextOverflow as error:
                if (overflows := overflows + 1) > MOST_OVERFLOWS:
                    raise
                reply = request.max_output_tokens or model.capabilities.max_output_tokens or 0
                asked = sizes.of_text(request.system + case) + reply
                learn_window(chat, model, error, asked, window, 0.6)
            else:
                return text[end:], clipped(new, sizes.characters(new, budget)) if new else notes

    async def _ask(self, model: Model, request: Request) -> str:
        started = time.time()
        reply = await model.reply(request, lambda _: None)
        text = "".join(part.text for part in reply.parts if isinstance(part, Text)).strip()
        facts = {"model": model.name, "usage": wire.dump(reply.usage), "text": text}
        self._thread.trace("summary", started, **facts, outcome=reply.finish)
        self._summary.spend(self._thread, model.name, reply.usage)
        return text

    def _facts(self, tokens: int, still_there: int) -> Iterator[str]:
        """What no summary is trusted with."""
        said = self._thread.said()
        if requests := said[: len(said) - still_there]:
            yield "\n".join(["What you were asked, oldest first:", *_fitted(requests, tokens)])
        if self._thread.helper:
            return
        items = self._chat.transcript.items_of
        if plans := [plan for plan in items(PlanItem) if plan.status == "approved"]:
            steps = (f"{n}. {step}" for n, step in enumerate(plans[-1].steps, 1))
            yield "\n".join([f"The approved plan: {plans[-1].title}", *steps])
        if lists := items(TodosItem):
            todos = (f"- [{todo.status}] {todo.text}" for todo in lists[-1].todos)
            yield "\n".join(["Your todos:", *todos])
        files = [file for turn in items(TurnItem) for file in turn.files]
        changed = {f.path: f.change for f in [*files, *self._summary.files]}
        if names := [f"{path} ({change})" for path, change in changed.items()]:
            more = f", and {len(names) - _LISTED_FILES} more" * (len(names) > _LISTED_FILES)
            yield f"Files that you changed: {', '.join(names[-_LISTED_FILES:])}{more}."
        yield from (task.describe() for task in self._chat.tasks.running)

    def _replace(self, history: list[Message], what: str) -> None:
        before, after = sizes.of_history(self._thread.history), sizes.of_history(history)
        if history != self._thread.history:
            self._thread.shrink(list(map(trimming.unsigned, history)))
            self._thread.notice(
                f"{what}: from about {before:,} tokens to {after:,}. The stored chat is whole."
            )


def _fitted(texts: list[str], tokens: int) -> list[str]:
    """If not all fit even when cut: the first set the task, and the last ones are in force."""
    requests: list[Message] = [UserMessage("", text) for text in texts]
    least = [min(sizes.of_message(request), _LEAST_REQUEST_TOKENS) for request in requests]
    over, gone = sum(least) - tokens, 0
    while over > 0 and gone < len(requests) - 2:
        gone += 1
        over -= least[gone]
    kept = trimming.squeezed([requests[0], *requests[1 + gone :]], tokens)
    first, *rest = (f"- {one.context}" for one in kept if isinstance(one, UserMessage))
    return [first, *[f"[{gone} left out]"] * bool(gone), *rest]


def _rendered(message: Message) -> str:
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
