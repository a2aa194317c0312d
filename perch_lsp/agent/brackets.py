"""A checkpoint before a command and one after, so that the journal has what it changed."""

import contextlib
import hashlib
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio
from attrs import evolve

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.summary import Summary
from perch_lsp.errors import PerchError
from perch_lsp.knowledge.rules import imported_rule
from perch_lsp.permissions.protected import protected
from perch_lsp.store.journal import JournalEntry, RunningCommand, Side
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace.git.checkpoints import CheckpointError, FileDelta, FileVersion
from perch_lsp.workspace.git.reflog import brought_in, log_size
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.text import NotText, decode, digest

_CLOSING_SECONDS = 120
IN_BACKGROUND = "it changed while a background task ran"
DISCARDED = "git replaced uncommitted work there, which reverting would bring back"
ABANDONED = "Perch was stopped while a command ran"


@contextlib.asynccontextmanager
async def bracketed(
    chat: Chat,
    summary: Summary,
    on_slow: Callable[[str], None],
    *,
    background: bool,
    confined: bool,
) -> AsyncIterator[None]:
    """Raises CheckpointError, before the block, if some root can't be covered."""
    services, brackets = chat.services, []
    writable = [root.path for root in chat.roots().approved if not root.read_only]
    # An inner root may be one that the outer one ignores, but mostly it is covered twice.
    ids = {
        root: await services.checkpoints.take(root, on_slow) for root in writable if root.is_dir()
    }
    for root, checkpoint in ids.items():
        logged = log_size(Repository.around(root))
        bracket = RunningCommand(summary.turn.id, root, checkpoint, time.time(), logged)
        brackets.append(
            evolve(bracket, id=await services.journal.command_started(chat.id, bracket))
        )
    crowded, in_company = bool(services.background), bool(chat.helpers)
    closed = anyio.Event()

    async def close_all() -> None:
        uncertain_reason = IN_BACKGROUND if background or crowded or services.background else None
        try:
            with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
                entries: list[JournalEntry] = []
                for bracket in brackets:
                    covered = {entry.path for entry in entries}
                    long = background or in_company or bool(chat.helpers)
                    entries += await close(chat, bracket, uncertain_reason, covered, long=long)
                _report(chat, summary, [] if background else entries, confined=confined)
        except PerchError as error:
            chat.transcript.notice(
                f"A rewind may miss what that command changed. {error}", "warning"
            )
        finally:
            chat.settling.discard(closed)
            closed.set()

    try:
        yield
    finally:
        # In a task of its own, so that a cancel needn't wait for it.
        chat.settling.add(closed)
        services.tasks.start_soon(close_all)
    await closed.wait()


async def close(
    chat: Chat,
    bracket: RunningCommand,
    uncertain_reason: str | None,
    covered: set[Path],
    *,
    long: bool,
) -> list[JournalEntry]:
    """In a `long` bracket, what the journal or a save explains is taken to be just that."""
    services, root = chat.services, bracket.root
    deltas = await services.checkpoints.changes(
        root, bracket.checkpoint, await services.checkpoints.take(root)
    )
    entries = []
    if deltas:
        by_git = await brought_in(Repository.around(root), bracket.started, bracket.git_log_size)
        saves = services.host.saved_since(bracket.started)
        journalled = await services.journal.changed_since(bracket.started) if long else {}
        earlier = {delta.before.id for delta in deltas if delta.before}
        for delta in (delta for delta in deltas if delta.path not in covered):
            path, why = delta.path, uncertain_reason
            if path in by_git.wholly:
                if delta.before is None or delta.before.id == by_git.before.get(path):
                    continue
                why = DISCARDED
            elif path in by_git.partly:
                why = "git changed it during the command"
            elif path in journalled and await _is_explained(chat, root, delta, journalled[path]):
                continue
            elif path in saves and await _digest(chat, root, delta.before) != saves[path]:
                if long and await _digest(chat, root, delta.after) == saves[path]:
                    continue
                why = "you saved it while a command ran"
            elif delta.after and delta.after.id not in earlier and _predates(path, bracket.started):
                why = "it is older than the command, which may have moved its only copy here"
            entries.append(_entry(bracket, delta, why))
    await services.journal.command_ended(chat.id, bracket, entries)
    return entries


def _predates(path: Path, moment: float) -> bool:
    try:
        return path.lstat().st_mtime < moment - 0.02  # a file's clock lags by up to a tick
    except OSError:
        return False


async def _is_explained(
    chat: Chat, root: Path, delta: FileDelta, ends: tuple[str | None, str | None]
) -> bool:
    """Whether the journal's entries lead from the first checkpoint's content to the second's."""
    for content, known in zip((delta.before, delta.after), ends, strict=True):
        if content and known and content.id != known:
            data = await chat.services.checkpoints.read(root, content)
            if hashlib.sha256(data).hexdigest() != known:
                return False
    return True


async def _digest(chat: Chat, root: Path, content: FileVersion | None) -> str | None:
    """To compare with a save's. Word of Perch's own can come after the command has begun."""
    with contextlib.suppress(NotText, CheckpointError):
        if content:
            return digest(decode(await chat.services.checkpoints.read(root, content))[0])
    return None


def _entry(bracket: RunningCommand, delta: FileDelta, uncertain_reason: str | None) -> JournalEntry:
    def side(content: FileVersion | None) -> Side | None:
        return Side(content.id, content.mode) if content else None

    is_nested = Repository.around(delta.path.parent) != Repository.around(bracket.root)
    kind = ChangeKind.EDIT if delta.before else ChangeKind.CREATE
    return JournalEntry(
        kind if delta.after else ChangeKind.DELETE,
        delta.path,
        side(delta.before),
        side(delta.after),
        root=bracket.root,
        uncertain_reason=uncertain_reason,
        started=bracket.started,
        git_log_size=0 if is_nested else bracket.git_log_size,
    )


def _report(chat: Chat, summary: Summary, entries: list[JournalEntry], *, confined: bool) -> None:
    summary.add(*(Change(entry.kind, entry.path, members=[entry.path]) for entry in entries))
    # The sandbox guards these files where they exist, but can't stop a new one everywhere.
    roots = chat.roots()
    paths = [entry.path for entry in entries if confined]
    imported = imported_rule(paths, roots)
    if made := [roots.show(p) for p in paths if p == imported or protected(p, roots)]:
        chat.transcript.notice(
            f"{', '.join(made[:10])} changed while a command ran unasked. Such files govern Perch "
            "or the editor, so check them.",
            "warning",
        )
