"""The handlers of `workspace/executeCommand`."""

from collections.abc import Awaitable, Callable
from typing import Any

import attrs
from lsprotocol import types

from perch_lsp import wire
from perch_lsp.app.session import Session
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.server import protocol
from perch_lsp.server.attachments import attachments
from perch_lsp.server.handlers.changes import ChangeMethods
from perch_lsp.server.handlers.lines import LineMethods
from perch_lsp.server.plain.chat import PlainChat
from perch_lsp.types.annotations import LineOrigin
from perch_lsp.types.chats import StartedTurn
from perch_lsp.types.modes import ChatMode, Choices

_DEFAULT_REQUEST = "Plan an improvement to this code. If it is unclear what I want, ask me first."
_FOR_PLAIN: dict[protocol.Method, Callable[[PlainChat, Any], Awaitable[None]]] = {
    protocol.CHAT_COMMAND: PlainChat.show,
    protocol.SEND_COMMAND: PlainChat.send,
    protocol.STOP_COMMAND: PlainChat.stop,
    protocol.NEW_CHAT_COMMAND: PlainChat.new,
    protocol.APPROVE_COMMAND: PlainChat.approve,
    protocol.DENY_COMMAND: PlainChat.deny,
    protocol.SKIP_SAVE_COMMAND: PlainChat.skip_save,
    protocol.ADD_TO_CHAT_COMMAND: PlainChat.attach,
}


class CommandMethods:
    def __init__(self, session: Session, lines: LineMethods, plain: PlainChat | None) -> None:
        self._session, self._lines, self._plain = session, lines, plain
        changes = ChangeMethods(session.review)
        self._handlers: dict[protocol.Method, Callable[[Any], Awaitable[object]]] = {
            protocol.PLAN_COMMAND: self._plan,
            protocol.ASK_COMMAND: self._ask,
            protocol.EDIT_COMMAND: self._edit,
            protocol.DISMISS_COMMAND: self._dismiss,
            protocol.WHY_COMMAND: self._why,
            protocol.ACCEPT_COMMAND: changes.accept,
            protocol.REJECT_COMMAND: changes.reject,
            protocol.UNDO_REJECT_COMMAND: changes.undo_reject,
            protocol.ANSWER_COMMAND: self._answer,
        }
        self._methods = {method.name: method for method in [*self._handlers, *_FOR_PLAIN]}

    async def execute(self, params: types.ExecuteCommandParams) -> object:
        try:
            return await self._execute(params.command, list(params.arguments or []))
        except PerchError as error:
            if self._plain:  # Helix only logs a command's error
                self._plain.display.warn(str(error))
            raise

    async def _execute(self, name: str, arguments: list[Any]) -> object:
        if (method := self._methods.get(name)) is None:
            raise UsageError(f"There is no command {name!r}.")
        argument = _argument(method, arguments)
        if method in self._handlers:
            return await self._handlers[method](argument)
        if self._plain is None:
            raise UsageError(f"{name} is for an editor without a Perch plugin.")
        await _FOR_PLAIN[method](self._plain, argument)
        return None

    async def _plan(self, argument: protocol.PlanArgument) -> protocol.PlanResult:
        problems = [one.message for one in attachments(argument.context) if one.message]
        default = f"Fix this: {problems[0]}" if problems else _DEFAULT_REQUEST
        text = (argument.text or "").strip() or default
        return await self._ask(protocol.AskArgument(argument.context, text, ChatMode.PLAN))

    async def _ask(self, argument: protocol.AskArgument) -> protocol.PlanResult:
        attached = attachments(argument.context)
        chat = await self._session.new_chat(Choices(mode=argument.mode))
        turn_id = await self._session.send(chat.id, argument.text, attached)
        if self._plain:
            await self._plain.switch(chat.id)
        return protocol.PlanResult(chat.id, turn_id)

    async def _edit(self, given: protocol.EditArgument) -> StartedTurn | None:
        params = protocol.InlineParams(
            given.uri, given.range, given.instruction or "", context=given.context
        )
        if self._plain and not given.instruction:
            self._plain.ask_for_instruction(params)
            return None
        return await self._lines.edit(params)

    async def _dismiss(self, given: protocol.DismissArgument) -> None:
        await self._session.findings.dismiss(given.finding_id, given.reason)

    async def _why(self, given: protocol.AtLine) -> LineOrigin:
        origin = await self._lines.why(given)
        if self._plain:
            self._plain.display.explain(origin.text)
        return origin

    async def _answer(self, answer: wire.Json) -> None:
        prompt_id = wire.load(answer, protocol.PromptRef).prompt_id
        (self._plain or self._session).answer(prompt_id, answer)


def _argument(method: protocol.Method, arguments: list[Any]) -> Any:
    first = arguments[0] if arguments else None
    if isinstance(first, str) and "text" in attrs.fields_dict(method.params):
        first = {"context": [], "text": " ".join(map(str, arguments))}  # as typed after its name
    if method is protocol.ANSWER_COMMAND:  # its keys depend on the prompt, which checks them
        return first or {}
    return wire.load({} if first in (None, []) else first, method.params)
