"""Parses a typed line as a prompt's answer. Only an exact key approves; other text is feedback."""

from perch_lsp.types.approvals import AUTO_EDITS, PermissionPrompt, Plan, PlanPrompt, Prompt
from perch_lsp.wire import Json

EDIT_KEYS = ("e", "edit")


def keys_for(prompt: Prompt) -> list[str]:
    if isinstance(prompt, PermissionPrompt):
        always = [f"a  {prompt.always}"] if prompt.always else []
        return ["y  Allow", *always, "n  Reject", "or say what to do instead"]
    if isinstance(prompt, PlanPrompt):
        return ["y  Approve", f"a  {AUTO_EDITS}", "e  Edit", "n  Reject", "or say what to change"]
    return ["A number, or your own words" if prompt.options else "Your answer"]


def read_answer(prompt: Prompt, line: str) -> Json | None:
    """Return the answer, or None if the line isn't one, so that a stray Enter decides nothing."""
    words = line.strip()
    key = {"yes": "y", "no": "n", "always": "a"}.get(words.lower(), words.lower())
    if not words:
        return None
    if isinstance(prompt, PermissionPrompt):
        if key == "a" and not prompt.always:
            return None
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


def plan_as_text(plan: Plan) -> str:
    return "\n".join(" ".join(line.split()) for line in [plan.title, *plan.steps])


def edited_plan(text: str) -> Json | None:
    """Return an approval of the plan as edited, or None if it lacks a title or a step."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) < 2:
        return None
    return {"decision": "approve", "plan": {"title": lines[0], "steps": lines[1:]}}
