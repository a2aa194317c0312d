"""Removes what a chat has left in Perch's folders, outside the database."""

import os
import re
from pathlib import Path

from perch_lsp.home import Home
from perch_lsp.workspace import disk

# In a plain editor's chat document, one of these starts each chat's part, and the user's draft.
_HEADING = re.compile(
    rb"^(?=# (?:New|Back in) chat \w+\s*$|## Your next message\s*$)", re.MULTILINE
)


def remove_files(home: Home, chat_id: str) -> None:
    """Remove the chat's output, its scratch folder and its parts of chat documents. It blocks."""
    for folder in (home.state / name / chat_id for name in ("output", "scratch")):
        if os.path.lexists(folder):
            disk.remove(folder)
    for document in (home.state / "documents").glob("*/*.md"):
        _remove_parts(document, chat_id)


def _remove_parts(document: Path, chat_id: str) -> None:
    own = re.compile(rb"# (?:New|Back in) chat " + chat_id.encode())
    parts = _HEADING.split(document.read_bytes())
    if len(kept := [part for part in parts if not own.match(part)]) < len(parts):
        disk.write_atomically(document, b"".join(kept))
