"""Subagent files: a Markdown file in an agents folder describes a kind of subagent."""

import re
from pathlib import Path

from attrs import frozen

from perch_lsp.home import Home
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.front_matter import as_list, as_text, get, other_keys, split
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.skills import command_name
from perch_lsp.knowledge.sources import Place

_KEYS = "name description tools disallowedTools model effort maxTurns permissionMode skills color"


@frozen(kw_only=True)
class AgentFile:
    name: str
    description: str
    prompt: str
    path: Path | None = None  # None for a built-in one
    tools: tuple[str, ...] | None = None  # as the file names them; None for all
    without_tools: tuple[str, ...] = ()
    model: str | None = None
    effort: str | None = None
    max_steps: int | None = None
    only_reads: bool = False
    skills: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()  # the keys that have no effect


EXPLORER = AgentFile(
    name="explorer",
    description="Searches and reads the project, and can change nothing.",
    prompt=(
        "You explore a project to answer a question. Search widely and in parallel, read what "
        "matters, and stop when you can answer. Give paths and lines for all that you report."
    ),
    only_reads=True,
)


def find_agent_files(reader: Reader, home: Home) -> dict[str, AgentFile]:
    """Find the subagent files by name. A project's override the user's."""
    found: dict[str, AgentFile] = {}
    for place in reader.sources.places("agents", reader.tops, home.config):
        for folder in reader.find(place.top, place.relative):
            if folder == home.agent_folder("any").parent:  # with PERCH_HOME, memory is there too
                files = [f for f in reader.children(folder, own=True) if f.suffix.lower() == ".md"]
            else:
                files = list(reader.files(folder, (".md",), own=place.is_own))
            for agent in filter(None, (_read(reader, file, place) for file in files)):
                if (first := found.setdefault(agent.name, agent)) is not agent:
                    reader.note_hidden(agent.path, first.path)
    return found


def _read(reader: Reader, file: Path, place: Place) -> AgentFile | None:
    if (text := reader.text(file, own=place.is_own)) is None:
        return None
    fields, body = split(text)
    name = command_name(as_text(get(fields, "name"))) or command_name(file.stem)
    if not (fields and name):
        reader.skip(
            file, "a subagent's file needs front matter with a name and a description", quietly=True
        )
        return None
    tools, steps = _tools(get(fields, "tools")), as_text(get(fields, "maxTurns"))
    mode, model = as_text(get(fields, "permissionMode")), as_text(get(fields, "model"))
    is_empty_list = any(key.lower() == "tools" and value == [] for key, value in fields.items())
    description = " ".join(as_text(get(fields, "description")).split()) or markdown.title(body)
    return AgentFile(
        name=command_name(place.named(name)),
        description=description,
        prompt=place.expanded(body) or description,
        path=file,
        tools=tools if is_empty_list or (tools and "*" not in tools) else None,
        without_tools=_tools(get(fields, "disallowedTools")),
        model=None if model.lower() in ("", "inherit") else model,
        effort=as_text(get(fields, "effort")).lower() or None,
        max_steps=int(steps) or None if steps.isdecimal() and len(steps) < 9 else None,
        only_reads=mode == "plan",
        skills=tuple(as_list(get(fields, "skills"))),
        ignored=(
            *other_keys(fields, _KEYS),
            *(["permissionMode"] if mode not in ("", "default", "plan") else []),
        ),
    )


def _tools(value: object) -> tuple[str, ...]:
    """Read a list of tools, which may be separated by commas or spaces and may have patterns."""
    return tuple(re.findall(r"[\w*-]+(?:\([^)]*\))?", ",".join(as_list(value))))
