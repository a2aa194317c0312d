"""Prompt files: a Markdown file in a commands folder is a slash command."""

import re
import shlex
from pathlib import Path

from attrs import frozen

from perch_lsp.home import Home
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.front_matter import as_list, as_text, get, other_keys, split
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.skills import command_name
from perch_lsp.knowledge.sources import Place

_KEYS = "description argument-hint model disable-model-invocation name category tags"
_PLACEHOLDER = re.compile(r"\$ARGUMENTS(?:\[(\d{1,2})\]|\b)|\$(\d)(?![\d]|[.,]\d)")


@frozen
class PromptFile:
    name: str
    path: Path
    description: str
    hint: str  # describes its arguments
    body: str
    model: str | None = None
    ignored: tuple[str, ...] = ()  # the keys that have no effect
    allowed_tools: tuple[str, ...] = ()  # which count only for its own !`commands`


def find_prompt_files(reader: Reader, home: Home) -> dict[str, PromptFile]:
    """Find prompt files by name: `folder:name` in a subfolder. A project's override the user's."""
    prompts: dict[str, PromptFile] = {}
    for place in reader.sources.places("commands", reader.tops, home.config):
        for folder in reader.find(place.top, place.relative):
            for file in reader.files(folder, (".md",), own=place.is_own):
                if prompt := _read(reader, file, folder, place):
                    reader.note_hidden(file, prompts.setdefault(prompt.name, prompt).path)
    return prompts


def _read(reader: Reader, file: Path, folder: Path, place: Place) -> PromptFile | None:
    if (text := reader.text(file, own=place.is_own)) is None:
        return None
    fields, body = split(text)
    name = command_name(":".join(file.relative_to(folder).with_suffix("").parts))
    if not (name and body):
        reader.skip(file, "it has no prompt" if name else "its name needs a letter or a digit")
        return None
    hint = get(fields, "argument-hint")
    hint = f"[{', '.join(map(as_text, hint))}]" if isinstance(hint, list) else as_text(hint)
    description = as_text(get(fields, "description")) or markdown.title(body)
    name, body = command_name(place.named(name)), place.expanded(body)
    model, ignored = as_text(get(fields, "model")) or None, other_keys(fields, _KEYS)
    return PromptFile(
        name,
        file,
        description,
        hint,
        body,
        model,
        ignored,
        tuple(as_list(get(fields, "allowed-tools"))),
    )


def fill(body: str, arguments: str) -> str:
    """Substitute `$ARGUMENTS`, `$ARGUMENTS[0]`, `$1` and the like."""
    try:
        words = shlex.split(arguments.replace("\\", "\\\\"))
    except ValueError:  # an unmatched quote, such as an apostrophe
        words = arguments.split()
    first = 0 if re.search(r"\$0(?![\d.,])", body) else 1  # some files count from 0

    def value(found: re.Match[str]) -> str:
        if found[2]:
            # With no such argument, it is more likely a price or part of a script.
            index = int(found[2]) - first
            is_awks = "awk" in body[body.rfind("\n", 0, found.start()) + 1 : found.start()]
            return words[index] if 0 <= index < len(words) and not is_awks else found[0]
        return "".join(words[int(found[1]) :][:1]) if found[1] else arguments

    return _PLACEHOLDER.sub(value, body)
