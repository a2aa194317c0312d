"""The folders that file tools may touch. Every path from a model passes through `Roots.resolve`."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace import names
from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.names import within
from perch_lsp.workspace.text import plain_spaces, printable

TMP = names.real("/tmp")
_MAX_DEPTH = 200
_ADD_DIR_HINT = "Only the user can approve another folder, with /add-dir."


@frozen
class Root:
    path: Path  # resolved
    read_only: bool = False
    searched: bool = True  # included in a search that names no path


@frozen
class Roots:
    """The approved folders at one moment. Relative paths start from the first."""

    approved: Sequence[Root]
    private: Sequence[Path] = ()  # Perch's settings, keys and chats: hidden even inside a root
    denied: Callable[[Path], bool] | None = None  # whether the user's deny rules hide a path
    # These two are not part of the workspace: they have no rules, checkpoints or review.
    scratch: Path | None = None  # the chat's folder for temporary files, and its sandbox's /tmp
    readable: Sequence[Path] = ()  # toolchains and package caches
    governing: Sequence[Path] = ()  # hooks' scripts and plugins' folders: a change is critical

    @property
    def first(self) -> Path:
        if not self.approved:
            raise PerchError("No folder is open. Open one in the editor, or use /add-dir.")
        return self.approved[0].path

    def containing(self, path: Path) -> Root | None:
        """Return the innermost root, so a read-only folder in a writable one stays read-only."""
        holders = (root for root in self.approved if within(path, root.path))
        root = max(holders, key=lambda root: len(root.path.parts), default=None)
        if self.scratch and self.in_scratch(path):
            return Root(self.scratch, searched=False)
        if root is None and (place := next((p for p in self.readable if within(path, p)), None)):
            return Root(place, read_only=True, searched=False)
        return root

    def in_scratch(self, path: Path) -> bool:
        return self.scratch is not None and within(path, self.scratch)

    def make_scratch(self) -> None:
        for folder in (self.scratch.parent, self.scratch) if self.scratch else ():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def is_extra(self, path: Path) -> bool:
        """Whether the path is usable only as the scratch folder, a toolchain or a package cache."""
        root = self.containing(path)
        return root is not None and root not in self.approved

    def from_tmp(self, path: Path, *, write: bool = False) -> Path:
        """Return the place in the scratch folder that a path in /tmp stands for, or else the path.

        A folder of the real /tmp keeps its name. So does a real file, until it is written.
        """
        if self.scratch is None or not within(path, TMP) or self.containing(path):
            return path
        inner = path.relative_to(TMP)
        if not is_free_in_tmp(path):
            entry = TMP / inner.parts[0]
            is_folder = entry.is_dir() and not entry.is_symlink()
            if is_folder or not (write or os.path.lexists(self.scratch / entry.name)):
                return path
        return names.real_nofollow(self.scratch / inner)  # a command may have made links there

    def searched_by_default(self) -> list[Path]:
        folders = dict.fromkeys([self.first, *(r.path for r in self.approved if r.searched)])
        return [path for path in folders if not any(other in path.parents for other in folders)]

    def visible(self, files: Sequence[Path]) -> list[Path]:
        """Return those of `files` that the model may see."""
        hidden = self.hidden_filter()
        return [path for path in files if self.containing(path) and not hidden(path, False)]

    def resolve(self, given: str, *, write: bool = False, follow: bool = True) -> Path:
        """Return the real path, if it is allowed. `follow` follows a link at the path's end."""
        spelled = self.spelled(given, write=write)
        path = names.real(spelled) if follow and names.is_link(spelled) else spelled
        self.check([path], write=write, given=given)
        if spelled != path and self.containing(spelled):  # a link may be what .perchignore names
            self.check([spelled], write=False, given=given)
        return path

    def spelled(self, given: str, *, write: bool = False) -> Path:
        """Return the absolute path, with every link resolved except one at its end."""
        depth = given.replace(os.sep, "/").count("/")
        if not given or "\0" in given or len(given) > 4096 or depth > _MAX_DEPTH:
            raise PerchError(f"{given[:200]!r} is not a path.")
        if names.WINDOWS:
            given = self._for_windows(given)
        at_home = given.startswith(("~/", f"~{os.sep}"))
        path = names.real_nofollow(self.first / (os.path.expanduser(given) if at_home else given))
        if given.startswith("/"):
            path = self.from_tmp(path, write=write)
        is_missing = " " in given and self.containing(path) and not os.path.lexists(path)
        return names.real_nofollow(_with_other_spaces(path)) if is_missing else path

    def _for_windows(self, given: str) -> str:
        if names.is_elsewhere(given, (root.path for root in self.approved)):
            raise PerchError(f"{given} is outside the workspace. {_ADD_DIR_HINT}")
        if fault := names.windows_fault(native := names.from_bash(given)):
            raise PerchError(f"{given!r} is not a file's path on Windows: {fault}.")
        return native

    def recheck(self, change: Change) -> None:
        """Check the paths again, in case a root was removed or a link made during a prompt."""
        paths = [change.path, *filter(None, [change.destination])]
        follows = change.kind in (ChangeKind.EDIT, ChangeKind.CREATE)
        for path in paths:
            write = not (change.kind is ChangeKind.COPY and path == change.path)
            if self.resolve(str(path), write=write, follow=follows) != path:
                raise PerchError(f"{self.show(path)} leads elsewhere now, so it was left alone.")

    def check(self, paths: Sequence[Path], *, write: bool, given: str | None = None) -> None:
        """Raise if a path is outside the roots, hidden, or read-only when `write` is set."""
        hidden = self.hidden_filter()
        for path in paths:
            name = given or self.show(path)
            root = self.containing(path)
            if root is None:
                leads = f" (it leads to {path.as_posix()})" if Path(name) != path else ""
                meant = self._by_tail(path) if given and not leads else None
                hint = f"Did you mean {self.show(meant)}?" if meant else _ADD_DIR_HINT
                raise PerchError(f"{name} is outside the workspace{leads}. {hint}")
            if (
                not root.read_only and root.path != self.scratch and not root.path.is_dir()
            ):  # a write would recreate it
                raise PerchError(f"The folder {root.path} is gone. Stop, and tell the user.")
            if hidden(path, path.is_dir()):
                raise PerchError(
                    f"{name} is off limits: .perchignore or a deny rule covers it, "
                    "or it is one of Perch's own files."
                )
            if write and root.read_only:
                raise PerchError(f"{name} is in {root.path}, which is approved for reading only.")

    def _by_tail(self, path: Path) -> Path | None:
        """Find the file in the workspace that a made-up absolute path ends with."""
        if os.path.lexists(path):
            return None
        tails = (path.parts[start:] for start in range(1, len(path.parts)))
        places = (top.joinpath(*tail) for tail in tails for top in self.searched_by_default())
        return next(iter(self.visible([place for place in places if place.exists()])), None)

    def hidden_filter(self) -> Callable[[Path, bool], bool]:
        """Return a test for paths that are hidden from the model. It caches, so use it briefly."""
        ignores = functools.cache(IgnoreFiles.perch)
        # A root that lies inside a private folder was approved on purpose.
        usable = [*(root.path for root in self.approved), *filter(None, [self.scratch])]
        private = [
            (folder, [place for place in usable if folder in place.parents])
            for folder in self.private
            if self.containing(folder)
        ]

        def hidden(path: Path, is_folder: bool) -> bool:
            if self.denied and self.denied(path):
                return True
            for folder, exceptions in private:
                if within(path, folder) and not any(map(path.is_relative_to, exceptions)):
                    return True
            return any(
                ignores(root.path).ignores(path, is_folder=is_folder)
                for root in self.approved
                if within(path, root.path)
            )

        return hidden

    def show(self, path: Path) -> str:
        """Return the path for display: relative to the first root, if it is inside that."""
        if self.scratch and self.in_scratch(path) and not names.WINDOWS:
            return printable(Path("/tmp", path.relative_to(self.scratch)).as_posix())
        inside = self.approved and within(path, self.first)
        return printable((path.relative_to(self.first) if inside else path).as_posix())


def is_free_in_tmp(path: Path) -> bool:
    """Whether the path is in /tmp, under a name that the real /tmp doesn't have."""
    if not within(path, TMP):
        return False
    return path == TMP or not os.path.lexists(TMP / path.relative_to(TMP).parts[0])


def _with_other_spaces(path: Path) -> Path:
    """Return the existing path that has, say, a no-break space in place of a plain one."""
    if os.path.lexists(path) or " " not in str(path):
        return path
    folder = _with_other_spaces(path.parent)
    entries = os.listdir(folder) if os.access(folder, os.R_OK) and folder.is_dir() else []
    alike = [name for name in entries if plain_spaces(name) == path.name]
    return folder / (alike[0] if len(alike) == 1 else path.name)
