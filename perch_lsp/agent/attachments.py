"""What goes with a message: the open file, selections, attached files and `@` mentions."""

import enum
import os
import re
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent import problems
from perch_lsp.agent.chat import Chat
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.workspace.names import located, real
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import NotText, numbered, printable, split_lines

PROBLEMS = "problems"
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n\0]+)"|([^\s\0]+))')
_CODE = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)
_MOST_MENTIONS = 20
_LINES = 400
_CHARACTERS = 24_000
_FOLDER_FILES = 100


class Kind(enum.Enum):
    OPEN = enum.auto()
    SELECTION = enum.auto()
    DIAGNOSTIC = enum.auto()
    ATTACHED = enum.auto()  # a file or a folder
    PROBLEMS = enum.auto()


@frozen
class Attachment:
    kind: Kind
    path: Path = Path(PROBLEMS)
    lines: tuple[int, int] | None = None  # the first and the last, from 1
    message: str = ""

    @property
    def label(self) -> str:
        lines = f":{'-'.join(map(str, dict.fromkeys(self.lines)))}" if self.lines else ""
        return printable(self.path.name + lines)


def mentioned(chat: Chat, text: str) -> list[Attachment]:
    """Pasted text has `@` too, so one counts only outside code, for a path in the roots."""
    found, base = [], chat.services.folders[0] if chat.services.folders else Path()
    for quoted, bare in _MENTION.findall(_CODE.sub(" ", text))[:200]:
        for name in dict.fromkeys([quoted or bare, quoted or bare.rstrip(".,;:!?)")]):
            place = located(os.path.expanduser(name), base) if name else None
            path = place and real(place)
            if name == PROBLEMS:
                found.append(Attachment(Kind.PROBLEMS))
            elif not (path and (os.path.exists(path) or path in chat.services.host.buffers())):
                continue
            elif chat.roots().containing(path):
                found.append(Attachment(Kind.ATTACHED, path))
            else:
                chat.cautions.append(f"@{name} is outside the workspace; /attach would send it.")
            break
    return list(dict.fromkeys(found))[:_MOST_MENTIONS]


def grant(chat: Chat, attachments: list[Attachment]) -> None:
    """An attached file outside the roots becomes a read-only root of its own, for this chat."""
    for path in (one.path for one in attachments if one.kind is Kind.ATTACHED):
        if chat.roots().containing(path) is None and os.path.isfile(path):
            if any(map(path.is_relative_to, chat.roots().private)):
                raise UsageError(f"{path} is Perch's own, and can't be attached.")
            chat.state.added_roots.append(Root(path, read_only=True, searched=False))
            chat.cautions.append(f"This chat may now read {printable(str(path))}.")


async def attached_text(chat: Chat, attachments: list[Attachment]) -> str:
    """The open file is named only when it changes."""
    parts, roots = [], chat.roots()
    for attachment in attachments:
        if attachment.kind is Kind.PROBLEMS:
            parts.append(await _problems(chat))
        elif attachment.kind is not Kind.OPEN:
            parts.append(await _describe(chat, roots, attachment))
        elif roots.hider()(attachment.path, False):
            continue
        elif chat.state.told.get("open") != (name := roots.show(attachment.path)):
            chat.state.told["open"] = name
            parts.append(f"The user has {name} open.")
    return "\n\n".join(parts)


async def _problems(chat: Chat) -> str:
    source = chat.services.host.intelligence
    found = await source.problems([], 0) if source else None
    if found is None:
        return "The user mentioned the editor's problems, but no editor gave any."
    errors_first = sorted(found, key=lambda problem: not problem.is_error)
    return f"The editor's problems:\n{problems.listing(errors_first, chat.roots(), 50) or 'None.'}"


async def _describe(chat: Chat, roots: Roots, attachment: Attachment) -> str:
    path, name = attachment.path, roots.show(attachment.path)
    first, last = attachment.lines or (1, None)
    head = f"The user attached {name}"
    if attachment.kind is Kind.SELECTION:
        head = f"The user selected lines {first}-{last} of {name}"
    elif attachment.kind is Kind.DIAGNOSTIC and last:
        head = f"The editor reports at {name}:{first}: {attachment.message[:4000]}\nThe lines there"
        first, last = max(1, first - 3), last + 3
    try:
        # The user may show what lies outside the roots, but not what they have hidden.
        if roots.hider()(path, path.is_dir()):
            raise PerchError("It is off limits.")
        if path.is_dir():
            return f"{head}:\n{await _folder(chat, roots, path)}"
        if attachment.kind is not Kind.SELECTION and await to_thread.run_sync(is_secret, path):
            raise PerchError("It may hold secrets; read it if you must.")
        document = await chat.services.files.read(path)
    except NotText:
        return f"{head}. It is not text: read an image with readLocalFile, and the rest with code."
    except (PerchError, OSError) as error:
        return f"{head}: not shown. {error}"
    lines = split_lines(document.text)[first - 1 : last] if document else []
    body = numbered(lines[:_LINES], first)
    is_cut = len(lines) > _LINES or len(body) > _CHARACTERS
    if document and attachment.kind is Kind.ATTACHED and not is_cut:
        chat.seen.read(path, document.text, [(0, len(lines))])
    return f"{head}:\n{body[:_CHARACTERS]}" + "\n[Cut short; read the rest.]" * is_cut


async def _folder(chat: Chat, roots: Roots, folder: Path) -> str:
    roots.check([folder], write=False)
    paths = await Search(roots, folder, {}, find_ripgrep(chat.config.ripgrep), None).files()
    rest = len(paths) - _FOLDER_FILES
    return "\n".join([*map(roots.show, paths[:_FOLDER_FILES])] + [f"[{rest:,} more]"] * (rest > 0))
