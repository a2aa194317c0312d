"""The commands of the chat document, which stand in for a plugin's chat panel."""

from collections.abc import Awaitable, Callable, Iterator

import anyio
from attrs import evolve
from lsprotocol import types

from perch_lsp import wire
from perch_lsp.app.session import Session
from perch_lsp.errors import UsageError
from perch_lsp.server import protocol
from perch_lsp.server.actions.choice import Choice
from perch_lsp.server.attachments import attachments
from perch_lsp.server.documents import real_path
from perch_lsp.server.plain import cards
from perch_lsp.server.plain.display import Display
from perch_lsp.server.plain.page import MARKER, Page
from perch_lsp.server.positions import touched_lines
from perch_lsp.types.approvals import PermissionPrompt, PlanPrompt, Prompt, QuestionPrompt
from perch_lsp.types.attachments import Attachment
from perch_lsp.workspace.diff import hunks


class PlainChat:
    def __init__(
        self,
        session: Session,
        display: Display,
        edit: Callable[[protocol.InlineParams], Awaitable[object]],
    ) -> None:
        self._session, self.display, self._document = session, display, display.document
        self._chat_id: str | None = None  # where the next message goes
        self._attached: list[Attachment] = []
        self._sending = anyio.Lock()
        self._edit = edit
        # An inline edit that waits for its instruction, and its buffer's text when it was chosen.
        self._inline: tuple[protocol.InlineParams, str | None] | None = None

    def is_document(self, uri: str) -> bool:
        path, file = real_path(uri), self._document.file
        return file.is_a_chat(path) and path == file.path

    def visible_draft(self) -> str:
        return self._document.draft() if self._document.buffer else ""

    def choices(self, *, in_document: bool) -> Iterator[Choice]:
        running = self.display.running
        if self._inline:
            yield Choice("Perch: Cancel the inline edit", protocol.STOP_COMMAND)
        if self.display.save_waits:
            yield Choice("Perch: Run without saving", protocol.SKIP_SAVE_COMMAND)
        if in_document and self.visible_draft() and not self._question():
            title = "Steer the running turn" if self._chat_id in running else "Send"
            yield Choice(f"Perch: {title}", protocol.SEND_COMMAND)
        if running:
            yield Choice("Perch: Stop", protocol.STOP_COMMAND)
        if running and not in_document:
            yield Choice("Perch: Show the chat", protocol.CHAT_COMMAND)
        if in_document and self._chat_id and not running:
            yield Choice("Perch: New chat", protocol.NEW_CHAT_COMMAND)

    async def show(self, _: protocol.Nothing) -> None:
        self._document.show(asked=True)

    async def attach(self, argument: protocol.AddToChatArgument) -> None:
        if not (attached := attachments(argument.context)):
            raise UsageError("There is nothing to add. Select some code, and use the code action.")
        self._attached += attached
        note = f"{', '.join(one.label for one in attached)} goes with your next message."
        self.display.log.add(cards.notice(note))
        self.display.inform(note)
        self._document.show()

    def ask_for_instruction(self, params: protocol.InlineParams) -> None:
        """Take the next message as an inline edit's instruction. LSP can't ask for a text."""
        self._inline = params, self.display.text_of(params.uri)
        note = "Say what should change in the selection, and send that."
        self.display.log.add(cards.notice(note))
        self.display.inform(note)
        self._document.show(asked=True)

    async def _edit_inline(
        self, params: protocol.InlineParams, then: str | None, text: str
    ) -> None:
        if then is not None and (now := self.display.text_of(params.uri)) not in (None, then):
            moved = touched_lines(params.range).after(hunks.between(then, now or ""))
            params = evolve(params, range=moved.range)
        await self._edit(evolve(params, instruction=text))
        self._inline = None  # only now: after a failure, the draft is still its instruction
        self._clear_draft(text)

    async def send(self, words: protocol.Words) -> None:
        async with self._sending:  # or a second press would send the draft again
            chat_id = self._chat_id = self._chat_id or (await self._session.new_chat()).id
            text = self._text(words)
            if not text:
                self._document.append("")  # which brings back a marker that was deleted
                self._document.show()
                raise UsageError(f'There is nothing to send. Write below "{MARKER}".')
            is_command = await self._session.is_command(chat_id, text)
            if (question := self._question()) and not is_command:
                self.answer(question.prompt_id, {"answer": text})
                return
            if self._inline and not is_command:
                await self._edit_inline(*self._inline, text)
                return
            attached = [] if is_command else list(self._attached)
            await self._session.send(chat_id, text, attached, shell=True)
            del self._attached[: len(attached)]
            self._clear_draft(text)

    async def stop(self, _: protocol.Nothing) -> None:
        if self._inline:
            self._inline = None
            return
        for chat_id in list(self.display.running):
            await self._session.cancel(chat_id)

    async def new(self, _: protocol.Nothing) -> None:
        chat = await self._session.new_chat()
        await self.switch(chat.id)
        self.display.log.add("", chat.id, by_user=True)
        self._document.show()

    async def switch(self, chat_id: str) -> None:
        """Change to another chat. Close the last one if it is idle, so a terminal can resume it."""
        before, self._chat_id = self._chat_id, chat_id
        if before and not self._session.is_running(before) and not self._session.has_tasks(before):
            await self._session.close(before)

    async def approve(self, words: protocol.Words) -> None:
        prompt = self._only_prompt()
        if isinstance(prompt, QuestionPrompt):
            if not (text := self._text(words)):
                raise UsageError("That is a question: write an answer first.")
            self.answer(prompt.prompt_id, {"answer": text})
        else:
            decision = "allowOnce" if isinstance(prompt, PermissionPrompt) else "approve"
            self.answer(prompt.prompt_id, {"decision": decision, "feedback": words.text})

    async def deny(self, words: protocol.Words) -> None:
        prompt = self._only_prompt()
        feedback = None if isinstance(prompt, QuestionPrompt) else self._text(words)
        decision = "revise" if feedback and isinstance(prompt, PlanPrompt) else "reject"
        self.answer(prompt.prompt_id, {"decision": decision, "feedback": feedback or None})

    async def skip_save(self, _: protocol.Nothing) -> None:
        if not self.display.save_waits:
            raise UsageError("No command is waiting for a save.")
        for wait in self.display.save_waits:
            wait.cancel()

    def answer(self, prompt_id: str, answer: wire.Json) -> None:
        chats = {prompt.prompt_id: prompt.chat_id for prompt in self._session.prompts()}
        self._session.answer(prompt_id, answer)
        words = answer.get("feedback") or answer.get("answer")
        if words and isinstance(words, str):
            self.display.log.add(cards.user_message(words, []), chats[prompt_id], by_user=True)
            self._clear_draft(words)

    async def complete(self, params: types.CompletionParams) -> types.CompletionList | None:
        buffer = self._document.buffer if self.is_document(params.text_document.uri) else None
        if buffer is None:
            return None
        positions, at = self._document.documents.positions, params.position
        above = positions.cut(buffer.text, types.Range(types.Position(0, 0), at))
        found = await self._session.completer.complete(Page.of(above).draft.lstrip())
        span = types.Range(positions.position(above, len(above) - len(found.prefix)), at)
        items = [
            types.CompletionItem(
                item.text,
                detail=item.description or None,
                sort_text=f"{rank:03}",
                text_edit=types.TextEdit(span, item.text),
            )
            for rank, item in enumerate(found.items)
        ]
        return types.CompletionList(is_incomplete=True, items=items)

    def _text(self, words: protocol.Words) -> str:
        return (words.text or "").strip() or self._document.draft()

    def _clear_draft(self, text: str) -> None:
        if text == self._document.draft():
            self._document.take_draft()

    def _question(self) -> Prompt | None:
        waiting = self._session.prompts(self._chat_id) if self._chat_id else []
        return next((prompt for prompt in waiting if isinstance(prompt, QuestionPrompt)), None)

    def _only_prompt(self) -> Prompt:
        waiting = self._session.prompts()
        if len(waiting) > 1:
            raise UsageError("Several prompts are waiting. Choose one with a code action.")
        if not waiting:
            raise UsageError("No prompt is waiting.")
        return waiting[0]
