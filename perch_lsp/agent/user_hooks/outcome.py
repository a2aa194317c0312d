"""Reads what a hook decided from its exit code and its output."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

from attrs import Factory, frozen

from perch_lsp.settings.hooks import HookEvent
from perch_lsp.wire import Json
from perch_lsp.workspace.text import clipped, printable

_MAX_CHARACTERS = 10_000
_TEXT_IS_CONTEXT = (HookEvent.SESSION_START, HookEvent.PROMPT)


@frozen(kw_only=True)
class Outcome:
    """What one hook, or all those of one event, decided."""

    blocked: str | None = None  # the reason
    stop: str | None = None  # why the turn must end, for the user
    asks: str | None = None  # the reason
    allows: bool = False
    new_input: Json | None = None
    new_output: object = None
    context: list[str] = Factory(list)  # for the model
    warning: str | None = None  # for the user
    is_broken: bool = False


def combined(outcomes: Sequence[Outcome]) -> Outcome:
    def joined(texts: list[str | None]) -> str | None:
        return "\n".join(text for text in texts if text is not None) or None

    last = list(reversed(outcomes))
    return Outcome(
        blocked=joined([one.blocked for one in outcomes]),
        stop=joined([one.stop for one in outcomes]),
        asks=joined([one.asks for one in outcomes]),
        allows=any(one.allows for one in outcomes),
        new_input=next((one.new_input for one in last if one.new_input is not None), None),
        new_output=next((one.new_output for one in last if one.new_output is not None), None),
        context=[text for one in outcomes for text in one.context],
    )


def read_outcome(event: HookEvent, exit_code: int, output: str, errors: str) -> Outcome:
    given = _object(output)
    own = _table((given or {}).get("hookSpecificOutput"))
    permission = _table(own.get("decision"))
    top = given or {}
    decision = own.get("permissionDecision") or permission.get("behavior") or top.get("decision")
    reason = _text(
        own.get("permissionDecisionReason") or permission.get("message") or top.get("reason")
    )
    blocks = decision in ("deny", "block")
    if exit_code == 2 and event is not HookEvent.PERMISSION:
        blocks, reason = True, (reason if blocks else "") or _text(errors)
    context = _text(own.get("additionalContext") or top.get("additionalContext"))
    if given is None and exit_code == 0 and event in _TEXT_IS_CONTEXT:
        context = _text(output)
    stops = top.get("continue") is False or (blocks and permission.get("interrupt") is True)
    new_input = own.get("updatedInput", permission.get("updatedInput"))
    return Outcome(
        blocked=(reason or "It gave no reason.") if blocks else None,
        stop=(_text(top.get("stopReason")) or reason or "It gave no reason.") if stops else None,
        asks=(reason or "It gave no reason.") if decision in ("ask", "defer") else None,
        allows=decision in ("allow", "approve") and not blocks,
        new_input=new_input if isinstance(new_input, dict) else None,
        new_output=own.get("updatedToolOutput", own.get("updatedMCPToolOutput")),
        context=[context] if context else [],
        warning=_text(top.get("systemMessage")) or None,
        is_broken=given is None and exit_code not in (0, 2),
    )


def _object(output: str) -> Json | None:
    with contextlib.suppress(ValueError, RecursionError):
        if output.lstrip().startswith("{"):
            return _table(json.loads(output))
    return None


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return clipped(printable(value).strip(), _MAX_CHARACTERS) if isinstance(value, str) else ""
