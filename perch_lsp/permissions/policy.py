"""The policy table: what happens to an action of each risk under each permission mode."""

import enum

from perch_lsp.permissions.rules import Ruling
from perch_lsp.types.changes import Intent, RemoteKind
from perch_lsp.types.modes import ChatMode, ChatSettings, Permissions, Risk


class Decision(enum.StrEnum):
    RUN = "run"
    CONFINE = "confine"  # run, but a command only in the sandbox
    REVIEW = "review"
    ASK = "ask"
    BLOCK = "block"  # by the mode
    DENY = "deny"  # by a rule of the user's


_RUN, _CONFINE, _REVIEW, _ASK, _BLOCK, _DENY = Decision
_TABLE = {  # a column for each of `Permissions`, in its order
    Risk.READ: (_RUN, _RUN, _RUN, _RUN),
    Risk.LOW: (_CONFINE, _ASK, _CONFINE, _RUN),
    Risk.MEDIUM: (_BLOCK, _ASK, _CONFINE, _RUN),
    Risk.HIGH: (_BLOCK, _ASK, _REVIEW, _RUN),
    Risk.CRITICAL: (_BLOCK, _ASK, _ASK, _RUN),
}


def effective_permissions(settings: ChatSettings, plan_approved: bool) -> Permissions:
    """Return the permissions that apply: read-only in Ask mode and until a plan is approved."""
    if settings.mode is ChatMode.ASK or (settings.mode is ChatMode.PLAN and not plan_approved):
        return Permissions.PLAN
    return settings.permissions


def is_ordinary_edit(intent: Intent, risk: Risk) -> bool:
    """Whether the user's choice "apply edits from here on" covers this action."""
    return bool(intent.changes) and risk is Risk.MEDIUM


def decide(
    intent: Intent,
    risk: Risk,
    ruling: Ruling | None,
    settings: ChatSettings,
    plan_approved: bool,
    *,
    needs_review: bool | None = None,
) -> Decision:
    """Look the action up in the policy table, then apply the user's rules to the result.

    For a medium or high command, Auto Review goes by `needs_review` and not by the risk.
    """
    permissions = effective_permissions(settings, plan_approved)
    reads_web = intent.remote and intent.remote.kind in (RemoteKind.FETCH, RemoteKind.SEARCH)
    if reads_web and permissions is Permissions.PLAN:
        permissions = Permissions.DEFAULT
    decision = _TABLE[risk][list(Permissions).index(permissions)]
    effect = ruling.effect if ruling else None
    is_auto = permissions is Permissions.AUTO_REVIEW and risk in (Risk.MEDIUM, Risk.HIGH)
    if is_auto and needs_review is not None and effect != "allow":
        decision = _REVIEW if needs_review else _CONFINE
    if effect == "deny":
        return _DENY
    if decision is _BLOCK:
        return _BLOCK
    if effect == "ask":
        return _ASK
    if effect == "confine" and decision is _ASK:
        return _CONFINE
    allowed = effect == "allow" or (settings.auto_edits and is_ordinary_edit(intent, risk))
    if decision in (_ASK, _REVIEW) and allowed and risk is not Risk.CRITICAL:
        return _RUN
    return decision
