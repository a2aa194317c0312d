"""Selects what the learner may see of a chat. Only this module decides whose words count.

Once someone who is not a trainer has taken part in a chat, the agent may repeat what they said.
From then on only the trainers' own words are shown, and nothing that the agent wrote.
"""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import PurePath

from attrs import Factory, evolve, frozen

from perch_lsp import wire
from perch_lsp.agent.state.stored import ChatState
from perch_lsp.knowledge import memory
from perch_lsp.settings import Settings
from perch_lsp.store.reviews import Correction
from perch_lsp.store.unreviewed import Corrector, LearningProgress, Record, StoredMessage
from perch_lsp.types.messages import Message, Note, Reply, Text, ToolCall, ToolResult, UserMessage
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.secrets import may_be_secret
from perch_lsp.workspace.text import clipped, one_line

_USER_CHARACTERS = 12_000
_AGENT_CHARACTERS = 1500
_DIFF_CHARACTERS = 1500
_SUBJECT_ARGUMENTS = ("command", "path", "source", "pattern", "name", "url", "query", "language")
# Their results hold only existing lessons or the user's own answers.
_TRUSTED_TOOLS = ("memory_search", "ask_user", "propose_plan")


@frozen
class Event:
    """One message, answer or correction, prepared for the learner."""

    text: str  # as the learner reads it
    progress: LearningProgress
    words: list[str] = Factory(list)  # the parts that a trainer wrote
    author: str = ""


@frozen
class Evidence:
    events: list[Event]
    progress: LearningProgress  # once all events are read, including what was filtered out
    foreign: list[str]  # from files, pages and commands: never shown, and never to be saved
    commands: list[str]


def gather(record: Record, state: ChatState, settings: Settings) -> Evidence:
    return _Reader(record, state, settings).read()


class _Reader:
    def __init__(self, record: Record, state: ChatState, settings: Settings) -> None:
        self._record, self._state, self._settings = record, state, settings
        self._agent = state.settings.agent
        self._commands: list[str] = []
        self._foreign: list[str] = []
        self._turns: dict[str, list[StoredMessage]] = {}
        for row in record.messages:
            self._turns.setdefault(row.turn_id, []).append(row)
        others = [row.at for row in itertools.dropwhile(self._trusts, record.messages)]
        others += [one.at for one in record.correctors if not self._trusts(one)]
        self._untrusted_since = min(others, default=math.inf)

    def _trusts(self, who: StoredMessage | Corrector) -> bool:
        """Return whether the author was a trainer at the time, and still is."""
        was = who.trainer if isinstance(who, StoredMessage) else self._agent in who.trains
        return bool(was) and evolve(self._settings, user=who.author).trains(self._agent)

    def _is_trusted_turn(self, turn_id: str) -> bool:
        return all(row.at < self._untrusted_since for row in self._turns.get(turn_id, []))

    def _shows(self, turn_id: str) -> bool:
        return self._state.shows(turn_id or "0")

    def read(self) -> Evidence:
        record = self._record
        events = [*self._messages(), *self._answers(), *self._corrections()]
        corrections = [(one.id, who.at) for who, one in record.corrections]
        progress = LearningProgress(len(record.messages), len(self._state.answers), corrections)
        return Evidence(events, progress, self._foreign, self._commands)

    def _messages(self) -> Iterator[Event]:
        rows = [row for row in self._record.messages if row.body]
        messages = wire.load([json.loads(row.body) for row in rows], list[Message])
        results = {m.call_id: m for m in messages if isinstance(m, ToolResult)}
        for row, message in zip(rows, messages, strict=True):
            typed = self._typed(row, message) if isinstance(message, UserMessage) else ""
            self._collect_foreign(message, typed)
            is_new = row.position >= self._record.messages_read
            if not (is_new and self._trusts(row) and self._shows(row.turn_id)):
                continue
            progress = LearningProgress(messages=row.position + 1)
            if typed:
                text = f"User: {_indented(clipped(typed, _USER_CHARACTERS))}"
                yield Event(text, progress, [typed], row.author)
            elif isinstance(message, Reply) and row.at < self._untrusted_since:
                lines = "\n".join(self._reply(message, results))
                yield from [Event(lines, progress)] if lines else []

    def _typed(self, row: StoredMessage, message: UserMessage) -> str:
        """Return what the user typed: only the command, if a slash command sent a file's text."""
        sent = [text for turn_id, text in self._record.typed if turn_id == row.turn_id]
        if message.text in sent:
            return message.text
        return next((text for text in sent if text.lstrip().startswith("/")), "")

    def _collect_foreign(self, message: Message, typed: str) -> None:
        if isinstance(message, UserMessage):
            self._foreign += [message.context, message.text if message.text != typed else ""]
        elif isinstance(message, ToolResult) and message.name not in _TRUSTED_TOOLS:
            self._foreign.append(message.text)
        elif isinstance(message, Note):  # notes carry rule files and subagents' reports
            self._foreign.append(memory.IN_A_NOTE.sub("", message.text))

    def _reply(self, reply: Reply, results: dict[str, ToolResult]) -> Iterator[str]:
        for part in reply.parts:
            if isinstance(part, Text) and part.text.strip():
                yield f"Agent: {_indented(clipped(part.text.strip(), _AGENT_CHARACTERS))}"
            elif isinstance(part, ToolCall):
                result, subject = results.get(part.id), _subject(part)
                outcome = "failed" if result else "unfinished"
                if result and not result.failed:
                    outcome = "worked"
                    self._commands.append(subject)
                yield f"Tool: {one_line(part.name)}({subject}) {outcome}"

    def _answers(self) -> Iterator[Event]:
        feedback = {words.strip() for words in self._record.feedback}
        for number, (turn_id, text) in enumerate(self._state.answers, 1):
            asked, answer, rejected = _parse_answer(text)
            turn = self._turns.get(turn_id, [])
            is_correction = rejected or answer in feedback
            if number <= self._record.answers_read or is_correction or not answer:
                continue
            if turn and all(map(self._trusts, turn)) and self._shows(turn_id):
                about = f" to “{asked}”" if self._is_trusted_turn(turn_id) else ""
                shown = f"User, in answer{about}: {_indented(clipped(answer, _USER_CHARACTERS))}"
                yield Event(shown, LearningProgress(answers=number), [answer], turn[0].author)

    def _corrections(self) -> Iterator[Event]:
        shown_reasons: set[tuple[str, str]] = set()  # many hunks can share one reason
        for who, one in self._record.corrections:
            if one.kind == "discarded" or not (self._trusts(who) and self._shows(one.turn_id)):
                continue
            is_trusted, reason = self._is_trusted_turn(one.turn_id), (one.feedback or "").strip()
            lines, words = _correction(one) if is_trusted else (["Correction of a change."], [])
            if reason and (one.turn_id, reason) in shown_reasons:
                lines.insert(1, "The reason is the same as above.")
            elif reason:
                lines.insert(1, f"User: {_indented(clipped(reason, _USER_CHARACTERS))}")
                shown_reasons.add((one.turn_id, reason))
            if is_trusted or reason:
                progress = LearningProgress(corrections=[(one.id, who.at)])
                yield Event("\n".join(lines), progress, [reason, *words], who.author)
            self._foreign.append(one.old)


