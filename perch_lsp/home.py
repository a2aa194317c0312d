"""Where the user's settings and state live."""

import hashlib
import os
from pathlib import Path

import platformdirs
from attrs import frozen

from perch_lsp.errors import PerchError


@frozen
class Home:
    config: Path
    state: Path

    @classmethod
    def find(cls) -> "Home":
        if chosen := os.environ.get("PERCH_HOME"):
            folder = Path(chosen).expanduser().resolve()
            return cls(folder, folder)
        folders = platformdirs.PlatformDirs("perch-lsp", appauthor=False)
        return cls(folders.user_config_path.resolve(), folders.user_data_path.resolve())

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    def agent_folder(self, name: str) -> Path:
        """Return the folder of an agent's memory files, with its learned skills in `skills/`."""
        return self.state / "agents" / name

    def is_first_time(self, topic: str) -> bool:
        """Return True only on the first call with that topic, for a notice that is shown once."""
        name = hashlib.sha256(topic.encode()).hexdigest()[:32]
        try:
            (self.state_folder("notices") / name).touch(exist_ok=False)
        except (OSError, PerchError) as error:
            return not isinstance(error, FileExistsError)
        return True

    def state_folder(self, *names: str) -> Path:
        """Return a folder under the state folder, creating it with access for the user only."""
        folder = self.state
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in names:
                folder = folder / name
                folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise PerchError(
                f"Perch can't create {folder} ({error.strerror}). "
                "Set PERCH_HOME to a folder that you can write."
            ) from error
        return folder
