"""Every message of a conversation, and the rewinds that hide some of them."""

from collections.abc import Callable

from attrs import Factory, define, evolve

from perch_lsp.agent.state.stored import Rewind, is_visible
from perch_lsp.types.messages import Compacted, Message, UserMessage


@define
class MessageLog:
    """An append-only list of messages. Neither a compaction nor a rewind erases any."""

    entries: list[tuple[str, Message | Compacted]] = Factory(list)  # each with its turn's id
    rewinds: list[Rewind] = Factory(list)  # the last one can be undone
    dropped: list[Rewind] = Factory(list)  # undone, but too late to bring their turns back
    _current_turn: Callable[[], str] = lambda: "0"

    def append(self, entry: Message | Compacted) -> None:
        self.entries.append((self._current_turn(), entry))

    def shows(self, turn_id: str) -> bool:
        """Whether no rewind has left that turn out."""
        return is_visible(turn_id, [*self.rewinds, *self.dropped])

    def history(self) -> list[Message]:
        """Return what the model sees: the last compaction and the visible messages after it."""
        history: list[Message] = []
        for entry in (entry for turn, entry in self.entries if self.shows(turn)):
            if isinstance(entry, Compacted):
                history = list(entry.messages)
            else:
                history.append(entry)
        return history

    def user_texts(self) -> list[str]:
        """Return all that the model was asked, whether or not its history still holds it."""
        return [text for _, text in self._user_messages()]

    def requests(self) -> list[tuple[str, str]]:
        """Return the id and first message of each turn in which the user wrote to the model."""
        first = dict(reversed(self._user_messages()))
        return sorted(first.items(), key=lambda request: int(request[0]))

    def _user_messages(self) -> list[tuple[str, str]]:
        own = ((turn, m.text) for turn, m in self.entries if isinstance(m, UserMessage))
        return [(turn, text) for turn, text in own if self.shows(turn)]

    def start_rewind(self, turn: int, first: int) -> Rewind:
        """Record a rewind that hides nothing yet, so that half of one can be undone."""
        self.rewinds.append(rewind := Rewind(turn, first))
        return rewind

    def hide_turns(self, rewind: Rewind) -> None:
        """Leave out a rewind's turns. Another rewind, or an undo, may have come in between."""
        self.rewinds = [evolve(r, hides_chat=True) if r is rewind else r for r in self.rewinds]

    def undo_rewind(self) -> bool:
        """Forget the last rewind. Return False if the turns that it hid must stay hidden.

        They do once the chat has gone on. Two histories can't be joined, since a provider signs
        each reply for the messages before it.
        """
        rewind = self.rewinds.pop()
        later = (m for turn, m in self.entries if int(turn) >= rewind.turn and self.shows(turn))
        if rewind.hides_chat and any(isinstance(m, UserMessage | Compacted) for m in later):
            self.dropped.append(rewind)
            return False
        return True
