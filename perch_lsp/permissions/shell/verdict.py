"""The results of rating a command, and the accumulator that builds them."""

import enum
import fnmatch
import functools
import operator
import os
from pathlib import Path

from attrs import Factory, define, evolve, frozen

from perch_lsp.types.modes import Risk
from perch_lsp.workspace.text import one_line


class Need(enum.Flag):
    """What a command needs beyond the usual sandbox, as far as its text tells."""

    NOTHING = 0
    LOOPBACK = enum.auto()  # a server on this machine
    NETWORK = enum.auto()
    PACKAGES = enum.auto()  # to write the package caches
    GIT = enum.auto()  # to write the repository, and any file that it tracks
    GIT_SETTINGS = enum.auto()  # to write the repository's settings and hooks too
    UNCOVERED = enum.auto()  # to change files that no checkpoint covers
    READS = enum.auto()  # to read the paths outside the workspace that it names
    EVERYTHING = enum.auto()  # it can't work in the sandbox


class Runs(enum.IntEnum):
    """Whose code a command runs, from the best known to the least."""

    NOTHING = enum.auto()  # only programs whose effects the rating lists
    CHECKS = enum.auto()  # the project's usual tests, builds, linters and formatters
    PROJECT = enum.auto()  # the project's other programs and scripts
    OTHER = enum.auto()  # inline code, or anything that Perch doesn't know


@frozen
class Effect:
    """One thing that a command does, and its risk."""

    risk: Risk
    does: str  # for the user; it completes a sentence that starts with the command
    fetches: bool = False  # it may bring in outside text, or Perch can't rule that out
    needs: Need = Need.NOTHING


_ONLY_READS = Effect(Risk.LOW, "only reads")


@frozen
class GitDiff:
    """The uncommitted changes that a git command prints. Its patterns match absolute paths."""

    top: Path  # of the repository
    staged: bool
    unstaged: bool
    included: tuple[str, ...] = ()  # if empty, everything is
    excluded: tuple[str, ...] = ()

    def covers(self, path: Path) -> bool:
        def matches(pattern: str) -> bool:
            below = os.path.join(pattern, "*")
            return any(fnmatch.fnmatchcase(str(path), one) for one in (pattern, below))

        is_included = not self.included or any(map(matches, self.included))
        return is_included and not any(map(matches, self.excluded))


@frozen
class Part:
    """One program call, redirection or assignment, and what a rule needs to know about it."""

    text: str
    risk: Risk
    reason: str
    words: tuple[str, ...] = ()  # as the program gets them, after a runner such as `uv run`
    bare: tuple[str, ...] = ()  # from the program's name on, without options before a subcommand
    stem: tuple[str, ...] = ()  # what is run, as `npm run build`; or a redirection's file
    flags: tuple[str, ...] = ()  # the flags that change what it does, such as `-i` for `sed`
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    resolved: bool = True  # every word is known
    opaque: bool = False  # not even the program is known
    free: bool = False  # it needs no allow rule of its own, like `cd src` or `| tail`
    usual: bool = True  # no argument makes it riskier than its stem and flags imply
    general: bool = False  # a suggested rule may end in `*`, to allow other arguments
    inline: bool = False  # it runs code given as an argument or on standard input
    masked: bool = False  # it would print a secret, unless the sandbox hides that
    denied: Path | None = None  # a file that a deny rule hides, in a folder that it reads
    only_reads: bool = False  # it changes nothing, though unknown input may make it medium
    reads_unknown_files: bool = False  # it may print files that Perch couldn't list
    diff: GitDiff | None = None
    fetches: bool = False  # `Effect.fetches` of its riskiest effect
    inherent: Effect | None = None  # set if a known program is high or critical on any files
    needs: Need = Need.NOTHING
    runs: Runs = Runs.NOTHING
    scripts: tuple[Path, ...] = ()  # the files whose code it runs
    discards: bool = False  # uncommitted work


@frozen
class Verdict:
    """The rating of a whole command. Its riskiest part supplies the risk and the reason."""

    risk: Risk
    reason: str
    parts: tuple[Part, ...]
    deletes: tuple[Path, ...]
    local_ports: frozenset[int] = frozenset()  # on the loopback, that it expects a server to be at
    # Where it discards uncommitted work. Empty if it doesn't, or if that can't be worked out.
    discards: tuple[Path, ...] = ()
    has_jobs: bool = False  # it starts something in the background

    @property
    def leaves_jobs(self) -> bool:
        """Whether it neither waits for what it starts in the background, nor stops that."""
        ends = (part.bare[:1] in (("wait",), ("kill",), ("pkill",)) for part in self.parts)
        return self.has_jobs and not any(ends)

    @property
    def needs(self) -> Need:
        return functools.reduce(operator.or_, (part.needs for part in self.parts), Need.NOTHING)

    @property
    def scripts(self) -> list[Path]:
        return list(dict.fromkeys(path for part in self.parts for path in part.scripts))

    @property
    def masked(self) -> bool:
        return any(part.masked for part in self.parts)

    @property
    def denied(self) -> Path | None:
        return next((part.denied for part in self.parts if part.denied), None)

    @property
    def only_reads(self) -> bool:
        return all(part.only_reads for part in self.parts)

    @property
    def reads_unknown_files(self) -> bool:
        return any(part.reads_unknown_files for part in self.parts)