def _parse_answer(stored: str) -> tuple[str, str, bool]:
    """Split `[question] Allowed. words` into the question, the words, and whether it rejects."""
    # Split at the last bracket, so that the model's question can't pass for the user's words.
    question, _, words = stored.removeprefix("[").rpartition("] ")
    # `Allowed. ` or `Rejected. ` is there only if it answers a permission prompt.
    return question, words.removeprefix("Allowed. ").strip(), "] Rejected." in stored


def _correction(one: Correction) -> tuple[list[str], list[str]]:
    """Return the lines that describe a correction, and the text in it that the user wrote."""
    subject = one_line(one.path, 200)
    if one.kind == "dismissed":
        finding = "" if may_be_secret(PurePath(one.path).name) else one_line(one.new, 500)
        return [
            f"Correction: the user dismissed a code review's finding in {subject}: {finding}"
        ], []
    if one.kind == "restored":
        return [f"Correction: the user put the agent's change to {subject} back after all."], []
    if one.line is None and "\n" not in one.new:
        return [f"Correction: the user rejected this: {one.new} {subject}".replace("  ", " ")], []
    what = f"plan “{subject}”" if one.line is None else f"change to {subject}"
    verb = "rewrote" if one.kind == "rewritten" or (one.line is None and one.now) else "rejected"
    head = f"Correction: the user {verb} the agent's {what}."
    if may_be_secret(PurePath(one.path).name):
        return [head], []
    diff = hunks.unified(one.new, hunks.between(one.new, one.now))
    shown = "\n".join(line for line in diff.split("\n") if not line.startswith("@@"))
    known = {line.strip() for line in (one.old + "\n" + one.new).split("\n")}
    own = "\n".join(line for line in one.now.split("\n") if line.strip() not in known)
    body = _indented(f"From the agent's (-) to the user's (+):\n{clipped(shown, _DIFF_CHARACTERS)}")
    return [head, body], [own]


def _subject(call: ToolCall) -> str:
    """Return a call's main argument, such as its path. Never one that may hold file content."""
    try:
        given = json.loads(call.arguments, strict=False)
        return one_line(next(str(given[key]) for key in _SUBJECT_ARGUMENTS if key in given), 200)
    except (ValueError, TypeError, StopIteration, RecursionError):
        return ""


def _indented(text: str) -> str:
    """Indent continuation lines, so that none can pass for another speaker's."""
    return "\n  ".join(text.splitlines())
