"""The state of one rating, and of one program call within it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from attrs import Factory, define, evolve

from perch_lsp.permissions.shell.files import FileRater
from perch_lsp.permissions.shell.verdict import Part, Tally, TooComplex
from perch_lsp.permissions.shell.words import ShellScope, Word
from perch_lsp.workspace.names import located, real

MOST_DEPTH = 24
MOST_STEPS = 2000


@define
class Run:
    files: FileRater
    _rate_script: "Callable[[Run, str, ShellScope], None]"
    rate_call: "Callable[[Call], None]"
    parts: list[Part] = Factory(list)
    scripts_entered: set[tuple[Path, str]] = Factory(set)
    _depth: int = 0
    _steps: int = 0

    def script(self, text: str, scope: ShellScope) -> None:
        self.step()
        self._rate_script(self, text, scope)

    def step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise TooComplex("has too many steps to check")
        self.files.disk.check_time()

    @contextlib.contextmanager
    def deeper(self) -> Iterator[None]:
        if self._depth >= MOST_DEPTH:
            raise TooComplex(f"is nested more than {MOST_DEPTH} deep")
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
    wanders: bool = False  # it may change the shell's folder
    wraps: bool = False  # all that it does is rated as another part
    leads: bool = False  # it is the runner of that part

    @property
    def files(self) -> FileRater:
        return self.run.files

    @property
    def folder(self) -> Path | None:
        return self.scope.folder

    def move_to(self, word: Word) -> None:
        self.files.look(word, self.folder, self.tally)
        folder = located(word.text, self.folder) if word.known else None
        self.scope = evolve(self.scope, folder=folder and real(folder))

    def inner(self, words: Sequence[Word], runner: Sequence[str] = ()) -> "Call":
        """The call that this one makes, not yet rated."""
        tally = Tally(" ".join(word.text for word in words))
        runners = (*self.runner, *runner)
        return Call(self.run, list(words), self.scope, tally, self.stdin, self.piped, runners)

    def hand_to(self, inner: "Call") -> None:
        with self.run.deeper():
            self.run.rate_call(inner)
        self.leads = self.wraps and inner.runner != self.runner
        self.assigns += inner.assigns
        self.wanders |= inner.wanders
