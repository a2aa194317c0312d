"""Lists the code actions and lenses that apply, without calling a model or reading a file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from perch_lsp.app.session import Session
from perch_lsp.errors import PerchError
from perch_lsp.server import protocol
from perch_lsp.server.actions import findings, hunks
from perch_lsp.server.actions.answers import answers
from perch_lsp.server.actions.choice import REFACTOR, Choice
from perch_lsp.server.actions.code import about_code
from perch_lsp.server.documents import real_path
from perch_lsp.server.editor import Editor
from perch_lsp.server.plain.chat import PlainChat


class CodeActions:
    def __init__(self, session: Session, editor: Editor, plain: PlainChat | None) -> None:
        self._session, self._editor, self._plain = session, editor, plain

    async def actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        only = [getattr(kind, "value", kind) for kind in params.context.only or [""]]
        # Kinds are dotted paths, and the empty one is the root of all.
        wanted = tuple(f"{kind}." if kind else "" for kind in only)
        uri, path = params.text_document.uri, real_path(params.text_document.uri)
        actions = [choice.action() for choice in self._choices(params)]
        if path:
            file = self._session.findings.in_file(path)
            actions[:0] = findings.in_file(file, params.range, self._editor.documents)
        if path and await self._offers_why(params, path):
            at = protocol.AtLine(uri, params.range.start.line)
            why = Choice("Perch: Why is this line here?", protocol.WHY_COMMAND, at, REFACTOR)
            actions.append(why.action())
        return [one for one in actions if f"{getattr(one.kind, 'value', '')}.".startswith(wanted)]

    async def _offers_why(self, params: types.CodeActionParams, path: Path) -> bool:
        """Offer it in files that Perch has changed, but don't light a bulb on their every line."""
        if params.context.trigger_kind == types.CodeActionTriggerKind.Automatic:
            return False
        with contextlib.suppress(PerchError):
            return await self._session.line_history.has_changed(path)
        return False

    def lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        path = real_path(params.text_document.uri)
        return list(hunks.lenses(self._session.review, path)) if path else []

    def _choices(self, params: types.CodeActionParams) -> Iterator[Choice]:
        documents, plain, uri = self._editor.documents, self._plain, params.text_document.uri
        in_chat = plain is not None and plain.is_document(uri)
        for prompt in self._session.prompts():
            yield from answers(prompt, plain.visible_draft() if plain else "")
        if plain:
            yield from plain.choices(in_document=in_chat)
        if in_chat:
            yield from hunks.by_file(self._session.review)
        elif path := real_path(uri):
            buffer = documents.buffers.get(path)
            yield from hunks.in_file(self._session.review, path, params.range)
            can_ask = bool(plain) or self._editor.client.supports(protocol.INLINE_CHANGED)
            text = buffer.text if buffer else None
            yield from about_code(params, text, documents.positions, can_ask=can_ask)
        if plain:
            yield from hunks.undo(self._session.review)
