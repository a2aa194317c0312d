"""What a command's card shows of its changes."""

from collections.abc import Callable
from pathlib import Path

from attrs import Factory, define

from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import count

_DIFF_CHARACTERS = 25_000
_MIN_ROOM = 1000  # with no more characters left, further files are only counted
_VERBS = {ChangeKind.CREATE: "created", ChangeKind.DELETE: "deleted", ChangeKind.EDIT: "changed"}


@define
class Effects:
    """What a command has changed so far, for its card."""

    on_change: Callable[["Effects"], None] = lambda _: None
    paths: set[Path] = Factory(set)
    _sections: list[str] = Factory(list)
    _room: int = _DIFF_CHARACTERS
    _left_out: int = 0
    _remarks: dict[str, None] = Factory(dict)

    @property
    def diff(self) -> str | None:
        more = [f"=== and {count(self._left_out, 'other file')}"] if self._left_out else []
        return "\n".join(self._sections + more) or None

    @property
    def remark(self) -> str | None:
        return " ".join(self._remarks) or None

    def add(self, changes: list[Change], remarks: list[str], roots: Roots) -> None:
        for change in changes:
            section = _section(change, roots) if self._room > _MIN_ROOM else ""
            if len(section) > self._room:
                section = f"=== {roots.show(change.path)} (too long to show here)"
            self._sections += [section] if section else []
            self._room -= len(section)
            self._left_out += not section
        self.paths |= {change.destination or change.path for change in changes}
        self._remarks |= dict.fromkeys(remarks)
        if changes or remarks:
            self.on_change(self)


def _section(change: Change, roots: Roots) -> str:
    name = roots.show(change.path)
    if change.destination:
        return f"=== {roots.show(change.destination)} (moved from {name})"
    if change.is_folder:
        return f"=== {name}/ ({count(len(change.members), 'file')} {_VERBS[change.kind]})"
    if not change.hunks:
        return f"=== {name} ({_VERBS[change.kind]})"
    return f"=== {name}\n{hunks.unified(change.text_before, change.hunks)}"
