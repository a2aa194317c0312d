"""The type of a slash command, and what several commands share."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from attrs import frozen

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.errors import UsageError
from perch_lsp.workspace.names import real


@frozen
class Command:
    name: str
    arguments: str  # as /help shows them
    description: str
    run: Callable[[Chat, Turn, str], Awaitable[None]]  # is given the text after the name
    is_slow: bool = False  # sent during a turn, it runs in the background of that turn
    gives_way: bool = False  # to a skill or a prompt file of its name, as many teams have one


def typed_path(chat: Chat, given: str) -> Path:
    """Resolve a path that the user typed after a command."""
    name = given.strip().strip("\"'")
    if not name or "\0" in name:
        raise UsageError("Give a path.")
    return real((chat.workspace.main_folder or Path.cwd()) / os.path.expanduser(name))
