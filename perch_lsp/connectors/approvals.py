"""What the user said of each server in a folder's `.mcp.json`, exactly as it was written then."""

import json
from collections.abc import Iterable

from perch_lsp.connectors.definitions import ServerDefinition
from perch_lsp.home import Home
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import digest

_FOLDER = "mcp-approvals"


class ServerApprovals:
    """One workspace's. They are kept where no repository and no file tool can change them."""

    def __init__(self, home: Home, workspace: str) -> None:
        self._home, self._name = home, f"{digest(workspace)[:32]}.json"

    def read(self) -> dict[str, bool]:
        """By fingerprint. What can't be read was never said, so the user is asked again."""
        try:
            answers = json.loads((self._home.state / _FOLDER / self._name).read_bytes())
            return {key: answer is True for key, answer in answers.items()}
        except (OSError, ValueError, AttributeError):
            return {}

    def record(self, definitions: Iterable[ServerDefinition], *, approved: bool) -> None:
        """Earlier answers stay, so that going back to another branch asks nothing."""
        if news := {definition.fingerprint: approved for definition in definitions}:
            file = self._home.state_folder(_FOLDER) / self._name
            disk.write_atomically(file, json.dumps(self.read() | news).encode())
