"""What rating a command gives."""

from pathlib import Path

from attrs import Factory, define, frozen

from perch_lsp.types.modes import Risk
from perch_lsp.workspace.text import one_line


@frozen
class Part:
    """One program call, redirection or assignment, and what a rule needs to know about it."""

    text: str
    risk: Risk
    reason: str
    words: tuple[str, ...] = ()  # as the program gets them, after a runner such as `uv run`
    bare: tuple[str, ...] = ()  # the program's name and on, less the options before a subcommand
    stem: tuple[str, ...] = ()  # what is run, as `npm run build`; or a redirection's file
    flags: tuple[str, ...] = ()  # those that make it another action: the `-i` of `sed`
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    resolved: bool = True  # every word is known
    opaque: bool = False  # not even the program is known
    free: bool = False  # too slight to need a rule of its own
    usual: bool = True  # no argument takes it beyond what its stem and flags say
    general: bool = False  # whoever allows it once would allow it with other arguments
    inline: bool = False  # it carries code of its own
    masked: bool = False  # it would print a secret, unless the sandbox hides that
    nature: tuple[Risk, str] | None = None  # of a known program that is high on any files


@frozen
class Verdict:
    risk: Risk
    reason: str
    parts: tuple[Part, ...]
    deletes: tuple[Path, ...]

    @property
    def masked(self) -> bool:
        return any(part.masked for part in self.parts)


class TooComplex(Exception):
    """A limit was passed. The text completes "The command …"."""


@define
class Tally:
    """What is known of one part while it is being rated."""

    text: str
    risk: Risk = Risk.LOW
    does: str = "only reads"
    nature: Risk = Risk.LOW  # the risk that the program and its flags have by themselves
    purpose: str = ""  # what it does that has that risk
    stem: list[str] = Factory(list)
    flags: list[str] = Factory(list)
    reads: list[Path] = Factory(list)
    writes: list[Path] = Factory(list)
    usual: bool = True
    inline: bool = False
    masked: bool = False

    def expect(self, risk: Risk, does: str) -> None:
        """Note what the program is for."""
        if risk.rank > self.nature.rank:
            self.nature, self.purpose = risk, does
        self._raise(risk, does)

    def find(self, risk: Risk, does: str) -> None:
        """Note what an argument makes it do."""
        if risk.rank > min(self.nature.rank, Risk.MEDIUM.rank):
            self.usual = False
        self._raise(risk, does)

    def _raise(self, risk: Risk, does: str) -> None:
        if risk.rank > self.risk.rank:
            self.risk, self.does = risk, does

    def part(self) -> Part:
        return Part(
            self.text,
            self.risk,
            sentence(self.text, self.does),
            stem=tuple(self.stem),
            flags=tuple(self.flags),
            reads=tuple(self.reads),
            writes=tuple(self.writes),
            usual=self.usual,
            inline=self.inline,
            masked=self.masked,
        )


def sentence(text: str, does: str) -> str:
    """With control and bidirectional characters spelled out, so that none can disguise it."""
    plain = f"`{one_line(text)}` {does}."
    if plain.isprintable():
        return plain
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in plain)
