"""The HTTP server: it reads a request, checks it, and plays the script's next step."""

import base64
import collections
import contextlib
import itertools
import json
import re
import socket
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from attrs import evolve

from tests.support.scripted import anthropic, bedrock, chat, gemini, responses, steps
from tests.support.scripted.history import Refused, Seen, Signatures, check_history

_FORMATS = {
    "openai-chat": (chat, r"/v1/chat/completions"),
    "openai-responses": (responses, r"(/openai)?/v1/responses"),
    "anthropic": (anthropic, r"/v1/messages|.*/models?/(?P<model>[^/]+)(:streamRaw|/invoke).*"),
    "gemini": (gemini, r"/v1beta(1/.*)?/models/(?P<model>.+):streamGenerateContent"),
}
APIS = list(_FORMATS)

Tokens = collections.namedtuple("Tokens", "input cached output")


class ScriptedModel:
    """With `key` it answers 401 to any other key; with `tls`, an SSLContext, it speaks HTTPS."""

    def __init__(self, key=None, tls=None):
        self.key = key
        self.usage = Tokens(input=1000, cached=600, output=50)  # what each reply reports
        self.requests = []  # those that were accepted
        self.rejections = []  # why each of the others was refused
        self.rules = []  # functions of a request; the first to return a step answers it
        self.refused = []  # the requests that one of them answered with an error
        self.connections = []
        self.pages = {}  # by path: JSON, or a function of what was posted
        self.paths = []  # of every request
        self._script = collections.deque()
        self._holds = []
        self._closed = False
        self._signatures = Signatures()
        self._serial = itertools.count(1)
        self._changed = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        with self._changed:
            self._closed = True
            for held in self._holds:
                held.release()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def base_url(self, api="openai-chat"):
        return self.url + ("/v1" if api.startswith("openai") else "")

    def config(self, api="openai-chat"):
        """The text of a config.toml. It ends in the provider's table, so keys can be appended."""
        table = f'[providers.lab]\napi = "{api}"\nbase_url = "{self.base_url(api)}"\n'
        return f'model = "lab/main"\n\n{table}'

    def play(self, *script):
        self._script.extend(script)

    def wait_for_requests(self, count, timeout=30):
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"{len(self.requests)} of {count} requests came; refused: {self.rejections}"
        return self.requests

    def _step_for(self, api, model, raw, headers):
        keys = [headers.get(name, "") for name in ("authorization", "x-api-key", "x-goog-api-key")]
        if self.key and self.key not in [key.removeprefix("Bearer ") for key in keys]:
            return None, steps.error(401, f"Incorrect API key provided: {''.join(keys)}")
        try:
            body = json.loads(raw)
            model = model or body["model"]
            seen = Seen(api, model, raw, body, headers, *_FORMATS[api][0].read(body))
            check_history(seen)
            if api == "openai-chat":
                chat.check(body)
            self._signatures.check(seen)
        except (Refused, LookupError, TypeError, ValueError) as problem:
            reason = str(problem) if isinstance(problem, Refused) else f"malformed: {problem!r}"
            self.rejections.append(reason)
            return None, steps.error(400, reason)
        if step := next(filter(None, (rule(seen) for rule in self.rules)), None):
            if isinstance(step, steps.Error):
                self.refused.append(seen)
                self._signatures.waive()
            return seen, step
        with self._changed:
            step = self._script.popleft() if self._script else steps.say("Done.")
            self.requests.append(seen)
            self._changed.notify_all()
        try:
            while callable(step):
                step = step(seen)
        except Exception:  # in this thread, a failed assertion would go unseen
            self.rejections.append(traceback.format_exc())
            return None, steps.error(400, "The script failed.")
        return seen, step

    def _events(self, seen, step):
        """The step as server-sent events, and how many of them reach the first delta."""
        if isinstance(step, steps.Raw):
            events = [_encode(event) for event in step.events]
            self._signatures.adopt(seen.model, b"".join(events))
            return events, len(events)
        truncated = isinstance(step, steps.Truncated)
        step = step.step if truncated else step
        form = _FORMATS[seen.api][0]
        parts = self._signed(step if isinstance(step, list) else [step], form.SIGNS)
        self._signatures.issue(seen, parts)
        pairs = list(form.stream(seen.model, parts, truncated, self.usage))
        first = next((n for n, (_, is_delta) in enumerate(pairs, 1) if is_delta), 0)
        return [_encode(event) for event, _ in pairs], first

    def _signed(self, parts, kind):
        signed = []
        for part in parts:
            serial = next(self._serial)
            signature = base64.b64encode(b"\xfb\xff signed %d" % serial).decode()
            # Of parallel calls, Gemini signs the first alone.
            signs = part.kind == kind and not (kind == "call" and any(p.signature for p in signed))
            signed.append(evolve(part, id=f"{part.kind}_{serial}", signature=signature * signs))
        return signed

    def _wait(self, held):
        with self._changed:
            self._holds.append(held)
            if self._closed:
                return
        held.reached.set()
        held.released.wait()


def _encode(event):
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.model.connections.append(self.connection)
        with contextlib.suppress(OSError):  # a client that cancels hangs up
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.model.paths.append(self.path)
        self._page(None)

    def _page(self, posted):
        page = self.server.model.pages.get(self.path)
        if page is None:
            self._refuse(chat, steps.error(404, body=b"404 page not found"))
        else:
            body = json.dumps(page(posted) if callable(page) else page).encode()
            self._refuse(chat, steps.error(200, body=body))

    def do_POST(self):
        self.server.model.paths.append(self.path)
        length = int(self.headers["content-length"])
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        for api, (form, route) in _FORMATS.items():
            if found := re.fullmatch(route, self.path.partition("?")[0]):
                model = found.groupdict().get("model")
                seen, step = self.server.model._step_for(api, model, raw, headers)
                if isinstance(step, steps.Error):
                    self._refuse(form, step)
                else:
                    self._stream(seen, step)
                return
        self._page(raw)

    def _refuse(self, form, step):
        body = step.body
        if body is None:
            body = json.dumps(form.error(step.status, step.message, step.code)).encode()
        headers = {"content-type": "application/json", "content-length": len(body)}
        self._head(step.status, headers | step.headers)
        self.wfile.write(body)

    def _stream(self, seen, step):
        pauses = isinstance(step, steps.Hold | steps.Cut)
        events, first = self.server.model._events(seen, step.step if pauses else step)
        kind = "text/event-stream"
        if "/invoke" in self.path:
            kind, events = bedrock.CONTENT_TYPE, list(map(bedrock.frame, events))
        self._head(200, {"content-type": kind, "transfer-encoding": "chunked"})
        if pauses:
            self.wfile.write(_chunk(events[:first]))
            events = events[first:]
        if isinstance(step, steps.Hold):
            self.server.model._wait(step)
        elif isinstance(step, steps.Cut):
            events = []
            if step.abruptly:
                raise ConnectionResetError
        self.wfile.write(_chunk(events) + b"0\r\n\r\n")

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


def _chunk(events):
    data = b"".join(events)
    return b"%x\r\n%s\r\n" % (len(data), data) if data else b""
