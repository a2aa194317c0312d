"""Collects a message's attachments and `@` mentions, and turns them into text for the model."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from anyio import to_thread
from attrs import define

from perch_lsp.agent.context.mcp_content import McpContent
from perch_lsp.agent.context.mentions import Mentions
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.attachments import MENTIONS, Attachment, AttachmentKind
from perch_lsp.workspace.names import join_path, real
from perch_lsp.workspace.redaction import Secrets
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import NotText, numbered, printable, split_lines

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n\0]+)"|([^\s\0]+))')
_CODE = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)
_SYMBOL = re.compile(r"(.*)#([\w$]+(?:\.[\w$]+)*)")
_RESOURCE = re.compile(r"([\w-]+):.+")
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
    _secrets: Callable[[], Awaitable[Secrets]]
    _mcp: McpContent

    def attach(self, path: Path) -> None:
        """Keep a file for the next message."""
        self._allow_reading(path)
        self.waiting.append(path)

    def collect(self, given: Sequence[Attachment], text: str) -> list[Attachment]:
        """Return all that goes with a message: `given`, the waiting files, and its mentions."""
        waiting = [Attachment(AttachmentKind.ATTACHED, path) for path in self.waiting]
        found = list(dict.fromkeys([*given, *waiting, *self._mentioned(text, given)]))
        for one in found:
            if one.path and one.kind is AttachmentKind.ATTACHED:
                self._allow_reading(one.path)
        self.waiting = []
        return found

    def files_named_in(self, text: str) -> list[Attachment]:
        """Return the files that a prompt file mentions. It isn't the user, so never a secret."""
        roots = self._roots.current()
        names = (
            quoted or bare.rstrip(".,;:!?)")
            for quoted, bare in _MENTION.findall(_CODE.sub(" ", text))[:200]
        )
        paths = roots.visible([path for path in map(self._existing, names) if path])
        files = [path for path in dict.fromkeys(paths) if path.is_file() and not is_secret(path)]
        return [Attachment(AttachmentKind.ATTACHED, path) for path in files[:_MAX_MENTIONS]]

    def _mentioned(self, text: str, given: Sequence[Attachment]) -> list[Attachment]:
        """Find the mentions. Pasted text has `@` too, so only real paths outside code count."""
        found: list[Attachment] = []
        for quoted, bare in _MENTION.findall(_CODE.sub(" ", text))[:200]:
            names = dict.fromkeys([quoted or bare, quoted or bare.rstrip(".,;:!?)")])
            local = next((one for one in map(self._resolve, names) if one is not None), None)
            found += self._resource(list(names)) if local is None else local
        given_terminal = any(one.kind is AttachmentKind.TERMINAL for one in given)
        wanted = (
            one for one in found if not (given_terminal and one.kind is AttachmentKind.TERMINAL)
        )
        return list(dict.fromkeys(wanted))[:_MAX_MENTIONS]

    def _resolve(self, name: str) -> list[Attachment] | None:
        """Return what a mention stands for, or None if it is not one."""
        path, symbol = self._existing(name), _SYMBOL.fullmatch(name)
        special = [Attachment(MENTIONS[name][0])] if name in MENTIONS else []
        if path is None and symbol:
            path = self._existing(symbol[1])
            if not symbol[1] or (path and self._roots.current().containing(path)):
                return [Attachment(AttachmentKind.SYMBOL, path, symbol=symbol[2])]
        if path is None:
            return special or None
        if self._roots.current().containing(path):
            return [*special, Attachment(AttachmentKind.ATTACHED, path)]
        self._reporter.defer_warning(f"@{name} is outside the workspace; /attach would send it.")
        return special

    def _resource(self, spellings: list[str]) -> list[Attachment]:
        """Read `server:uri`. Punctuation at its end counts only if the server lists it so."""
        found = _RESOURCE.fullmatch(spellings[-1])
        if not (found and self._mcp.is_server(found[1])):
            return []
        server = self._workspace.mcp_servers.get(found[1])
        known = {f"{found[1]}:{one.uri}" for one in server.resources} if server else set()
        name = next((one for one in spellings if one in known), spellings[-1])
        return [Attachment(AttachmentKind.RESOURCE, resource=name)]

    def _existing(self, name: str) -> Path | None:
        base = self._workspace.main_folder or Path()
        place = join_path(os.path.expanduser(name), base) if name else None
        path = place and real(place)
        is_there = path and (os.path.exists(path) or path in self._workspace.documents.buffers())
        return path if is_there else None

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
            if attachment.path is None or attachment.kind is AttachmentKind.SYMBOL:
                parts += await self._mention(roots, attachment)
            elif attachment.kind is not AttachmentKind.OPEN:
                parts.append(await self._content(roots, attachment))
            elif roots.hidden_filter()(attachment.path, False):
                continue
            elif sent.get("open") != (name := roots.show(attachment.path)):
                sent["open"] = name
                parts.append(f"The user has {name} open.")
        return "\n\n".join(parts)

    async def describe_local(self, attachments: list[Attachment]) -> str:
        """As `describe`, but without MCP resources, since a turn's end can't wait for a server."""
        return await self.describe([one for one in attachments if not one.resource])

    async def _mention(self, roots: Roots, attachment: Attachment) -> list[str]:
        """Describe a mention, or tell both the user and the model why that can't be done."""
        window = self._conversation.window
        mentions = Mentions(self._workspace, roots, self._reporter, self._secrets, window)
        try:
            if attachment.kind is AttachmentKind.RESOURCE:
                return [await self._mcp.resource(*attachment.resource.split(":", 1))]
            if attachment.kind is not AttachmentKind.SYMBOL:
                return [await mentions.describe(attachment)]
            return [
                await self._content(roots, one) for one in await mentions.definitions(attachment)
            ]
        except (PerchError, OSError) as error:
            problem = f"Nothing was attached for @{attachment.label}. {error}"
            self._reporter.notice(problem, "warning")
            # A server's error is outside text too, and the model would take it for the user's.
            return [f"@{attachment.label} could not be read." if attachment.resource else problem]

    async def _content(self, roots: Roots, attachment: Attachment) -> str:
        assert attachment.path
        path, kind, name = attachment.path, attachment.kind, roots.show(attachment.path)
        first, last = attachment.lines or (1, None)
        head = f"The user attached {name}"
        if kind is AttachmentKind.SELECTION:
            head = f"The user selected lines {first}-{last} of {name}"
        elif kind is AttachmentKind.SYMBOL:
            head = f"The user mentioned {attachment.symbol}, in {name}"
        elif kind is AttachmentKind.NOTE:
            head = f"The lines of the note at {name}{attachment.line_numbers}"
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
        more = attachment.message if kind is AttachmentKind.NOTE else ""
        return "\n".join(filter(None, [f"{head}:\n{body}", more]))

    async def _list_folder(self, roots: Roots, folder: Path) -> str:
        roots.check([folder], write=False)
        ripgrep = find_ripgrep(self._options.config.ripgrep)
        paths = await Search(roots, folder, {}, ripgrep, None).files()
        rows = list(map(roots.show, paths[:_MAX_FOLDER_FILES]))
        if more := len(paths) - len(rows):
            rows.append(f"[{more:,} more]")
        return "\n".join(rows)
