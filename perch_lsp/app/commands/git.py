"""The slash commands about git's changes: /review, /dismiss, /diff and /commit."""

import re

from attrs import evolve

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.context import git_changes
from perch_lsp.agent.context.git_changes import GitChanges
from perch_lsp.agent.subagents.code_review import CodeReview
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.commands.commit import commit
from perch_lsp.errors import UsageError
from perch_lsp.types.items import MessageItem
from perch_lsp.workspace.text import code_fence, listed

_SHOWN_CHARACTERS = 200_000


async def _changes(chat: Chat, revision: str) -> GitChanges | None:
    """Collect the changes, or say that there are none."""
    if len(revision.split()) > 1:
        raise UsageError("Name one branch, commit or range, or nothing for uncommitted changes.")
    changes = await git_changes.collect(chat.workspace, chat.roots.current(), revision.strip())
    if not changes.files:
        left_out = f" Left out: {listed(changes.left_out)}." if changes.left_out else ""
        chat.reporter.notice(f"There is nothing in {changes.title}.{left_out}")
    return changes if changes.files else None


async def _review(chat: Chat, turn: Turn, revision: str) -> None:
    if changes := await _changes(chat, revision):
        await chat.services.user_environment.load()
        review = CodeReview(turn.parts.pool, chat.workspace, chat.roots.current(), changes)
        chat.name_after(f"Review of {changes.title}")
        await review.run(await turn.parts.subagent_window())
        chat.update_finding_cards()


async def _dismiss(chat: Chat, turn: Turn, arguments: str) -> None:
    if not (given := re.fullmatch(r"#?(\d{1,9})(?:[\s:,]+(.*))?", arguments.strip(), re.DOTALL)):
        raise UsageError("Write /dismiss NUMBER, and then why, which Perch learns from.")
    chat.reporter.notice(await chat.workspace.findings.dismiss(int(given[1]), given[2]))
    chat.update_finding_cards()


async def _diff(chat: Chat, turn: Turn, revision: str) -> None:
    if (changes := await _changes(chat, revision)) is None:
        return
    text, _ = changes.as_text(_SHOWN_CHARACTERS)
    fence = code_fence(text)
    chat.reporter.show(MessageItem(text=f"{fence}diff\n{text}\n{fence}"))


_OWN = [
    Command("commit", "[MESSAGE]", "Commit what is staged, or else all changes", commit),
    Command("diff", "[BASE]", "Show the uncommitted changes, a branch or a commit", _diff),
    Command("dismiss", "NUMBER [REASON]", "Drop a review's finding, and say why", _dismiss),
    Command(
        "review",
        "[BASE]",
        "Review the uncommitted changes, a branch or a commit",
        _review,
        is_slow=True,
    ),
]
COMMANDS = [evolve(command, gives_way=True) for command in _OWN]
