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
from perch_lsp.workspace.text import printable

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

    @property
    def first(self) -> Path:
        if not self.approved:
            raise PerchError("No folder is open. Open one in the editor, or use /add-dir.")
        return self.approved[0].path

    def containing(self, path: Path) -> Root | None:
        """Return the innermost root, so a read-only folder in a writable one stays read-only."""
        holders = (root for root in self.approved if within(path, root.path))
        return max(holders, key=lambda root: len(root.path.parts), default=None)

    def searched_by_default(self) -> list[Path]:
        folders = dict.fromkeys([self.first, *(r.path for r in self.approved if r.searched)])
        return [path for path in folders if not any(other in path.parents for other in folders)]

    def visible(self, files: Sequence[Path]) -> list[Path]:
        """Return those of `files` that the model may see."""
        hidden = self.hidden_filter()
        return [path for path in files if self.containing(path) and not hidden(path, False)]

    def resolve(self, given: str, *, write: bool = False, follow: bool = True) -> Path:
        """Return the real path, if it is allowed. `follow` follows a link at the path's end."""
        spelled = self.spelled(given)
        path = names.real(spelled) if follow and names.is_link(spelled) else spelled
        self.check([path], write=write, given=given)
        if spelled != path and self.containing(spelled):  # a link may be what .perchignore names
            self.check([spelled], write=False, given=given)
        return path

    def spelled(self, given: str) -> Path:
        """Return the absolute path, with every link resolved except one at its end."""
        depth = given.replace(os.sep, "/").count("/")
        if not given or "\0" in given or len(given) > 4096 or depth > _MAX_DEPTH:
            raise PerchError(f"{given[:200]!r} is not a path.")
        if names.WINDOWS:
            given = self._for_windows(given)
        at_home = given.startswith(("~/", f"~{os.sep}"))
        return names.real_nofollow(self.first / (os.path.expanduser(given) if at_home else given))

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
                raise PerchError(f"{name} is outside the workspace{leads}. {_ADD_DIR_HINT}")
            if not root.read_only and not root.path.is_dir():  # a write would recreate it
                raise PerchError(f"The folder {root.path} is gone. Stop, and tell the user.")
            if hidden(path, path.is_dir()):
                raise PerchError(
                    f"{name} is off limits: by .perchignore or a deny rule, or as Perch's own."
                )
            if write and root.read_only:
                raise PerchError(f"{name} is in {root.path}, which is approved for reading only.")

    def hidden_filter(self) -> Callable[[Path, bool], bool]:
        """Return a test for paths that are hidden from the model. It caches, so use it briefly."""
        ignores = functools.cache(IgnoreFiles.perch)
        # A root that lies inside a private folder was approved on purpose.
        private = [
            (folder, [root.path for root in self.approved if folder in root.path.parents])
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
        inside = self.approved and within(path, self.first)
        return printable((path.relative_to(self.first) if inside else path).as_posix())
