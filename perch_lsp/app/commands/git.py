"""The slash commands about git's changes: /review, /dismiss, /diff and /commit."""

import re
import shlex
import time

from attrs import evolve

from perch_lsp import wire
from perch_lsp.agent import tokens
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.context import git_changes
from perch_lsp.agent.context.git_changes import GitChanges
from perch_lsp.agent.subagents.code_review import CodeReview
from perch_lsp.agent.texts import prompt_text
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.commands.shell import run_as_user
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models import Job, Model, Request
from perch_lsp.types.items import MessageItem
from perch_lsp.types.messages import UserMessage
from perch_lsp.workspace.git import history
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.status import read_status
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import count, listed, printable

_SHOWN_CHARACTERS, _COMMIT_CHARACTERS = 200_000, 40_000
_COMMIT, _CANCEL = "Commit", "Cancel"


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


async def _dismiss(chat: Chat, turn: Turn, arguments: str) -> None:
    if not (given := re.fullmatch(r"#?(\d{1,9})(?:[\s:,]+(.*))?", arguments.strip(), re.DOTALL)):
        raise UsageError("Write /dismiss NUMBER, and then why, which Perch learns from.")
    chat.reporter.notice(await chat.workspace.findings.dismiss(int(given[1]), given[2]))


async def _diff(chat: Chat, turn: Turn, revision: str) -> None:
    if (changes := await _changes(chat, revision)) is None:
        return
    text, _ = changes.as_text(_SHOWN_CHARACTERS)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    chat.reporter.show(MessageItem(text=f"{fence}diff\n{text}\n{fence}"))


async def _commit(chat: Chat, turn: Turn, message: str) -> None:
    """Commit what is staged, or else every change but for likely secrets."""
    roots, approvals = chat.roots.current(), turn.parts.main.approvals
    if turn.has_model_work:
        raise UsageError("The agent may still be changing files. Wait for it, or stop it.")
    if turn.caller_runs_beside:
        raise UsageError("Another command is running. Send /commit when it has ended.")
    if (repository := Repository.around(roots.first)) is None:
        raise UsageError(f"{roots.first.name} is not in a git repository.")
    _, unsaved = await chat.workspace.files.save_edited()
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
    if names := listed(map(roots.show, unsaved)):
        chat.reporter.notice(f"The commit won't have the unsaved text of {names}.", "warning")
    if not (message := message.strip()):
        changes = await git_changes.collect(chat.workspace, roots, staged=bool(staged))
        files = [file for file in changes.files if file.path in set(paths)]
        message = await _write_message(chat, turn, repository, GitChanges("", files, []))
        what = f"{count(len(paths), 'staged file' if staged else 'file')}"
        question = f"Commit {what} ({listed(map(roots.show, paths), 10)}) with this message?"
        question += f" Or write another.\n\n{message}"
        answer = _COMMIT
        if approvals.attended:
            answer = await approvals.ask_own_question(question, [_COMMIT, _CANCEL])
        if answer.lower() in ("", _CANCEL.lower(), "n", "no"):
            chat.reporter.notice("Nothing was committed.")
            return
        message = message if answer.lower() in (_COMMIT.lower(), "y", "yes") else answer
    add = ["git", "add", "--all", "--", ".", *(f":(top,literal,exclude){name}" for name in secrets)]
    commit = shlex.join(["git", "commit", "--message", message])
    if await run_as_user(chat, turn, commit if staged else f"{shlex.join(add)} && {commit}"):
        raise PerchError("git made no commit. Its output is above.")


async def _write_message(
    chat: Chat, turn: Turn, repository: Repository, changes: GitChanges
) -> str:
    subjects = "\n".join(await history.recent_subjects(repository, 10))
    asked = "\n".join(chat.log.user_texts()[-5:])[-2000:]

    async def ask(model: Model) -> str:
        window = chat.router.window_of(model) or _COMMIT_CHARACTERS
        diff, _ = changes.as_text(min(_COMMIT_CHARACTERS, window * tokens.BYTES_PER_TOKEN // 3))
        parts = {"Recent subjects": subjects, "The user had asked": asked, "The changes": diff}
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


_OWN = [
    Command("commit", "[MESSAGE]", "Commit what is staged, or else all changes", _commit),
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
