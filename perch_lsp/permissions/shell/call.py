"""The state of one rating, and of one program call within it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from attrs import Factory, define, evolve

from perch_lsp.permissions.shell.files import FileRater
from perch_lsp.permissions.shell.verdict import Part, Tally, TooComplex
from perch_lsp.permissions.shell.words import ShellScope, Word
from perch_lsp.workspace.names import join_path, real

MAX_DEPTH = 24
MAX_STEPS = 2000


@define
class Run:
    """The state shared while one command is rated: the parts so far, and the limits."""

    files: FileRater
    _rate_script: "Callable[[Run, str, ShellScope], None]"
    rate_call: "Callable[[Call], None]"
    discards_own_work: bool  # what git would discard is known to be Perch's, and in the journal
    parts: list[Part] = Factory(list)
    local_ports: set[int] = Factory(set)
    discards: list[Path] | None = Factory(list)  # None if they can't be worked out
    has_jobs: bool = False  # an earlier part was started in the background
    scripts_entered: set[tuple[Path, str]] = Factory(set)
    _depth: int = 0
    _steps: int = 0

    def script(self, text: str, scope: ShellScope) -> None:
        """Rate a piece of shell text, adding its parts to `parts`."""
        self.step()
        self._rate_script(self, text, scope)

    def step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise TooComplex("has too many steps to check")
        self.files.disk.check_time()

    @contextlib.contextmanager
    def deeper(self) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise TooComplex(f"is nested more than {MAX_DEPTH} deep")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


@define
class Call:
    run: Run
    words: list[Word]
    scope: ShellScope
    tally: Tally
    stdin: str | None = None  # from a here-document
    piped: bool = False
    runner: tuple[str, ...] = ()  # `uv run`, `npx`
    assigns: list[str] = Factory(list)  # the variables that it sets in the shell
    may_change_folder: bool = False
    wraps: bool = False  # all that it does is rated as another part
    is_runner: bool = False  # it is a runner, like `uv run`, and that part's words include it

    @property
    def files(self) -> FileRater:
        return self.run.files

    @property
    def folder(self) -> Path | None:
        return self.scope.folder

    def move_to(self, word: Word) -> None:
        """Change the folder that this call's paths start from, as `git -C` does."""
        self.files.enter(word, self.folder, self.tally)
        folder = join_path(word.text, self.folder) if word.known else None
        self.scope = evolve(self.scope, folder=folder and real(folder))

    def inner(self, words: Sequence[Word], runner: Sequence[str] = ()) -> "Call":
        """Build the call that this one wraps, such as the `ls` in `nice ls`."""
        tally = Tally(self.tally.text if runner else " ".join(word.text for word in words))
        runners = (*self.runner, *runner)
        return Call(self.run, list(words), self.scope, tally, self.stdin, self.piped, runners)

    def rate_inner(self, inner: "Call") -> None:
        """Rate a wrapped call as a part of its own."""
        with self.run.deeper():
            self.run.rate_call(inner)
        self.is_runner = self.wraps and inner.runner != self.runner
        self.assigns += inner.assigns
        self.may_change_folder |= inner.may_change_folder
