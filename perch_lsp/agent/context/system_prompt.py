"""The system prompt, and the notes on folders, date, mode and effort.

The system prompt depends only on the role and the size of the model's window, so that providers'
caches stay valid. Whatever can change during a chat is sent as a reminder instead.
"""

import datetime
import platform

from attrs import define

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.agent.texts import prompt_text
from perch_lsp.errors import PerchError
from perch_lsp.types.modes import ChatMode, Permissions
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import digest, printable

_WATCHED_FILES = 50
_UNATTENDED = (
    " The user may be away. Commands run in a sandbox with no network; they share a localhost, and "
    "/tmp with the file tools. Installs and git commits work too, after a review."
)
_EFFORTS = {
    "off": "Effort off: the task is simple. Take the shortest path, and answer briefly.",
    "low": "Effort low: keep the work short and to the point, and explore no more than it needs.",
    "medium": "Effort medium: make fewer tool calls, and put independent ones in one reply.",
}
_FLOCK = (
    "Flock is on. Unless the task is a question or one small change, look at just enough to "
    "divide it, then call run_flock and let the team do the work."
)


def system_prompt(conversation: Conversation, role: Role) -> str:
    usual = "system_short" if conversation.has_small_window else "system"
    return prompt_text(role.system_prompt or usual)


@define
class SituationContext(Hook):
    """Tells the model its folders, the date, its mode and its effort, whenever one changes."""

    _conversation: Conversation
    _role: Role
    _options: ChatOptions
    _roots: ChatRoots

    async def before_request(self) -> None:
        conversation, settings = self._conversation, self._role.settings(self._options)
        day = f"Date: {datetime.date.today()}. System: {platform.system()}."
        effort = _EFFORTS.get(settings.effort, "")
        uses_flock = settings.flock and self._role.is_main and settings.mode is not ChatMode.ASK
        with conversation.reminders_first():
            conversation.remind_if_changed("folders", self._folders())
            conversation.remind_if_changed("day", day)
            conversation.remind_if_changed("mode", self._mode())
            conversation.remind_or_withdraw("effort", effort, "Effort is high again.")
            conversation.remind_or_withdraw("flock", _FLOCK if uses_flock else "", "Flock is off.")

    def _folders(self) -> str:
        folders = [
            f"{root.path.as_posix()}{' (read-only)' if root.read_only else ''}"
            for root in self._roots.current().approved
            if root.path != self._roots.output_folder and not root.path.is_file()
        ]
        return printable(f"Workspace folders: {', '.join(folders) or 'none'}.")

    def _mode(self) -> str:
        if self._role.is_read_only(self._options):
            return self._role.read_only_note(self._options)
        allowed = "edit files and run commands" if self._role.may_edit else "run commands"
        text = f"You may {allowed}. Perch asks the user where that is needed."
        is_unattended = self._options.settings.permissions is Permissions.AUTO_REVIEW
        return text + _UNATTENDED if is_unattended else text


async def remind_of_changed_files(conversation: Conversation, files: Files, roots: Roots) -> None:
    """Name the files that have changed since the model read them, as between two turns."""
    changed = []
    for path in roots.visible(conversation.reads.latest(_WATCHED_FILES)):
        try:
            document = await files.read(path)
        except (PerchError, OSError):
            continue
        if document and conversation.reads.digest_of(path) not in (None, digest(document.text)):
            changed.append(roots.show(path))
    text = f"Changed since you last saw them: {', '.join(changed)}." if changed else ""
    conversation.remind_if_changed("changed", text)
