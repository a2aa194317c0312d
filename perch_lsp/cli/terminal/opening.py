"""Opens the session and the chat that the flags of `run` and `chat` ask for."""

from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.app.session import Session
from perch_lsp.errors import UsageError
from perch_lsp.permissions.rules import parse_rule
from perch_lsp.types.chats import ChatInfo
from perch_lsp.types.frontend import Frontend
from perch_lsp.types.modes import Choices


@frozen
class Options:
    folder: Path
    choices: Choices = Choices()
    flags: wire.Json = Factory(dict)
    latest: bool = False
    resume: str | None = None
    add_dirs: Sequence[str] = ()
    opening: str = ""  # the first message of `chat`
    is_demo: bool = False  # the opening waits in the input line, and the chat won't be kept
    allow: Sequence[str] = ()
    isolated: bool = False
    worktree: bool = False
    picks: bool = False  # the user chooses the chat from a list

    def __attrs_post_init__(self) -> None:
        resumes = self.resume is not None or self.picks
        if self.latest and resumes:
            raise UsageError("Give --continue or --resume, not both.")
        if self.worktree and (self.latest or resumes):
            raise UsageError(
                "--worktree starts a new chat, so it can't go with --continue or --resume. "
                "A chat that has a worktree goes on in it without the flag."
            )
        for rule in self.allow:
            parse_rule(rule)


def open_session(app: App, options: Options, frontend: Frontend) -> Session:
    rules = {"rules": {"allow": list(options.allow)}} if options.allow else {}
    session = app.open_session([options.folder], frontend, flags=options.flags | rules)
    if options.isolated:
        session.isolate()
    return session


async def open_chat(session: Session, options: Options) -> ChatInfo:
    chat_id = options.resume
    if options.latest:
        if not (recent := await session.recent(1)):
            raise UsageError("There is no chat in this folder to continue.")
        chat_id = recent[0].chat_id
    if chat_id is None:
        chat = await session.new_chat(options.choices, worktree=options.worktree)
    else:
        chat = await session.resume(chat_id, options.choices)
    for folder in options.add_dirs:
        await session.add_folder(chat.id, folder)
    return chat


def wants_worktree(arguments: str, options: Options) -> bool:
    """Read the arguments of /new. After `chat --worktree`, each new chat gets one."""
    if arguments not in ("", "--worktree", "worktree"):
        raise UsageError("Write /new, or /new --worktree.")
    return bool(arguments) or options.worktree


def describe_worktree(chat: ChatInfo) -> str | None:
    """Say where a chat's work is and how to apply it, if it has a worktree."""
    if not (chat.worktree and chat.worktree.is_dir()):
        return None
    return (
        f"Worktree: {chat.worktree}\n"
        f'To apply its changes to your files: perch-lsp run --resume {chat.id} "/worktree apply"'
    )
