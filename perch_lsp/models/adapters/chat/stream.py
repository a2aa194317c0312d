"""Builds a reply from the chunks of a Chat Completions stream."""

from collections.abc import Hashable

from attrs import Factory, define

from perch_lsp.models.adapters.adapter import Listener, Options
from perch_lsp.models.adapters.api_errors import ApiError, Unfinished
from perch_lsp.models.adapters.chat.calls import CallBuilder
from perch_lsp.models.adapters.chat.messages import DETAIL_TEXT
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.exchange import TextDelta, ThinkingDelta
from perch_lsp.types.messages import Finish, Opaque, Text, Thinking, ToolCall, Usage

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "sensitive": "refusal",
}
_FAILURES = ("error", "network_error", "insufficient_system_resource")  # as finish reasons
_OPEN, _CLOSE = "<think>", "</think>"


@define
class _Thought:
    opaque: Opaque  # `id` names the field that it came in, unless it is one of `reasoning_details`
    pieces: list[str] = Factory(list)


class ReplyBuilder:
    def __init__(self, on_event: Listener) -> None:
        self.characters = 0
        self.usage = Usage()
        self.sources: dict[str, str] = {}  # the titles of cited pages, by address
        self._on_event = on_event
        self._thoughts: dict[Hashable, _Thought] = {}
        self._text: list[str] = []
        self._calls = CallBuilder(on_event)
        self._reason: str | None = None
        self._refused = False
        self._in_think_tag = False
        self._held = ""  # content that may be the start of a think tag

    def add(self, chunk: Options) -> None:
        choice = (chunk.get("choices") or [{}])[0]
        flat = chunk if chunk.get("object") == "error" else None  # vLLM's
        if error := chunk.get("error") or choice.get("error") or flat:
            code = error.get("code") if isinstance(error, dict) else None
            raise ApiError(code if isinstance(code, int) and 400 <= code < 600 else None, error)
        # Groq and Moonshot have places of their own for the usage.
        places = (chunk, chunk.get("x_groq") or {}, choice)
        if counts := next((place["usage"] for place in places if place.get("usage")), None):
            self.usage = _usage(counts)
        self._reason = choice.get("finish_reason") or self._reason
        self._add_delta(choice.get("delta") or choice.get("message") or {})

    def finish(self) -> Finish:
        """Return how the reply ended, or raise if it didn't."""
        if not self._reason or self._reason in _FAILURES:
            raise Unfinished
        self._emit_content(self._held)
        return "refusal" if self._refused else _FINISHES.get(self._reason, "complete")

    def parts(self) -> list[Text | Thinking | ToolCall]:
        thinking = [
            Thinking(well_formed("".join(thought.pieces)), thought.opaque)
            for thought in self._thoughts.values()
        ]
        text = [Text(well_formed("".join(self._text)))] if self._text else []
        return [*thinking, *text, *self._calls.calls()]

    def _add_delta(self, delta: Options) -> None:
        if details := delta.get("reasoning_details"):  # `reasoning` repeats their text
            for detail in details:
                self._add_detail(detail)
        elif field := next((f for f in ("reasoning_content", "reasoning") if delta.get(f)), None):
            self._add_thinking(field, {"id": field}, delta[field])
        content = delta.get("content") or ""
        blocks: list[Options] = [{"text": content}] if isinstance(content, str) else content
        for block in blocks:
            for thought in block.get("thinking", ()):  # Mistral's
                self._add_thinking("content", {"id": "content"}, thought.get("text", ""))
            self._add_content(block.get("text", ""))
        if refusal := delta.get("refusal"):
            self._refused = True
            self._add_content(refusal)
        for call in delta.get("tool_calls") or ():
            self.characters += self._calls.add(call)
        for note in delta.get("annotations") or ():
            if cited := note.get("url_citation"):
                self.sources.setdefault(cited["url"], cited.get("title") or "")

    def _add_detail(self, detail: Options) -> None:
        kind = detail.get("type", "reasoning.text")
        # Pieces of text continue each other, but each encrypted entry is whole.
        key = (kind, detail.get("index")) if kind in DETAIL_TEXT else len(self._thoughts)
        facts = {name: detail[name] for name in ("format", "index") if name in detail}
        opaque = {"provider_details": facts | {"type": kind}}
        self._add_thinking(key, opaque, detail.get("text") or detail.get("summary") or "")
        late = {"id": detail.get("id"), "signature": detail.get("signature") or detail.get("data")}
        self._thoughts[key].opaque |= {name: value for name, value in late.items() if value}

    def _add_thinking(self, key: Hashable, opaque: Opaque, text: str) -> None:
        self._thoughts.setdefault(key, _Thought(opaque)).pieces.append(text)
        if text:
            self.characters += len(text)
            self._on_event(ThinkingDelta(well_formed(text)))

    def _add_content(self, text: str) -> None:
        """Add text. A think tag at the reply's start holds thinking, however it is split."""
        text, self._held = self._held + text, ""
        if not (self._text or self._in_think_tag):
            if _OPEN.startswith(text.lstrip()) and text.lstrip() != _OPEN and len(text) < 100:
                self._held = text
                return
            if text.lstrip().startswith(_OPEN):
                self._in_think_tag, text = True, text.partition(_OPEN)[2]
        if self._in_think_tag:
            thought, closed, text = text.partition(_CLOSE)
            start = thought.rfind("<")
            if not closed and start >= 0 and _CLOSE.startswith(thought[start:]):
                thought, self._held = thought[:start], thought[start:]
            self._emit_content(thought)
            self._in_think_tag = not closed
        self._emit_content(text)

    def _emit_content(self, text: str) -> None:
        if text and self._in_think_tag:
            self._add_thinking("content", {"id": "content"}, text)
        elif text:
            self.characters += len(text)
            self._text.append(text)
            self._on_event(TextDelta(well_formed(text)))


def _usage(counts: Options) -> Usage:
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens")
    cached = cached or counts.get("prompt_cache_hit_tokens") or counts.get("cached_tokens")
    prompt, completion = (int(counts.get(f"{n}_tokens") or 0) for n in ("prompt", "completion"))
    # xAI and Gemini count thinking in the total, but not in the completion.
    output = max(completion, int(counts.get("total_tokens") or 0) - prompt)
    # OpenRouter says what it charged. With the user's own key at the host, that is only its fee.
    cost = None if counts.get("is_byok") else counts.get("cost")
    return Usage(prompt, int(cached or 0), output, cost if isinstance(cost, int | float) else None)
