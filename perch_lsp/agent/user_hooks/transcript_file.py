"""Writes a chat's messages as JSON lines, for the hooks that read `transcript_path`."""

import contextlib
import json
from pathlib import Path

from attrs import define

from perch_lsp.agent.state.log import MessageLog
from perch_lsp.setups.tool_names import claudes_name
from perch_lsp.types.messages import Compacted, Message, Reply, ToolCall, ToolResult, UserMessage
from perch_lsp.wire import Json


@define
class TranscriptFile:
    path: Path
    _log: MessageLog
    _written: int = 0

    def update(self) -> None:
        """Append the new messages. A hook can do without them, so a failure is ignored."""
        entries = self._log.entries[self._written :]
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.path.open("a" if self._written else "w", encoding="utf-8") as file:
                for message in filter(None, (_message(entry) for _, entry in entries)):
                    file.write(json.dumps({"type": message["role"], "message": message}) + "\n")
            self._written += len(entries)


def _message(entry: Message | Compacted) -> Json | None:
    if isinstance(entry, UserMessage):
        return {"role": "user", "content": entry.text}
    if isinstance(entry, ToolResult):
        result = {"tool_use_id": entry.call_id, "content": entry.text, "is_error": entry.failed}
        return {"role": "user", "content": [{"type": "tool_result", **result}]}
    if isinstance(entry, Reply):
        text = [{"type": "text", "text": entry.text}] if entry.text else []
        return {
            "role": "assistant",
            "model": entry.model,
            "content": [*text, *map(_use, entry.calls)],
        }
    return None


def _use(call: ToolCall) -> Json:
    given = {}
    with contextlib.suppress(ValueError, RecursionError):
        given = json.loads(call.arguments)
    return {"type": "tool_use", "id": call.id, "name": claudes_name(call.name), "input": given}
