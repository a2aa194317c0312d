"""Reads and changes files as the user sees them: in the editor's buffer if open, else on disk."""

import os
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from anyio import to_thread
from attrs import evolve

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind, Document, Encoding
from perch_lsp.types.frontend import Applied, Documents
from perch_lsp.workspace import disk, sync
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.locks import FileLocks
from perch_lsp.workspace.notebooks import cells, nbformat
from perch_lsp.workspace.notebooks.documents import as_cells, as_json
from perch_lsp.workspace.sync import OnDisk, Sync
from perch_lsp.workspace.text import digest


class Files:
    def __init__(self, documents: Documents, locks: FileLocks) -> None:
        self.documents, self._locks = documents, locks

    def lock(self, *paths: Path) -> AbstractAsyncContextManager[None]:
        """Lock the paths against Perch's other tasks and processes. Calls must not be nested."""
        return self._locks.hold(paths)

    def is_locked(self, path: Path) -> bool:
        """Return whether a task of this process has locked the path."""
        return self._locks.is_held(path)

    async def read(self, path: Path) -> Document | None:
        """Return the file's current text, or None if there is no such file."""
        document = await self._read(path)
        if document and cells.is_notebook(path.name):
            return await to_thread.run_sync(as_cells, document)
        return document

    async def _read(self, path: Path) -> Document | None:
        await self.documents.fetch(path)
        if path in self.documents.buffers():
            state, saved = await self._refresh(path)
            buffer = self.documents.buffers().get(path)
            if buffer and state is not Sync.STALE and (saved or state is not Sync.CLEAN):
                unsaved = state is not Sync.CLEAN
                if saved is None:
                    encoding = Encoding(notebook=(nbformat.EMPTY,) if buffer.has_cells else ())
                    return Document(path, buffer.text, encoding, in_editor=True, unsaved=True)
                # Neovim reports an empty file as one empty line.
                text = buffer.text if unsaved or saved.text else ""
                damage = sync.damage(buffer, saved)
                return Document(path, text, saved.encoding, True, unsaved, damage)
        return await to_thread.run_sync(disk.read, path, abandon_on_cancel=True)

    def decode(self, path: Path, data: bytes) -> tuple[str, Encoding]:
        """Turn any version of a file into text of the kind that `read` gives. It blocks."""
        buffer = self.documents.buffers().get(path)
        found = as_cells(
            Document(path, *disk.decode_file(path, data, buffer.codec if buffer else None))
        )
        return found.text, found.encoding

    async def exists(self, path: Path) -> bool:
        if await to_thread.run_sync(os.path.lexists, path):
            return True
        return path in self.documents.buffers() and await self.read(path) is not None

    async def _compare(self, path: Path) -> tuple[Sync, OnDisk]:
        file = await to_thread.run_sync(OnDisk.look, path, self.documents.buffers().get(path))
        buffer = self.documents.buffers().get(path)
        return sync.compare(buffer, file) if buffer else Sync.CLEAN, file

    async def _is_unsaved(self, path: Path) -> bool:
        return (await self._compare(path))[0] in (Sync.UNSAVED, Sync.CONFLICT)

    async def is_in_conflict(self, path: Path) -> bool:
        """Whether the file has changed on the disk, under a buffer with unsaved text."""
        return path in self.documents.buffers() and (await self._compare(path))[0] is Sync.CONFLICT

    async def _refresh(self, path: Path) -> tuple[Sync, Document | None]:
        """Reload the buffer if its file changed. Return how the two compare, and the file."""
        state, file = await self._compare(path)
        buffer = self.documents.buffers().get(path)
        # Editors won't save over a file that is newer than its buffer, even with the same text.
        touched = state is Sync.CLEAN and buffer is not None and buffer.disk_stamp != file.stamp
        if file.document and (touched or state in (Sync.STALE, Sync.CONFLICT)):
            await self.documents.reload({path: file.document.text})
            state, file = await self._compare(path)
            if buffer and state is Sync.CLEAN:
                buffer.disk_stamp = file.stamp
        return state, file.document

    async def recheck(self, change: Change) -> Change:
        """Return the change as it applies now, since the user may have typed during a prompt."""
        name = change.path.name
        if change.kind is ChangeKind.EDIT:
            assert change.before
            now = await self.read(change.path)
            if now:
                sync.refuse_unsafe(now, name)
                if now.text == change.before.text:
                    return evolve(change, before=now)
                if change.mergeable or change.approved:
                    texts = change.before.text, now.text
                    moved = await to_thread.run_sync(hunks.rebase, change.hunks, *texts)
                    if moved is not None:
                        after = hunks.apply(now.text, moved)
                        return evolve(change, before=now, hunks=moved, after=after)
            raise PerchError(f"{name} has changed meanwhile, so it was left alone. Read it again.")
        target = change.path if change.kind is ChangeKind.CREATE else change.destination
        if target and await self.exists(target):
            raise PerchError(f"{target.name} has appeared meanwhile, so it was left alone.")
        if change.kind is ChangeKind.DELETE:
            await self.refuse_unsaved(change.path)
            members = await to_thread.run_sync(disk.members, change.path)
            now = change.before and await to_thread.run_sync(disk.read_if_text, change.path)
            if members != change.members or now != change.before:
                raise PerchError(f"{name} has changed meanwhile, so nothing was deleted.")
        return change

    async def refuse_unsaved(self, top: Path) -> None:
        """Raise if any buffer at or under `top` has unsaved text."""
        for path in [path for path in self.documents.buffers() if path.is_relative_to(top)]:
            if await self._is_unsaved(path):
                raise PerchError(
                    f"{path.name} has unsaved text in the editor, which would be lost. "
                    "Ask the user to save or discard it."
                )

    async def apply(self, change: Change) -> Applied:
        """Make the change, and save the buffer unless it also holds the user's unsaved text."""
        path, buffers = change.path, self.documents.buffers()
        is_text = change.kind in (ChangeKind.EDIT, ChangeKind.CREATE)
        if is_text and disk.encoding_after(change).notebook:
            if not (change.before and change.before.in_editor):
                await to_thread.run_sync(disk.apply, change)
                return Applied()
            if path in buffers and not buffers[path].has_cells:  # the editor shows the JSON
                before, after = (
                    as_json(change.before),
                    as_json(evolve(change.before, text=change.after)),
                )
                found = hunks.between(before.text, after.text)
                change = evolve(change, before=before, after=after.text, hunks=found)
        ours = [other for other, buffer in buffers.items() if buffer.holds_our_edit]
        applied = await self.documents.apply(change)
        if change.kind is ChangeKind.MOVE and change.destination:
            for old in (old for old in ours if old.is_relative_to(path)):
                self.note_our_edit(change.destination / old.relative_to(path))
        if not applied.in_buffer:
            if path in buffers:
                await self._refresh(path)
            return applied
        self.note_our_edit(path)
        typed_since = path in buffers and digest(buffers[path].text) != digest(change.after)
        if typed_since or (change.before and change.before.unsaved):
            return Applied(True, "Not saved: the buffer had unsaved text.")
        await self.documents.save([path])
        if await self._is_unsaved(path):
            return Applied(True, "The edit is in the buffer, which is not saved yet.")
        return Applied()

    def note_our_edit(self, path: Path) -> None:
        """Record that the file's buffer holds an unsaved edit by Perch."""
        if buffer := self.documents.buffers().get(path):
            buffer.holds_our_edit = True

    async def unsaved_texts(self) -> dict[Path, str]:
        dirty = [path for path in sorted(self.documents.buffers()) if await self._is_unsaved(path)]
        buffers = self.documents.buffers()
        return {path: buffers[path].text for path in dirty if path in buffers}

    async def edited_unsaved(self) -> list[Path]:
        """List buffers with Perch's unsaved edits, unless saving would overwrite a newer file."""
        ours = [path for path, buffer in self.documents.buffers().items() if buffer.holds_our_edit]
        return [path for path in sorted(ours) if (await self._compare(path))[0] is Sync.UNSAVED]

    async def save_edited(self) -> tuple[list[Path], list[Path]]:
        """Save Perch's edits, for a command to see. Return those saved, and all still unsaved."""
        edited = await self.edited_unsaved()
        if edited:
            await self.documents.save_for_command(edited)
        unsaved = list(await self.unsaved_texts())
        return [path for path in edited if path not in unsaved], unsaved

    async def reload_changed(self) -> list[Path]:
        """Reload unmodified buffers after a command. Return the paths that are in conflict."""
        paths = sorted(self.documents.buffers())
        return [path for path in paths if (await self._refresh(path))[0] is Sync.CONFLICT]
