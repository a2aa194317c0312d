"""OpenAI's Chat Completions."""

import re

from tests.support.scripted.history import Entry, require

SIGNS = None

# Perch joins its notes to the message before or after them. Tests see them apart.
_AROUND_NOTES = re.compile(r"\n\n(?=<perch-note>\n)|(?<=\n</perch-note>)\n\n")
_LAST_NOTE = re.compile(r"\n\n(<perch-note>\n(?:(?!</?perch-note>).)*</perch-note>)\Z", re.S)


def read(body):
    system, entries = [], []
    for message in body["messages"]:
        role, content = message["role"], message.get("content")
        blocks = [{"text": content}] if isinstance(content, str) else content or []
        text = "".join(block.get("text", "") for block in blocks)
        if role in ("system", "developer"):
            system.append(text)
        elif role == "tool":
            require(all("text" in block for block in blocks), "a tool message holds only text")
            entries += _result(text, message["tool_call_id"])
        elif role == "user":
            require(blocks, "a user message needs content")
            entries += [Entry("user", piece) for piece in _AROUND_NOTES.split(text)]
            urls = [block["image_url"]["url"] for block in blocks if "image_url" in block]
            entries += [Entry("image", url.partition(",")[2]) for url in urls]
        else:
            entries += _assistant(message, text)
    tools = [tool["function"]["name"] for tool in body.get("tools", []) if "function" in tool]
    return "\n".join(system), tools, entries


def check(body):
    _check_roles(body["messages"])
    _check_vendor_rules(body)


def _check_roles(messages):
    """The rule of Mistral's templates: but for calls and results, user and assistant take turns."""
    turns = [m["role"] for m in messages if m["role"] != "tool" and not m.get("tool_calls")]
    for number, role in enumerate(turns[1:] if turns[:1] == ["system"] else turns):
        require(role == ("user", "assistant")[number % 2], "conversation roles must alternate")


def _check_vendor_rules(body):
    for message in body["messages"]:
        if message["role"] == "assistant" and body["model"].startswith("deepseek"):
            require("reasoning_content" in message, "`reasoning_content` must be passed back")
        for call in message.get("tool_calls", []) if "stral" in body["model"] else []:
            require(re.fullmatch("[A-Za-z0-9]{9}", call["id"]), "a call id must have length 9")


def _result(text, call_id):
    notes = []
    while text.endswith("</perch-note>") and (found := _LAST_NOTE.search(text)):
        text, notes = text[: found.start()], [Entry("user", found[1]), *notes]
    return [Entry("result", text, call_id), *notes]


def _assistant(message, text):
    require(text or message.get("tool_calls"), "an assistant message needs content or tool_calls")
    if thinking := message.get("reasoning_content"):
        yield Entry("thinking", thinking)
    if text:
        yield Entry("text", text)
    for call in message.get("tool_calls", []):
        require(len(call["id"]) <= 40, "a call id is longer than 40 characters")
        yield Entry("call", call["function"]["arguments"], call["id"], call["function"]["name"])


def chunk(delta=None, finish=None, model="main"):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion.chunk",
        "created": 1790000000,
        "model": model,
        "choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}],
    }


def stream(model, parts, truncated, usage):
    """Pairs of an event and whether it is a delta."""
    yield chunk({"role": "assistant"}, model=model), False
    calls = 0
    for part in parts:
        if part.kind == "call":
            function = {"name": part.name, "arguments": ""}
            head = {"index": calls, "id": part.id, "type": "function", "function": function}
            yield chunk({"tool_calls": [head]}, model=model), False
            for piece in part.pieces():
                more = {"index": calls, "function": {"arguments": piece}}
                yield chunk({"tool_calls": [more]}, model=model), True
            calls += 1
        else:
            field = "content" if part.kind == "text" else "reasoning_content"
            for piece in part.pieces():
                yield chunk({field: piece}, model=model), True
    finish = "length" if truncated else "tool_calls" if calls else "stop"
    yield chunk(finish=finish, model=model), False
    counts = {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }
    yield chunk(model=model) | {"choices": [], "usage": counts}, False
    yield b"data: [DONE]\n\n", False


def error(status, message, code):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
