"""The learner's only tools. They change a draft, and reach no shell, network or project file."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from attrs import Factory, frozen

from perch_lsp.errors import PerchError
from perch_lsp.knowledge import memory, memory_search
from perch_lsp.learning.draft import Draft
from perch_lsp.learning.lesson_files import skill_text
from perch_lsp.learning.lessons import StoredLesson
from perch_lsp.learning.scope import Scope
from perch_lsp.types.messages import ToolCall, ToolResult, ToolSpec
from perch_lsp.workspace.text import one_line, printable

_FILES = {name.lower().removesuffix(".md"): name for name in memory.ROOM}
_ID = re.compile(r"\b[ms][0-9a-f]{7}\b")
_NOTHING = ("", "none", "null", "n/a")
# Other names that models use for an argument.
_ALIASES = {
    "instructions": ("body", "content", "text"),
    "text": ("content",),
    "name": ("id",),
    "id": ("text",),
}
_SCOPE = "project: used only in this workspace. everywhere: true in any."


@frozen
class _Arguments:
    """A call's arguments, read leniently: each is turned into text, and a missing one is empty."""

    given: dict[str, Any]

    def __getitem__(self, name: str) -> str:
        values = (self.given.get(key) for key in (name, *_ALIASES.get(name, ())))
        value = next((value for value in values if value is not None), "")
        return printable("\n".join(map(str, value)) if isinstance(value, list) else str(value))

    @property
    def scope(self) -> Scope | None:
        word = self["scope"].strip().lower()
        if word in ("project", "workspace"):
            return "project"
        return "everywhere" if word in ("everywhere", "global", "user") else None

    def replaced(self, draft: Draft, kind: str) -> list[StoredLesson]:
        text = self["replaces"]
        names = _ID.findall(text) or re.split("[,\n]" if kind == "skill" else "\n", text)
        named = (name for name in names if name.strip(" []").lower() not in _NOTHING)
        return list(dict.fromkeys(draft.find(kind, name, or_dropped=True) for name in named))


@frozen
class _Tool:
    run: Callable[[Draft, _Arguments], str]
    description: str
    required: dict[str, str]
    optional: dict[str, str] = Factory(dict)


def listed(lessons: Iterable[StoredLesson], *, with_projects: bool) -> str:
    rows = []
    for one in lessons:
        where = f"only in {one.project}" if with_projects else "this project"
        notes = ", ".join(filter(None, [one.entry.date, where if one.project else ""]))
        lead = f"[{one.id}] {one.place}:" if one.kind == "memory" else "Skill"
        rows.append(f"{lead} {one_line(one.text, 2000)}" + (f" ({notes})" if notes else ""))
    return "\n".join(rows)


def _save_memory(draft: Draft, given: _Arguments) -> str:
    file = _FILES.get(given["file"].strip().lower().removesuffix(".md"))
    if file is None:
        raise PerchError(f"file must be one of {', '.join(memory.ROOM)}.")
    replaces = given.replaced(draft, "memory")
    quote = given["quote"].strip().removeprefix("User: ")  # the model may copy the label too
    return draft.save_memory(file, given["text"], quote, replaces, given.scope)


def _save_skill(draft: Draft, given: _Arguments) -> str:
    texts = (given["name"], given["description"], given["instructions"], given["verification"])
    return draft.save_skill(*texts, given.replaced(draft, "skill"), given.scope)


def _search(draft: Draft, given: _Arguments) -> str:
    hits = memory_search.search(draft.lessons, given["query"], lambda lesson: lesson.text)
    return listed(hits, with_projects=draft.chat is None) or memory_search.NO_MATCH


_TOOLS = {
    "save_memory": _Tool(
        _save_memory,
        "Save one fact about the user, their project or the people around them.",
        {
            "file": "USER.md: the user, in any project. MEMORY.md: this project. "
            "people.md: other people.",
            "text": "One short statement that stands alone. Not an order.",
        },
        {
            "quote": "The user's own words that show it, copied exactly. A new fact needs this.",
            "replaces": "The ids of the entries that it outdates or merges, with commas between.",
            "scope": f"Only to depart from the file's. {_SCOPE}",
        },
    ),
    "forget_memory": _Tool(
        lambda draft, given: draft.forget(draft.find("memory", given["id"]), given["reason"]),
        "Drop a memory that is wrong, stale or said better by another.",
        {"id": "As listed.", "reason": "The user reads this."},
    ),
    "save_skill": _Tool(
        _save_skill,
        "Save a technique. Under a learned skill's name it replaces all of that, so load it first.",
        {
            "name": "For the kind of task, such as release-a-package.",
            "description": "What it does and when to use it, in one sentence.",
            "instructions": "The steps and pitfalls, in Markdown.",
        },
        {
            "verification": "How to tell that the work is right.",
            "replaces": "The names of other learned skills that it takes in, with commas between.",
            "scope": f"{_SCOPE} A new skill is for the project unless you say.",
        },
    ),
    "forget_skill": _Tool(
        lambda draft, given: draft.forget(draft.find("skill", given["name"]), given["reason"]),
        "Drop a learned skill that is wrong or of no more use.",
        {"name": "As listed.", "reason": "The user reads this."},
    ),
    "load_skill": _Tool(
        lambda draft, given: skill_text(draft.find("skill", given["name"])),
        "Read a learned skill.",
        {"name": "As listed."},
    ),
    "memory_search": _Tool(
        _search, "Search memory and learned skills.", {"query": "Words to look for."}
    ),
}


def _spec(name: str, tool: _Tool) -> ToolSpec:
    choices = {"file": list(memory.ROOM), "scope": ["project", "everywhere"]}
    properties = {
        key: {"type": "string", "description": text}
        | ({"enum": choices[key]} if key in choices else {})
        for key, text in (tool.required | tool.optional).items()
    }
    schema = {"type": "object", "properties": properties, "required": list(tool.required)}
    return ToolSpec(name, tool.description, schema)


SPECS = [_spec(name, tool) for name, tool in _TOOLS.items()]


def run(draft: Draft, call: ToolCall) -> ToolResult:
    try:
        if call.name not in _TOOLS:
            raise PerchError(f"there is no such tool. Yours are {', '.join(_TOOLS)}.")
        try:
            given = json.loads(call.arguments or "{}", strict=False)
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise PerchError("the arguments must be one JSON object.")
        text = _TOOLS[call.name].run(draft, _Arguments(given))
    except PerchError as error:
        return ToolResult(call.id, call.name, f"Refused: {error}", failed=True)
    return ToolResult(call.id, call.name, printable(text))
