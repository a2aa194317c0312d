"""Answers "why is this line here?" with the request, the model and the turn that wrote it."""

import datetime
from pathlib import Path

from attrs import frozen

from perch_lsp.agent.services import Services
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import UsageError
from perch_lsp.review.origin import Origins
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.store.journal import Authored
from perch_lsp.types.annotations import LineOrigin
from perch_lsp.workspace.text import clipped, count, split_lines

_REQUEST_CHARACTERS = 2000


@frozen
class LineHistory:
    _services: Services
    _workspace: Workspace

    async def has_changed(self, path: Path) -> bool:
        """Whether Perch has ever changed the file."""
        services = self._services
        return services.database.path.exists() and bool(
            await services.journal.previous({path}, None)
        )

    async def why(self, path: Path, line: int) -> LineOrigin:
        """Say whether Perch wrote that line, counted from 0."""
        workspace, journal = self._workspace, self._services.journal
        name = workspace.roots().show(path)
        if (document := await workspace.files.read(path)) is None:
            raise UsageError(f"There is no file {name}.")
        if line not in range(size := len(split_lines(document.text))):
            raise UsageError(f"{name} has {count(size, 'line')}, so no line {line + 1}.")
        await workspace.review.refresh()
        pending = (hunk for file in workspace.review.current(path) for hunk in file.hunks)
        is_pending = any(h.range.start.line <= line < h.range.end.line for h in pending)
        contents = Contents(journal, self._services.checkpoints)
        origins = Origins(journal, contents, workspace.files, workspace.roots())
        if found := await origins.writer(path, document.text, line, is_pending=is_pending):
            # Applying a worktree only copied the line, so look for the turn that wrote it there.
            if source := await self._in_worktree(found):
                found = await origins.writer(source, document.text, line, is_pending=False) or found
            return await self._credit(f"{name}:{line + 1}", found)
        gaps = " But old commands have changed the file, and their checkpoints have expired."
        return LineOrigin(
            text=f"{name}:{line + 1} isn't Perch's.{gaps if origins.has_gaps else ''}"
        )

    async def _in_worktree(self, found: Authored) -> Path | None:
        """Return the changed file's path in its chat's worktree, if the chat has had one."""
        path, project = found.entry.path, self._workspace.main_folder
        stored = await self._services.chats.head(found.chat_id)
        folder = stored[0].state.get("worktree") if stored else None
        if folder and project and path.is_relative_to(project):
            return Path(folder) / path.relative_to(project)
        return None

    async def _credit(self, place: str, found: Authored) -> LineOrigin:
        entry = found.entry
        requests, model = await self._services.chats.turn_facts(
            found.chat_id, found.turn_id, entry.started
        )
        request = clipped("\n\n".join(requests), _REQUEST_CHARACTERS)
        moment = datetime.datetime.fromtimestamp(entry.started).astimezone()
        how = "A command of Perch's" if entry.root else "Perch"
        rows = [
            f"{how} wrote {place} on {moment:%Y-%m-%d at %H:%M}.",
            f"Request: {request}" if request else "",
            f"Model: {model}" if model else "",
            f"Chat: {found.chat_id}, turn {found.turn_id}",
        ]
        return LineOrigin(
            text="\n".join(filter(None, rows)),
            chat_id=found.chat_id,
            turn_id=found.turn_id,
            request=request,
            model=model,
            date=moment.isoformat(timespec="seconds"),
        )
