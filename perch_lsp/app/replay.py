"""Turns a stored run into steps of text: what was said, called and returned."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Iterator

from perch_lsp.store.chats import TraceStep
from perch_lsp.store.traces import REVIEW, SANDBOX_RUN, Recording, cost_of
from perch_lsp.types.views import ReplayStep
from perch_lsp.wire import Json
from perch_lsp.workspace.text import clipped, one_line, printable

_SECTION_CHARACTERS = 200_000
_TITLE = 200
_FACTS = ("model", "title", "risk", "decision", "outcome")
_HEADINGS = {"thinking": "Thinking", "message": "Reply"}


class ReplayBuilder:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._subagent = recording, recording.subagent
        self._items = {item["id"]: item for item in recording.items}
        # A chat's own calls and results are in its history. Some models use a call id again.
        self._arguments: dict[str, deque[str]] = defaultdict(deque)
        self._results: dict[str, deque[str]] = defaultdict(deque)
        for message in [] if self._subagent else recording.messages:
            if message["kind"] == "toolResult":
                self._results[message["callId"]].append(message["text"])
            for part in message.get("parts", []):
                if part["kind"] == "toolCall":
                    self._arguments[part["id"]].append(part["arguments"])

    def steps(self) -> list[ReplayStep]:
        if not self._items:
            return list(map(self._describe, self._recording.steps))
        if subagent := self._subagent:
            task = _step("task", f"The task of {subagent['name']}", subagent["task"])
            report = _step("report", f"{subagent['name']} · {subagent['status']}", subagent["text"])
            return [task, *self._among_items(subagent["id"]), report]
        return list(self._among_items(None))

    def _among_items(self, run: str | None) -> Iterator[ReplayStep]:
        """Merge the timed steps with messages and notices, which have no time, by item id."""
        untimed = deque(
            item
            for item in self._items.values()
            if item["kind"] in ("userMessage", "notice") and item.get("parentId") == run
        )
        timed = list(self._timed(run))
        places, place = [], math.inf
        for items, _ in reversed(timed):
            place = min([place, *map(int, items)])
            places.append(place)
        for (_, step), place in zip(timed, reversed(places), strict=True):
            # A notice after the last item says how the run ended, so it goes last.
            while untimed and int(untimed[0]["id"]) < place:
                if place == math.inf and untimed[0]["kind"] == "notice":
                    break
                yield _of_item(untimed.popleft())
            yield step
        yield from map(_of_item, untimed)

    def _timed(self, run: str | None) -> Iterator[tuple[list[str], ReplayStep]]:
        """Yield each step with its items' ids. In a turn, a subagent's work is one step."""
        by_run: dict[str | None, list[TraceStep]] = defaultdict(list)
        for step in self._recording.steps:
            by_run[step.body.get("run")].append(step)
        for step in self._recording.steps:
            whose = step.body.get("run")
            if whose == run:
                yield step.body.get("items", []), self._describe(step)
            elif run is None and whose in self._items and step is by_run[whose][0]:
                yield [str(whose)], self._of_subagent(self._items[whose], by_run[whose])

    def _of_subagent(self, subagent: Json, steps: list[TraceStep]) -> ReplayStep:
        trace_id = f"{self._recording.chat_id}/{subagent['id']}"
        return _step(
            "subagent",
            f"{subagent['name']} · {subagent['status']} · {trace_id}",
            _sections({"Task": subagent["task"], "Report": subagent["text"]}),
            max(step.at + step.seconds for step in steps) - steps[0].at,
            cost_of(step.body for step in steps),
        )

    def _describe(self, step: TraceStep) -> ReplayStep:
        body = step.body
        facts = [str(body[key]) for key in _FACTS if body.get(key)]
        if usage := body.get("usage"):
            facts.append(_tokens(usage))
        if step.kind == SANDBOX_RUN:
            code = body["exitCode"]
            facts = [body["id"], body["language"], "stopped" if code is None else f"exit {code}"]
            sections = _of_sandbox_run(body)
        elif step.kind == REVIEW:
            sections = {"Action": _listed(body["action"]), "Verdict": body["reason"]}
        elif "call" in body:
            sections = self._of_call(body)
        else:
            sections = self._of_reply(body)
        text = _sections({"": body.get("text", ""), **sections, "Error": body.get("error", "")})
        return _step(step.kind, " · ".join(facts) or step.kind, text, step.seconds, cost_of([body]))

    def _shown(self, body: Json) -> list[Json]:
        return [self._items[item] for item in body.get("items", []) if item in self._items]

    def _of_reply(self, body: Json) -> dict[str, str]:
        shown = self._shown(body)
        return {
            heading: "\n".join(item["text"] for item in shown if item["kind"] == kind)
            for kind, heading in _HEADINGS.items()
        }

    def _of_call(self, body: Json) -> dict[str, str]:
        card = next(iter(self._shown(body)), {})
        written, results = self._arguments[body["call"]], self._results[body["call"]]
        arguments = written.popleft() if written else body.get("arguments", "")
        result = results.popleft() if results else body.get("result", card.get("text", ""))
        return {
            "Call": f"{body.get('tool', '')}\n{_arguments(arguments)}",
            "Result": result,
            "Diff": card.get("diff", ""),
        }


def _step(
    kind: str, title: str, text: str, seconds: float = 0, cost: float | None = None
) -> ReplayStep:
    return ReplayStep(
        kind=kind,
        title=printable(one_line(title, _TITLE)),
        text=printable(text),
        seconds=round(seconds, 3),
        cost_usd=cost,
    )


def _of_item(item: Json) -> ReplayStep:
    if item["kind"] == "notice":
        return _step("notice", item["level"].capitalize(), item["text"])
    text = _sections({"": item["text"], "With": "\n".join(item["context"])})
    return _step("user", "The user's message", text)


def _of_sandbox_run(body: Json) -> dict[str, str]:
    inputs = (f"{digest}  {name}" for name, digest in body["inputs"].items())
    return {
        "Code": body["code"],
        "Inputs (SHA-256)": "\n".join(inputs),
        "Output": body["output"],
        "Files": "\n".join(body["files"]),
    }


def _sections(texts: dict[str, str]) -> str:
    kept = ((name, clipped(text.rstrip(), _SECTION_CHARACTERS)) for name, text in texts.items())
    return "\n".join(f"--- {name}\n{text}" if name else text for name, text in kept if text)


def _tokens(usage: Json) -> str:
    cached = f" ({usage['cachedTokens']:,} cached)" if usage.get("cachedTokens") else ""
    return f"{usage.get('inputTokens', 0):,} in{cached}, {usage.get('outputTokens', 0):,} out"


def _arguments(written: str) -> str:
    """List a call's arguments, or return them as written if they aren't a JSON object."""
    try:
        values = json.loads(written)
    except (ValueError, RecursionError):
        return written
    return _listed(values) if isinstance(values, dict) else written


def _listed(values: Json) -> str:
    """Return a line for each value, with strings shown as plain text."""
    lines = []
    for name, value in values.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        text = text.rstrip("\n")
        lines.append(
            f"{name}:\n{text}".replace("\n", "\n  ") if "\n" in text else f"{name}: {text}"
        )
    return "\n".join(lines)
