"""Tells the model which of its changes the user has rejected or rewritten."""

from attrs import define, field

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.workspace import Workspace
from perch_lsp.store.reviews import Correction
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.text import listed

_MAX_DESCRIBED = 12
_DIFF_CHARACTERS = 1500


@define
class CorrectionContext(Hook):
    _conversation: Conversation  # the chat's own, whose id is the chat's
    _workspace: Workspace
    _is_first_step: bool = field(init=False, default=True)

    async def before_step(self) -> None:
        conversation, tracker = self._conversation, self._workspace.tracker
        if self._is_first_step:  # files may have changed on the disk since the last turn
            self._is_first_step = False
            await self._workspace.review.refresh()
        await tracker.follow_typing()
        await tracker.flush()
        corrections = await self._workspace.review_store.unsent(conversation.id)
        visible = [one for one in corrections if conversation.log.shows(one.turn_id)]
        conversation.remind(*map(_describe, visible[:_MAX_DESCRIBED]))
        if rest := listed(one.path for one in visible[_MAX_DESCRIBED:]):
            conversation.remind(f"The user also rejected or rewrote changes of yours in: {rest}.")
        if visible:
            conversation.remind("Keep what the user chose, unless they ask otherwise.")
        if corrections:
            await self._workspace.review_store.mark_sent(corrections)


def _describe(one: Correction) -> str:
    feedback = f" They said: {one.feedback}" if one.feedback else ""
    if one.line is None and one.kind == "restored":
        return f"The user has put your {one.new} of {one.path} back."
    if one.line is None:
        return f"The user rejected your {one.new} of {one.path}, and it is undone.{feedback}"
    where = f"{one.path}:{one.line}"
    if one.kind == "dismissed":
        return f"The user dismissed the review's finding at {where}.{feedback}"
    if one.kind == "restored":
        return f"The user has put your change at {where} back."
    if one.kind == "discarded":
        return f"Your change at {where} is gone: its file was closed unsaved, moved or removed."
    diff = hunks.unified(one.new, hunks.between(one.new, one.now))
    lines = "\n".join(line for line in diff.split("\n") if not line.startswith("@@"))
    verb = "rejected" if one.kind == "rejected" else "rewrote"
    head = f"The user {verb} your change at {where}.{feedback}"
    return f"{head}\nFrom yours to theirs:\n{lines[:_DIFF_CHARACTERS]}" if lines else head
