"""The folders that hold skills, prompt files and subagent files."""

import os
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from perch_lsp.settings import Settings

DOCUMENTS = "Documents/Perch"  # in the user's home


def documents_folder() -> Path:
    return Path.home() / DOCUMENTS


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").expanduser()


def codex_folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser()


@frozen
class Place:
    top: Path
    relative: str
    is_own: bool  # the user's, and not a project's
    plugin: Path | None = None

    def named(self, name: str) -> str:
        """Return the name of something in it: a plugin's has the plugin's name in front."""
        return f"{self.plugin.name}:{name}" if self.plugin else name

    def expanded(self, text: str) -> str:
        return text.replace("${CLAUDE_PLUGIN_ROOT}", str(self.plugin)) if self.plugin else text


@frozen
class Sources:
    other_tools: bool = True
    plugins: tuple[Path, ...] = ()

    @classmethod
    def of(cls, settings: Settings) -> "Sources":
        return cls(settings.other_tools, tuple(map(Path, settings.plugins)))

    def places(self, kind: str, tops: list[Path], config: Path) -> Iterator[Place]:
        """Yield where `skills`, `commands` or `agents` may be. The earlier places win."""
        shared = [".agents"] if kind == "skills" else []
        for top in tops:
            for name in (".perch", *shared, *([".claude"] if self.other_tools else [])):
                yield Place(top, f"{name}/{kind}", is_own=False)
        others = [claude_folder(), *(Path.home() / name for name in shared)]
        for folder in (config, documents_folder(), *(others if self.other_tools else [])):
            yield Place(folder, kind, is_own=True)
        for plugin in self.plugins:
            yield Place(plugin, kind, not any(map(plugin.is_relative_to, tops)), plugin)
