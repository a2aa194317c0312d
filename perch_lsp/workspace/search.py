"""Finds files and matching lines, in buffers and on disk.

ripgrep is only a speed-up: its results pass through the same filters as those of Python's walk.
"""

import itertools
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import anyio
import regex
from anyio import from_thread, to_thread
from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.pacing import Pacer
from perch_lsp.workspace import disk
from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.git.repository import repository_of
from perch_lsp.workspace.names import is_link
from perch_lsp.workspace.programs import bare_environment, which
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import printable, view

_TIMEOUT_SECONDS = 60
_TOO_SLOW = f"The search was stopped after {_TIMEOUT_SECONDS} s. Narrow its path, glob or pattern."
# ripgrep's word boundaries, `\<` and `\>`, which Python would take literally.
_WORD_EDGE = regex.compile(r"\\\\(*SKIP)(*FAIL)|\\[<>]")
_LINE_BREAK = regex.compile(
    r"(?:\\[^n]|\[\^(?:\\.|[^\]])*\])(*SKIP)(*FAIL)|\\n|\n"
)  # but not [^\n]
_LISTING_COMMA = regex.compile(r"\{[^}]*\}(*SKIP)(*FAIL)|, *")
_MAX_SPANNED_LINES = 500_000
_ANY_NAME = "\x01"


class InvalidPattern(PerchError):
    pass


@frozen
class Line:
    path: Path
    number: int
    text: str
    column: int  # where the match starts
    # With context: the lines just before it, and those just after.
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


@frozen
class SearchResults:
    lines: list[Line]  # the page that was asked for
    total: int
    files: dict[Path, int]  # how many lines match in each


def find_ripgrep(setting: str | None) -> str | None:
    return which(os.path.expanduser(setting or "rg"))


