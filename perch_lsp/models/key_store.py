"""The keys that `perch-lsp login` saves, in one private file for each provider."""

from pathlib import Path
from urllib.parse import quote

from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.workspace import disk


class KeyStore:
    """Reads and writes the files. With no cache, a login applies at once in every open window."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def _file(self, provider: str) -> Path:
        return self._home.state / "keys" / f"{quote(provider, safe='')}.key"

    def get(self, provider: str) -> str | None:
        file = self._file(provider)
        try:
            return file.read_text("utf-8", errors="replace").strip() or None
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise _cannot("read", file, error) from error

    def save(self, provider: str, key: str) -> None:
        file = self._file(provider)
        try:
            self._home.state_folder("keys")  # creates it
            disk.write_private(file, key)
        except OSError as error:
            raise _cannot("write", file, error) from error

    def delete(self, provider: str) -> bool:
        file = self._file(provider)
        try:
            file.unlink()
        except FileNotFoundError:
            return False
        except OSError as error:
            raise _cannot("delete", file, error) from error
        return True


def _cannot(verb: str, file: Path, error: OSError) -> PerchError:
    return PerchError(f"Perch can't {verb} {file} ({error.strerror}); check it and its folder.")
