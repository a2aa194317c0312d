"""Puts Perch's prompts to the client: permissions, plans and questions."""

import uuid
from collections.abc import Callable
from typing import Literal

import anyio
from acp import schema
from attrs import define, evolve, field

from perch_lsp.acp.cards import Fields, describe_permission, paragraph
from perch_lsp.acp.display import Display, plan_text
from perch_lsp.acp.link import CLIENT_FAILURES, Link
from perch_lsp.types.approvals import (
    AUTO_EDITS,
    Consent,
    FilePreview,
    PermissionAnswer,
    PermissionPrompt,
    PlanAnswer,
    PlanDecision,
    PlanPrompt,
    Prompt,
    QuestionAnswer,
    QuestionPrompt,
)
from perch_lsp.types.frontend import NobodyToAsk
from perch_lsp.workspace.text import code_block, numbered_list

# An option's kind is also its id, since some clients show only one of each kind.
Kind = Literal["allow_once", "allow_always", "reject_once"]

_CONSENTS: dict[Kind, Consent] = {
    "allow_once": Consent.ONCE,
    "allow_always": Consent.ALWAYS,
    "reject_once": Consent.REJECT,
}


@define
class ClientFrontend:
    _link: Link
    _display: Display
    _on_question: Callable[[], None]  # called when only the user's next message can answer
    _stop_turn: Callable[[], object]
    question: QuestionPrompt | None = field(init=False, default=None)  # waits for that message
    attended: bool = field(init=False, default=False)

    async def ask(self, prompt: Prompt) -> object:
        if isinstance(prompt, QuestionPrompt):
            return await self._ask_question(prompt)
        if isinstance(prompt, PlanPrompt):
            answer: object = await self._ask_plan(prompt)
        else:
            answer = await self._ask_permission(prompt)
        if answer is None:  # dismissed, which the learner must not take for a rejection
            self._stop_turn()
            await anyio.sleep_forever()
        return answer

    async def confirm_command(self, command: str) -> Kind | None:
        """Ask whether `!COMMAND` is the user's own, since ACP doesn't say who wrote a prompt."""
        warning = "This runs as your own command: unchecked, and outside the sandbox."
        fields = {
            "title": f"Run as your own command: {command}",
            "kind": "execute",
            "content": [paragraph(code_block(command)), paragraph(warning)],
            "raw_input": {"command": command},
        }
        options: dict[Kind, str] = {"allow_once": "Run it", "reject_once": "Send it as a message"}
        return await self._choose(fields, options)

    async def _ask_permission(self, prompt: PermissionPrompt) -> PermissionAnswer | None:
        options: dict[Kind, str] = {"allow_once": "Allow"}
        if prompt.always:
            options["allow_always"] = prompt.always
        options["reject_once"] = "Reject"
        if prompt.command and prompt.command not in prompt.title:  # some clients show only that
            self._display.say(code_block(prompt.command), prompt.prompt_id)
        if prompt.files and len(prompt.files) > 1:
            return await self._ask_each_file(prompt, prompt.files, options)
        card = self._display.waiting_card(prompt.title)
        chosen = await self._choose(describe_permission(prompt), options, card)
        return PermissionAnswer(_CONSENTS[chosen]) if chosen else None

    async def _ask_each_file(
        self, prompt: PermissionPrompt, files: list[FilePreview], options: dict[Kind, str]
    ) -> PermissionAnswer | None:
        """Ask file by file, since some clients show only the first diff of a request."""
        consent, refused = Consent.REJECT, []
        for number, file in enumerate(files, 1):
            title = f"{file.change.capitalize()} {file.path} ({number} of {len(files)})"
            fields = describe_permission(evolve(prompt, title=title, files=[file]))
            if (chosen := await self._choose(fields, options)) is None:
                return None
            if chosen == "reject_once":
                refused.append(file)
            elif (consent := _CONSENTS[chosen]) is Consent.ALWAYS:
                break
        taken = [hunk.hunk_id for file in files if file not in refused for hunk in file.hunks]
        skipped = [file.file_id for file in refused if file.file_id]
        return PermissionAnswer(consent, hunk_ids=taken, skip_file_ids=skipped)

    async def _ask_plan(self, prompt: PlanPrompt) -> PlanAnswer | None:
        fields = {
            "title": f"Approve the plan: {prompt.plan.title}",
            "kind": "switch_mode",
            "content": [paragraph(plan_text(prompt.plan.title, prompt.plan.steps))],
        }
        options: dict[Kind, str] = {
            "allow_once": "Approve",
            "allow_always": f"Approve. {AUTO_EDITS}",
            "reject_once": "Reject",
        }
        answers: dict[Kind, PlanAnswer] = {
            "allow_once": PlanAnswer(PlanDecision.APPROVE),
            "allow_always": PlanAnswer(PlanDecision.APPROVE, auto_edits=True),
            "reject_once": PlanAnswer(PlanDecision.REJECT),
        }
        chosen = await self._choose(fields, options)
        return answers[chosen] if chosen else None

    async def _choose(
        self, fields: Fields, options: dict[Kind, str], card: str | None = None
    ) -> Kind | None:
        """Ask on that tool call, or on one of its own. Return None if nothing offered is chosen."""
        link, chosen = self._link, None
        fields = fields | {"tool_call_id": card or uuid.uuid4().hex, "status": "pending"}
        offered = [schema.PermissionOption(option_id=k, kind=k, name=n) for k, n in options.items()]
        self._display.show_call(fields)
        try:
            await link.flush()
            response = await link.client.request_permission(
                session_id=link.chat_id, tool_call=schema.ToolCallUpdate(**fields), options=offered
            )
            if isinstance(outcome := response.outcome, schema.AllowedOutcome):
                chosen = next((kind for kind in options if kind == outcome.option_id), None)
        except CLIENT_FAILURES as error:
            raise NobodyToAsk(f"The editor couldn't ask, so nothing was done: {error}") from None
        finally:
            if card is None:
                status = "completed" if chosen in ("allow_once", "allow_always") else "failed"
                # Without its diffs, which the calls' own cards show once they are made.
                self._display.show_call(fields | {"status": status, "content": []})
        return chosen

    async def _ask_question(self, prompt: QuestionPrompt) -> QuestionAnswer:
        """Ask in a form, or else in the chat. A permission request couldn't take any words."""
        asker = f"[{prompt.helper}] " if prompt.helper else ""
        text = f"{asker}{prompt.question}\n\n{numbered_list(prompt.options)}".rstrip()
        if self._link.has_forms:
            try:
                return answer_to(prompt, await self._ask_in_form(text))
            except CLIENT_FAILURES:
                pass
        self._display.say(f"{text}\n\nYour next message is the answer.", prompt.prompt_id)
        self.question = prompt
        try:
            self._on_question()
            await anyio.sleep_forever()  # `Session.answer` ends this
        finally:
            if self.question is prompt:
                self.question = None
        raise AssertionError

    async def _ask_in_form(self, text: str) -> str:
        answer = schema.ElicitationStringPropertySchema(type="string", title="Your answer")
        form = schema.ElicitationSchema(
            type="object", properties={"answer": answer}, required=["answer"]
        )
        await self._link.flush()
        response = await self._link.client.create_elicitation(
            message=text,
            mode=schema.ElicitationFormSessionMode(
                session_id=self._link.chat_id, requested_schema=form
            ),
        )
        if isinstance(response, schema.AcceptElicitationResponse):
            return str((response.content or {}).get("answer", ""))
        return ""


def answer_to(prompt: QuestionPrompt, text: str) -> QuestionAnswer:
    """Read the user's words, in which a number alone stands for that option."""
    words = text.strip()
    by_number = {str(number): option for number, option in enumerate(prompt.options, 1)}
    return QuestionAnswer(words if words in prompt.options else by_number.get(words, words))
