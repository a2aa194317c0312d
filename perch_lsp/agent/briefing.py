"""What the model is told besides the chat itself.

The system prompt depends only on the model's size, so that the provider's cache holds. All that
can change is a note.
"""

import datetime
import functools
import platform
from importlib import resources

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import PerchError
from perch_lsp.permissions.policy import in_force
from perch_lsp.types.modes import ChatMode, Permissions
from perch_lsp.workspace.text import digest, printable

_WATCHED_FILES = 50
_CRAMPED_TOKENS = 16_384

ASK_MODE = (
    "Ask mode: read and answer. Nothing can be changed, and only commands that just read can run; "
    "for more, the user must switch to agents mode."
)
PLAN_MODE = (
    "Planning: until the user approves a plan, nothing can be changed, and only commands that just "
    "read can run. Inspect the code, then call propose_plan."
)
_ACTING = "You may edit files and run commands. Perch asks the user where that is needed."
_UNATTENDED = (
    " The user may be away. The project's own commands run in a sandbox with no network, and "
    "riskier ones go to a reviewer."
)
_HELPER_READS = "Nothing can be changed now, and only commands that just read can run."
_EFFORTS = {
    "off": "Effort off: the task is simple. Take the shortest path, and answer briefly.",
    "low": "Effort low: keep the work short and to the point, and explore no more than it needs.",
    "medium": "Effort medium: make fewer tool calls, and put independent ones in one reply.",
}
_FLOCK = (
    "Flock is on. Unless the task is a question or one small change, look at just enough to "
    "divide it, then call run_flock and let the team do the work."
)


def is_cramped(thread: Thread) -> bool:
    return thread.window is not None and thread.window <= _CRAMPED_TOKENS


@functools.cache
def prompt(name: str) -> str:
    return resources.files(__package__).joinpath(f"texts/{name}.md").read_text("utf-8").strip()


def system_prompt(thread: Thread) -> str:
    return prompt("system_short" if is_cramped(thread) else "system")


def restriction(thread: Thread) -> str | None:
    chat = thread.chat
    if in_force(chat.settings, chat.state.plan_approved) is not Permissions.PLAN:
        return None
    if thread.helper:
        return _HELPER_READS
    if chat.settings.mode is ChatMode.ASK:
        return ASK_MODE
    return PLAN_MODE.replace("propose_plan", "run_flock or propose_plan", chat.settings.flock)


def tell_situation(thread: Thread) -> None:
    """What has changed since the model was last told. It goes before other news."""
    chat, later, thread.news = thread.chat, thread.news, []
    folders = [
        f"{root.path.as_posix()}{' (read-only)' if root.read_only else ''}"
        for root in chat.roots().approved
        if root.path != chat.output_folder and not root.path.is_file()
    ]
    unattended = chat.settings.permissions is Permissions.AUTO_REVIEW
    thread.tell("folders", printable(f"Workspace folders: {', '.join(folders) or 'none'}."))
    thread.tell("day", f"Date: {datetime.date.today()}. System: {platform.system()}.")
    edits = thread.territory is None or thread.territory.places
    acting = _ACTING if edits else _ACTING.replace("edit files and ", "")
    thread.tell("mode", restriction(thread) or acting + _UNATTENDED * unattended)
    _tell_switch(thread, "effort", _EFFORTS.get(chat.settings.effort), "Effort is high again.")
    flocks = chat.settings.flock and not thread.helper and chat.settings.mode is not ChatMode.ASK
    _tell_switch(thread, "flock", _FLOCK if flocks else None, "Flock is off.")
    thread.news += later


def _tell_switch(thread: Thread, topic: str, text: str | None, ended: str) -> None:
    if thread.tell(topic, text or "") and not text:
        thread.news.append(ended)


async def note_changed_files(chat: Chat) -> None:
    """Between turns the user edits, undoes and pulls."""
    roots, changed = chat.roots(), []
    for path in roots.visible(chat.seen.latest(_WATCHED_FILES)):
        try:
            document = await chat.services.files.read(path)
        except (PerchError, OSError):
            continue
        if document and chat.seen.digest_of(path) not in (None, digest(document.text)):
            changed.append(roots.show(path))
    names = ", ".join(changed)
    chat.tell("changed", f"Changed since you last saw them: {names}." if changed else "")
