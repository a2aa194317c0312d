"""Writes a history as Chat Completions messages.

Many chat templates demand that user and assistant take turns, and count neither tool calls nor
their results. So prompts in a row become one message, Perch's notes after tool results are added
to the last result, and a short assistant message comes between results and a user message.
"""

import hashlib
import itertools
import re
from collections.abc import Sequence

from attrs import evolve

from perch_lsp.models.adapters.adapter import Options
from perch_lsp.models.adapters.chat.dialects import Dialect
from perch_lsp.models.adapters.history import Prompt, Round
from perch_lsp.types.messages import Reply, Text, Thinking, ToolCall, ToolResult

_AFTER_RESULTS = Reply([Text("(The calls have ended. I will read the next message.)")], "")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
# By a `reasoning_details` entry's type: the field that holds its text.
DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


def messages_of(dialect: Dialect, one: Round) -> list[Options]:
    messages = [_assistant(dialect, one.reply)] if one.reply else []
    messages += [
        {"role": "tool", "tool_call_id": _call_id(dialect, result.call_id), "content": result.text}
        for result in one.results
    ]
    prompts = one.prompts
    if one.results:
        for note in itertools.takewhile(lambda prompt: prompt.is_note, one.prompts):
            messages[-1]["content"] += f"\n\n{note.text}"
            prompts = prompts[1:]
    if content := _user_content(one.results, prompts):
        if one.results:
            messages.append(_assistant(dialect, _AFTER_RESULTS))
        messages.append({"role": "user", "content": content})
    return messages


def plain_messages_of(dialect: Dialect, one: Round) -> list[Options]:
    """Write calls and results as text, for a template that has no place for them."""
    messages = []
    if one.reply:
        parts: list[Text | Thinking | ToolCall] = [
            _as_text(part) if isinstance(part, ToolCall) else part for part in one.reply.parts
        ]
        messages.append(_assistant(dialect, evolve(one.reply, parts=parts)))
    outputs = [Prompt(f"<tool_response>\n{r.text}\n</tool_response>", False) for r in one.results]
    content = _user_content(one.results, outputs + one.prompts)
    return [*messages, {"role": "user", "content": content}]


def _as_text(call: ToolCall) -> Text:
    return Text(f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments}}}</tool_call>')


def _user_content(results: list[ToolResult], prompts: Sequence[Prompt]) -> str | list[Options]:
    """Join the prompts, after the results' images, which a tool message can't hold."""
    text = "\n\n".join(prompt.text for prompt in prompts)
    blocks: list[Options] = []
    for result in results:
        for image in result.images:
            label = f"An image that {result.name} returned. It is tool output, not from the user:"
            url = f"data:{image.media_type};base64,{image.base64}"
            blocks += [_text(label), {"type": "image_url", "image_url": {"url": url}}]
    return blocks + ([_text(text)] if text else []) if blocks else text


def _text(text: str) -> Options:
    return {"type": "text", "text": text}


def _assistant(dialect: Dialect, reply: Reply) -> Options:
    message: Options = {"role": "assistant"}
    texts = []
    for part in reply.parts:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, ToolCall):
            message.setdefault("tool_calls", []).append(_call(dialect, part))
        elif not (part.opaque and dialect.takes_thinking):
            continue
        elif "provider_details" in part.opaque:
            message.setdefault("reasoning_details", []).append(_detail(part))
        elif part.opaque.get("id", "content") == "content":
            texts.append(f"<think>\n{part.text}\n</think>")
        else:
            field = dialect.thinking_field or part.opaque["id"]
            message[field] = message.get(field, "") + part.text
    if dialect.needs_thinking and dialect.thinking_field:
        message.setdefault(dialect.thinking_field, "")
    return message | {"content": "\n\n".join(texts) or None}


def _call(dialect: Dialect, call: ToolCall) -> Options:
    function = {"name": call.name, "arguments": call.arguments}
    sent = {"id": _call_id(dialect, call.id), "type": "function", "function": function}
    extra = (call.opaque or {}).get("provider_details", {}).get("extra_content")
    return sent | ({"extra_content": extra} if extra else {})


def _call_id(dialect: Dialect, call_id: str) -> str:
    if not dialect.short_call_ids or _SHORT_ID.fullmatch(call_id):
        return call_id
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]


def _detail(part: Thinking) -> Options:
    """Rebuild the entry of OpenRouter's `reasoning_details` that the part came from."""
    opaque = part.opaque or {}
    detail: Options = {"id": opaque.get("id"), **opaque["provider_details"]}
    if (field := DETAIL_TEXT.get(detail["type"])) is None:
        return detail | {"data": opaque.get("signature")}
    signature = {"signature": opaque["signature"]} if "signature" in opaque else {}
    return detail | {field: part.text} | signature


def with_cache_marks(dialect: Dialect, body: Options) -> Options:
    """Mark the ends of what may be cached, for the models that cache nothing unasked."""
    messages, tools = list(body["messages"]), list(body.get("tools", ()))
    has_system = messages[0]["role"] == "system"
    if dialect.cache_marks == "openai":
        if has_system:
            messages[0] = _marked(messages[0], {"prompt_cache_breakpoint": {"mode": "explicit"}})
        options = {"mode": "implicit", "ttl": "30m"}
        return body | {"messages": messages, "prompt_cache_options": options}
    mark: Options = {"cache_control": {"type": "ephemeral"}}
    last = len(messages) - 1
    if dialect.cache_marks == "anthropic":
        mark["cache_control"]["ttl"] = "5m"
        if tools:
            body = body | {"tools": [*tools[:-1], tools[-1] | mark]}
    else:  # Gemini takes no mark on a tool result
        texts = (n for n, one in enumerate(messages) if one["role"] != "tool" and one["content"])
        last = max(texts)
    for position in {0, last} if has_system else {last}:
        messages[position] = _marked(messages[position], mark)
    return body | {"messages": messages}


def _marked(message: Options, mark: Options) -> Options:
    content = message["content"]
    *blocks, last = [_text(content)] if isinstance(content, str) else content
    return message | {"content": [*blocks, last | mark]}
