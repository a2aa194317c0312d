"""Remembers whether the user approved each of a folder's MCP servers and hooks, as it stood."""

import json
from collections.abc import Iterable
from typing import Protocol

from perch_lsp.home import Home
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import digest

_FOLDER = "mcp-approvals"


class _Identified(Protocol):
    @property
    def fingerprint(self) -> str: ...


class ServerApprovals:
    """One workspace's answers, stored where no repository and no file tool can change them."""

    def __init__(self, home: Home, workspace: str) -> None:
        self._home, self._name = home, f"{digest(workspace)[:32]}.json"

    def read(self) -> dict[str, bool]:
        """Return the answers by fingerprint, or none if unreadable, so that Perch asks again."""
        try:
            answers = json.loads((self._home.state / _FOLDER / self._name).read_bytes())
            return {key: answer is True for key, answer in answers.items()}
        except (OSError, ValueError, AttributeError):
            return {}

    def record(self, definitions: Iterable[_Identified], *, approved: bool) -> None:
        """Add these answers. Earlier ones stay, so switching back to a branch asks nothing."""
        if added := {definition.fingerprint: approved for definition in definitions}:
            file = self._home.state_folder(_FOLDER) / self._name
            disk.write_atomically(file, json.dumps(self.read() | added).encode())
