"""A chat's updates as text that only grows, so that nothing in the document is ever rewritten."""

from collections.abc import Callable

from perch_lsp.server.plain import cards
from perch_lsp.server.plain.page import quoted
from perch_lsp.types.approvals import PermissionPrompt, Prompt
from perch_lsp.types.items import Update
from perch_lsp.wire import Json

_Key = tuple[str, str]  # a chat and an item


class Log:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._items: dict[_Key, Json] = {}  # of the turns and tasks that run
        self._newest: dict[str, int] = {}  # the last item of each chat
        self._written: dict[_Key, str] = {}  # of each message
        self._streaming: _Key | None = None
        self._previewed: set[str] = set()  # diffs that a prompt's card has shown
        self._chat: str | None = None
        self._known: set[str] = set()
        self._perch_speaks = False

    def add(self, block: str, chat_id: str | None = None, *, by_user: bool = False) -> None:
        self._end_message()
        if chat_id and chat_id != self._chat:  # several can run at once
            self._write(f"# {'Back in' if chat_id in self._known else 'New'} chat {chat_id}\n\n")
            self._chat = chat_id
            self._known.add(chat_id)
        if chat_id and not by_user and not self._perch_speaks:
            self._write("## Perch\n\n")
        if chat_id:
            self._perch_speaks = not by_user
        self._write(block)

    def prompt(self, prompt: Prompt) -> None:
        if isinstance(prompt, PermissionPrompt):
            self._previewed = {file.diff for file in prompt.files or []}
        self.add(cards.prompt_card(prompt), prompt.chat_id)

    def last_message(self, chat_id: str) -> str:
        said = (i for (chat, _), i in self._items.items() if chat == chat_id)
        own = (item for item in said if item["kind"] == "message" and not item.get("parentId"))
        return "".join([item["text"] for item in own][-1:])

    def follow(self, update: Update) -> None:
        chat, news = update.chat_id, update.item
        key = (chat, news["id"])
        if key not in self._items:
            if int(news["id"]) <= self._newest.get(chat, 0):
                return  # it has been written, and is only being amended, as by a rewind
            self._newest[chat] = int(news["id"])
        item = self._items.setdefault(key, {})
        before = item.get("status")
        item.update(news)
        item["text"] = item.get("text", "") + item.pop("append", "")
        status = news.get("status")
        helper = self._items.get((chat, item.get("parentId", "")), {}).get("name")
        match item["kind"]:
            case "message" if not item.get("parentId"):
                self._stream(key)
            case "userMessage":
                self.add(cards.user_message(item["text"], item["context"]), chat, by_user=True)
            case "toolCall" if status not in (None, "running", "waiting"):
                is_new = item.get("diff") not in self._previewed
                if not (helper and cards.is_routine(item)):  # a team would bury the rest
                    self.add(cards.tool_call(item, helper, with_diff=is_new), chat)
                    self._previewed = set()
            case "helper" if status not in (None, "queued", "waiting"):
                if (before, status) != ("waiting", "running"):
                    self.add(cards.helper(item), chat)
            case "plan" if status not in (None, "proposed"):
                self.add(f"The plan was {status}.\n\n", chat)
            case "task" if status not in (None, "running"):
                self.add(cards.task(self._items.pop(key)), chat)
            case "todos":
                self.add(cards.todos(item), chat)
            case "notice":
                note = cards.notice(cards.by(helper, item["text"]), item["level"])
                self.add(note + cards.actions(item), chat)
            case "turn" if status == "ended":
                self._end_turn(chat, item)

    def _end_turn(self, chat: str, turn: Json) -> None:
        own = [key for key, i in self._items.items() if key[0] == chat and i["kind"] != "task"]
        usage = next((self._items[key] for key in own if self._items[key]["kind"] == "usage"), None)
        if usage or turn["files"] or turn["stopReason"] != "done":  # a slash command needs none
            self.add(cards.summary(turn, usage), chat)
        self._end_message()
        for key in own:
            del self._items[key]
            self._written.pop(key, None)

    def _stream(self, key: _Key) -> None:
        """Whole lines, as they come."""
        text = self._items[key]["text"]
        if not text.startswith(self._written.get(key, "")):
            self._written[key] = ""
            if self._streaming == key:
                self._streaming = None
                self._write("\n")
            self.add(cards.notice("That reply was withdrawn."), key[0])
        written = self._written.get(key, "")
        if self._streaming != key and text[len(written) :].strip():
            self.add("", key[0])
            self._streaming = key
        lines, broken, _ = text[len(written) :].rpartition("\n")
        if broken and self._streaming == key:
            self._written[key] = written + lines + broken
            self._write(quoted(lines.removesuffix("\r")))

    def _end_message(self) -> None:
        key, self._streaming = self._streaming, None
        if key:
            text = self._items[key]["text"]
            rest, self._written[key] = text[len(self._written.get(key, "")) :], text
            self._write((quoted(rest) if rest.strip() else "") + "\n")
