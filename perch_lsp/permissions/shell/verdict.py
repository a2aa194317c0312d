"""The results of rating a command, and the accumulator that builds them."""

from pathlib import Path

from attrs import Factory, define, frozen

from perch_lsp.types.modes import Risk
from perch_lsp.workspace.text import one_line


@frozen
class Effect:
    """One thing that a command does, and its risk."""

    risk: Risk
    does: str  # for the user; it completes a sentence that starts with the command
    fetches: bool = False  # it may bring in outside text, or Perch can't rule that out


_ONLY_READS = Effect(Risk.LOW, "only reads")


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
    fetches: bool = False  # `Effect.fetches` of its riskiest effect
    inherent: Effect | None = None  # set if a known program is high or critical on any files


@frozen
class Verdict:
    """The rating of a whole command. Its riskiest part supplies the risk and the reason."""

    risk: Risk
    reason: str
    parts: tuple[Part, ...]
    deletes: tuple[Path, ...]

    @property
    def masked(self) -> bool:
        return any(part.masked for part in self.parts)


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

    @property
    def risk(self) -> Risk:
        return self.worst.risk

    def baseline(self, risk: Risk, does: str, *, fetches: bool = False) -> None:
        """Record an effect that the program and its flags have, whatever the other arguments."""
        effect = Effect(risk, does, fetches)
        self.inherent, self.worst = _riskier(self.inherent, effect), _riskier(self.worst, effect)

    def escalate(self, risk: Risk, does: str, *, fetches: bool = False) -> None:
        """Record an effect that a particular argument causes."""
        if risk.rank > min(self.inherent.risk.rank, Risk.MEDIUM.rank):
            self.usual = False
        self.worst = _riskier(self.worst, Effect(risk, does, fetches))

    def part(self) -> Part:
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
            fetches=self.worst.fetches,
        )


def _riskier(first: Effect, second: Effect) -> Effect:
    return second if second.risk.rank > first.risk.rank else first


def sentence(text: str, does: str) -> str:
    """Format a reason, escaping control and bidirectional characters that could disguise it."""
    plain = f"`{one_line(text)}` {does}."
    if plain.isprintable():
        return plain
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in plain)
