"""An ACP client that plays an editor. It speaks plain JSON, and shares no code with Perch."""

import itertools
import json
import queue
import subprocess
import threading
from pathlib import Path

FILES = {"fs": {"readTextFile": True, "writeTextFile": True}}
FORMS = {"elicitation": {"form": {}}}
HOLD = object()  # as a choice, leaves the request unanswered


class Refused(Exception):
    """The agent's error response: its code, and its message."""


def text(words):
    return {"type": "text", "text": words}


class Editor:
    def __init__(self, user, offers, flags):
        self.folder, self.session = str(user.project), None
        self.updates, self.asked, self.written = [], [], []
        self.choices = []  # the kinds of option to take, None to dismiss, or a form's answers
        self.buffers = {}  # by file name
        self.failures = {}  # by method: HOLD, or an error's message
        self.saves = True  # as it writes a buffer
        self._ids, self._responses, self._messages = itertools.count(1), {}, queue.SimpleQueue()
        self.process = subprocess.Popen(
            [user.command, "acp", *flags],
            cwd=user.home,
            env=user.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        threading.Thread(target=self._read, daemon=True).start()
        self.agent = self.request("initialize", protocolVersion=1, clientCapabilities=offers)

    def close(self):
        self.process.stdin.close()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def new(self, servers=()):
        self.opened = self.request("session/new", cwd=self.folder, mcpServers=list(servers))
        self.session = self.opened["sessionId"]
        return self

    def load(self, session):
        self.session = session
        return self.request("session/load", cwd=self.folder, mcpServers=[])

    def start(self, method, **params):
        self._send(id=(key := next(self._ids)), method=method, params=self._in_session(params))
        return key

    def finish(self, key):
        self.wait_until(lambda: key in self._responses)
        response = self._responses.pop(key)
        if "error" in response:
            raise Refused(response["error"]["code"], response["error"]["message"])
        return response["result"]

    def request(self, method, **params):
        return self.finish(self.start(method, **params))

    def prompt(self, *blocks):
        blocks = [text(one) if isinstance(one, str) else one for one in blocks]
        return self.request("session/prompt", prompt=blocks)["stopReason"]

    def cancel(self):
        self._send(method="session/cancel", params=self._in_session({}))

    def withdraw(self, key):
        self._send(method="$/cancel_request", params={"requestId": key})

    def of(self, kind):
        return [one for one in self.updates if one["sessionUpdate"] == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(one["content"]["text"] for one in self.of(kind))

    def calls(self):
        """Each tool call, with its updates applied."""
        calls = {}
        for one in self.updates:
            if one["sessionUpdate"] == "tool_call":
                calls[one["toolCallId"]] = dict(one)
            elif one["sessionUpdate"] == "tool_call_update":
                calls[one["toolCallId"]] |= one
        return list(calls.values())

    def wait_until(self, is_true):
        while not is_true():
            message = self._messages.get(timeout=60)
            assert message, "Perch has exited"
            if "method" not in message:
                self._responses[message["id"]] = message
            elif message["method"] == "session/update":
                assert self.session, "an update came before the session's id"
                self.updates.append(message["params"]["update"])
            elif failure := self.failures.get(message["method"]):
                if failure is not HOLD:
                    self._send(id=message["id"], error={"code": -32603, "message": failure})
            elif "id" in message:
                result = self._answer(message["method"], message["params"])
                if result is not HOLD:
                    self._send(id=message["id"], result=result)

    def _answer(self, method, params):
        if method == "fs/read_text_file":
            path = Path(params["path"])
            return {"content": self.buffers.get(path.name) or path.read_text("utf-8")}
        if method == "fs/write_text_file":
            path = Path(params["path"])
            self.written.append(path.name)
            self.buffers[path.name] = params["content"]
            if self.saves:
                path.write_text(params["content"])
            return None
        self.asked.append(params)
        choice = self.choices.pop(0)
        if callable(choice):
            choice = choice()
        if choice is HOLD:
            return HOLD
        if method == "elicitation/create":
            return {"action": "accept", "content": choice}
        if choice is None:
            return {"outcome": {"outcome": "cancelled"}}
        (option,) = (one for one in params["options"] if one["kind"] == choice)
        return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}

    def _in_session(self, params):
        return {"sessionId": self.session, **params} if self.session else params

    def _send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._messages.put(json.loads(line))
        self._messages.put(None)
