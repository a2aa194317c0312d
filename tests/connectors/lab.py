"""Setting up MCP servers and web sites for a test."""

import contextlib
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent


def plain(*ways, **more):
    return {"command": sys.executable, "args": ["-S", str(HERE / "plain_server.py"), *ways], **more}


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value)


def configure(user, model, api="openai-chat", provider="", **settings):
    own = "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())
    user.configure(own + model.config(api) + provider)


def serve(perch, **servers):
    configure(perch.user, perch.model, mcp_servers=servers)


async def command(perch, text, answers=()):
    """Run a slash command, and return its notice."""
    await perch.turn(text=text, answers=answers)
    return perch.texts("notice")[-1]


@contextlib.contextmanager
def listening(app=None, *, build=None):
    """Serve `app`, or the one that `build` makes for the address."""
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = app or build(url)
        config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=0)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(30)


def guarded(app, refuses):
    """`refuses` gives a status for a request's headers, or None to let it through."""

    async def guard(scope, receive, send):
        if scope["type"] == "http" and (status := refuses(dict(scope["headers"]))):
            await send({"type": "http.response.start", "status": status, "headers": []})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    return guard


class Site:
    """A web server on loopback. A page is its body, or a function of the request's handler."""

    def __init__(self):
        self.pages, self.requests = {}, []
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def page(self, path, body=b"", kind="text/html", status=200, **headers):
        self.pages[path] = (status, {"content-type": kind, **headers}, body)
        return f"http://{self.host}{path}"

    @property
    def paths(self):
        return [request.path for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        site = self.server.site
        site.requests.append(self)
        status, headers, body = site.pages.get(self.path.partition("?")[0], (404, {}, b"No such."))
        with contextlib.suppress(OSError):  # a client that has had enough hangs up
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            body = body(self) if callable(body) else body
            self.wfile.write(body if isinstance(body, bytes) else body.encode())

    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.do_GET()
