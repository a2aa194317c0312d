"""Brings a chat over to the folder in which it is resumed, when its own is gone.

Nothing proves that the one is the other renamed. So only this chat gets the old folder's memory and
saved rules, and the new folder gets none of its trust.
"""

import os
from pathlib import Path

from attrs import evolve

from perch_lsp import wire
from perch_lsp.agent.services import Services
from perch_lsp.agent.state.stored import ChatState
from perch_lsp.review.mark import new_id
from perch_lsp.review.operation import PathRename
from perch_lsp.review.state import TrackedFile
from perch_lsp.store.chats import StoredChat
from perch_lsp.store.moves import move_chat
from perch_lsp.store.reviews import ReviewStore, Row
from perch_lsp.store.workspaces import WorkspaceStore, workspace_key
from perch_lsp.workspace.text import printable


def may_move(chat: StoredChat, folder: Path) -> bool:
    """Whether its folder is gone or only a link, or it has been in that other folder before."""
    own, former = chat.workspace, chat.head.state.get("formerWorkspaces", [])
    is_lost = bool(own) and (os.path.islink(own) or not os.path.isdir(own))
    return is_lost or workspace_key(folder) in former


async def move_here(services: Services, chat: StoredChat, folder: Path) -> str:
    """Move the chat, which the caller has locked, to that folder. Return what to tell the user."""
    old, database = Path(chat.workspace), services.database
    rename, state = PathRename(old, folder), wire.load(chat.head.state, ChatState)
    former = [key for key in (*state.former_workspaces, chat.workspace) if key != str(folder)]
    state = evolve(
        state,
        former_workspaces=list(dict.fromkeys(former)),
        added_roots=[evolve(root, path=rename.apply(root.path)) for root in state.added_roots],
        news=[*state.news, printable(f"The project has moved from {old} to {folder}.")],
    )
    pending = {}
    for _, path, row in await ReviewStore(database).of_chat(chat.head.id):
        file = wire.load(row.body, TrackedFile)
        for operation in file.operations:
            operation.follow(rename, path)
        pending[path] = Row(new_id(), wire.dump(file))
    await services.checkpoints.copy(old, folder)
    await move_chat(database, chat.head.id, old, folder, wire.dump(state), pending)
    text = (
        f"This chat was in {old}, and now belongs to {folder}. It keeps the "
        "memory and saved rules that it had there; other chats here don't get them."
    )
    was, now = [await WorkspaceStore(database, workspace_key(p)).read() for p in (old, folder)]
    if was.trusted and not now.trusted:
        text += " You haven't trusted this folder yet: /trust does that."
    return printable(text)
