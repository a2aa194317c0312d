"""A bare LSP client for the real server, for what no real editor can be made to do on cue."""

import contextlib
import itertools
import json
import subprocess
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.support.updates import Updates

SILENCE = object()  # as a handler's result: send no reply
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


def path_of(uri):
    return Path(unquote(urlsplit(uri).path))


class Client(Updates):
    def __init__(self, user, command=None, arguments=("serve",)):
        super().__init__()
        self.user = user
        self.received = []
        self.buffers = {}  # uri -> [text, version]
        self.codec = "utf-8"  # in which it reads and saves files
        self.answers = []  # for prompts: JSON, or a function of the prompt; then silence
        self.handlers = {
            "workspace/applyEdit": self.apply_edit,
            "perch/editor/save": self.save,
            "perch/editor/diagnostics": lambda _: {"diagnostics": []},
            "window/workDoneProgress/create": lambda _: None,
        }
        self._ids = itertools.count(1)
        self._changed = threading.Condition()
        self._writing = threading.Lock()
        self.process = subprocess.Popen(
            [command or user.command, *arguments],
            cwd=user.project,
            env=user.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._failure, self.killed = None, False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def initialize(
        self, *, plain=False, encoding="utf-16", folders=None, edits=None, features=(), **params
    ):
        edits = edits or {"resourceOperations": ["create", "rename", "delete"]}
        self.encoding = encoding
        capabilities = {
            "general": {"positionEncodings": [encoding]},
            "window": {"workDoneProgress": True} | params.pop("window", {}),
            "workspace": {"workspaceEdit": edits} | params.pop("workspace", {}),
            "experimental": {} if plain else {"perch": {"version": 1, "features": list(features)}},
        }
        folders = [{"uri": f.as_uri(), "name": f.name} for f in folders or [self.user.project]]
        params |= {"capabilities": capabilities, "workspaceFolders": folders}
        self.capabilities = self.request("initialize", **params)["capabilities"]
        self.notify("initialized")
        return self

    def kill(self):
        """Returns once what the server sent before it died has been handled."""
        self.killed = True
        self.process.kill()
        self._reader.join(30)

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
        assert self._failure is None

    def write(self, data):
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def post(self, message):
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def notify(self, method, **params):
        self.post({"jsonrpc": "2.0", "method": method, "params": params})

    def request(self, method, raw=None, /, **params):
        key = next(self._ids)
        params = params if raw is None else raw
        self.post({"jsonrpc": "2.0", "id": key, "method": method, "params": params})
        reply = self.reply_to(key)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def reply_to(self, key):
        def replies():
            return [m for m in self.received if "method" not in m and m["id"] == key]

        return self.until(replies)[-1]

    def respond(self, request, result):
        self.post({"jsonrpc": "2.0", "id": request["id"], "result": result})

    def sent(self, method):
        return [message for message in self.received if message.get("method") == method]

    def until(self, condition):
        with self._changed:
            value = self._changed.wait_for(lambda: self._failure or condition(), 40)
        assert self._failure is None
        assert value, self.received[-5:]
        return value

    def _read(self):
        try:
            while header := self.process.stdout.readline():
                assert header.startswith(b"Content-Length: "), header
                while self.process.stdout.readline().strip():
                    pass
                self._handle(json.loads(self.process.stdout.read(int(header.split()[1]))))
        except (BrokenPipeError, ValueError) as error:
            if not (self.killed or self.process.stdin.closed) and self.process.poll() is None:
                self._failure = error
        except Exception as error:
            self._failure = error
        with self._changed:
            self._changed.notify_all()

    def _handle(self, message):
        method = message.get("method")
        if method and "id" in message:
            result = self.handlers.get(method, self._answer)(message["params"])
            if result is not SILENCE:
                self.respond(message, result)
        with self._changed:
            if method == "perch/chat/update":
                self.take(message["params"])
            self.received.append(message)
            self._changed.notify_all()

    def _answer(self, prompt):
        answer = self.answers.pop(0) if self.answers else SILENCE
        return answer(prompt) if callable(answer) else answer

    # Chats

    def new(self, **choices):
        self.chat_id = self.request("perch/chat/new", **choices)["chatId"]
        return self.chat_id

    def send(self, text="Go.", **params):
        chat = self.chat_id or self.new()
        return self.request("perch/chat/send", chatId=chat, text=text, **params)["turnId"]

    def ended(self, turn_id):
        def found():
            turns = self.items("turn")
            return [turn for turn in turns if turn["id"] == turn_id and turn["status"] == "ended"]

        return self.until(found)[0]

    def turn(self, text="Go.", **params):
        return self.ended(self.send(text, **params))

    # Buffers

    def uri(self, name):
        return (self.user.project / name).as_uri()

    def text(self, name):
        return self.buffers[self.uri(name)][0]

    def open(self, name, text=None):
        uri = name if "://" in name else self.uri(name)
        if text is None:
            text = path_of(uri).read_bytes().decode(self.codec, "replace").removeprefix("\ufeff")
        self.buffers[uri] = [text, 1]
        document = {"uri": uri, "languageId": "text", "version": 1, "text": text}
        self.notify("textDocument/didOpen", textDocument=document)

    def type(self, name, text):
        self._change(self.uri(name), text, [{"text": text}])

    def splice(self, name, start, end, new):
        """Types as an editor reports it: by a range, here given as offsets."""
        text, (codec, width) = self.text(name), _CODECS[self.encoding]

        def position(offset):
            *above, line = text[:offset].split("\n")
            return {"line": len(above), "character": len(line.encode(codec)) // width}

        change = {"range": {"start": position(start), "end": position(end)}, "text": new}
        self._change(self.uri(name), text[:start] + new + text[end:], [change])

    def _change(self, uri, text, changes):
        self.buffers[uri] = [text, self.buffers[uri][1] + 1]
        document = {"uri": uri, "version": self.buffers[uri][1]}
        self.notify("textDocument/didChange", textDocument=document, contentChanges=changes)

    def apply_edit(self, params):
        for change in params["edit"]["documentChanges"]:
            if change.get("kind") == "create":
                path_of(change["uri"]).write_bytes(b"")
            elif change.get("kind") == "rename":
                path_of(change["oldUri"]).rename(path_of(change["newUri"]))
            elif change.get("kind") == "delete":
                path_of(change["uri"]).unlink()
                if self.buffers.pop(change["uri"], None):
                    self.notify("textDocument/didClose", textDocument={"uri": change["uri"]})
            else:
                uri, version = change["textDocument"]["uri"], change["textDocument"]["version"]
                if uri not in self.buffers:
                    self.open(uri)
                if version not in (None, self.buffers[uri][1]):
                    return {"applied": False, "failureReason": "stale version"}
                edits = change["edits"][::-1]
                changes = [{"range": edit["range"], "text": edit["newText"]} for edit in edits]
                self._change(uri, self.edited(self.buffers[uri][0], edits), changes)
        return {"applied": True}

    def edited(self, text, edits):
        codec, width = _CODECS[self.encoding]

        def offset(position):
            *above, line = text.split("\n")[: position["line"] + 1]
            left = line.encode(codec)[: position["character"] * width].decode(codec)
            return sum(len(other) + 1 for other in above) + len(left)

        for edit in edits:
            start, end = offset(edit["range"]["start"]), offset(edit["range"]["end"])
            text = text[:start] + edit["newText"] + text[end:]
        return text

    def save(self, params):
        for uri in params["uris"]:
            path_of(uri).write_bytes(self.buffers[uri][0].encode(self.codec))
            self.notify("textDocument/didSave", textDocument={"uri": uri})
        return {"saved": params["uris"]}
