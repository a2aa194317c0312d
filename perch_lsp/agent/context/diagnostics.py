"""Tells the model of errors that its edits introduced, as the editor's language servers see."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Step
from perch_lsp.types.changes import Change, ChangeKind, Document
from perch_lsp.types.frontend import Documents, Problem
from perch_lsp.workspace.notebooks import cells
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import has_mixed_endings, one_line

WAIT_SECONDS = 1.5
_MAX_LISTED = 20


class DiagnosticsContext(Hook):
    """Compares the diagnostics from before a reply's edits with those after the last of them.

    It doesn't look after each edit, since one edit often causes errors that the next one mends.
    """

    def __init__(
        self, conversation: Conversation, documents: Documents, roots: Callable[[], Roots]
    ) -> None:
        self._conversation, self._source, self._roots = conversation, documents.intelligence, roots
        self._edited: list[Path] = []
        self._before: dict[Path, list[Problem]] | None = None

    async def before_change(self, change: Change) -> None:
        path, document = change.path, change.before
        is_text = change.kind in (ChangeKind.EDIT, ChangeKind.CREATE)
        if self._source is None or not is_text or path in self._edited:
            return
        if cells.is_notebook(path.name):
            return
        if document and not document.in_editor and not is_safe_to_open(document):
            return
        if self._before is None:
            self._before = {}
            for problem in await self._source.problems([], 0) or []:
                self._before.setdefault(problem.path, []).append(problem)
        found = await self._source.problems([path], WAIT_SECONDS) if document else []
        if found is not None:
            self._before[path] = [problem for problem in found if problem.path == path]
            self._edited.append(path)

    async def after_step(self, step: Step) -> None:
        source, edited, before = self._source, self._edited, self._before or {}
        self._edited, self._before = [], None
        if source is None or not (edited := [path for path in edited if path.exists()]):
            return
        now = [p for p in await source.problems(edited, WAIT_SECONDS) or [] if p.path in edited]
        now += [p for p in await source.problems([], 0) or [] if p.path not in edited]
        # Compare by message, since lines move.
        old = Counter((p.path, p.message) for found in before.values() for p in found)
        new = []
        for problem in (problem for problem in now if problem.is_error):
            old[problem.path, problem.message] -= 1
            if old[problem.path, problem.message] < 0:
                new.append(problem)
        if text := list_problems(new, self._roots(), _MAX_LISTED):
            self._conversation.remind(f"The editor reports new errors since your edits:\n{text}")


def is_safe_to_open(document: Document) -> bool:
    """Whether an editor would save the file unchanged. Asking for diagnostics opens it there."""
    return document.encoding.is_utf8 and not has_mixed_endings(document.text)


def list_problems(problems: Sequence[Problem], roots: Roots, limit: int) -> str:
    """Return a line for each problem. A message may quote its file, so a secret's is left out."""
    visible = set(roots.visible(list({problem.path for problem in problems})))
    rows = [
        f"{roots.show(p.path)}:{p.line + 1}: "
        + ("in a likely secret" if is_secret(p.path) else one_line(p.message, 300))
        + (f" ({p.source})" if p.source else "")
        for p in problems
        if p.path in visible
    ]
    if len(rows) > limit:
        rows[limit:] = [f"… and {len(rows) - limit} more"]
    return "\n".join(rows)
