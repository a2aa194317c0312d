"""Telling the model how the user has corrected it."""

from perch_lsp.agent.chat import Chat
from perch_lsp.store.reviews import Correction
from perch_lsp.workspace.diff import hunks

_TOLD_IN_FULL = 12
_DIFF_CHARACTERS = 1500


async def tell_corrections(chat: Chat, *, is_first_step: bool) -> None:
    tracker, store = chat.services.review.tracker, chat.services.reviews
    if is_first_step:
        await tracker.catch_up()
    await tracker.follow_typing()
    await tracker.flush()
    corrections = await store.untold(chat.id)
    shown = [one for one in corrections if chat.shows(one.turn_id)]
    chat.news += map(_describe, shown[:_TOLD_IN_FULL])
    if rest := sorted({one.path for one in shown[_TOLD_IN_FULL:]}):
        chat.news.append(
            f"The user also rejected or rewrote changes of yours in: {', '.join(rest)}."
        )
    if shown:
        chat.news.append("Keep what the user chose, unless they ask otherwise.")
    if corrections:
        await store.mark_told(corrections)


def _describe(one: Correction) -> str:
    said = f" They said: {one.feedback}" if one.feedback else ""
    if one.line is None:
        return f"The user rejected your {one.new} of {one.path}, and it is undone.{said}"
    where = f"{one.path}:{one.line}"
    if one.kind == "restored":
        return f"The user has put your change at {where} back."
    if one.kind == "discarded":
        return f"Your change at {where} is gone: its file was closed unsaved, moved or removed."
    diff = hunks.unified(one.new, hunks.between(one.new, one.now))
    lines = "\n".join(line for line in diff.split("\n") if not line.startswith("@@"))
    verb = "rejected" if one.kind == "rejected" else "rewrote"
    head = f"The user {verb} your change at {where}.{said}"
    return f"{head}\nFrom yours to theirs:\n{lines[:_DIFF_CHARACTERS]}"
