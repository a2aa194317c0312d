"""Sets a chat up to work in its worktree, and passes the editor's context over to that."""

import contextlib
import functools
from collections.abc import Sequence

from anyio import to_thread
from attrs import evolve

from perch_lsp.agent.chat import Chat
from perch_lsp.app.worktrees.ignored_files import IgnoredFiles
from perch_lsp.app.worktrees.worktree import Worktree
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.store.workspaces import workspace_key
from perch_lsp.types.attachments import Attachment
from perch_lsp.types.items import NoticeItem
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.text import encode, listed


def worktree_of(chat: Chat) -> Worktree | None:
    if not (chat.workspace.project and chat.worktree):
        return None
    own = (
        one for one in chat.workspace.project.folders if workspace_key(one) == chat.preferences.key
    )
    if (folder := next(own, None)) is None:
        raise UsageError(
            f"This chat's worktree is of {chat.preferences.key}. Open that folder first."
        )
    return Worktree(chat.id, chat.worktree, folder, chat.services.environ)


async def enter_worktree(chat: Chat, text: str, *, needs_files: bool) -> None:
    """Make the chat's worktree at its first message, so that it has the files as they are then."""
    if (worktree := worktree_of(chat)) is None:
        return
    if is_new := needs_files and not chat.is_worktree_made:
        assert chat.workspace.project
        files, unsaved = chat.workspace.project.files, {}
        for path in await files.unsaved_texts():
            if worktree.project_top in path.parents and (document := await files.read(path)):
                unsaved[path] = encode(document.text, document.encoding, path.name)
        try:
            await worktree.create(unsaved)
        except OSError as error:
            raise PerchError(f"The worktree couldn't be made: {error}") from None
        chat.is_worktree_made = True
        chat.name_after(text)  # so that it is listed, and its worktree can be found
    if needs_files and not worktree.exists:
        raise UsageError("This chat's worktree is gone. Fork the chat to go on in the project.")
    if worktree.exists and chat.prepare is None:
        chat.prepare = functools.partial(_prepare, chat, worktree, is_new=is_new)


async def _prepare(chat: Chat, worktree: Worktree, *, is_new: bool) -> None:
    """Copy the dependencies. This can take a while, so it is the start of a turn."""
    assert chat.workspace.project
    await worktree.reconnect()
    missing = await IgnoredFiles.missing_in(worktree)
    folders = listed(name for name in missing.wanted if name.endswith("/"))
    rows = ["This chat has a worktree. Your own files don't change until you apply it."]
    copying = [f"Copying {folders}…"] if folders else []
    notice = NoticeItem(text="\n".join(rows + copying))
    if is_new or folders:
        chat.reporter.show(notice)
    try:
        await to_thread.run_sync(missing.copy, worktree)
    except OSError as error:
        raise PerchError(f"The project's dependencies couldn't be copied: {error}") from None
    rows += [f"It has its own copy of {folders}."] if folders else []
    others = [one.name for one in chat.workspace.project.folders if one != worktree.project]
    if left_out := listed([*missing.left_out, *others]):
        rows.append(f"Not copied: {left_out}.")
    if (worktree.top / ".gitmodules").exists():
        rows.append("Its submodules are empty until `git submodule update --init` is run there.")
    if notice.id:
        chat.transcript.update(notice, text="\n".join(rows))
    if is_new:
        chat.conversation.remind(
            "You work in a git worktree of your own. Only the user can take your changes into "
            "their files, with /worktree apply."
        )
    chat.prepare = _nothing


async def _nothing() -> None:
    pass


async def moved_into_worktree(chat: Chat, given: Sequence[Attachment]) -> list[Attachment]:
    """Return the editor's context with the worktree's files and lines in place of the project's."""
    if (worktree := worktree_of(chat)) is None or (project := chat.workspace.project) is None:
        return list(given)
    moved = []
    for one in given:
        if one.path is None or not one.path.is_relative_to(worktree.project):
            moved.append(one)
            continue
        path, lines = worktree.folder / one.path.relative_to(worktree.project), one.lines
        with contextlib.suppress(PerchError, OSError):
            mine, theirs = await project.files.read(one.path), await chat.workspace.files.read(path)
            if lines and mine and theirs:
                now = Lines(lines[0] - 1, lines[1]).after(hunks.between(mine.text, theirs.text))
                selected = mine.text.splitlines()[lines[0] - 1 : lines[1]]
                if selected != theirs.text.splitlines()[now.start : now.end]:
                    chat.reporter.defer_warning(
                        f"{one.label} is different in this chat's worktree, and it gets that text."
                    )
                lines = now.start + 1, max(now.end, now.start + 1)
        moved.append(evolve(one, path=path, lines=lines))
    return moved
