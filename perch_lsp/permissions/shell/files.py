"""Rates reading, writing and deleting the paths that a command names."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from perch_lsp.execution.sandbox.scanner import INSTALLED
from perch_lsp.permissions.protected import MASS_DELETION, critical_change
from perch_lsp.permissions.shell.catalog import is_named
from perch_lsp.permissions.shell.disk import Disk, Entry, is_folder
from perch_lsp.permissions.shell.verdict import Need, Tally
from perch_lsp.permissions.shell.words import Word, exists
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.disk import MAX_FILE_BYTES
from perch_lsp.workspace.git import ignored
from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.names import is_link, join_path, real, real_nofollow
from perch_lsp.workspace.roots import TMP, Roots, is_free_in_tmp
from perch_lsp.workspace.secrets import CREDENTIAL_PATHS, is_secret

PIPE = "/dev/fd/63"  # what a process substitution becomes
INPUTS = ("-", "/dev/stdin", PIPE)
_SINKS = {"/dev/null", "/dev/stdout", "/dev/stderr", PIPE}
_VISIBLE_FOLDER = re.compile(r'"?((?:~?/|\.\./)(?:[\w.-]+/)*)')  # of a word that is partly unknown
_LONGEST_PATH = 4096
_MAX_LISTED = 200  # files in a folder that is deleted or moved
_TOO_LARGE = "which is too large for a checkpoint"
_UNCOVERED = "which git ignores and no checkpoint covers"


class FileRater:
    """Rates the paths of one command. Each method takes the folder that they are relative to."""

    def __init__(self, roots: Roots, disk: Disk) -> None:
        self.roots = roots
        self.disk = disk
        self.deleted: dict[Path, None] = {}
        self._shadowed: set[Path] = set()  # files of the real /tmp that it writes in the sandbox's
        self._ignore_files = functools.cache(IgnoreFiles.git)
        self._worth_covering = functools.cache(ignored.worth_covering)
        self._denied: dict[str, bool] = {}

    @staticmethod
    def is_sink(word: Word) -> bool:
        return word.known and word.text in _SINKS

    def look(self, word: Word, folder: Path | None, tally: Tally) -> None:
        """Rate reading a path's name, size and dates, but not its content."""
        verb = "looks at"
        if path := self._resolve(word, folder, tally, Risk.MEDIUM, verb, tally.reads, opens=False):
            self._within(path, word, folder, tally, verb)

    def enter(self, word: Word, folder: Path | None, tally: Tally) -> None:
        """Rate working in a folder. Whatever follows may then write there."""
        self.look(word, folder, tally)
        if Need.READS in tally.worst.needs:
            tally.escalate(Risk.HIGH, "works outside the workspace", needs=Need.EVERYTHING)

    def read(self, word: Word, folder: Path | None, tally: Tally) -> Path | None:
        """Rate reading a file. Return its path if it is in a root, and not secret or hidden."""
        tally.reads_unknown_files |= not word.known or join_path(word.text, folder) is None
        path = self._resolve(word, folder, tally, Risk.MEDIUM, "reads", tally.reads)
        if path is None or self._secret(path, tally, "reads"):
            return None
        return path if self._within(path, word, folder, tally, "reads") else None

    def mention(self, word: Word, folder: Path | None, tally: Tally) -> None:
        """Rate an argument of unknown meaning as a read, if it looks like a path."""
        text = re.split("[=@]", word.text)[-1]
        if not word.known or not text or "://" in text or "\n" in text or folder is None:
            return
        if text.startswith("//") and not os.path.lexists(text):  # one of Bazel's labels
            return
        if text.startswith(("/", ".")) or os.path.isabs(text) or exists(text, folder):
            self.read(Word(text), folder, tally)

    def is_denied(self, entry: Entry) -> bool:
        """Whether a deny rule names the file, and the sandbox would therefore hide it."""
        if entry.path not in self._denied:
            path, denied = Path(entry.path), self.roots.denied
            matches = denied is not None and denied(path)
            self._denied[entry.path] = matches and INSTALLED.isdisjoint(self._names(path))
        return self._denied[entry.path]

    def write(self, word: Word, folder: Path | None, tally: Tally, *, keeps: bool = False) -> None:
        """Rate writing a path. `keeps` means that no content is lost, as with mkdir or chmod."""
        path = self._resolve(word, folder, tally, Risk.HIGH, "writes", tally.writes)
        if path is None or not self._rate_change(path, word, folder, tally, "writes"):
            return
        if not keeps and os.path.isfile(path) and not self._cached(path):
            self._rate_uncovered(path, tally, "overwrites")
        tally.escalate(Risk.MEDIUM, f"writes {self.roots.show(path)}")

    def remove(
        self, word: Word, folder: Path | None, tally: Tally, *, whole: bool, moved: bool = False
    ) -> None:
        """Rate deleting a file, or with `whole` a folder too. `moved` files aren't counted."""
        verb = "moves" if moved else "deletes"
        unknown = Risk.CRITICAL if (whole or word.many) and not moved else Risk.HIGH
        top = self._resolve(word, folder, tally, unknown, verb, tally.writes, follow=False)
        if top is None:
            return
        self._rate_change(top, word, folder, tally, verb)
        if self.roots.in_scratch(top):
            return
        holders = [Path.home(), *(root.path for root in self.roots.approved)]
        if whole and any(holder.is_relative_to(top) for holder in holders):
            tally.escalate(Risk.CRITICAL, f"{verb} all of {top}")
        for path in self.members(top) if whole or not os.path.isdir(top) else ():
            if tally.risk is Risk.CRITICAL and len(self.deleted) >= MASS_DELETION:
                break
            if self._cached(path):
                continue
            self._rate_protected(path, tally, verb)
            self._rate_uncovered(path, tally, verb)
            if not moved and not self._built(path):
                self.deleted[path] = None
                if len(self.deleted) >= MASS_DELETION:
                    tally.escalate(Risk.CRITICAL, f"is a deletion of {MASS_DELETION} files or more")
        if whole and self.disk.exhausted:
            tally.escalate(unknown, f"{verb} more files than Perch can check")

    def members(self, top: Path) -> Iterator[Path]:
        """Yield the first files at or below `top`. A cache or build folder counts as one."""

        def is_unit(folder: Path) -> bool:
            return self._cached(folder) or self._built(folder)

        if is_link(top) or not os.path.isdir(top) or is_unit(top):
            yield from [top] if os.path.lexists(top) else []
            return
        entries = self.disk.below(top, lambda entry: not is_unit(Path(entry.path)))
        paths = (Path(e.path) for e in entries if not is_folder(e) or is_unit(Path(e.path)))
        yield from (path for path, _ in zip(paths, range(_MAX_LISTED), strict=False))

    def _rate_uncovered(self, path: Path, tally: Tally, verb: str) -> None:
        """Raise the risk if no checkpoint could bring the file back."""
        root = self.roots.containing(path)
        if root is None or self.roots.in_scratch(path):
            return
        why = _TOO_LARGE if _is_large(path) else None
        if self.is_ignored(path, os.path.isdir(path)):
            folders = (f for f in reversed(path.parents) if root.path in f.parents)
            top = next((folder for folder in folders if self.is_ignored(folder, True)), path)
            name = top.relative_to(root.path).as_posix() + ("/" if os.path.isdir(top) else "")
            if path.relative_to(root.path).as_posix() not in self._worth_covering(root.path, name):
                why = _UNCOVERED
            else:  # high all the same, so that no rule's `*` reaches it
                tally.escalate(Risk.HIGH, f"{verb} {self.roots.show(path)}, which git ignores")
        if why:
            does = f"{verb} {self.roots.show(path)}, {why}"
            tally.escalate(Risk.HIGH, does, needs=Need.UNCOVERED)

    def _resolve(
        self,
        word: Word,
        folder: Path | None,
        tally: Tally,
        unknown: Risk,
        verb: str,
        record: list[Path],
        *,
        follow: bool = True,
        opens: bool = True,
    ) -> Path | None:
        """Resolve a word to a path and add it to `record`, or rate it as `unknown`."""
        self.disk.check_time()
        if len(word.text) > _LONGEST_PATH:
            word = Word(word.text[:_LONGEST_PATH], known=False)
        if self.is_sink(word) or (word == Word("/dev/stdin") and record is tally.reads):
            return None
        joined = join_path(word.text, folder)
        if not word.known or joined is None:
            does = f"{verb} files that Perch can't work out"
            if unknown is Risk.MEDIUM:  # it only reads them
                tally.uncertain_input(does)
            else:
                tally.escalate(unknown, does)
            if not word.known and is_secret(Path(word.text.strip("\"'"))):
                tally.escalate(Risk.CRITICAL, f"{verb} what is likely to be a secret")
            if not word.known and (start := _VISIBLE_FOLDER.match(word.text)):
                self._secret(Path(os.path.expanduser(start[1])), tally, verb)
                self.look(Word(os.path.expanduser(start[1])), folder, tally)
            return None
        if re.search(r"/(proc/(thread-)?self|dev/fd)/", joined.as_posix()):
            record.append(joined)
            return Path("/proc/self", joined.name)  # resolved here, it would be Perch's own
        spelled = real_nofollow(joined)
        is_all_of_tmp = not follow and spelled == TMP  # to delete; outside, that is the real one
        if (
            word.text.startswith("/") or not (folder and self.roots.containing(folder))
        ) and not is_all_of_tmp:
            spelled = self.roots.from_tmp(spelled)
        target = real(spelled) if is_link(spelled) else spelled
        if word.text.endswith(("/", "/.")):
            spelled = target
        path = target if follow else spelled
        record += dict.fromkeys([spelled, path])
        if opens and spelled != path and is_secret(spelled):
            self._secret(spelled, tally, verb)
        return path

    def _within(
        self,
        path: Path,
        word: Word,
        folder: Path | None,
        tally: Tally,
        verb: str,
        *,
        write: bool = False,
    ) -> bool:
        """Whether the path is in a root and not hidden. If it isn't, raise the risk."""
        if self._is_scratch(path, word, folder):
            tally.escalate(Risk.MEDIUM, f"{verb} {word.text}, in the scratch folder")
            tally.usual = False  # outside the sandbox, /tmp is everybody's
        elif not self.roots.containing(path):
            if write and self.roots.from_tmp(path, write=True) != path:
                self._shadowed.add(path)
            needs = self.to_read(path) if not write or path in self._shadowed else Need.EVERYTHING
            tally.escalate(Risk.HIGH, f"{verb} {path}, outside the workspace", needs=needs)
        elif self.is_hidden(path, os.path.isdir(path)):
            does = f"{verb} {self.roots.show(path)}, which is hidden from Perch"
            tally.escalate(Risk.HIGH, does, needs=Need.EVERYTHING)
        else:
            return True
        return False

    def to_read(self, path: Path) -> Need:
        """Return what reading this path needs. The sandbox shows the system's folders anyway."""
        path = real(path)
        is_system = is_named("system_path", path.as_posix()) and Path.home() not in path.parents
        is_shown = is_system or self.roots.containing(path) or self.roots.from_tmp(path) != path
        return (
            Need.NOTHING
            if is_shown or path in self._shadowed or not os.path.exists(path)
            else Need.READS
        )

    def _is_scratch(self, path: Path, word: Word, folder: Path | None) -> bool:
        """Whether it is in the scratch folder, or would be in the sandbox's own /tmp."""
        if self.roots.scratch:
            return self.roots.in_scratch(path)
        climbs = not word.text.startswith("/") and folder and self.roots.containing(folder)
        return not climbs and not self.roots.containing(path) and is_free_in_tmp(path)

    def _rate_change(
        self, path: Path, word: Word, folder: Path | None, tally: Tally, verb: str
    ) -> bool:
        self._rate_protected(path, tally, verb)
        root = self.roots.containing(path)
        if root and root.read_only:
            does = f"{verb} {path}, in a folder approved for reading only"
            tally.escalate(Risk.HIGH, does, needs=Need.EVERYTHING)
        return self._within(path, word, folder, tally, verb, write=True)

    def _rate_protected(self, path: Path, tally: Tally, verb: str) -> None:
        if does := critical_change(path, self.roots):
            tally.escalate(Risk.CRITICAL, does)
        elif is_named("disk_device", path.as_posix()):
            tally.escalate(Risk.CRITICAL, f"{verb} the disk {path}")
        elif self.roots.containing(path) and self.is_hidden(path, False):
            does = f"{verb} a file that is hidden from Perch"
            tally.escalate(Risk.HIGH, does, needs=Need.EVERYTHING)
        self._secret(path, tally, verb)

    def _secret(self, path: Path, tally: Tally, verb: str) -> bool:
        root = self.roots.containing(path)
        # A root that lies inside such a folder was approved on purpose.
        is_credential = any(
            path.is_relative_to(place) and not (root and root.path.is_relative_to(place))
            for place in (self._credentials if root is None else self.credentials_in_roots)
        )
        if found := is_credential or is_secret(path) or is_named("secret_path", path.as_posix()):
            tally.escalate(Risk.CRITICAL, f"{verb} {self.roots.show(path)}, a likely secret")
        return found

    @functools.cached_property
    def _credentials(self) -> list[Path]:
        return [*_credentials_in(os.path.expanduser("~")), *self.roots.private]

    @functools.cached_property
    def credentials_in_roots(self) -> list[Path]:
        tops = tuple(str(root.path) for root in self.roots.approved)
        return [place for place in self._credentials if str(place).startswith(tops)]

    @functools.cached_property
    def is_hidden(self) -> Callable[[Path, bool], bool]:
        return self.roots.hidden_filter()

    def is_ignored(self, path: Path, folder: bool = False) -> bool:
        root = self.roots.containing(path)
        return root is not None and self._ignore_files(root.path).ignores(path, is_folder=folder)

    def _names(self, path: Path) -> Sequence[str]:
        root = self.roots.containing(path)
        return path.relative_to(root.path).parts if root else ()

    def _cached(self, path: Path) -> bool:
        return any(map(ignored.is_cache, self._names(path)))

    def _built(self, path: Path) -> bool:
        built = any(map(ignored.is_generated, self._names(path)))
        return built and self.is_ignored(path, os.path.isdir(path))


def _is_large(path: Path) -> bool:
    try:
        return path.lstat().st_size > MAX_FILE_BYTES
    except (OSError, ValueError):
        return False


@functools.cache
def _credentials_in(home: str) -> tuple[Path, ...]:
    return tuple(real(home) / place for place in CREDENTIAL_PATHS)
