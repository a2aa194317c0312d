"""The slash commands that continue a chat, compact it, and show its context and cost."""

from collections import Counter

from perch_lsp.agent import tokens
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.conversation import QueuedMessage
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.errors import UsageError
from perch_lsp.types.items import UsageItem
from perch_lsp.types.messages import Reply, ToolResult, Usage, UserMessage
from perch_lsp.workspace.text import dollars


async def _continue(chat: Chat, turn: Turn, text: str) -> None:
    if not chat.conversation.history:
        raise UsageError("There is nothing to continue: this chat is new.")
    turn.post(QueuedMessage(text or "Continue."), continues=True)


async def _compact(chat: Chat, turn: Turn, focus: str) -> None:
    if turn.has_model_work:
        raise UsageError("Perch compacts a running turn by itself. Stop it to compact by hand.")
    if turn.caller_runs_beside:
        raise UsageError("Another command is running. Send /compact when it has ended.")
    if not any(isinstance(message, Reply) for message in chat.conversation.history):
        raise UsageError("There is nothing to compact yet.")
    await turn.parts.main.compactor.compact(focus)


async def _context(chat: Chat, turn: Turn, _: str) -> None:
    history, parts = chat.conversation.history, Counter[str]()
    usage = next((u for u in chat.transcript.items_of(UsageItem)[::-1] if u.context_tokens), None)
    if usage is None or not usage.context_tokens:
        chat.reporter.notice("The context is empty: this chat has called no model yet.")
        return
    for message in history:
        size = tokens.of_message(message)
        if isinstance(message, UserMessage):
            attached = min(tokens.of_text(message.context), size)
            parts.update({"Your messages": size - attached, "Attachments": attached})
        elif isinstance(message, ToolResult):
            parts[f"Results of {message.name}"] += size
        else:
            is_reply = isinstance(message, Reply)
            parts["The model's replies" if is_reply else "Rules, skills, memory and notes"] += size
    parts["The system prompt and the tools"] = chat.conversation.fixed_tokens or max(
        usage.context_tokens - parts.total(), 0
    )
    used, limit = parts.total(), usage.context_limit
    room = f" of {limit:,} ({used / limit:.0%})" if limit else ""
    rows = [f"- {name}: {size:,} ({size / used:.0%})" for name, size in parts.most_common() if size]
    lead = f"The context holds about {used:,} tokens{room}, estimated from the text's length:"
    chat.reporter.notice("\n".join([lead, *rows, "/compact summarises it."]))


async def _cost(chat: Chat, turn: Turn, _: str) -> None:
    spent, turns = chat.spending.by_model, chat.transcript.items_of(UsageItem)
    if not spent:
        chat.reporter.notice("This chat has called no model yet.")
        return
    rows = [f"This chat: {_described(chat.spending.total)}"]
    rows += [f"- {model}: {_described(used)}" for model, used in spent.items()]
    for last in turns[-1:]:
        usage = Usage(last.input_tokens, last.cached_tokens, last.output_tokens, last.cost_usd)
        rows.append(f"Last turn: {_described(usage)}")
        if (tokens := last.context_tokens) and (limit := last.context_limit):
            rows.append(f"Context: {tokens:,} of {limit:,} tokens ({tokens / limit:.0%})")
        elif tokens:
            rows.append(f"Context: {tokens:,} tokens")
    if any(usage.estimated for usage in turns):
        rows.append("This includes an estimate for each reply that was stopped.")
    chat.reporter.notice("\n".join(rows))


def _described(used: Usage) -> str:
    price = "price unknown" if used.cost_usd is None else dollars(used.cost_usd)
    cached = f"{used.cached_tokens / (used.input_tokens or 1):.0%} cached"
    return f"{price}; {used.input_tokens:,} tokens in ({cached}), {used.output_tokens:,} out"


COMMANDS = [
    Command("compact", "[WHAT TO KEEP]", "Summarise the chat, to free the context", _compact),
    Command("context", "", "Show what fills the context window", _context, gives_way=True),
    Command("continue", "", "Go on after a limit, an error or a stop", _continue),
    Command("cost", "", "Show tokens, cache hits, context and money", _cost),
]
