"""Finds and reads the files that people write for agents, in any encoding and letter case."""

import os
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from perch_lsp.errors import PerchError
from perch_lsp.knowledge.decoding import decode_text
from perch_lsp.knowledge.sources import Sources
from perch_lsp.workspace.names import is_link, real
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import printable, view

_MAX_BYTES = 500_000  # far more than a model is given
_DEEPEST = 6
_TICK_SECONDS = 2  # the resolution of the coarsest file system's timestamps


def read_text(path: Path, *, whole: bool = False) -> str | None:
    """Return a file's text, or None if missing. A long one is cut, or with `whole` an error."""
    # An error gives only the cause, since the caller names the file.
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe might never end
            raise PerchError("it is not a regular file")
        if whole and status.st_size > _MAX_BYTES:
            raise PerchError(f"it is over the limit of {_MAX_BYTES:,} bytes. Shorten it")
        with path.open("rb") as file:
            text = decode_text(file.read(_MAX_BYTES))
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(path):
            raise PerchError("it is a link to nothing") from None
        return None
    except OSError as error:
        raise PerchError(f"it can't be read ({error.strerror})") from None
    if "\0" in text:
        raise PerchError("it is not text. Save it as UTF-8")
    return view(text)


class Reader:
    """Lists and reads files, preferring unsaved buffers. What it skips goes in `problems`.

    It blocks, and it caches listings, so make a new one for each job.
    """

    def __init__(
        self,
        roots: Roots,
        unsaved: Mapping[Path, str] | None = None,
        sources: Sources | None = None,
    ) -> None:
        self.roots, self.unsaved, self.sources = roots, unsaved or {}, sources or Sources()
        self.skipped: dict[Path, str] = {}  # with the cause, even one that needs no warning
        self.problems: list[str] = []
        self._hidden = roots.hidden_filter()
        self._listings: dict[Path, list[str]] = {}
        self._real: dict[Path, Path] = {}
        self._visited: list[Path] = []
        self._missing: list[Path] = []
        self._began = time.time()

    @property
    def tops(self) -> list[Path]:
        """The roots whose rules apply. A folder that was added only for reading is left out."""
        return list(dict.fromkeys(root.path for root in self.roots.approved if root.searched))

    def is_current(self) -> bool:
        """Return whether all the files and folders that it has read are unchanged."""
        for path in self._visited:
            try:
                status = path.stat()  # on Windows, its ctime is when it was created
                if max(status.st_ctime, status.st_mtime) > self._began - _TICK_SECONDS:
                    return False
            except OSError:
                return False
        return not any(map(os.path.lexists, self._missing))

    def real(self, path: Path) -> Path:
        """Resolve links, with a cache, since hundreds of skills share their parent folders."""
        if (known := self._real.get(path)) is None:
            if path.name in ("", "..") or is_link(path):
                known = real(path)
            else:
                parent = self.real(path.parent)
                known = path if parent == path.parent else parent / path.name
            self._real[path] = known
        return known

    def skip(self, path: Path, cause: object, *, quietly: bool = False) -> None:
        self.skipped.setdefault(path, printable(str(cause)))
        problem = f"Skipped {self.roots.show(path)}: {printable(str(cause))}."
        if not quietly and problem not in self.problems:
            self.problems.append(problem)

    def note_hidden(self, path: Path | None, first: Path | None) -> None:
        """Note a file that isn't used because another one has its name."""
        if path and first and self.real(path) != self.real(first):
            self.skip(path, f"{self.roots.show(first)} has that name too", quietly=True)

    def names(self, folder: Path) -> list[str]:
        """List a folder, including new files that exist only as unsaved buffers."""
        if folder not in self._listings:
            names: set[str] = set()
            try:
                names.update(os.listdir(folder))
                self._visited.append(folder)
            except FileNotFoundError:
                self._missing.append(folder)
            except NotADirectoryError:
                pass
            except OSError as error:
                self.skip(folder, f"it can't be listed ({error.strerror})")
            depth = len(folder.parts)
            inside = (path for path in self.unsaved if path.parts[:depth] == folder.parts)
            names.update(name for path in inside for name in path.parts[depth : depth + 1])
            self._listings[folder] = sorted(names, key=lambda name: (name.lower(), name))
        return self._listings[folder]

    def find(self, folder: Path, relative: str) -> list[Path]:
        """Return the paths under `folder` that match `relative` in any letter case."""
        found = [folder]
        for part in relative.lower().split("/"):
            found = [
                one / name for one in found for name in self.names(one) if name.lower() == part
            ]
        return found

    def is_folder(self, path: Path) -> bool:
        return os.path.isdir(path) or any(path in other.parents for other in self.unsaved)

    def children(self, folder: Path, *, own: bool) -> list[Path]:
        if not self.admits(folder, own=own, is_folder=True):
            return []
        return [folder / name for name in self.names(folder) if not name.startswith(".")]

    def files(self, top: Path, endings: tuple[str, ...], *, own: bool) -> Iterator[Path]:
        """Yield files with these endings, recursively. Links never make it enter a folder twice."""
        entered: set[Path] = set()

        def walk(folder: Path, depth: int) -> Iterator[Path]:
            if self.real(folder) not in entered and depth < _DEEPEST:
                entered.add(self.real(folder))
                for path in self.children(folder, own=own):
                    if self.is_folder(path):
                        yield from walk(path, depth + 1)
                    elif path.name.lower().endswith(endings):
                        yield path

        return walk(top, 0)

    def admits(self, path: Path, *, own: bool, is_folder: bool = False) -> bool:
        """Return whether a path may be read. `own` marks the user's files, not a repository's."""
        target = self.real(path)
        if not own:  # the user's files may link anywhere, a repository's only where tools may read
            if not self.roots.containing(target):
                self.skip(path, f"it leads outside the workspace, to {target}. Copy it in instead")
                return False
            if any(self._hidden(one, is_folder) for one in {path, target}):
                self.skip(path, "a deny rule or .perchignore hides it", quietly=True)
                return False
        if not is_folder and (is_secret(target) or ".git" in target.parts):
            self.skip(path, "it may hold secrets")
            return False
        return True

    def text(self, path: Path, *, own: bool) -> str | None:
        if not self.admits(path, own=own):
            return None
        if self.unsaved and (buffer := self.unsaved.get(self.real(path))) is not None:
            return view(buffer)
        self._visited.append(path)
        try:
            return read_text(path)
        except PerchError as error:
            self.skip(path, error)
            return None
