"""What a bot keeps across a restart: the messages on their way in and out, and its chats."""

import time
from pathlib import Path

from attrs import Factory, define, frozen

from perch_lsp.gateway import files

# Telegram drops an update after a day, and after a quiet week its ids can start lower.
_OFFSET_SECONDS = 2 * 24 * 3600


@frozen
class Incoming:
    """A message in a private chat, whose id is that of its user."""

    user: int
    text: str  # empty for a file, a photo and the like
    is_forwarded: bool = False


@frozen
class Press:
    user: int
    query_id: str
    data: str
    message_id: int | None  # None unless it is in the user's private chat


@frozen
class Button:
    label: str
    data: str


@frozen
class Outgoing:
    user: int
    text: str
    buttons: list[Button] = Factory(list)
    as_file: bool = False


@frozen
class Exchange:
    question: str
    answer: str


@frozen
class TrainerChat:
    chat_id: str
    agent: str
    folder: str


@define
class BotState:
    offset: int | None = None  # the first update that hasn't been received
    offset_at: float = 0
    inbox: list[Incoming] = Factory(list)
    outbox: list[Outgoing] = Factory(list)
    # These three are by user.
    chats: dict[str, TrainerChat] = Factory(dict)
    working_on: dict[str, str] = Factory(dict)  # the request of a turn that hasn't ended
    guests: dict[str, list[Exchange]] = Factory(dict)
    guest_day: str = ""  # the local date on which `guest_answers` were counted
    guest_answers: int = 0


class StateFile:
    """Change `state`, and then `save` it. All the changes since the last save land together."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.state = files.read(path, BotState) or BotState()

    @property
    def offset(self) -> int | None:
        return self.state.offset if time.time() - self.state.offset_at < _OFFSET_SECONDS else None

    def save(self) -> None:
        files.write(self._path, self.state)
