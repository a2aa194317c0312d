"""The errors that a reply's edits introduced, by the editor's other language servers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from perch_lsp.agent.thread import Thread
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.frontend import Problem
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import has_mixed_endings, one_line

_WAIT_SECONDS = 1.5
_LISTED = 20


class ProblemWatch:
    """Asked once before a file's first edit and once after the reply: edits often come in sets."""

    def __init__(self, thread: Thread) -> None:
        self._thread, self._source = thread, thread.chat.services.host.intelligence
        self._edited: list[Path] = []
        self._known: dict[Path, list[Problem]] | None = None

    async def before(self, change: Change) -> None:
        path, document = change.path, change.before
        is_text = change.kind in (ChangeKind.EDIT, ChangeKind.CREATE)
        if self._source is None or not is_text or path in self._edited:
            return
        # Asking would open it, and such a file is safer closed.
        is_odd = document and (not document.encoding.is_utf8 or has_mixed_endings(document.text))
        if document and is_odd and not document.in_editor:
            return
        if self._known is None:
            self._known = {}
            for problem in await self._source.problems([], 0) or []:
                self._known.setdefault(problem.path, []).append(problem)
        found = await self._source.problems([path], _WAIT_SECONDS) if document else []
        if found is not None:
            self._known[path] = [problem for problem in found if problem.path == path]
            self._edited.append(path)

    async def report(self) -> None:
        edited, known = self._edited, self._known or {}
        self._edited, self._known = [], None
        if self._source is None or not (edited := [path for path in edited if path.exists()]):
            return
        now = [
            p for p in await self._source.problems(edited, _WAIT_SECONDS) or [] if p.path in edited
        ]
        now += [p for p in await self._source.problems([], 0) or [] if p.path not in edited]
        # By message, since lines move.
        old = Counter((p.path, p.message) for found in known.values() for p in found)
        new = []
        for problem in (problem for problem in now if problem.is_error):
            old[problem.path, problem.message] -= 1
            if old[problem.path, problem.message] < 0:
                new.append(problem)
        if text := listing(new, self._thread.chat.roots()):
            self._thread.news.append(f"The editor reports new errors since your edits:\n{text}")


def listing(problems: Sequence[Problem], roots: Roots, most: int = _LISTED) -> str:
    visible = set(roots.visible(list({problem.path for problem in problems})))
    rows = [
        f"{roots.show(p.path)}:{p.line + 1}: "
        + ("in a likely secret" if is_secret(p.path) else one_line(p.message, 300))  # it may quote
        + (f" ({p.source})" if p.source else "")
        for p in problems
        if p.path in visible
    ]
    return "\n".join(rows[:most] + [f"… and {len(rows) - most} more"] * (len(rows) > most))
