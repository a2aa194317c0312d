"""Shows a tool call's progress, output and result in the chat."""

from attrs import frozen

from perch_lsp.agent.reporter import Reporter
from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.items import CallStatus, ToolCallItem

_CARD_CHARACTERS = 30_000


@frozen
class CallCard:
    item: ToolCallItem
    _reporter: Reporter

    @property
    def is_shown(self) -> bool:
        return bool(self.item.id)

    def start(self, tool: Tool) -> None:
        item = self.item
        item.title, item.status = tool.title, "waiting" if tool.waits_for_user else "running"
        item.tool_kind = tool.kind
        if tool.has_card:
            self._reporter.show(item)
        self._reporter.update_card(activity=tool.title)

    def update(self, **values: object) -> None:
        self._reporter.transcript.update(self.item, **values)

    def show_output(self, text: str) -> None:
        shown = self.item.text
        if len(text) > len(shown) and text.startswith(shown):
            self._reporter.transcript.append(self.item, text[len(shown) :])
        else:
            self.update(text=text)

    def show_result(self, result: Result) -> CallStatus:
        """Show how the call ended. A failure is shown even for a tool that usually has no card."""
        status: CallStatus = (
            "rejected" if result.rejected else "failed" if result.failed else "done"
        )
        if status == "failed" and not self.is_shown:
            self._reporter.show(self.item)
        if self.is_shown:
            text = clip(result.text if result.shown is None else result.shown)
            diff = result.diff and clip(result.diff)
            self.update(status=status, text=text, diff=diff, remark=result.remark)
        return status


def clip(text: str) -> str:
    if len(text) <= _CARD_CHARACTERS:
        return text
    return f"{text[:_CARD_CHARACTERS]}\n[{len(text) - _CARD_CHARACTERS:,} more characters]"
