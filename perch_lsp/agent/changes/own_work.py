"""Tells whether the uncommitted changes that git would discard are all Perch's."""

from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.review.undoing.files import read_file
from perch_lsp.store.journal import Journal, Uncertainty
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.status import read_status
from perch_lsp.workspace.git.stored import StoredFiles

_MAX_FILES = 200
_MAX_CHANGES = 200  # of one file


@frozen
class OwnWork:
    _journal: Journal
    _checkpoints: Checkpoints

    async def is_all_at(self, places: Sequence[Path]) -> bool:
        """Whether there are uncommitted changes at these paths, and the journal has them all."""
        repository = Repository.around(places[0])
        if repository is None or any(Repository.around(one) != repository for one in places):
            return False
        try:
            status = await read_status(repository, places, untracked="no")
            changed = [repository.top / entry.name for entry in status.entries]
            # An operand that is no path is a revision, whose files would replace others.
            are_paths = all(place.exists() or place in changed for place in places)
            is_staged = any(e.staged != " " and not e.is_in_conflict for e in status.entries)
            if is_staged or not are_paths or not 0 < len(changed) <= _MAX_FILES:
                return False
            stored = StoredFiles(changed)
            for path in changed:  # none is staged, so the index has what HEAD has
                if not await self._leads_from(await stored.content(repository, "HEAD", path), path):
                    return False
        except (PerchError, OSError):
            return False
        return True

    async def _leads_from(self, start: bytes | None, path: Path) -> bool:
        """Whether Perch's changes alone lead from that content to the file's present one."""
        entries = await self._journal.latest(path, _MAX_CHANGES)
        contents = Contents(self._journal, self._checkpoints)
        await contents.load(entries)
        now = await to_thread.run_sync(read_file, path)
        reached = {now and now.data}
        for entry in (entry for entry in entries if not entry.destination):
            before, after = (contents.file(entry, side) for side in (entry.before, entry.after))
            is_reached = (after and after.data) in reached
            if is_reached and entry.uncertain_reason is Uncertainty.GIT_CHANGED:
                return True  # git wrote it, as for a conflict in a rebase
            if is_reached and not entry.uncertain_reason:
                reached.add(before and before.data)
        # Git may check a file out with CRLF.
        return start is not None and not reached.isdisjoint([start, start.replace(b"\n", b"\r\n")])
