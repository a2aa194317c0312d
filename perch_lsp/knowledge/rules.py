"""Collects a project's rules, and tracks which of them are active."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import evolve

from perch_lsp.knowledge.fitting import fit, scope
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rule_files import InstructionRule, When, may_be_rule, read_rule, rule_files
from perch_lsp.knowledge.sources import DOCUMENTS, Sources, claude_folder, codex_folder
from perch_lsp.workspace.git.repository import repository_of
from perch_lsp.workspace.roots import Root, Roots

_SHARED = ("AGENTS.md", "CLAUDE.md", "CLAUDE.local.md")
_PLACES = (
    ".perch/PERCH.md",
    ".perch/rules",
    *_SHARED,
    ".claude/CLAUDE.md",
    ".claude/rules",
    ".cursorrules",
    ".cursor/rules",
    ".clinerules",
    ".github/copilot-instructions.md",
    ".github/instructions",
)
_REVIEWERS_CHARACTERS = 24_000
_NOT_THE_PROJECTS = {"node_modules", "site-packages", ".git"}


class RuleBook:
    """The rules for one turn. It blocks, and reads a subfolder's rules when that is first used."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.rules: list[InstructionRule] = []  # the broadest first
        self.imported: set[Path] = set()  # imported rule files, even empty or missing ones
        self._entered = set(reader.tops)
        self._matched: set[Path] = set()
        for file in _users_files(reader):
            self._add(reader, file, reader.tops[0] if reader.tops else file.parent, own=True)
        for top in reader.tops:
            self._add_from_above(top)
            for file in rule_files(reader, top, self._in_use("PERCH.md", *_PLACES)):
                self._add(reader, file, top)

    def _in_use(self, *places: str) -> tuple[str, ...]:
        if self.reader.sources.other_tools:
            return places
        return tuple(one for one in places if one.startswith((".perch/", "PERCH.", "AGENTS.")))

    def _add(
        self, reader: Reader, file: Path, folder: Path, *, nested: bool = False, own: bool = False
    ) -> None:
        if all(rule.source != file for rule in self.rules):
            found = read_rule(reader, file, folder, nested=nested, own=own)
            self.rules += [rule for rule in found if rule.text]
            for rule in (rule for rule in found[1:] if not rule.is_reference):
                self.imported |= {rule.path, reader.real(rule.path)}

    def _add_from_above(self, top: Path) -> None:
        """Add the rules of the folders above, for when one package of a monorepo is open."""
        repository, roots = repository_of(top), self.reader.roots
        if repository is None or repository in (top, Path.home()):
            return
        approved = [*roots.approved, Root(repository)]
        wider = Reader(evolve(roots, approved=approved), self.reader.unsaved)
        wider.problems, wider.skipped = self.reader.problems, self.reader.skipped
        for folder in reversed([one for one in top.parents if one.is_relative_to(repository)]):
            for file in rule_files(wider, folder, self._in_use(*_SHARED)):
                self._add(wider, file, folder)

    def enter(self, folder: Path) -> None:
        """Load the rules of this folder, and of those between it and its root."""
        for top in (top for top in self.reader.tops if folder.is_relative_to(top)):
            parts = folder.relative_to(top).parts
            names = itertools.takewhile(lambda name: name not in _NOT_THE_PROJECTS, parts)
            for inner in itertools.accumulate(names, Path.joinpath, initial=top):
                if inner not in self._entered:
                    self._entered.add(inner)
                    for file in rule_files(self.reader, inner, self._in_use(*_PLACES)):
                        self._add(self.reader, file, inner, nested=True)

    def activate_for(self, path: Path) -> None:
        """Activate the rules that apply to this path."""
        if path.is_dir():
            self.enter(path)
            return
        self.enter(path.parent)
        for rule in self.rules:
            is_waiting = rule.when is When.MATCHED and rule.source not in self._matched
            if is_waiting and rule.matches(path):
                self._matched.add(rule.source)

    def reactivate(self, sources: Iterable[Path]) -> None:
        """Reactivate the rule files that became active in an earlier turn."""
        for source in sources:
            self.enter(source.parent)
            self._matched.add(source)

    def in_force(self) -> list[InstructionRule]:
        return [
            rule
            for rule in self.rules
            if rule.when is When.ALWAYS
            or (rule.when is When.MATCHED and rule.source in self._matched)
        ]


def _users_files(reader: Reader) -> Iterator[Path]:
    yield from reader.find(Path.home(), f"{DOCUMENTS}/PERCH.md")
    if reader.sources.other_tools:
        yield from reader.find(claude_folder(), "CLAUDE.md")
        for folder in reader.find(claude_folder(), "rules"):
            yield from reader.files(folder, (".md",), own=True)
        yield from rule_files(reader, codex_folder(), ("AGENTS.md",))


def imported_rule(paths: Iterable[Path], roots: Roots) -> Path | None:
    """Return the first of these paths that is a rule because a rule file imports it."""
    if not (texts := list(filter(may_be_rule, paths))):
        return None
    book = RuleBook(Reader(roots))
    for folder in {path.parent for path in texts}:
        book.enter(folder)
    imported = {str(path).lower() for path in book.imported}
    return next((path for path in texts if str(path).lower() in imported), None)


def project_rules(roots: Roots, sources: Sources | None = None) -> str:
    """Format the rules for the reviewer: only those that the agent can't change unasked."""
    kinds = (When.ALWAYS, When.MATCHED)  # the reviewer touches no files, so it gets both kinds
    book = RuleBook(Reader(roots, sources=sources))
    rules = [rule for rule in book.rules if rule.when in kinds and not rule.is_reference]
    sections = []
    for one in fit(rules, _REVIEWERS_CHARACTERS):
        if one.text:
            note = f" (for {files})" if (files := scope(one.rule, roots)) else ""
            sections.append(f"## {roots.show(one.rule.path)}{note}\n{one.text}")
    return "\n\n".join(sections)[:_REVIEWERS_CHARACTERS]
