"""Shortens the active rules to fit the space that a model's context has for them."""

import re

from attrs import frozen

from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.rule_files import InstructionRule, When
from perch_lsp.workspace.roots import Roots

ROOM = 48_000  # bytes, for the general rules; rules for certain files get the same again
_MIN_BYTES = 400  # a rule that would be cut shorter is left out
_OVERHEAD = 60  # bytes, roughly, for a rule's name and tags
# The header that agents' /init commands write, often the only difference between their files.
_INIT_HEADER = re.compile(r"\A#++ *\S+\.md\s+(This file provides guidance to .{0,100}\.\n)?")


@frozen
class Fitted:
    """A rule, and the part of its text that the model gets."""

    rule: InstructionRule
    text: str  # empty if there was no room, or if another rule has the same
    same_as: InstructionRule | None = None

    @property
    def is_cut(self) -> bool:
        return self.same_as is None and self.text != self.rule.text


def fit(rules: list[InstructionRule], room: int) -> list[Fitted]:
    """Fit the rules into `room` bytes, general rules first. Duplicates get no text.

    Adding a rule at the end doesn't change the result for those before it.
    """
    most = room // 2
    general = [rule for rule in rules if rule.is_general]
    special = [rule for rule in rules if not rule.is_general]
    firsts: dict[str, InstructionRule] = {}
    fitted: dict[InstructionRule, Fitted] = {}
    for rule in general + special:
        words = " ".join(_INIT_HEADER.sub("", rule.text).split())
        if (first := firsts.setdefault(words, rule)) is not rule:
            fitted[rule] = Fitted(rule, "", first)

    def allocate(rule: InstructionRule, share: int) -> int:
        has_room = share >= min(_MIN_BYTES, markdown.size(rule.text))
        fitted[rule] = Fitted(rule, markdown.head(rule.text, share) if has_room else "")
        return markdown.size(fitted[rule].text) + _OVERHEAD if has_room else 0

    left, huge = room, []
    for rule in (rule for rule in general if rule not in fitted):
        if markdown.size(rule.text) > most:
            huge.append(rule)
        else:
            left -= allocate(rule, left)
    # These share what the others leave, so that one file can't crowd out the rest.
    for number, rule in enumerate(sorted(huge, key=lambda rule: len(rule.text))):
        left -= allocate(rule, left // (len(huge) - number))
    left = room
    for rule in (rule for rule in special if rule not in fitted):
        left -= allocate(rule, min(most, left))
    return [fitted[rule] for rule in general + special]


def scope(rule: InstructionRule, roots: Roots) -> str:
    """Describe the files that a rule applies to. Empty if it applies to all."""
    is_whole = not roots.approved or roots.first.is_relative_to(rule.folder)
    folder = "" if is_whole else f"{roots.show(rule.folder)}/"
    if rule.when is not When.MATCHED:
        return folder
    return ", ".join(rule.globs) + (f" in {folder}" if folder else "")
