"""The files that a Flock's worker may change."""

from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.workspace.roots import Roots


@frozen
class WriteScope:
    paths: list[Path]  # files, and folders with all that is in them

    def overlap(self, other: "WriteScope") -> Path | None:
        """Return a path that is in both scopes. Case is ignored, as some file systems do."""
        for mine in self.paths:
            for theirs in other.paths:
                one, two = Path(str(mine).casefold()), Path(str(theirs).casefold())
                if one.is_relative_to(two) or two.is_relative_to(one):
                    return max(mine, theirs, key=lambda path: len(path.parts))
        return None

    def check(self, written: Iterable[Path], roots: Roots) -> None:
        """Raise PerchError for a path that is in the workspace but not in this scope.

        Paths outside the workspace, such as /tmp, are left to the permissions.
        """
        tops = [root.path for root in roots.approved]
        for path in written:
            is_inside = any(path.is_relative_to(own) for own in self.paths)
            is_new_parent = not path.exists() and any(path in own.parents for own in self.paths)
            if not (is_inside or is_new_parent) and any(path.is_relative_to(top) for top in tops):
                names = ", ".join(map(roots.show, self.paths)) or "no files"
                raise PerchError(
                    f"{roots.show(path)} is not yours to change: you have {names}. "
                    "Say in your report what it needs."
                )
