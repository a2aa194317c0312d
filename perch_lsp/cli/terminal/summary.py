"""Words the summary that ends a turn."""

from collections.abc import Iterator

from perch_lsp.types.items import TurnItem, UsageItem
from perch_lsp.workspace.text import count, dollars


def work_rows(turn: TurnItem) -> Iterator[str]:
    """Yield a row for each changed file, and for each command's last run."""
    for file in turn.files:
        lines = f" +{file.added} -{file.removed}" if file.added or file.removed else ""
        files = f", {count(file.count, 'file')}" if file.count else ""
        yield f"Changed: {file.path} ({file.change}{lines}{files})"
    for command, code in {check.command: check.exit_code for check in turn.checks}.items():
        outcome = "stopped" if code is None else f"exit {code}"
        yield f"Ran: {command.strip().splitlines()[0][:100]} ({outcome})"


def usage_facts(usage: UsageItem) -> list[str]:
    facts = [usage.model]
    if tokens := usage.input_tokens:  # some servers don't count them
        cached = f" ({usage.cached_tokens / tokens:.0%} cached)" if usage.cached_tokens else ""
        facts.append(f"{tokens:,} tokens in{cached}, {usage.output_tokens:,} out")
    if usage.context_tokens and usage.context_limit:
        facts.append(f"context {usage.context_tokens / usage.context_limit:.0%}")
    elif usage.context_tokens:
        facts.append(f"context {usage.context_tokens:,} tokens")
    if cost := usage.cost_usd:
        total = usage.chat_cost_usd or cost
        facts.append(f"{dollars(cost)} (chat {dollars(total)})" if total > cost else dollars(cost))
    elif cost is None:
        facts.append("price unknown")
    return facts
