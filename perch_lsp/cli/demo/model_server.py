"""Serves the demo's script as Chat Completions on loopback, so that the real client is used."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from perch_lsp.cli.demo import tour
from perch_lsp.wire import Json

_NOTE = re.compile(r"<perch-note>.*?</perch-note>", re.DOTALL)
_SECONDS_A_WORD = 0.02  # slow enough to be seen streaming


@contextlib.contextmanager
def scripted_model(place: tour.Place) -> Iterator[str]:
    """Run the server, and yield its base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            line = _answer(body, place)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            with contextlib.suppress(OSError):  # the user cancelled
                for choice in _choices(line):
                    chunk = {"id": "demo", "object": "chat.completion.chunk", "created": 1}
                    chunk |= {"model": "scripted", "choices": [{"index": 0, **choice}]}
                    self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
                    time.sleep(_SECONDS_A_WORD)
                self.wfile.write(b"data: [DONE]\n\n")

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _answer(body: Json, place: tour.Place) -> tour.TourLine:
    messages = body["messages"]
    typed = [_NOTE.sub("", _text(m)).strip() if m["role"] == "user" else "" for m in messages]
    start = max((position for position, words in enumerate(typed) if words), default=0)
    results = [_text(message) for message in messages[start:] if message["role"] == "tool"]
    if any(tool["function"]["name"] == "save_memory" for tool in body.get("tools", [])):
        return tour.lesson(typed[start], results)
    if len(body.get("tools", [])) == 1:
        return tour.inline_edit(typed[start])
    notes = "\n".join(note for message in messages for note in _NOTE.findall(_text(message)))
    return tour.next_line(typed[start].partition("\n")[0], results, place, notes)


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _choices(line: tour.TourLine) -> Iterator[Json]:
    for word in re.findall(r"\S+\s*", line.text):
        yield {"delta": {"content": word}}
    for index, (name, arguments) in enumerate(line.calls):
        call = {"index": index, "id": f"call_{index}", "type": "function"}
        yield {"delta": {"tool_calls": [call | {"function": {"name": name}}]}}
        for word in re.findall(r"\S+\s*", json.dumps(arguments)):
            yield {"delta": {"tool_calls": [{"index": index, "function": {"arguments": word}}]}}
    yield {"delta": {}, "finish_reason": "tool_calls" if line.calls else "stop"}
