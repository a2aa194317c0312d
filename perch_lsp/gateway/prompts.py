"""Formats a prompt as a message with buttons, and reads a typed answer to it."""

import re
import unicodedata

from perch_lsp.types.approvals import (
    AUTO_EDITS,
    Consent,
    PermissionAnswer,
    PermissionPrompt,
    PlanAnswer,
    PlanDecision,
    PlanPrompt,
    Prompt,
    QuestionAnswer,
)
from perch_lsp.workspace.text import numbered_list

Answer = PermissionAnswer | PlanAnswer | QuestionAnswer
_NOT_PLAIN = re.compile("[^\t\n -~\u200c\u200d]")  # some scripts and emoji need the joiners
_MOST_OPTIONS = 20


def describe(prompt: Prompt) -> str:
    if isinstance(prompt, PermissionPrompt):
        parts = [f"Allow this? {prompt.title}", f"Risk: {prompt.risk}. {prompt.reason}"]
        if prompt.helper:
            parts.append(f"The subagent {prompt.helper} asks.")
        if prompt.command:
            parts.append(f"$ {prompt.command}")
        for file in prompt.files or []:
            destination = f" → {file.destination}" if file.destination else ""
            parts.append(f"{file.change} {file.path}{destination}\n{file.diff}".rstrip("\n"))
        if prompt.always and prompt.always != AUTO_EDITS:
            parts.append(f"“Always” lasts until the gateway stops. It means: {prompt.always}.")
        parts.append("Press a button, or write what to do instead.")
    elif isinstance(prompt, PlanPrompt):
        steps = numbered_list(prompt.plan.steps)
        parts = [f"Plan: {prompt.plan.title}", steps, "Press a button, or write what to change."]
    else:
        options = "\n".join(f"• {option}" for option in prompt.options)
        parts = [prompt.question, options, "Write your answer." if not options else ""]
    text = "\n\n".join(filter(None, parts)).replace("\r\n", "\n")
    return _NOT_PLAIN.sub(_reveal, text)


def _reveal(found: re.Match[str]) -> str:
    """Spell out a character that could hide or reorder a part of what is approved."""
    is_hidden = unicodedata.category(found[0]) in ("Cc", "Cf", "Zl", "Zp")
    return f"<U+{ord(found[0]):04X}>" if is_hidden else found[0]


def choices(prompt: Prompt) -> dict[str, Answer]:
    """Return the answer that each button gives, by its label."""
    answers: dict[str, Answer] = {}
    if isinstance(prompt, PermissionPrompt):
        answers["Allow"] = PermissionAnswer(Consent.ONCE)
        if prompt.always:
            label = AUTO_EDITS if prompt.always == AUTO_EDITS else "Always"
            answers[label] = PermissionAnswer(Consent.ALWAYS)
        answers["Reject"] = PermissionAnswer(Consent.REJECT)
    elif isinstance(prompt, PlanPrompt):
        answers["Approve"] = PlanAnswer(PlanDecision.APPROVE)
        answers["Approve, and apply its edits"] = PlanAnswer(PlanDecision.APPROVE, auto_edits=True)
        answers["Reject"] = PlanAnswer(PlanDecision.REJECT)
    else:
        options = [option for option in prompt.options[:_MOST_OPTIONS] if option.strip()]
        answers |= {option: QuestionAnswer(option) for option in options}
    return answers


def typed_answer(prompt: Prompt, text: str) -> Answer:
    """Words never approve: they may have been written before the prompt arrived."""
    if isinstance(prompt, PermissionPrompt):
        return PermissionAnswer(Consent.REJECT, feedback=text)
    if isinstance(prompt, PlanPrompt):
        return PlanAnswer(PlanDecision.REVISE, feedback=text)
    return QuestionAnswer(text)
