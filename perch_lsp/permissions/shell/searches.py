"""Rates reading everything in a folder, which may hold secret, hidden or denied files."""

import fnmatch
import os
import re
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.execution.sandbox.scanner import INSTALLED
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.disk import Entry, is_folder
from perch_lsp.permissions.shell.files import FileRater
from perch_lsp.permissions.shell.verdict import Need, Tally
from perch_lsp.permissions.shell.words import Word
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.git.repository import repository_of
from perch_lsp.workspace.secrets import is_secret

_TOO_MANY = "reads too many files to check"


@frozen
class Skips:
    """The files that a recursive search leaves out."""

    only: Sequence[str] = ()  # if given, only these are searched, even if dotted or ignored
    dotted: bool = False
    ignored: bool = False
    # These three matter only for files that a deny rule hides.
    files: Sequence[str] = ()  # patterns that its options exclude, for a name or an absolute path
    folders: Sequence[str] = ()
    names_only: bool = False  # it prints names or counts, and no lines

    def excludes(self, entry: Entry) -> bool:
        patterns = self.folders if is_folder(entry) else self.files
        return any(
            fnmatch.fnmatchcase(entry.path if os.path.isabs(pattern) else entry.name, pattern)
            for pattern in patterns
            if "[" not in pattern  # fnmatch reads `[^a]` differently
        )


_NONE = Skips()


def rate_search(call: Call, word: Word, skips: Skips = _NONE) -> None:
    """Rate reading a file, or everything in a folder."""
    top = call.files.read(word, call.folder, call.tally)
    if top is not None and os.path.isdir(top):
        search = _Search(call.files, top, skips)
        search.note_denied_file(call.tally)
        search.rate_secrets(call.tally)


class _Search:
    """One search of one folder."""

    def __init__(self, files: FileRater, top: Path, skips: Skips) -> None:
        self._files, self._top, self._skips = files, top, skips
        self._is_unclear = any(re.search(r"[/{\[\\]", pattern) for pattern in skips.only)
        self._obeys_git = skips.ignored and repository_of(top) is not None

    def note_denied_file(self, tally: Tally) -> None:
        """Record a denied file that it would read, if there is one."""
        denied = tally.denied or self._first_denied()
        if denied and self._skips.names_only:  # worth the sandbox, but not a prompt
            tally.reads_unknown_files = True
        else:
            tally.denied = denied

    def rate_secrets(self, tally: Tally) -> None:
        """Raise the risk if it would read likely secrets, or files that are hidden from Perch."""
        files, top, disk = self._files, self._top, self._files.disk
        entries = list(disk.below(top, lambda e: e.name != ".git" and not self._is_skipped(e)))
        tally.reads_unknown_files |= disk.exhausted
        hides = self._may_hide_files(entries)
        for entry in entries:
            if not entry.is_file(follow_symlinks=False) or not self._is_wanted(entry):
                continue
            path = Path(entry.path)
            is_hidden = hides and files.is_hidden(path, False)
            if not (is_hidden or is_secret(path)) or self._is_skipped(entry):
                continue
            if tally.denied and files.is_denied(entry):  # the sandbox hides it, or Perch asks
                continue
            if is_hidden:
                does = "would read files that are hidden from Perch"
                tally.escalate(Risk.HIGH, does, needs=Need.EVERYTHING)
                return
            tally.masked = True
            tally.uncertain_input(f"would also read {files.roots.show(path)}, a likely secret")
        if any(one.is_relative_to(top) and one.exists() for one in files.credentials_in_roots):
            tally.escalate(Risk.HIGH, "would read a folder of credentials", needs=Need.EVERYTHING)
        if disk.exhausted and hides:
            tally.escalate(Risk.HIGH, _TOO_MANY)
        elif disk.exhausted:
            tally.uncertain_input(_TOO_MANY)

    def _first_denied(self) -> Path | None:
        files, disk = self._files, self._files.disk
        if files.roots.denied is None:
            return None
        unscanned = (".git", *INSTALLED)
        below = disk.below(self._top, lambda e: e.name not in unscanned and self._is_read(e))
        entries = [entry for entry in below if entry.is_file(follow_symlinks=False)]
        with disk.untimed():  # having many rules must not raise a command's risk
            found = (entry for entry in entries if files.is_denied(entry) and self._is_read(entry))
            return next((Path(entry.path) for entry in found), None)

    def _may_hide_files(self, entries: Sequence[Entry]) -> bool:
        """Whether a .perchignore applies here, or Perch's own folders are in a root."""
        roots = self._files.roots
        above = filter(roots.containing, (self._top, *self._top.parents))
        return (
            any(map(roots.containing, roots.private))
            or any(os.path.exists(folder / ".perchignore") for folder in above)
            or any(entry.name == ".perchignore" for entry in entries)
        )

    def _is_chosen(self, entry: Entry) -> bool:
        """Whether one of `Skips.only` may match it."""
        patterns = self._skips.only
        return self._is_unclear or any(fnmatch.fnmatchcase(entry.name, one) for one in patterns)

    def _is_wanted(self, entry: Entry) -> bool:
        """Whether `Skips.only` lets it through. That doesn't limit folders."""
        return not self._skips.only or is_folder(entry) or self._is_chosen(entry)

    def _is_skipped(self, entry: Entry) -> bool:
        """Whether it is left out for being dotted or ignored."""
        if self._is_chosen(entry):
            return False
        if self._skips.dotted and entry.name.startswith("."):
            return True
        return self._obeys_git and self._files.is_ignored(Path(entry.path), is_folder(entry))

    def _is_read(self, entry: Entry) -> bool:
        is_left_out = self._is_skipped(entry) or self._skips.excludes(entry)
        return self._is_wanted(entry) and not is_left_out
