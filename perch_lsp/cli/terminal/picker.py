"""Lets the user choose an earlier chat from a list, and search the chats."""

import datetime

from perch_lsp.app.session import Session
from perch_lsp.cli.terminal.keyboard import Interrupted, Keyboard
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.types.chats import ChatSummary
from perch_lsp.workspace.text import count, dollars, one_line

_LISTED = 10
_LABEL = "A number, words to search for, or Enter to cancel > "


async def pick_chat(
    session: Session, screen: Screen, keyboard: Keyboard, words: str = ""
) -> str | None:
    """Return the chosen chat's id, or None if the user chooses none."""
    while True:
        found = await session.history.search(words, _LISTED + 1)
        if not (found or words):
            screen.print("There are no chats in this folder yet.")
            return None
        listed = {str(number): chat for number, chat in enumerate(found[:_LISTED], 1)}
        heading = f"Chats with “{words}”:" if words else "Recent chats:"
        screen.print(heading if found else f"No chat has “{words}”.", "bold")
        for number, chat in listed.items():
            screen.print(f"{number:>3}. {one_line(chat.title, screen.width - 6)}")
            for detail in filter(None, [_facts(chat), chat.snippet]):
                screen.print(f"     {one_line(detail, screen.width - 6)}", "dim")
        if len(found) > _LISTED:
            screen.print("There are older ones. Search to find them.", "dim")
        try:
            words = (await keyboard.line(lambda: _LABEL)).strip()
        except (Interrupted, EOFError):
            return None
        if not words or words in listed:
            return listed[words].chat_id if words else None


def _facts(chat: ChatSummary) -> str:
    facts = [
        f"{datetime.datetime.fromisoformat(chat.updated_at):%Y-%m-%d %H:%M}",
        chat.status_text,
        "unread" if chat.unread else None,
        dollars(chat.cost_usd) if chat.cost_usd else None,
        "worktree" if chat.worktree else None,
        f"pending changes in {count(chat.pending_files, 'file')}" if chat.pending_files else None,
        f"{len(chat.queued)} queued" if chat.queued else None,
    ]
    return " · ".join(filter(None, facts))
