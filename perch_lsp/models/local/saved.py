"""Saves and reads the record of the model that `perch-lsp local` set up."""

import contextlib
import json
import os
from pathlib import Path

from attrs import frozen

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.home import Home
from perch_lsp.models.catalog import Facts
from perch_lsp.models.providers import LOCAL
from perch_lsp.settings.providers import LocalSettings

_FEWEST_TOKENS = 512


@frozen(kw_only=True)
class LocalModel:
    file: Path
    program: Path  # an editor started from a desktop may not have the shell's PATH
    trained_tokens: int | None = None
    tools: bool = True
    has_switch: bool = False
    levels: list[str] | None = None

    @property
    def name(self) -> str:
        return f"{LOCAL}/{self.file.stem}"

    def context_tokens(self, settings: LocalSettings) -> int:
        if settings.context_tokens < _FEWEST_TOKENS:
            raise UsageError(f"local.context_tokens must be {_FEWEST_TOKENS} or more.")
        return min(settings.context_tokens, self.trained_tokens or settings.context_tokens)

    def facts(self, settings: LocalSettings) -> Facts:
        """Return what is known about the model without starting its server."""
        return Facts(
            reasoning="switch" if self.has_switch else tuple(self.levels or ()) or "none",
            context_tokens=self.context_tokens(settings),
            tools=self.tools,
            images=False,
        )


def _file(home: Home) -> Path:
    return home.state / "local.json"


def read(home: Home) -> LocalModel | None:
    try:
        return wire.load(json.loads(_file(home).read_bytes()), LocalModel)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, UsageError):
        raise UsageError(
            f"{_file(home)} can't be read; run `perch-lsp local --forget`, then set it up again."
        ) from None


def save(home: Home, model: LocalModel) -> None:
    draft = home.state_folder() / f"local.{os.getpid()}.tmp"
    try:
        draft.touch(0o600)
        draft.write_text(json.dumps(wire.dump(model)), "utf-8")
        draft.replace(_file(home))
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise PerchError(f"Perch can't write {_file(home)} ({error.strerror}).") from error


def delete(home: Home) -> bool:
    """Delete the record, and return whether there was one. The model's file stays."""
    try:
        _file(home).unlink()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise PerchError(f"Perch can't delete {_file(home)} ({error.strerror}).") from error
    return True
