"""Collects a message's attachments and `@` mentions, and turns them into text for the model."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread
from attrs import define

from perch_lsp.agent.context.diagnostics import list_problems
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.attachments import PROBLEMS, Attachment, AttachmentKind
from perch_lsp.workspace.names import join_path, real
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import NotText, numbered, printable, split_lines

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n\0]+)"|([^\s\0]+))')
_CODE = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)
_MAX_MENTIONS = 20
_MAX_LINES, _MAX_CHARACTERS = 400, 24_000  # of one file
_MAX_FOLDER_FILES = 100


@define
class Attachments:
    waiting: list[Path]  # from /attach, for the next message
    _workspace: Workspace
    _roots: ChatRoots
    _options: ChatOptions
    _conversation: Conversation
    _reporter: Reporter

    def attach(self, path: Path) -> None:
        """Keep a file for the next message."""
        self._allow_reading(path)
        self.waiting.append(path)

    def collect(self, given: Sequence[Attachment], text: str) -> list[Attachment]:
        """Return all that goes with a message: `given`, the waiting files, and its mentions."""
        waiting = [Attachment(AttachmentKind.ATTACHED, path) for path in self.waiting]
        found = list(dict.fromkeys([*given, *waiting, *self._mentioned(text)]))
        for attachment in (one for one in found if one.kind is AttachmentKind.ATTACHED):
            self._allow_reading(attachment.path)
        self.waiting = []
        return found

    def _mentioned(self, text: str) -> list[Attachment]:
        """Find the mentions. Pasted text has `@` too, so only real paths outside code count."""
        found, base = [], self._workspace.main_folder or Path()
        buffers = self._workspace.documents.buffers()
        for quoted, bare in _MENTION.findall(_CODE.sub(" ", text))[:200]:
            for name in dict.fromkeys([quoted or bare, quoted or bare.rstrip(".,;:!?)")]):
                place = join_path(os.path.expanduser(name), base) if name else None
                path = place and real(place)
                if name == PROBLEMS:
                    found.append(Attachment(AttachmentKind.PROBLEMS))
                elif not (path and (os.path.exists(path) or path in buffers)):
                    continue
                elif self._roots.current().containing(path):
                    found.append(Attachment(AttachmentKind.ATTACHED, path))
                else:
                    self._reporter.defer_warning(
                        f"@{name} is outside the workspace; /attach would send it."
                    )
                break
        return list(dict.fromkeys(found))[:_MAX_MENTIONS]

    def _allow_reading(self, path: Path) -> None:
        """Make an attached file that is outside the roots a read-only root of this chat."""
        roots = self._roots.current()
        if roots.containing(path) is None and os.path.isfile(path):
            if any(map(path.is_relative_to, roots.private)):
                raise UsageError(f"{path} is Perch's own, and can't be attached.")
            self._roots.allow_reading(path)
            self._reporter.defer_warning(f"This chat may now read {printable(str(path))}.")

    async def describe(self, attachments: list[Attachment]) -> str:
        """Return the text that the model gets. The open file is named only when it changes."""
        parts, roots, sent = [], self._roots.current(), self._conversation.sent_context
        for attachment in attachments:
            if attachment.kind is AttachmentKind.PROBLEMS:
                parts.append(await self._problems(roots))
            elif attachment.kind is not AttachmentKind.OPEN:
                parts.append(await self._content(roots, attachment))
            elif roots.hidden_filter()(attachment.path, False):
                continue
            elif sent.get("open") != (name := roots.show(attachment.path)):
                sent["open"] = name
                parts.append(f"The user has {name} open.")
        return "\n\n".join(parts)

    async def _problems(self, roots: Roots) -> str:
        source = self._workspace.documents.intelligence
        found = await source.problems([], 0) if source else None
        if found is None:
            return "The user mentioned the editor's problems, but no editor gave any."
        errors_first = sorted(found, key=lambda problem: not problem.is_error)
        return f"The editor's problems:\n{list_problems(errors_first, roots, 50) or 'None.'}"

    async def _content(self, roots: Roots, attachment: Attachment) -> str:
        path, kind, name = attachment.path, attachment.kind, roots.show(attachment.path)
        first, last = attachment.lines or (1, None)
        head = f"The user attached {name}"
        if kind is AttachmentKind.SELECTION:
            head = f"The user selected lines {first}-{last} of {name}"
        elif kind is AttachmentKind.DIAGNOSTIC and last:
            message = attachment.message[:4000]
            head = f"The editor reports at {name}:{first}: {message}\nThe lines there"
            first, last = max(1, first - 3), last + 3
        try:
            # The user may show what lies outside the roots, but not what they have hidden.
            if roots.hidden_filter()(path, path.is_dir()):
                raise PerchError("It is off limits.")
            if path.is_dir():
                return f"{head}:\n{await self._list_folder(roots, path)}"
            if kind is not AttachmentKind.SELECTION and await to_thread.run_sync(is_secret, path):
                raise PerchError("It may hold secrets; read it if you must.")
            document = await self._workspace.files.read(path)
        except NotText:
            advice = "read an image with readLocalFile, and the rest with code"
            return f"{head}. It is not text: {advice}."
        except (PerchError, OSError) as error:
            return f"{head}: not shown. {error}"
        lines = split_lines(document.text)[first - 1 : last] if document else []
        body = numbered(lines[:_MAX_LINES], first)
        if len(lines) > _MAX_LINES or len(body) > _MAX_CHARACTERS:
            return f"{head}:\n{body[:_MAX_CHARACTERS]}\n[Cut short; read the rest.]"
        if document and kind is AttachmentKind.ATTACHED:
            self._conversation.reads.read(path, document.text, [(0, len(lines))])
        return f"{head}:\n{body}"

    async def _list_folder(self, roots: Roots, folder: Path) -> str:
        roots.check([folder], write=False)
        ripgrep = find_ripgrep(self._options.config.ripgrep)
        paths = await Search(roots, folder, {}, ripgrep, None).files()
        rows = list(map(roots.show, paths[:_MAX_FOLDER_FILES]))
        if more := len(paths) - len(rows):
            rows.append(f"[{more:,} more]")
        return "\n".join(rows)
