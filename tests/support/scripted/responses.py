"""OpenAI's Responses."""

from tests.support.scripted import chat
from tests.support.scripted.history import Entry, require

SIGNS = "thinking"
error = chat.error


def read(body):
    system, entries = [body.get("instructions") or ""], []
    items, tools = body["input"], list(body.get("tools", []))
    for item, following in zip(items, [*items[1:], {}], strict=False):
        kind = item.get("type", "message")
        if kind == "additional_tools":
            tools += item["tools"]
        elif kind == "reasoning":
            signature = item.get("encrypted_content")
            require(signature or body.get("store", True), f"item {item['id']} was not stored")
            require(
                following.get("type") in ("reasoning", "function_call")
                or following.get("role") == "assistant",
                "a reasoning item came without its required following item",
            )
            summary = "".join(each["text"] for each in item["summary"])
            entries.append(Entry("thinking", summary, signature=signature))
        elif kind == "function_call":
            require(len(item["call_id"]) <= 64, "a call id is longer than 64 characters")
            entries.append(Entry("call", item["arguments"], item["call_id"], item["name"]))
        elif kind == "function_call_output":
            entries += _content("result", item["output"], item["call_id"])
        elif item["role"] in ("system", "developer"):
            system.append(_content("text", item["content"])[0].text)
        else:
            require("type" in item or item["role"] == "user", "cannot determine type of 'item'")
            entries += _content("user" if item["role"] == "user" else "text", item["content"])
    return "\n".join(filter(None, system)), [t.get("name", t["type"]) for t in tools], entries


def _content(kind, content, call_id=""):
    blocks = [{"text": content}] if isinstance(content, str) else content
    text = "".join(block.get("text", "") for block in blocks)
    urls = [block["image_url"] for block in blocks if "image_url" in block]
    return [Entry(kind, text, call_id), *(Entry("image", url.partition(",")[2]) for url in urls)]


def stream(model, parts, truncated, usage):
    for number, (event, is_delta) in enumerate(_events(model, parts, truncated, usage)):
        yield event | {"sequence_number": number}, is_delta


def _events(model, parts, truncated, usage):
    response = {"id": "resp_1", "object": "response", "created_at": 1790000000, "model": model}
    started = response | {"status": "in_progress", "output": []}
    yield {"type": "response.created", "response": started}, False
    output = []
    has_calls = any(part.kind == "call" for part in parts)
    for index, part in enumerate(parts):
        item, filled, name, where = _item(part, "commentary" if has_calls else "final_answer")
        where |= {"output_index": index, "item_id": item["id"]}
        yield {"type": "response.output_item.added", "output_index": index, "item": item}, False
        for piece in part.pieces():
            yield {"type": f"response.{name}.delta", "delta": piece, **where}, True
        whole = {"arguments" if part.kind == "call" else "text": part.text}
        yield {"type": f"response.{name}.done", **whole, **where}, False
        output.append(item | filled)
        done = {"type": "response.output_item.done", "output_index": index, "item": output[-1]}
        yield done, False
    status = "incomplete" if truncated else "completed"
    response |= {
        "status": status,
        "output": output,
        "incomplete_details": {"reason": "max_output_tokens"} if truncated else None,
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cached},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + usage.output,
        },
    }
    yield {"type": f"response.{status}", "response": response}, False


def _item(part, phase):
    """The item as it starts, what it holds at the end, its deltas' name and their place."""
    if part.kind == "call":
        item = {"type": "function_call", "id": f"fc_{part.id}", "call_id": part.id}
        item |= {"name": part.name, "arguments": ""}
        return item, {"arguments": part.text}, "function_call_arguments", {}
    if part.kind == "thinking":
        item = {"type": "reasoning", "id": f"rs_{part.id}", "summary": []}
        summary = [{"type": "summary_text", "text": part.text}]
        filled = {"summary": summary, "encrypted_content": part.signature}
        return item, filled, "reasoning_summary_text", {"summary_index": 0}
    item = {"type": "message", "id": f"msg_{part.id}", "role": "assistant", "content": []}
    filled = {"content": [{"type": "output_text", "text": part.text, "annotations": []}]}
    return item | {"phase": phase}, filled, "output_text", {"content_index": 0}
