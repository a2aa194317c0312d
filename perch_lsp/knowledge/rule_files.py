"""Finds the rule files of Perch and other agents, and parses their conditions and imports."""

import enum
import os
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.front_matter import Fields, as_flag, as_text, get, split
from perch_lsp.knowledge.globs import matcher, read_globs
from perch_lsp.knowledge.reader import Reader
from perch_lsp.workspace.names import join_path

_ENDINGS = (".md", ".mdc", ".markdown", ".txt")
_NOT_CLINES_RULES = ("workflows", "hooks", "skills")
_IMPORTING = ("perch.md", "agents.md", "agents.override.md", "claude.md", "claude.local.md")
_GLOB_KEYS = ("globs", "paths", "applyTo", "glob")
_DEEPEST_IMPORT = 5
_MAX_IMPORTS = 100
_DEEPEST_PATH = 100


class When(enum.Enum):
    ALWAYS = enum.auto()
    MATCHED = enum.auto()  # once a file that matches its globs is touched
    ASKED = enum.auto()  # the model has its description, and reads it if that fits
    MENTIONED = enum.auto()  # only when the user mentions it


@frozen(kw_only=True)
class InstructionRule:
    path: Path
    source: Path  # the rule file that imports it, or else itself
    text: str
    folder: Path  # its globs are relative to this
    nested: bool = False  # it applies only inside that folder
    when: When = When.ALWAYS
    globs: tuple[str, ...] = ()
    description: str = ""
    is_reference: bool = False  # imported, but everyday work changes it, as it does package.json

    @property
    def is_general(self) -> bool:
        return self.when is When.ALWAYS and not self.nested

    def matches(self, file: Path) -> bool:
        if not file.is_relative_to(self.folder):
            return False
        return matcher(self.globs)(file.relative_to(self.folder).as_posix())


def may_be_rule(file: Path) -> bool:
    """Return whether this file, once imported, counts as a rule rather than as a reference."""
    name = file.name.lower()
    return name.endswith(_ENDINGS) and not name.startswith(("readme", "changelog", "requirements"))


def rule_files(reader: Reader, folder: Path, places: tuple[str, ...]) -> Iterator[Path]:
    for place in places:
        override = reader.find(folder, "AGENTS.override.md") if place == "AGENTS.md" else []
        for found in override or reader.find(folder, place):
            if place.endswith(".md") or not reader.is_folder(found):
                yield found
                continue
            endings = (".instructions.md",) if place.startswith(".github") else _ENDINGS
            for file in reader.files(found, endings, own=False):
                inner = file.relative_to(found).parts[0].lower()
                if not (place == ".clinerules" and inner in _NOT_CLINES_RULES):
                    yield file


def read_rule(
    reader: Reader, file: Path, folder: Path, *, nested: bool, own: bool
) -> list[InstructionRule]:
    """Return the file's own rule, then one for each file that it imports. Any may be empty."""
    if not (text := reader.text(file, own=own)):
        return []
    unparsed = InstructionRule(path=file, source=file, text=text, folder=folder, nested=nested)
    try:
        rule = _parse(unparsed)
    except PerchError as error:
        reader.skip(file, error)
        return []
    imports = file.name.lower() in _IMPORTING
    return _with_imports(reader, rule, own, {reader.real(file)}, 0) if imports else [rule]


def _split(text: str) -> tuple[Fields, str]:
    fields, body = split(text)
    if get(fields, *_GLOB_KEYS, "alwaysApply", "description", "name", "title"):
        return fields, body
    # Without any known key, it may be the rule's first section, between horizontal rules.
    return fields, text.strip() if any(" " in as_text(one) for one in fields.values()) else body


def _parse(rule: InstructionRule) -> InstructionRule:
    fields, body = _split(rule.text)
    globs = read_globs(get(fields, *_GLOB_KEYS))
    always = as_flag(get(fields, "alwaysApply"))
    description = " ".join(as_text(get(fields, "description")).split())
    name = rule.path.name.lower()
    is_described = description or get(fields, "name", "title")
    if always is None and is_described and name.endswith((".mdc", ".instructions.md")):
        always = False  # the default in Cursor and Copilot
    if always or (get(fields, "applyTo") and {"**", "**/*"} & set(globs)):
        when = When.ALWAYS
    elif globs:
        when = When.MATCHED
        matcher(globs)  # raises if they are invalid
    elif always is None:
        when = When.ALWAYS
    else:
        when = When.ASKED if description else When.MENTIONED
    return evolve(rule, text=body or description, when=when, globs=globs, description=description)


def _with_imports(
    reader: Reader, rule: InstructionRule, own: bool, seen: set[Path], depth: int
) -> list[InstructionRule]:
    found, rest = [], rule.text
    for name in markdown.imports(rule.text)[:_MAX_IMPORTS]:
        home = name.startswith("~/")
        given = Path.home() / name[2:] if home else join_path(name, reader.real(rule.path).parent)
        if given is None:  # a path on another machine
            continue
        path = Path(os.path.normpath(given))
        if len(path.parts) > _DEEPEST_PATH:
            continue
        path = path if os.path.lexists(path) else [*reader.find(path.parent, path.name), path][0]
        is_reference = rule.is_reference or not may_be_rule(reader.real(path))
        imported = evolve(rule, path=path, text="", is_reference=is_reference)
        if not (os.path.isfile(path) or path in reader.unsaved):
            found.append(imported)  # creating the file would make it a rule
            if name.lower().endswith(".md"):  # any other @name may be a person or a package
                reader.skip(path, f"{reader.roots.show(rule.path)} imports it, but it isn't there")
            continue
        rest = rest.replace(f"@{name}", "")
        if reader.real(path) in seen:
            continue
        if depth >= _DEEPEST_IMPORT or len(seen) > _MAX_IMPORTS:
            limits = f"{_DEEPEST_IMPORT} deep, to {_MAX_IMPORTS} files"
            reader.skip(path, f"imports are followed only {limits}")
            continue
        seen.add(reader.real(path))
        text = (reader.text(path, own=own) or "").strip()
        if path.name.lower().endswith(_ENDINGS):
            imported = evolve(imported, text=_split(text)[1])
            found += _with_imports(reader, imported, own, seen, depth + 1)
        else:
            found.append(evolve(imported, text=text))
    return [rule if rest.strip() else evolve(rule, text=""), *found]
