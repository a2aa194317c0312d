"""The slash command /worktree."""

import anyio

from perch_lsp.agent.changes.apply import ChangeApplier
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.hooks import Hooks
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.worktrees.chats import worktree_of
from perch_lsp.app.worktrees.losses import only_in, taken_back
from perch_lsp.app.worktrees.merging import Merge
from perch_lsp.app.worktrees.worktree import Worktree
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.items import Action, NoticeItem
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.text import count, listed, printable

_ARGUMENTS = "[apply [--all]|branch NAME|discard]"
_DISCARD, _KEEP = "Discard it", "Keep it"


async def _worktree(chat: Chat, turn: Turn, arguments: str) -> None:
    if (worktree := worktree_of(chat)) is None:
        raise UsageError(
            "This chat works in your own files. To give one a worktree, start it with your "
            "editor's command for a new chat in a worktree, or with --worktree."
        )
    if not worktree.exists:
        why = "is gone" if chat.is_worktree_made else "will be made at your first message"
        raise UsageError(f"This chat's worktree {why}.")
    if arguments and (turn.has_model_work or turn.caller_runs_beside):
        raise UsageError("The chat may still be changing files. Wait for it, or stop it.")
    match arguments.split():
        case []:
            await _describe(chat, worktree)
        case ["apply", *flags] if flags in ([], ["--all"]):
            await _apply(chat, turn, worktree, since_start=bool(flags))
        case ["branch", name]:
            has_first = await worktree.make_branch(name, chat.title or name)
            first = ", after a commit with the uncommitted work that it began from" * has_first
            chat.reporter.notice(f"The branch {name} has this chat's work{first}.")
        case ["discard", *flags] if flags in ([], ["--yes"]):
            await _discard(chat, turn, worktree, is_sure=bool(flags))
        case _:
            raise UsageError(f"Write /worktree {_ARGUMENTS}.")


async def _describe(chat: Chat, worktree: Worktree) -> None:
    names = [one.name for one in await worktree.unapplied()]
    state = f"Not applied yet: {listed(names, 20)}." if names else "It has nothing to apply."
    actions = [Action("Apply", "/worktree apply")] if names else []
    if not names and (lacking := listed(await taken_back(worktree), 20)):
        state = f"All was applied, but your saved files lack some of it: {lacking}."
        actions = [Action("Apply again", "/worktree apply --all")]
    actions.append(Action("Discard", "/worktree discard"))
    text = printable(f"This chat works in {worktree.folder}.\n{state}")
    chat.reporter.show(NoticeItem(text=text, actions=actions))


async def _apply(chat: Chat, turn: Turn, worktree: Worktree, *, since_start: bool) -> None:
    project, services = chat.workspace.project, chat.services
    assert project

    def roots() -> Roots:
        return project.roots(Root(worktree.top, read_only=True))

    facts = chat.reporter, chat.options, chat.spending, roots, project.documents.uri
    stats = turn.parts.stats = TurnStats(turn.item, *facts)
    applier = ChangeApplier(
        workspace=project,
        journal=services.journal,
        task_group=services.task_group,
        roots=roots,
        stats=stats,
        hooks=Hooks(),
        chat_conversation=chat.conversation,
        transcript=chat.transcript,
        store=chat.store,
    )
    merge = Merge(worktree, chat.title, project.files, applier.apply)
    try:
        await merge.run(await worktree.unapplied(since_start=since_start))
    finally:
        with anyio.CancelScope(shield=True):
            await worktree.mark_applied(merge.done)
    left = merge.left | dict.fromkeys(await worktree.differing_secrets(), "it may hold secrets")
    left |= dict.fromkeys(await worktree.changed_repositories(), "it is a repository of its own")
    rows = [] if left else ["There is nothing to apply."]
    if not (merge.done or left) and (names := listed(await taken_back(worktree))):
        lack = f"Nothing is new, but your saved files lack earlier changes to {names}."
        rows = [f"{lack} To bring those back, send /worktree apply --all."]
    if merge.done:
        rows = [f"Applied {count(len(merge.done), 'file')}. Review the pending changes."]
        chat.conversation.remind("The user has applied your changes so far to their own files.")
    if merge.marked:
        rows.append(
            f"In conflict with your files, and marked with <<<<<<<: {listed(merge.marked, 20)}. "
            "Edit the marked lines, or reject their hunks to keep your own."
        )
    if left:
        rows += [
            "Not applied, and still in the worktree:",
            *(f"- {n}: {w}" for n, w in left.items()),
        ]
    if (left or merge.marked) and not turn.parts.main.approvals.attended:
        raise PerchError(printable("\n".join(rows)))  # so that a script sees it in the exit status
    chat.reporter.notice(printable("\n".join(rows)), "warning" if left or merge.marked else "info")


async def _discard(chat: Chat, turn: Turn, worktree: Worktree, *, is_sure: bool) -> None:
    approvals = turn.parts.main.approvals
    if not is_sure and (names := await only_in(worktree)):
        lost = printable(f"The worktree has work that your saved files lack: {listed(names, 20)}.")
        if not approvals.attended:
            raise UsageError(f"{lost} To lose it, send /worktree discard --yes.")
        answer = await approvals.ask_own_question(lost, [_DISCARD, _KEEP])
        if answer.lower() != _DISCARD.lower():
            chat.reporter.notice("The worktree stays.")
            return
    for task in chat.tasks.running:
        await task.stop()
    await chat.checkpoints.wait_until_recorded()
    await chat.workspace.close()
    await chat.workspace.review.accept()  # which forgets its pending hunks
    await worktree.remove()
    chat.prepare = None
    chat.reporter.notice("The worktree is removed. To go on in the project, fork this chat.")


COMMANDS = [
    Command(
        "worktree",
        _ARGUMENTS,
        "Show, apply or discard this chat's worktree",
        _worktree,
        gives_way=True,
    ),
]