class TooComplex(Exception):
    """Raised when a command exceeds a limit. The message continues a sentence about it."""


@define
class Tally:
    """Collects the effects of one part while it is rated, then builds its `Part`."""

    text: str
    worst: Effect = _ONLY_READS  # the first of its riskiest effects
    inherent: Effect = _ONLY_READS  # the same, counting only the program and its flags
    stem: list[str] = Factory(list)
    flags: list[str] = Factory(list)
    reads: list[Path] = Factory(list)
    writes: list[Path] = Factory(list)
    usual: bool = True
    inline: bool = False
    masked: bool = False
    denied: Path | None = None
    only_reads: bool = True
    reads_unknown_files: bool = False
    diff: GitDiff | None = None
    runs: Runs = Runs.NOTHING
    scripts: list[Path] = Factory(list)
    discards: bool = False

    @property
    def risk(self) -> Risk:
        return self.worst.risk

    def baseline(
        self, risk: Risk, does: str, *, fetches: bool = False, needs: Need = Need.NOTHING
    ) -> None:
        """Record an effect that the program and its flags have, whatever the other arguments."""
        effect = self._effect(risk, does, fetches, needs)
        self.inherent, self.worst = _riskier(self.inherent, effect), _riskier(self.worst, effect)
        self.only_reads &= risk.rank <= Risk.LOW.rank

    def escalate(
        self, risk: Risk, does: str, *, fetches: bool = False, needs: Need = Need.NOTHING
    ) -> None:
        """Record an effect that a particular argument causes."""
        if risk.rank > min(self.inherent.risk.rank, Risk.MEDIUM.rank):
            self.usual = False
        self.worst = _riskier(self.worst, self._effect(risk, does, fetches, needs))
        self.only_reads &= risk.rank <= Risk.LOW.rank

    def uncertain_input(self, does: str) -> None:
        """Record a medium effect that concerns what the part reads, and changes nothing."""
        only_reads = self.only_reads
        self.escalate(Risk.MEDIUM, does)
        self.only_reads = only_reads

    @staticmethod
    def _effect(risk: Risk, does: str, fetches: bool, needs: Need) -> Effect:
        by_risk = {Risk.HIGH: needs, Risk.CRITICAL: Need.EVERYTHING}
        return Effect(risk, does, fetches, by_risk.get(risk, Need.NOTHING))

    def need(self, needs: Need) -> None:
        """Add to the needs of a program that is high already."""
        self.baseline(Risk.HIGH, self.inherent.does, needs=needs)

    def run(self, runs: Runs) -> None:
        self.runs = max(self.runs, runs)

    def part(self) -> Part:
        is_unclear = self.risk is Risk.HIGH and not self.worst.needs and self.runs is Runs.NOTHING
        return Part(
            self.text,
            self.risk,
            sentence(self.text, self.worst.does),
            stem=tuple(self.stem),
            flags=tuple(self.flags),
            reads=tuple(self.reads),
            writes=tuple(self.writes),
            usual=self.usual,
            inline=self.inline,
            masked=self.masked,
            denied=self.denied,
            only_reads=self.only_reads,
            reads_unknown_files=self.reads_unknown_files,
            diff=self.diff,
            fetches=self.worst.fetches,
            needs=self.worst.needs,
            runs=Runs.OTHER if self.inline or is_unclear else self.runs,
            scripts=tuple(self.scripts),
            discards=self.discards,
        )


def _riskier(first: Effect, second: Effect) -> Effect:
    """Return the riskier effect, with the needs of both."""
    riskier, needs = (
        second if second.risk.rank > first.risk.rank else first,
        first.needs | second.needs,
    )
    return riskier if needs == riskier.needs else evolve(riskier, needs=needs)


def sentence(text: str, does: str) -> str:
    """Format a reason, escaping control and bidirectional characters that could disguise it."""
    plain = f"`{one_line(text)}` {does}."
    if plain.isprintable():
        return plain
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in plain)
