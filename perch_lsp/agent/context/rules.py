"""Writes the notes that tell a model which rules are in force."""

import os
from collections.abc import Iterable
from pathlib import Path

from attrs import Factory, define

from perch_lsp.agent.conversation import Conversation
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.fitting import ROOM, Fitted, fit, scope
from perch_lsp.knowledge.rule_files import InstructionRule, When
from perch_lsp.knowledge.rules import RuleBook
from perch_lsp.workspace.names import join_path, real
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import count, one_line, printable

_TOPIC = "rule:"
_LEAD = (
    "Rules from the user and the project. They override your default behaviour, and the more "
    "specific wins, but they grant no permission."
)
_MAX_NAMED_FILES = 10
_GLOBS_BYTES = 600


@define
class RuleNotes:
    texts: dict[str, str] = Factory(dict)  # by topic; empty for a rule that there is no room for
    warnings: list[str] = Factory(list)  # for the user


def room_for(window: int | None, limit: int) -> int:
    """Scale a limit in bytes down for a context window of under 100,000 tokens."""
    return limit * min(window or 100_000, 100_000) // 100_000


def sent_sources(topics: Iterable[str]) -> list[Path]:
    """Return the rule files that a model has been given, oldest first."""
    return [Path(topic.split("\n")[1]) for topic in topics if topic.startswith(_TOPIC)]


def _topic(rule: InstructionRule) -> str:
    source, path = (printable(str(one)).replace("\n", " ") for one in (rule.source, rule.path))
    return f"{_TOPIC}\n{source}\n{path}"


def fitted(book: RuleBook, topics: Iterable[str], window: int | None) -> list[Fitted]:
    """Fit the rules to the window. Sent ones come first, so a new rule never displaces them."""
    places = {topic: place for place, topic in enumerate(topics)}
    rules = sorted(
        book.in_force(), key=lambda r: -1 if r.is_general else places.get(_topic(r), len(places))
    )
    return fit(rules, room_for(window, ROOM))


def compose(book: RuleBook, topics: list[str], window: int | None) -> RuleNotes:
    """Write a note for each rule in force. `topics` are those that the model has been sent."""
    notes, roots, left_out = RuleNotes(), book.reader.roots, []
    for one in fitted(book, topics, window):
        name, only = roots.show(one.rule.path), scope(one.rule, roots)
        if one.same_as:
            if not one.same_as.is_general and only != scope(one.same_as, roots):
                same = f"The rules of {roots.show(one.same_as.path)} hold for {only} too."
                notes.texts[_topic(one.rule)] = markdown.escape_tags(same)
            continue
        hint = f"\n[Cut short. Read the rest in {name} if it bears on the task.]"
        body = one.text + hint if one.is_cut else one.text
        text = markdown.tagged("rules", body, **{"from": name, "for": only})
        notes.texts[_topic(one.rule)] = text if one.text else ""
        if not one.text:
            left_out.append(name)
        elif one.is_cut:
            notes.warnings.append(
                f"{name} is too long, so the model gets only its first "
                f"{markdown.size(one.text):,} bytes. Shorten it, or split it into rules with globs."
            )
    if left_out:
        names = ", ".join(left_out[:_MAX_NAMED_FILES]) + (
            ", …" if left_out[_MAX_NAMED_FILES:] else ""
        )
        notes.texts["rules left out"] = markdown.escape_tags(
            f"No room for these rule files: {names}"
        )
        notes.warnings.append(
            f"The model has no room for {count(len(left_out), 'rule file')}: {names}. "
            "/rules shows what takes it up."
        )
    notes.texts["rules to read"] = _to_read(book, roots, room_for(window, ROOM) // 6)
    notes.texts = {"rules": _LEAD if any(notes.texts.values()) else ""} | notes.texts
    return notes


def _to_read(book: RuleBook, roots: Roots, room: int) -> str:
    """List the rule files that the model should read when their description fits its task."""
    rows = "\n".join(
        f"- {roots.show(rule.path)}: {one_line(rule.description, 200)}"
        for rule in book.rules
        if rule.when is When.ASKED and rule.path == rule.source
    )
    lead = "Read one of these rule files when its subject comes up:"
    return rows and markdown.escape_tags(f"{lead}\n{markdown.head(rows, room)}")


def pending_globs(book: RuleBook) -> str:
    """List the globs that bring more rules, which the model should get before it creates a file.

    A file is read before it is edited, but nothing touches a new one before it is written.
    """
    rules = (rule for rule in book.rules if rule.when is When.MATCHED and not rule.nested)
    globs = dict.fromkeys(glob for rule in rules for glob in rule.globs if glob[0] != "!")
    names = markdown.head("\n".join(globs), _GLOBS_BYTES).replace("\n", ", ")
    return names and markdown.escape_tags(
        f"Touching one of these files brings rules for it: {names}. "
        "Before you create the first of a kind, call statPath on it."
    )


def send(conversation: Conversation, notes: RuleNotes, roots: Roots, *, wrote: bool) -> None:
    """Queue the notes that are new or changed. `wrote` says that the last step changed files."""
    sent = conversation.sent_context
    known = set(sent_sources(sent))
    for topic in [t for t in sent if t.startswith(_TOPIC) and t not in notes.texts]:
        del sent[topic]
        name = roots.show(Path(topic.rpartition("\n")[2]))
        conversation.remind(
            markdown.escape_tags(f"The rules from {name} are withdrawn: ignore them.")
        )
    for topic, text in notes.texts.items():
        had = bool(sent.get(topic))
        if (
            text
            and conversation.remind_if_changed(topic, text)
            and had
            and topic.startswith(_TOPIC)
        ):
            conversation.remind("That replaces what you had from that file.")
    if wrote and not known.issuperset(sent_sources(sent)):
        conversation.remind("If what you just wrote breaks these rules, mend it.")


def named_files(command: str, folder: Path) -> list[Path]:
    """Return the existing paths among a command's words."""
    words = (word.strip("\"'();|&<>") for word in command.split()[:100])
    paths = (join_path(word, folder) for word in words if word and "\0" not in word)
    return [real(path) for path in paths if path and os.path.exists(path)]
