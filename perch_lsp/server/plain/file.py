"""The chat document on the disk: one for each window, in Perch's private state folder."""

import functools
import hashlib
import itertools
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from perch_lsp.home import Home
from perch_lsp.server.plain.page import BLANK, MARKER, Page
from perch_lsp.store.ownership import Busy, Ownership
from perch_lsp.workspace import disk
from perch_lsp.workspace.names import real

_FOLDER = "documents"
_ROTATE_CHARACTERS = 200_000


class ChatFile:
    def __init__(self, home: Home, folders: Sequence[Path]) -> None:
        self._home, self._folders = home, folders
        self._top = real(home.state / _FOLDER)
        self._ownership: Ownership | None = None

    def is_a_chat(self, path: Path | None) -> bool:
        """Return whether the path is a chat document, of this window or of another."""
        return path is not None and path.is_relative_to(self._top)

    @functools.cached_property
    def path(self) -> Path:
        """Claim this window's file. A restart gets the same one, so an unsent draft is kept."""
        root = self._folders[0] if self._folders else Path()
        tag = hashlib.sha256(os.fsencode(root)).hexdigest()[:8]
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '', root.name)[:30]}-{tag}"
        self._home.state_folder(_FOLDER, name)
        windows = itertools.count(1)
        while self._ownership is None:
            number = next(windows)
            try:
                self._ownership = Ownership(self._home, f"document-{tag}-{number}")
            except Busy:
                continue
        return self._top / name / ("chat.md" if number == 1 else f"chat-{number}.md")

    def read(self) -> str:
        try:
            return self.path.read_bytes().decode("utf-8", "surrogateescape")
        except FileNotFoundError:
            return BLANK

    def write(self, text: str) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)
        disk.write_atomically(self.path, text.encode("utf-8", "surrogateescape"))

    def prepare(self) -> None:
        """Create the file, and archive one so long that it slows typing. It must not be open."""
        text = self.read()
        page = Page.of(text)
        if len(page.log) > _ROTATE_CHARACTERS:
            self.path.rename(self.path.with_stem(f"{self.path.stem}-{time.strftime('%F-%H%M%S')}"))
            text = f"{Page.of(BLANK).log}{MARKER}\n{page.draft or chr(10)}"
        if not self.path.exists():
            self.write(text)
