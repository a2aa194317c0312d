"""Fitting the rules in force into the room that a model has for them."""

import re

from attrs import frozen

from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.rule_files import InstructionRule, When
from perch_lsp.workspace.roots import Roots

ROOM = 48_000  # bytes, for the general rules; those for certain files have as much again
_LEAST = 400  # a shorter start of a file is of no use
_FRAME = 60  # about what its name and tags take
# All that tells one agent's copy of a file from another's, as their /init commands write them.
_ADDRESS = re.compile(r"\A#++ *\S+\.md\s+(This file provides guidance to .{0,100}\.\n)?")


@frozen
class Fitted:
    rule: InstructionRule
    text: str  # empty if there was no room, or if another rule has the same
    same_as: InstructionRule | None = None

    @property
    def is_cut(self) -> bool:
        return self.same_as is None and self.text != self.rule.text


def fit(rules: list[InstructionRule], room: int) -> list[Fitted]:
    """The general rules first. A rule that is added at the end changes none before it."""
    most = room // 2
    general = [rule for rule in rules if rule.is_general]
    special = [rule for rule in rules if not rule.is_general]
    firsts: dict[str, InstructionRule] = {}
    fitted: dict[InstructionRule, Fitted] = {}
    for rule in general + special:
        words = " ".join(_ADDRESS.sub("", rule.text).split())
        if (first := firsts.setdefault(words, rule)) is not rule:
            fitted[rule] = Fitted(rule, "", first)

    def give(rule: InstructionRule, share: int) -> int:
        has_room = share >= min(_LEAST, markdown.size(rule.text))
        fitted[rule] = Fitted(rule, markdown.head(rule.text, share) if has_room else "")
        return (markdown.size(fitted[rule].text) + _FRAME) * has_room

    left, huge = room, []
    for rule in (rule for rule in general if rule not in fitted):
        if markdown.size(rule.text) > most:
            huge.append(rule)
        else:
            left -= give(rule, left)
    # These share what the others leave, so that one file can't crowd out the rest.
    for number, rule in enumerate(sorted(huge, key=lambda rule: len(rule.text))):
        left -= give(rule, left // (len(huge) - number))
    left = room
    for rule in (rule for rule in special if rule not in fitted):
        left -= give(rule, min(most, left))
    return [fitted[rule] for rule in general + special]


def scope(rule: InstructionRule, roots: Roots) -> str:
    """The files that it is for, or nothing if that is all."""
    is_whole = not roots.approved or roots.first.is_relative_to(rule.folder)
    folder = "" if is_whole else f"{roots.show(rule.folder)}/"
    if rule.when is not When.MATCHED:
        return folder
    return ", ".join(rule.globs) + f" in {folder}" * bool(folder)
