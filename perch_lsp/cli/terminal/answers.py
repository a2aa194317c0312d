"""Parses a typed line as a prompt's answer. Only an exact key approves; other text is feedback."""

import re

from perch_lsp.cli.terminal.keyboard import Keyboard
from perch_lsp.errors import UsageError
from perch_lsp.types.approvals import AUTO_EDITS, PermissionPrompt, Plan, PlanPrompt, Prompt
from perch_lsp.wire import Json

_EDIT_KEYS = ("e", "edit")
_SOME = re.compile(r"(y|yes|skip)((?:[ ,]+\d{1,9}(?:-\d{1,9})?)+)")


def numbered_ids(prompt: PermissionPrompt) -> dict[str, int]:
    """Number the hunks, and the files without any, by id. A single one gets no number."""
    ids = [
        key
        for file in prompt.files or []
        for key in ([file.file_id] if file.file_id else [hunk.hunk_id for hunk in file.hunks])
    ]
    return {key: number for number, key in enumerate(ids, 1)} if ids[1:] else {}


def keys_for(prompt: Prompt) -> list[str]:
    if isinstance(prompt, PermissionPrompt):
        always = [f"a  {prompt.always}"] if prompt.always else []
        allow = ["y  Allow"]
        if total := len(numbered_ids(prompt)):
            example = "y 1-3 5" if total >= 5 else "y 1"
            allow = ["y  Allow all", f"{example}  Only those", "skip 2  All but those"]
        return [*allow, *always, "n  Reject", "or say what to do instead"]
    if isinstance(prompt, PlanPrompt):
        return ["y  Approve", f"a  {AUTO_EDITS}", "e  Edit", "n  Reject", "or say what to change"]
    return ["A number, or your own words" if prompt.options else "Your answer"]


async def answer_or_edit(keyboard: Keyboard, prompt: Prompt, line: str) -> Json | None:
    """Turn a typed line into an answer. For the edit key, first let the user edit the plan."""
    if isinstance(prompt, PlanPrompt) and line.strip().lower() in _EDIT_KEYS:
        label = "The title, then a step a line. Alt-Enter adds a line, and Enter approves.\n"
        return edited_plan(await keyboard.line(lambda: label, plan_as_text(prompt.plan)))
    return read_answer(prompt, line)


def read_answer(prompt: Prompt, line: str) -> Json | None:
    """Return the answer, or None if the line isn't one, so that a stray Enter decides nothing."""
    words = line.strip()
    key = {"yes": "y", "no": "n", "always": "a"}.get(words.lower(), words.lower())
    if not words:
        return None
    if isinstance(prompt, PermissionPrompt):
        if key == "a" and not prompt.always:
            return None
        if (some := _SOME.fullmatch(key)) and numbered_ids(prompt):
            return _take_some(prompt, some[2], skip=some[1] == "skip")
        decision = {"y": "allowOnce", "a": "allowAlways", "n": "reject"}.get(key)
        return {"decision": decision} if decision else {"decision": "reject", "feedback": words}
    if isinstance(prompt, PlanPrompt):
        keyed: dict[str, Json] = {
            "y": {"decision": "approve"},
            "a": {"decision": "approve", "autoEdits": True},
            "n": {"decision": "reject"},
        }
        return keyed.get(key, {"decision": "revise", "feedback": words})
    numbered = {str(number): option for number, option in enumerate(prompt.options, 1)}
    return {"answer": numbered.get(words, words)}


def _take_some(prompt: PermissionPrompt, listed: str, *, skip: bool) -> Json:
    """Return the answer that takes the listed numbers, or with `skip` all the others."""
    numbers, named = numbered_ids(prompt), set[int]()
    for span in listed.replace(",", " ").split():
        first, last = int(span.partition("-")[0]), int(span.rpartition("-")[2])
        if not 1 <= first <= last <= len(numbers):
            raise UsageError(f"There is no change {span}. Give numbers from 1 to {len(numbers)}.")
        named.update(range(first, last + 1))
    taken = [key for key, number in numbers.items() if (number in named) != skip]
    files = [file.file_id for file in prompt.files or [] if file.file_id]
    return {
        "decision": "allowOnce",
        "hunkIds": [key for key in taken if key not in files],
        "skipFileIds": [key for key in files if key not in taken],
    }


def plan_as_text(plan: Plan) -> str:
    return "\n".join(" ".join(line.split()) for line in [plan.title, *plan.steps])


def edited_plan(text: str) -> Json | None:
    """Return an approval of the plan as edited, or None if it lacks a title or a step."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) < 2:
        return None
    return {"decision": "approve", "plan": {"title": lines[0], "steps": lines[1:]}}
