"""Applies a change with `workspace/applyEdit`, and verifies it: `applied: true` can be untrue."""

import os
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import evolve
from lsprotocol import types

from perch_lsp.errors import PerchError
from perch_lsp.server.client import Client
from perch_lsp.server.connection import Connection
from perch_lsp.server.documents import OpenDocuments
from perch_lsp.server.initialize import dig
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.frontend import Applied, Buffer, ChangedMeanwhile, Unconfirmed
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.sync import OnDisk, Sync, compare
from perch_lsp.workspace.text import digest, has_mixed_endings

REPLY_SECONDS = 10
_TEXT_SECONDS = 2  # didChange comes up to 160 ms after the reply
_NEWER_SECONDS = 0.5
_RETRY_SECONDS = 30

_Operation = types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile


class _Refused(PerchError):
    pass


class Edits:
    def __init__(self, connection: Connection, documents: OpenDocuments, client: Client) -> None:
        self._connection, self._documents, self._client = connection, documents, client

    async def apply(self, change: Change) -> Applied:
        if change.kind in (ChangeKind.EDIT, ChangeKind.CREATE):
            return await self._write_while_typing(change)
        path, destination, uri = change.path, change.destination, self._documents.uri
        # A link's URI would name the buffer of what it points to.
        supported = [] if path.is_symlink() else self._client.resource_operations
        if change.kind is ChangeKind.MOVE and destination and "rename" in supported:
            await to_thread.run_sync(disk.prepare_new_path, destination)
            await self._send(path, [types.RenameFile(uri(path), uri(destination))])
        elif change.kind is ChangeKind.DELETE and "delete" in supported:
            options = types.DeleteFileOptions(recursive=True)
            await self._send(path, [types.DeleteFile(uri(path), options=options)])
        else:
            if change.kind is ChangeKind.MOVE:
                self._require_saved(path)
            await to_thread.run_sync(disk.apply, change)
            return Applied()
        if os.path.lexists(path) or (destination and not os.path.lexists(destination)):
            raise PerchError(f"The editor said yes, but {path.name} is still where it was.")
        return Applied()

    def _require_saved(self, top: Path) -> None:
        """Raise if a move on disk would leave an unsaved buffer at the old path."""
        for path, buffer in self._documents.buffers.items():
            state = compare(buffer, OnDisk.look(path, buffer)) if path.is_relative_to(top) else None
            if state in (Sync.UNSAVED, Sync.CONFLICT):
                raise PerchError(
                    f"{path.name} has unsaved text, which this editor can't move along. "
                    "Ask the user to save it."
                )

    async def _write_while_typing(self, change: Change) -> Applied:
        """Move an edit that typing has made stale, and send it again before the next key."""
        deadline = anyio.current_time() + _RETRY_SECONDS
        while True:
            try:
                return await self._write(change)
            except ChangedMeanwhile:
                buffer, before = self._documents.buffers.get(change.path), change.before
                may_move = (change.mergeable or change.approved) and anyio.current_time() < deadline
                if not (may_move and before and buffer and before.in_editor):
                    raise
                if (moved := hunks.rebase(change.hunks, before.text, buffer.text)) is None:
                    raise
                now, after = evolve(before, text=buffer.text), hunks.apply(buffer.text, moved)
                change = evolve(change, before=now, after=after, hunks=moved)

    async def _write(self, change: Change) -> Applied:
        path, before = change.path, change.before
        buffer = self._buffer(path)
        reason = None if buffer else self._needs_disk(change)
        if buffer and before is None and buffer.disk_hash is not None:
            reason = "the editor still shows the file that was there before"
        elif before and before.encoding.unknown and not before.in_editor:
            reason = "the file is not UTF-8"
        if reason:
            await to_thread.run_sync(disk.apply, change)
            return Applied(remark=f"Written on disk, so undo won't revert it: {reason}.")
        base = before.text if before else ""
        if buffer and before and digest(buffer.text) != digest(base):
            raise ChangedMeanwhile(path)
        operations: list[_Operation] = []
        if buffer is None and before is None:
            await to_thread.run_sync(disk.prepare_new_path, path)
            operations.append(types.CreateFile(self._documents.uri(path)))
        base = buffer.text if buffer else base
        if not base and self._client.positions.cr_is_text:
            base = "\n"  # a Neovim buffer always has at least one line
        await self._replace(path, base, change.after, operations, change)
        return Applied(in_buffer=self._buffer(path) is not None)

    def _buffer(self, path: Path) -> Buffer | None:
        buffer = self._documents.buffers.get(path)
        if buffer and buffer.version is None and OnDisk.look(path, buffer).hash != buffer.disk_hash:
            del self._documents.buffers[path]  # the file has changed since its text was assumed
            return None
        return buffer

    def _needs_disk(self, change: Change) -> str | None:
        """Return why an unopened file must be written on disk, or None if the editor can do it."""
        if not disk.encoding_after(change).is_utf8:
            return "the file is not UTF-8"
        if change.before is None:
            if "create" not in self._client.resource_operations:
                return "this editor can't create files"
            if "\r" in change.after or change.after.startswith("\ufeff"):
                return "the editor would change its line endings or BOM"
        elif has_mixed_endings(change.before.text):
            return "the file has mixed line endings"
        return None

    async def reload(self, path: Path, text: str) -> None:
        """Update a clean buffer by editing it, for a client that can't be asked to reload."""
        buffer = self._documents.buffers.get(path)
        is_clean = buffer and buffer.version is not None and buffer.version == buffer.saved_version
        file = OnDisk.look(path, buffer)
        if file.document is None or file.document.encoding.unknown:
            return  # the editor would be given the wrong letters
        if buffer and is_clean and file.hash != buffer.disk_hash and text != buffer.text:
            await self._replace(path, buffer.text, text, [])

    async def _replace(
        self,
        path: Path,
        base: str,
        after: str,
        operations: list[_Operation],
        change: Change | None = None,
    ) -> None:
        documents, uri = self._documents, self._documents.uri(path)
        buffer = documents.buffers.get(path)
        version = buffer.version if buffer else None
        known = change and change.before and change.before.text == base
        found = change.hunks if change and known else hunks.between(base, after)
        edits = documents.positions.edits(base, found)
        if edits:
            name = types.OptionalVersionedTextDocumentIdentifier(uri, version)
            operations = [*operations, types.TextDocumentEdit(name, list(edits))]
        wanted = digest(after)

        def has_new_text() -> bool:
            now = documents.buffers.get(path)
            return now is not None and digest(now.text) == wanted

        # Start watching before sending, since the user may type again before the reply comes.
        confirmed = anyio.Event()
        with documents.watching(path, lambda: confirmed.set() if has_new_text() else None):
            try:
                await self._send(path, operations, {uri: digest(base)})
            except _Refused:
                if await self._was_stale(path, base, version):
                    raise ChangedMeanwhile(path) from None
                raise
            now = documents.buffers.get(path)
            if now is None or now.version is None:
                saved = await to_thread.run_sync(disk.read_if_text, path)
                if documents.buffers.get(path) is now:
                    if saved is None or digest(saved.text) != wanted:
                        documents.assume(path, after)
                    return
            if has_new_text():
                return
            with anyio.move_on_after(_TEXT_SECONDS):
                await confirmed.wait()
        if not confirmed.is_set():
            raise Unconfirmed(
                f"The editor accepted the change to {path.name}, but its text is not what it "
                "should be. Read the file to see what is there before you edit it again."
            )

    async def _was_stale(self, path: Path, base: str, version: int | None) -> bool:
        """Return whether a refused edit was stale. Editors don't say, but send the newer text."""
        if version is None:
            saved = await to_thread.run_sync(disk.read_if_text, path)
            return saved is not None and digest(saved.text) != digest(base)

        def is_newer() -> bool:
            now = self._documents.buffers.get(path)
            return now is None or now.version != version

        if not is_newer():
            newer = anyio.Event()
            with self._documents.watching(path, newer.set), anyio.move_on_after(_NEWER_SECONDS):
                await newer.wait()
        return is_newer()

    async def _send(
        self, path: Path, operations: list[_Operation], expected: dict[str, str] | None = None
    ) -> None:
        edit = types.WorkspaceEdit(document_changes=operations)
        params = self._connection.unstructure(types.ApplyWorkspaceEditParams(edit, label="Perch"))
        for operation in params["edit"]["documentChanges"]:
            if "textDocument" in operation:
                operation["textDocument"].setdefault("version", None)  # Neovim needs the key
        if not self._client.takes_document_changes:
            edits = params["edit"].pop("documentChanges")
            params["edit"]["changes"] = {one["textDocument"]["uri"]: one["edits"] for one in edits}
        if expected and self._client.speaks_perch:
            params["perch"] = {"expected": expected}
        try:
            with anyio.fail_after(REPLY_SECONDS):
                reply = await self._connection.request(types.WORKSPACE_APPLY_EDIT, params)
        except TimeoutError:
            raise Unconfirmed(
                f"The editor has not answered about {path.name}; it may be showing a dialog. "
                "The change may still land, so don't repeat it: read the file first."
            ) from None
        if dig(reply, "applied") is not True:
            reason = str(dig(reply, "failureReason") or "it gave no reason").rstrip(".")
            raise _Refused(
                f"The editor refused the change to {path.name}: {reason}. Read it again."
            )