class Search:
    """One search under `start`. If git ignores all that is there, .gitignore is not applied."""

    def __init__(
        self,
        roots: Roots,
        start: Path,
        buffers: Mapping[Path, str],
        ripgrep: str | None,
        glob: str | None,
    ) -> None:
        root = roots.containing(start)
        assert root
        if not start.exists():
            roots.check([start], write=False)  # raises if the whole workspace is gone
        self._start, self._ripgrep = start, ripgrep
        self._pacer = Pacer()
        self._is_folder = start.is_dir()
        self._buffers = {path: text for path, text in buffers.items() if path.is_relative_to(start)}
        self._hidden = roots.hidden_filter()
        git = IgnoreFiles.git(root.path)
        # With `scripts/*`, git ignores a name that no rule could mean, but not the folder.
        hides_all = self._is_folder and start != root.path and git.ignores(start / _ANY_NAME)
        self._git = None if hides_all or git.ignores(start, is_folder=self._is_folder) else git
        self._glob = _compile_glob(glob, start) if glob and self._is_folder else None

    async def files(self) -> list[Path]:
        listing = await self._run_ripgrep("--files")

        def collect() -> list[Path]:
            names = None if listing is None else listing.split(b"\0")[:-1]
            found = self._walk() if names is None else (Path(os.fsdecode(n)) for n in names)
            return sorted(filter(self._wanted, {*found, *self._buffers}), key=str)

        return await to_thread.run_sync(collect, abandon_on_cancel=True)

    async def grep(self, pattern: str, skip: int, limit: int, context: int = 0) -> SearchResults:
        """Find the matching lines. A pattern with a line break is matched across lines."""
        spans = _LINE_BREAK.search(pattern) is not None
        pattern = _WORD_EDGE.sub(r"\\b", pattern)
        try:
            compiled = regex.compile(pattern, regex.MULTILINE)
        except (regex.error, ValueError, RecursionError, OverflowError) as error:
            raise InvalidPattern(
                f"The pattern is not a valid regular expression: {error}. "
                "Put a backslash before a literal ( [ { . * + ? or |."
            ) from None
        listing = None
        # ripgrep would miss other characters in a file that is not UTF-8, and \n in one with CRLF.
        if pattern.isascii() and not spans:
            listing = await self._run_ripgrep("--count", "--with-filename", "--crlf", "-e", pattern)
        deadline = time.monotonic() + _TIMEOUT_SECONDS

        matching = self._spanning if spans else self._matching

        def collect() -> SearchResults:
            counts: dict[Path, int | None] = {}
            if listing is None:
                counts.update(dict.fromkeys(self._walk()))
            else:
                for row in regex.finditer(rb"([^\0]+)\0(\d+)\r?\n", listing):
                    counts[Path(os.fsdecode(row[1]))] = int(row[2])
            counts.update(dict.fromkeys(self._buffers))
            page: list[Line] = []
            total, files = 0, dict[Path, int]()
            for path in sorted(filter(self._wanted, counts), key=str):
                number = 0 if is_secret(path) else counts[path]
                if number is None or (number and total + number > skip and len(page) < limit):
                    number = 0
                    for line in matching(path, compiled, deadline):
                        number += 1
                        if total + number > skip and len(page) < limit:
                            page.append(line)
                total += number
                files |= {path: number} if number else {}
            return SearchResults(self._with_context(page, context), total, files)

        try:
            return await to_thread.run_sync(collect, abandon_on_cancel=True)
        except TimeoutError:
            raise PerchError(_TOO_SLOW) from None

    def _wanted(self, path: Path, is_folder: bool = False) -> bool:
        self._pacer.yield_gil()
        if path == self._start:
            return True
        inner = path.as_posix()[len(self._start.as_posix()) :]
        if self._glob and not is_folder and not self._glob(inner.lstrip("/")):
            return False
        if "/.git/" in f"/{inner}/" or self._hidden(path, is_folder):
            return False
        return not (self._git and self._git.ignores(path, is_folder=is_folder))

    def _walk(self) -> Iterator[Path]:
        if not self._is_folder:
            yield self._start
        for folder, folders, names in os.walk(self._start):
            from_thread.check_cancelled()
            inner = (Path(folder, name) for name in folders)
            folders[:] = [p.name for p in inner if self._wanted(p, True) and not is_link(p)]
            paths = (Path(folder, name) for name in names)
            yield from (path for path in paths if not path.is_symlink() and path.is_file())

    def _matching(self, path: Path, pattern: regex.Pattern[str], deadline: float) -> Iterator[Line]:
        from_thread.check_cancelled()
        self._pacer.yield_gil()
        for number, text in enumerate(self._lines(path), 1):
            left = max(deadline - time.monotonic(), 0)
            if found := pattern.search(text, timeout=left, concurrent=len(text) > 1000 or None):
                yield Line(path, number, printable(text), found.start())

    def _spanning(self, path: Path, pattern: regex.Pattern[str], deadline: float) -> Iterator[Line]:
        """Yield each line that a match across lines touches."""
        from_thread.check_cancelled()
        self._pacer.yield_gil()
        lines = list(itertools.islice(self._lines(path), _MAX_SPANNED_LINES))
        text, done, at, row = "\n".join([*lines, ""]), 0, 0, 0
        for found in pattern.finditer(text, timeout=max(deadline - time.monotonic(), 0)):
            at, row = found.start(), row + text.count("\n", at, found.start())
            end = min(row + found[0].removesuffix("\n").count("\n") + 1, len(lines))
            yield from (
                Line(path, n + 1, printable(lines[n]), 0) for n in range(max(row, done), end)
            )
            done = end

    def _with_context(self, page: list[Line], context: int) -> list[Line]:
        if not context:
            return page
        found = []
        for path, group in itertools.groupby(page, lambda line: line.path):
            lines = list(group)
            numbered = enumerate(itertools.islice(self._lines(path), lines[-1].number + context), 1)
            wanted = {
                n for one in lines for n in range(one.number - context, one.number + context + 1)
            }
            texts = {number: printable(text) for number, text in numbered if number in wanted}
            for line in lines:
                before = range(line.number - context, line.number)
                after = range(line.number + 1, line.number + context + 1)
                found.append(
                    evolve(
                        line,
                        before=tuple(texts[n] for n in before if n in texts),
                        after=tuple(texts[n] for n in after if n in texts),
                    )
                )
        return found

    def _lines(self, path: Path) -> Iterator[str]:
        text = self._buffers.get(path)
        try:
            if text is None:
                document = disk.read(path)
                text = document.text if document else ""
        except disk.TooLarge:
            with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
                if "\0" not in file.read(65536):
                    file.seek(0)
                    yield from (line.rstrip("\r\n") for line in file)
        except (PerchError, OSError):
            return  # binary or unreadable
        if text:
            yield from view(text).removesuffix("\n").split("\n")

    async def _run_ripgrep(self, *arguments: str) -> bytes | None:
        """Return ripgrep's output, or None if it can't be used, as for a Python-only pattern."""
        if not self._ripgrep or not self._is_folder:
            return None
        command = [self._ripgrep, "--no-config", "--null", "--hidden", "--no-messages"]
        command += ["--glob=!.git", "--no-ignore-dot", "--no-ignore-global"]
        if self._git is None:
            command.append("--no-ignore")
        elif not repository_of(self._start):
            command += ["--no-require-git", "--no-ignore-parent"]
        try:
            with anyio.fail_after(_TIMEOUT_SECONDS):
                done = await anyio.run_process(
                    [*command, *arguments, "--", self._start],
                    stdin=subprocess.DEVNULL,
                    env=bare_environment(),
                    check=False,
                )
        except TimeoutError:
            raise PerchError(_TOO_SLOW) from None
        except (OSError, ValueError):
            return None
        # Status 2 with no message means that a file was unreadable, which the walk skips too.
        failed = done.returncode not in (0, 1) and (done.stderr or done.returncode != 2)
        return None if failed else done.stdout


def _compile_glob(glob: str, start: Path) -> Callable[[str], bool]:
    from wcmatch import glob as wildcard

    patterns = []
    for given in dict.fromkeys([glob, *filter(None, _LISTING_COMMA.split(glob))]):
        pattern = given.removeprefix(f"{start.as_posix()}/").removeprefix("./")
        pattern += "**" if pattern.endswith("/") else ""
        # Also match brackets literally, since folders are named like app/[id]/page.tsx.
        literal = [] if pattern.startswith("!") else [regex.sub(r"[][]", r"\\\g<0>", pattern)]
        patterns += [pattern, *literal]
    flags = wildcard.GLOBSTAR | wildcard.BRACE | wildcard.DOTGLOB | wildcard.MATCHBASE
    flags |= wildcard.NEGATE | wildcard.NEGATEALL | wildcard.FORCEUNIX
    try:
        return wildcard.compile(patterns, flags=flags).match
    except Exception:  # wcmatch's errors have no common base class
        raise PerchError(f"{glob!r} is not a valid glob, or has too many alternatives.") from None
