"""The slash commands that continue a chat, compact it, and show its cost."""

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.conversation import QueuedMessage
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.errors import UsageError
from perch_lsp.types.items import UsageItem
from perch_lsp.types.messages import Reply, Usage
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
    Command("continue", "", "Go on after a limit, an error or a stop", _continue),
    Command("cost", "", "Show tokens, cache hits, context and money", _cost),
]
