"""A loopback Bot API, written from its reference, with its limits and its errors."""

import contextlib
import email
import itertools
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

TOKEN = "123456:made-up-for-the-tests-0123456789abc"


class Refusal(Exception):
    def __init__(self, code, description, **parameters):
        self.body = {"ok": False, "error_code": code, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def person(user):
    return {"id": user, "is_bot": False, "first_name": "Someone"}


class BotApi:
    def __init__(self):
        self.sent, self.toasts, self.violations, self.failures = [], [], [], []
        self.throttled = set()  # the chats that are told to wait
        self.blocked, self.chat_seconds = set(), 1.0
        self.throttle_seconds = 1
        self._updates, self._read, self._sent_at = [], {}, {}
        self._ids, self._poll, self._changed = itertools.count(1), None, threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        with self._changed:
            self._poll = None
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    def write(self, user, text=None, **more):
        message = self._message(user) | {"from": person(user)} | ({"text": text} if text else {})
        self._update(message=message | more)

    def press(self, user, message, label):
        """Presses a button, and gives the bot's acknowledgement."""
        rows = message["reply_markup"]["inline_keyboard"]
        [data] = [one["callback_data"] for row in rows for one in row if one["text"] == label]
        count = len(self.toasts)
        query = {"id": "q", "from": person(user), "chat_instance": "1", "data": data}
        self._update(callback_query=query | {"message": self._message(user)})
        return self._wait(lambda: self.toasts[count:])[0]

    def read(self, user, text=""):
        """Waits for the user's next message that holds the text."""

        def unread():
            start = self._read.get(user, 0)
            pairs = enumerate(self.sent[start:], start + 1)
            return [(n, m) for n, m in pairs if m["chat"]["id"] == user and text in m["text"]]

        self._read[user], message = self._wait(unread)[0]
        return message

    def wait_until_received(self):
        self._wait(lambda: not self._updates)

    def texts(self, user):
        return [message["text"] for message in self.sent if message["chat"]["id"] == user]

    def _wait(self, condition):
        with self._changed:
            found = self._changed.wait_for(condition, 60)
        assert found, [message["text"][:200] for message in self.sent]
        return found

    def _message(self, user):
        chat = {"id": user, "type": "private"}
        return {"message_id": next(self._ids), "date": int(time.time()), "chat": chat}

    def _update(self, **content):
        with self._changed:
            self._updates.append({"update_id": next(self._ids), **content})
            self._changed.notify_all()

    def call(self, path, form):
        token, _, method = path.removeprefix("/bot").partition("/")
        if token != TOKEN:
            raise Refusal(401, "Unauthorized")
        with self._changed:
            self._changed.notify_all()
            match method:
                case "getUpdates":
                    return self._get_updates(form)
                case "sendMessage" | "sendDocument":
                    return self._send(form)
                case "answerCallbackQuery":
                    self.toasts.append(form["text"])
                    return True
                case "sendChatAction" | "editMessageReplyMarkup":
                    return True
        raise Refusal(404, "Not Found")

    def _get_updates(self, form):
        offset = int(form.get("offset", 0))
        self._updates = [one for one in self._updates if one["update_id"] >= offset]
        poll = self._poll = object()
        self._changed.wait_for(
            lambda: self._updates or self._poll is not poll, int(form["timeout"])
        )
        if self._poll is not poll:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return self._updates[:100]

    def _send(self, form):
        user, text = int(form["chat_id"]), form.get("text", "")
        markup = json.loads(form.get("reply_markup", "{}"))
        data = [one["callback_data"] for row in markup.get("inline_keyboard", []) for one in row]
        if self.failures:
            raise self.failures.pop(0)
        if user in self.throttled:
            raise Refusal(429, "Too Many Requests", retry_after=self.throttle_seconds)
        if user in self.blocked:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        for is_broken, description in [
            (not text.strip() and "document" not in form, "message text is empty"),
            (len(text.encode("utf-16-le")) > 2 * 4096, "message is too long"),
            (any(len(one.encode()) > 64 for one in data), "BUTTON_DATA_INVALID"),
            ("parse_mode" in form, "can't parse entities"),
        ]:
            if is_broken:
                self.violations.append(description)
                raise Refusal(400, f"Bad Request: {description}")
        if time.monotonic() - self._sent_at.get(user, 0) < self.chat_seconds:
            self.violations.append("too fast")
            raise Refusal(429, "Too Many Requests: retry after 1", retry_after=1)
        self._sent_at[user] = time.monotonic()
        message = self._message(user) | {"text": text}
        self.sent.append(message | {"reply_markup": markup, "file": form.get("document")})
        return message


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        raw, kind = (
            self.rfile.read(int(self.headers["Content-Length"])),
            self.headers["Content-Type"],
        )
        if kind.startswith("multipart/"):
            parts = email.message_from_bytes(f"Content-Type: {kind}\n\n".encode() + raw)
            form = {
                p.get_param("name", header="content-disposition"): p.get_payload(
                    decode=True
                ).decode()
                for p in parts.get_payload()
            }
        else:
            form = dict(parse_qsl(raw.decode()))
        try:
            body = {"ok": True, "result": self.server.api.call(self.path, form)}
        except Refusal as refusal:
            body = refusal.body
        with contextlib.suppress(OSError):  # a gateway that stops leaves its poll
            self.send_response(body.get("error_code", 200))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())
