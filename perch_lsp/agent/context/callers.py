"""Tells the model of errors in closed files that use what its edits have redefined.

Most language servers check only the files that are open.
"""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

import anyio

from perch_lsp.agent.context.diagnostics import WAIT_SECONDS, is_safe_to_open, list_problems
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Step
from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.frontend import Problem
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.text import count, listed, split_lines

_MAX_NAMES, _MAX_FILES, _MAX_MATCHES, _MAX_LISTED = 10, 10, 500, 20
_SEARCH_SECONDS = 2
_CALL_LINES = 8  # an error in an argument may be this far below the name
_DEFINITION = re.compile(
    r"(?:\b(?:def|function|func|fn|fun|class|interface|struct|enum|type)\*? +(?:\([^()]*\) *)?"
    r"(?:\w+[.:])*|^export +(?:const|let) +|^\s*(?:(?:public|static|async|protected) +)*"
    r"(?=\w+\(.*(?:\)[^;]*\{|\()\s*$))(\w{3,})"
)


class ClosedCallers(Hook):
    def __init__(
        self,
        conversation: Conversation,
        files: Files,
        roots: Callable[[], Roots],
        ripgrep: str | None,
    ) -> None:
        self._conversation, self._files, self._roots = conversation, files, roots
        self._ripgrep = ripgrep
        self._names: dict[str, str] = {}  # each with the suffix of the file that defines it
        self._edited: set[Path] = set()

    async def before_change(self, change: Change) -> None:
        if self._files.documents.intelligence and change.kind is ChangeKind.EDIT:
            self._edited.add(change.path)
            self._names |= dict.fromkeys(_redefined(change), change.path.suffix)

    async def after_step(self, step: Step) -> None:
        source, names = (
            self._files.documents.intelligence,
            dict([*self._names.items()][:_MAX_NAMES]),
        )
        edited, self._names, self._edited = self._edited, {}, set()
        if source is None or not names:
            return
        pattern = rf"\b(?:{'|'.join(names)})\b"
        found = [p for p in await self._users(pattern, set(names.values())) if p not in edited]
        texts = await self._texts(found[:_MAX_FILES])
        if not texts:
            return
        problems = await source.problems(list(texts), WAIT_SECONDS, briefly=True) or []

        def is_about_a_name(problem: Problem) -> bool:
            lines = texts.get(problem.path, [])[
                max(0, problem.line - _CALL_LINES) : problem.line + 1
            ]
            return problem.is_error and re.search(pattern, "".join(lines)) is not None

        if text := list_problems(
            list(filter(is_about_a_name, problems)), self._roots(), _MAX_LISTED
        ):
            rest = len(found) - _MAX_FILES
            more = (
                f"\n{count(rest, 'more file')} with such a use went unchecked." if rest > 0 else ""
            )
            self._conversation.remind(
                f"The editor reports errors at uses of {listed(names)}:\n{text}{more}"
            )

    async def _users(self, pattern: str, suffixes: set[str]) -> list[Path]:
        """Return the closed files of those languages that match."""
        roots, found = self._roots(), dict[Path, None]()
        glob = "*.{" + ",".join({s.strip(".") + x for s in suffixes for x in ("", "x")}) + "}"
        with anyio.move_on_after(_SEARCH_SECONDS), contextlib.suppress(PerchError, OSError):
            for start in roots.searched_by_default():
                search = Search(roots, start, {}, find_ripgrep(self._ripgrep), glob)
                found |= dict.fromkeys(
                    one.path for one in (await search.grep(pattern, 0, _MAX_MATCHES)).lines
                )
        return [path for path in found if path not in self._files.documents.buffers()]

    async def _texts(self, paths: list[Path]) -> dict[Path, list[str]]:
        """Read the files that an editor can open without harm."""
        texts = {}
        for path in paths:
            with contextlib.suppress(PerchError, OSError):
                document = await self._files.read(path)
                if document and is_safe_to_open(document):
                    texts[path] = split_lines(document.text)
        return texts


def _redefined(change: Change) -> list[str]:
    """Return the names whose definitions' heads the edit changes or removes."""
    lines, names = split_lines(change.text_before), []
    for hunk in change.hunks:
        heads = [line for line in hunk.old if line not in hunk.new]
        # The hunk may lie among parameters that have a line each.
        above = lines[max(0, hunk.start - _CALL_LINES) : hunk.start]
        opening = next((line for line in reversed(above) if not line.rstrip().endswith(",")), "")
        heads += [opening] if opening.rstrip().endswith("(") else []
        names += [found[1] for line in heads if (found := _DEFINITION.search(line[:300]))]
    return names
