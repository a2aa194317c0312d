"""Builds tool calls from their deltas. Servers differ in how they send ids, indexes and names."""

import json

from attrs import define

from perch_lsp.models.adapters.adapter import Listener, Options
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.exchange import CallDelta
from perch_lsp.types.messages import ToolCall


@define(eq=False)
class _PartialCall:
    index: int | None  # as the server gave it
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra_content: object = None  # Gemini's signature

    def is_complete(self) -> bool:
        if not self.arguments.rstrip().endswith("}"):
            return False
        try:
            json.loads(self.arguments)
        except (ValueError, RecursionError):
            return False
        return True


class CallBuilder:
    """Collects the calls of one reply."""

    def __init__(self, on_event: Listener) -> None:
        self._on_event = on_event
        self._calls: list[_PartialCall] = []

    def add(self, delta: Options) -> int:
        """Take one entry of a delta's `tool_calls`, and return how many characters it adds."""
        function = delta.get("function") or {}
        name, given = function.get("name") or "", function.get("arguments")
        # Some servers send the arguments as an object.
        fragment = given if isinstance(given, str) else "" if given is None else json.dumps(given)
        index, call_id = delta.get("index"), str(delta.get("id") or "")
        call = self._call_continued_by(index, call_id, name, fragment)
        if call is None:
            if not name and fragment and self._calls:
                name = self._calls[-1].name  # it came in a delta that looked like a repeat
            call = _PartialCall(index)
            self._calls.append(call)
        elif fragment == call.arguments and call.is_complete():
            fragment = ""  # the finished call, sent once more
        call.id = call.id or call_id
        call.name += "" if name == call.name else name
        call.arguments += fragment
        call.extra_content = delta.get("extra_content") or call.extra_content
        if fragment:
            self._on_event(CallDelta(self._calls.index(call), well_formed(fragment)))
        return len(name) + len(fragment)

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                well_formed(call.id),
                well_formed(call.name),
                well_formed(call.arguments) if call.arguments.strip() else "{}",
                {"provider_details": {"extra_content": extra}}
                if (extra := call.extra_content)
                else None,
            )
            for call in self._calls
            if call.name
        ]

    def _call_continued_by(
        self, index: int | None, call_id: str, name: str, fragment: str
    ) -> _PartialCall | None:
        candidates = [call for call in self._calls if index in (None, call.index)]
        if not candidates:
            return None
        same_id = [call for call in candidates if call_id and call.id == call_id]
        call = (same_id or candidates)[-1]
        if name and call_id and call.id and not same_id:
            return None
        if same_id and name in ("", call.name) and fragment == call.arguments:
            return call
        starts_anew = name not in ("", call.name) or fragment.lstrip().startswith("{")
        return None if starts_anew and call.is_complete() else call
