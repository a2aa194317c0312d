"""The slash commands /rename, /export and /fork."""

import os
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.history.history import History
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.chats import ExportFormat
from perch_lsp.types.items import UserItem
from perch_lsp.workspace.text import printable

_SUFFIXES = {ExportFormat.MARKDOWN: ".md", ExportFormat.JSON: ".json"}


@frozen
class HistoryCommands:
    _history: History

    def table(self) -> list[Command]:
        rows = [
            ("rename", "TITLE", "Give this chat another title", self._rename),
            ("export", "[markdown|json] [PATH]", "Save this chat to a new file", self._export),
            ("fork", "", "Copy this chat, to go on in another direction", self._fork),
        ]
        return [Command(*row, gives_way=True) for row in rows]

    async def _rename(self, chat: Chat, turn: Turn, title: str) -> None:
        if not title.strip():
            raise UsageError("Write /rename TITLE.")
        title = await self._history.rename(chat.id, title)
        chat.reporter.notice(f"The chat is now called “{title}”.")

    async def _export(self, chat: Chat, turn: Turn, arguments: str) -> None:
        first, _, rest = arguments.strip().partition(" ")
        named = next((form for form in ExportFormat if form == first.lower()), None)
        name = (rest if named else arguments).strip().strip("\"'")
        form = named or (ExportFormat.JSON if name.endswith(".json") else ExportFormat.MARKDOWN)
        # Not in a worktree, where the file would count as the chat's work and go with it.
        folder = (chat.workspace.project or chat.workspace).main_folder or Path.home()
        text = await self._history.export(chat.id, form)
        usual = f"chat-{chat.id}{_SUFFIXES[form]}"
        path = await to_thread.run_sync(_write_new, folder, name, usual, text)
        chat.reporter.notice(printable(f"Saved this chat as {path}."))

    async def _fork(self, chat: Chat, turn: Turn, arguments: str) -> None:
        if arguments.strip():
            raise UsageError("/fork takes no arguments.")
        if not chat.title:
            raise UsageError("This chat has no messages yet.")
        last = chat.transcript.items_of(UserItem)[-1:]
        own = (item.id for item in last if item.text.strip().lower() in ("/fork", "/perch:fork"))
        fork = await self._history.fork(chat.id, next(own, None))
        chat.reporter.notice(
            f"The fork is chat {fork.chat_id}. Open it from the list of chats, or with "
            f"`perch-lsp chat --resume {fork.chat_id}`."
        )


def _write_new(folder: Path, name: str, usual_name: str, text: str) -> Path:
    path = folder / os.path.expanduser(name)
    try:
        path = path / usual_name if path.is_dir() else path
        with path.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        raise UsageError(printable(f"{path} exists already. Give another path.")) from None
    except (OSError, ValueError) as error:
        raise PerchError(printable(f"The chat couldn't be saved: {error}")) from None
    return path
