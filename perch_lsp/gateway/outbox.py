"""Sends messages in order, within Telegram's limits on length and rate."""

import logging
from collections import Counter
from collections.abc import Sequence

import anyio
from attrs import evolve

from perch_lsp.gateway.api import BotApi, TryAgain, Undeliverable
from perch_lsp.gateway.state import Button, Outgoing, StateFile

_log = logging.getLogger(__name__)
MESSAGE_UNITS = 4096  # of UTF-16, in which an emoji counts twice
CHAT_SECONDS = 1.0  # between two messages to one chat
_BOT_SECONDS = 1 / 30  # between any two
_MOST_PIECES = 8  # a longer text goes as a file
_LAST_SEND_SECONDS = 35


def split(text: str) -> list[str]:
    """Cut the text into messages, at line ends where it can."""
    pieces = []
    while text:
        units = text[:MESSAGE_UNITS].encode("utf-16-le")[: 2 * MESSAGE_UNITS]
        piece = units.decode("utf-16-le", errors="ignore")  # drops half an emoji at the end
        if len(piece) < len(text) and (end := piece.rfind("\n")) > len(piece) // 2:
            piece = piece[: end + 1]
        pieces.append(piece)
        text = text[len(piece) :]
    return [piece for piece in pieces if piece.strip()]  # Telegram refuses a blank one


def _as_messages(user: int, text: str) -> list[Outgoing]:
    text = text.encode(errors="replace").decode()  # a model can send half a surrogate pair
    messages = [Outgoing(user, piece) for piece in split(text)]
    if len(messages) > _MOST_PIECES:
        return [messages[0], Outgoing(user, text, as_file=True)]
    return messages


def retry_seconds(error: TryAgain | Undeliverable, failures: int) -> float:
    told = error.seconds if isinstance(error, TryAgain) else None
    return told or min(2.0 ** min(failures, 6) / 2, 30)


class Outbox:
    def __init__(self, api: BotApi, file: StateFile) -> None:
        self._api, self._file = api, file
        self._ready_at: dict[int, float] = {}  # by user
        self._added = anyio.Event()

    def add(self, user: int, text: str, buttons: Sequence[Button] = ()) -> None:
        """Queue a text, with the buttons under its end, and save the bot's whole state."""
        if messages := _as_messages(user, text):
            messages[-1] = evolve(messages[-1], buttons=list(buttons))
        self._file.state.outbox += messages
        self._file.save()
        self._added.set()

    def waiting_for(self, user: int) -> int:
        return sum(message.user == user for message in self._file.state.outbox)

    def is_unsent(self, user: int, text: str) -> bool:
        """Whether the end of that text still waits to be sent to the user."""
        last = _as_messages(user, text)[-1:]
        return any([evolve(one, buttons=[])] == last for one in self._file.state.outbox)

    def discard(self, user: int) -> None:
        state = self._file.state
        state.outbox = [one for one in state.outbox if one.user != user]

    async def run(self) -> None:
        failures = Counter[int]()  # in a row, by user
        while True:
            message = await self._next()
            try:
                await self._deliver(message)
            except TryAgain as error:
                failures[message.user] += 1
                pause = retry_seconds(error, failures[message.user])
                _log.warning("A message to %s will be sent again: %s.", message.user, error)
            else:
                del failures[message.user]
                pause = CHAT_SECONDS
            # Only this chat waits, or one guest could hold up everyone's messages.
            self._ready_at[message.user] = anyio.current_time() + pause
            await anyio.sleep(_BOT_SECONDS)

    async def _next(self) -> Outgoing:
        """Wait for the oldest message whose chat may have another."""
        while True:
            now = anyio.current_time()
            self._ready_at = {user: at for user, at in self._ready_at.items() if at > now}
            for message in self._file.state.outbox:
                if message.user not in self._ready_at:
                    return message
            self._added = anyio.Event()
            with anyio.move_on_at(min(self._ready_at.values(), default=None)):
                await self._added.wait()

    async def _deliver(self, message: Outgoing) -> None:
        # Shielded, or a message that was on its way at a shutdown would be sent again.
        with anyio.move_on_after(_LAST_SEND_SECONDS, shield=True):
            try:
                await self._api.send(message)
            except Undeliverable as error:
                _log.warning("A message to %s was dropped: %s.", message.user, error)
            self._file.state.outbox = [one for one in self._file.state.outbox if one is not message]
            self._file.save()
