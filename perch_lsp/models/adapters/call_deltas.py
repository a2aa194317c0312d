"""Matches Chat Completions deltas to tool calls. Servers differ in how they send ids and names."""

import json

from attrs import define
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall


@define
class _PartialCall:
    number: int
    index: int | None  # as the server gave it
    id: str = ""
    name: str = ""
    arguments: str = ""

    def is_complete(self) -> bool:
        if not self.arguments.rstrip().endswith("}"):
            return False
        try:
            json.loads(self.arguments)
        except (ValueError, RecursionError):
            return False
        return True


class CallDeltaNormalizer:
    """Rewrites one reply's deltas to OpenAI's form: one index per call, its id and name once."""

    def __init__(self) -> None:
        self._calls: list[_PartialCall] = []

    def normalize(self, delta: ChoiceDeltaToolCall) -> None:
        function = delta.function
        name = (function and function.name) or ""
        given: object = function.arguments if function else None
        # The SDK validates nothing here, and some servers send the arguments as an object.
        fragment = given if isinstance(given, str) else "" if given is None else json.dumps(given)
        call = self._call_continued_by(delta, name, fragment)
        if call is None:
            if not name and fragment and self._calls:
                name = self._calls[-1].name  # it came in a delta that looked like a repeat
            call = _PartialCall(len(self._calls), delta.index)
            self._calls.append(call)
        elif fragment == call.arguments and call.is_complete():
            fragment = ""  # the finished call, sent once more
        if name == call.name:
            name = ""
        delta.index, delta.id = call.number, None if call.id else delta.id or None
        call.id = call.id or delta.id or ""
        call.name += name
        call.arguments += fragment
        if function:
            function.name, function.arguments = name or None, fragment

    def _call_continued_by(
        self, delta: ChoiceDeltaToolCall, name: str, fragment: str
    ) -> _PartialCall | None:
        candidates = [call for call in self._calls if delta.index in (None, call.index)]
        if not candidates:
            return None
        same_id = [call for call in candidates if delta.id and call.id == delta.id]
        call = (same_id or candidates)[-1]
        if name and delta.id and call.id and not same_id:
            return None
        if same_id and name in ("", call.name) and fragment == call.arguments:
            return call
        starts_anew = name not in ("", call.name) or fragment.lstrip().startswith("{")
        return None if starts_anew and call.is_complete() else call
