"""The slash command /commit."""

import re
import shlex
import time

from perch_lsp import wire
from perch_lsp.agent import tokens
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.context import git_changes
from perch_lsp.agent.context.git_changes import GitChanges
from perch_lsp.agent.texts import prompt_text
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.shell import run_as_user
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models import Job, Model, Request
from perch_lsp.types.messages import UserMessage
from perch_lsp.workspace.git import history
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.status import read_status
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import count, listed, printable

_COMMIT_CHARACTERS = 40_000
_COMMIT, _SAVE, _WITHOUT, _CANCEL = "Commit", "Save it", "Commit without it", "Cancel"
_AS_TYPED, _REWRITE = "It is the message", "It says how to rewrite the draft"
_YES, _NO = ("y", "yes"), ("", "n", "no", _CANCEL.lower())


async def commit(chat: Chat, turn: Turn, message: str) -> None:
    """Commit what is staged, or else every change but for likely secrets."""
    roots = chat.roots.current()
    if turn.has_model_work:
        raise UsageError("The agent may still be changing files. Wait for it, or stop it.")
    if turn.caller_runs_beside:
        raise UsageError("Another command is running. Send /commit when it has ended.")
    if (repository := Repository.around(roots.first)) is None:
        raise UsageError(f"{roots.first.name} is not in a git repository.")
    if not await _save_first(chat, turn, repository):
        chat.reporter.notice("Nothing was committed.")
        return
    entries = (await read_status(repository, [repository.top], untracked="all")).entries
    if conflicts := listed(entry.name for entry in entries if entry.is_in_conflict):
        raise UsageError(f"Resolve and stage the conflicts first: {conflicts}.")
    staged = [repository.top / entry.name for entry in entries if entry.staged not in " ?"]
    here = [e for e in entries if (repository.top / e.name).is_relative_to(roots.first)]
    secrets = [e.name for e in here if e.staged == "?" and is_secret(repository.top / e.name)]
    paths = staged or [repository.top / e.name for e in here if e.name not in secrets]
    if not paths:
        raise UsageError("There is nothing to commit.")
    if secrets and not staged:
        chat.reporter.notice(f"Left out, as they may hold secrets: {listed(secrets)}.", "warning")
    if not (message := message.strip()):
        changes = await git_changes.collect(
            chat.workspace, roots, until="index" if staged else "disk"
        )
        files = [file for file in changes.files if file.path in set(paths)]
        what = count(len(paths), "staged file" if staged else "file")
        what += f" ({listed(map(roots.show, paths), 10)})"
        message = await _agreed_message(chat, turn, repository, GitChanges(what, files, []))
    if not message:
        chat.reporter.notice("Nothing was committed.")
        return
    add = ["git", "add", "--all", "--", ".", *(f":(top,literal,exclude){name}" for name in secrets)]
    run = shlex.join(["git", "commit", "--message", message])
    if await run_as_user(chat, turn, run if staged else f"{shlex.join(add)} && {run}"):
        raise PerchError("git made no commit. Its output is above.")


async def _save_first(chat: Chat, turn: Turn, repository: Repository) -> bool:
    """Offer to save the unsaved text that the commit would lack. Return False to cancel."""
    files, approvals, show = (
        chat.workspace.files,
        turn.parts.main.approvals,
        chat.roots.current().show,
    )
    _, unsaved = await files.save_edited()
    unsaved = [path for path in unsaved if repository.top in path.parents]
    entries = (
        (await read_status(repository, [repository.top], untracked="no")).entries if unsaved else []
    )
    is_any_staged = any(entry.staged not in " ?" for entry in entries)
    if unsaved and approvals.attended and not is_any_staged:
        question = f"There is unsaved text in {listed(map(show, unsaved))}."
        answer = (await approvals.ask_own_question(question, [_SAVE, _WITHOUT, _CANCEL])).lower()
        if answer not in (_SAVE.lower(), *_YES):
            return answer == _WITHOUT.lower()
        await files.documents.save_for_command(
            [p for p in unsaved if not await files.is_in_conflict(p)]
        )
        unsaved = [path for path in await files.unsaved_texts() if path in unsaved]
    if names := listed(map(show, unsaved)):
        chat.reporter.notice(f"The commit won't have the unsaved text of {names}.", "warning")
    return True


async def _agreed_message(
    chat: Chat, turn: Turn, repository: Repository, changes: GitChanges
) -> str:
    """Draft a message until the user takes one or writes their own. Empty if they cancel."""
    approvals, wishes = turn.parts.main.approvals, list[str]()
    while True:
        draft = await _write_message(chat, turn, repository, changes, wishes)
        if not approvals.attended:
            return draft
        question = (
            f"Commit {changes.title} with this message? Or reword it, or say how to.\n\n{draft}"
        )
        words = await approvals.ask_own_question(question, [_COMMIT, _CANCEL])
        if words.lower() in (_COMMIT.lower(), *_YES, *_NO):
            return "" if words.lower() in _NO else draft
        question = f"What did you mean by this?\n\n{words}"
        meant = await approvals.ask_own_question(question, [_AS_TYPED, _REWRITE, _CANCEL])
        if meant != _REWRITE:
            return words if meant == _AS_TYPED else ""
        wishes += [f"Draft: {draft}", f"User: {words}"]


async def _write_message(
    chat: Chat, turn: Turn, repository: Repository, changes: GitChanges, wishes: list[str]
) -> str:
    subjects = "\n".join(await history.recent_subjects(repository, 10))
    asked = "\n".join(chat.log.user_texts()[-5:])[-2000:]

    async def ask(model: Model) -> str:
        window = chat.router.window_of(model) or _COMMIT_CHARACTERS
        diff, _ = changes.as_text(min(_COMMIT_CHARACTERS, window * tokens.BYTES_PER_TOKEN // 3))
        parts = {"Recent subjects": subjects, "The user had asked": asked, "The changes": diff}
        parts["Rewrite your draft as the user says"] = "\n".join(wishes)
        task = printable("\n\n".join(f"{name}:\n{text}" for name, text in parts.items() if text))
        request = Request(
            prompt_text("commit"), [UserMessage(task)], [], f"{chat.id}-commit", "low"
        )
        started, reply = time.time(), await model.reply(request, lambda _: None)
        facts = {"model": model.name, "usage": wire.dump(reply.usage), "text": reply.text}
        chat.reporter.trace("summary", started, **facts, outcome=reply.finish)
        turn.parts.stats.spend(chat.reporter, model.name, reply.usage)
        return re.sub(r"\A```\w*\n|\n```\Z", "", reply.text.strip()).strip()

    if not (message := await chat.router.with_model(Job.SUMMARY, ask)):
        raise PerchError("The model wrote no message. Give one: /commit MESSAGE.")
    return message
