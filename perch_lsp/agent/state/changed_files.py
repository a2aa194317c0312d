"""Sums up the changes of a turn, with one entry for each file or folder."""

from pathlib import Path

from attrs import Factory, define, evolve, frozen

from perch_lsp.review.describing import changed_lines
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.items import ChangedFile
from perch_lsp.workspace.diff import hunks

_NEW = (ChangeKind.CREATE, ChangeKind.COPY, ChangeKind.MKDIR)
_MAX_LISTED = 500


@frozen
class _Run:
    """Edits of one file with nobody else's between them. A line edited twice counts once."""

    first: str
    last: str
    earlier: tuple[int, int]  # the lines added and removed before these edits


@define
class ChangedFiles:
    _files: dict[Path, ChangedFile] = Factory(dict)
    _runs: dict[Path, _Run] = Factory(dict)
    _by_tools: set[Path] = Factory(set)
    _new_members: set[Path] = Factory(set)  # of new folders

    def listing(self) -> list[ChangedFile]:
        """Return the files, then the folders. Of too many, those that tools changed are kept."""
        files = self._files
        kept = sorted(files, key=lambda path: (path not in self._by_tools, not files[path].count))
        shown = (files[path] for path in kept[:_MAX_LISTED])
        return sorted(shown, key=lambda file: (file.count is not None, file.path))

    def diffs(self) -> dict[Path, str]:
        """Return each text file's unified diff, since anyone else last changed it."""
        runs = ((path, run) for path, run in self._runs.items() if path in self._files)
        return {p: hunks.unified(r.first, hunks.between(r.first, r.last)) for p, r in runs}

    def is_new(self, path: Path) -> bool:
        return path in self._new_members or (
            path in self._files and self._files[path].change in _NEW
        )

    def add(self, change: Change, uri: str, shown: str, *, by_command: bool) -> None:
        path, kind, was_new = (
            change.destination or change.path,
            change.kind,
            self.is_new(change.path),
        )
        earlier = None if kind is ChangeKind.COPY else self._files.pop(change.path, None)
        added, removed = self._count(change, path, earlier)
        if earlier and kind is not ChangeKind.DELETE:
            if earlier.change is ChangeKind.DELETE:
                kind = ChangeKind.EDIT
            elif was_new or kind is ChangeKind.EDIT:
                kind = earlier.change
        if kind is ChangeKind.CREATE:
            self._new_members.update(change.members if change.is_folder else ())
        if not by_command:
            self._by_tools.add(path)
        run = self._runs.get(path)
        is_undone = (
            kind is ChangeKind.EDIT
            and change.hunks
            and run
            and run == _Run(run.last, run.last, (0, 0))
        )
        if not (is_undone or (was_new and kind is ChangeKind.DELETE)):  # no change in the end
            count = len(change.members) if change.is_folder else None
            count = max(count or 0, earlier.count or 0) or None if earlier else count
            self._files[path] = ChangedFile(uri, shown, kind, added, removed, count)

    def _count(self, change: Change, path: Path, earlier: ChangedFile | None) -> tuple[int, int]:
        so_far = (earlier.added, earlier.removed) if earlier else (0, 0)
        run = self._runs.pop(change.path, None) if change.kind is not ChangeKind.COPY else None
        if not change.hunks:
            self._runs |= {path: run} if run else {}
            return so_far
        before, found = change.text_before, change.hunks
        if run and run.last == before:
            run, found = evolve(run, last=change.after), hunks.between(run.first, change.after)
        else:
            run = _Run(before, change.after, so_far)
        self._runs[path] = run
        added, removed = changed_lines(found)
        return run.earlier[0] + added, run.earlier[1] + removed
