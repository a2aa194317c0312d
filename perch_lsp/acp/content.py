"""Turns the blocks of a client's prompt into a message and its attachments."""

import base64
import mimetypes
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from perch_lsp.errors import UsageError
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import gist

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_LINES = re.compile(r"L([1-9]\d{0,8})(?:[:-]L?([1-9]\d{0,8}))?")


def path_of(uri: str) -> Path | None:
    """Return the file that a URI names, if it names one on this machine."""
    try:
        parts = urlsplit(uri)
        is_local = parts.scheme == "file" and parts.netloc in ("", "localhost")
        return Path(url2pathname(parts.path)).resolve() if is_local else None
    except ValueError:
        return None


def split_context(blocks: Sequence[Block]) -> tuple[list[str], Sequence[Block]]:
    """Split off the texts that some clients put before the user's own, such as their rules."""
    texts = [one.text for one in blocks if isinstance(one, schema.TextContentBlock)]
    return (texts[:-1], blocks[-1:]) if len(texts) == len(blocks) else ([], blocks)


def read_prompt(blocks: Sequence[Block], folder: Path) -> tuple[str, list[Attachment]]:
    """Return the text and the attachments. Content that no file holds is saved in `folder`.

    Only text blocks become the user's words, so nothing attached can pass for a command.
    """
    text, attachments, follows_text = "", [], False
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            text += f"\n\n{block.text}" if follows_text else block.text
        elif attachment := _attachment(block, folder):
            attachments.append(attachment)
            text += _reference(text, attachment.label)
        elif isinstance(block, schema.ResourceContentBlock):
            text += _reference(text, block.uri)
        follows_text = isinstance(block, schema.TextContentBlock)
    return text, attachments


def _reference(before: str, name: str) -> str:
    """Mark the place in the sentence at which something was attached."""
    return f" [{name}]" if before[-1:].strip() else f"[{name}]"


def _attachment(block: Block, folder: Path) -> Attachment | None:
    match block:
        case schema.ResourceContentBlock():
            return _linked(block.uri)
        case schema.ImageContentBlock() | schema.AudioContentBlock():
            name = block.type + (mimetypes.guess_extension(block.mime_type) or "")
            return _saved(folder, name, _decoded(block.data))
        case schema.EmbeddedResourceContentBlock(resource=resource):
            name = resource.uri.partition("#")[0].rstrip("/").rpartition("/")[2]
            if isinstance(resource, schema.BlobResourceContents):
                return _saved(folder, name, _decoded(resource.blob))
            linked = _linked(resource.uri)
            saved = disk.read_if_text(linked.path) if linked and linked.path else None
            if saved and gist(resource.text) in gist(saved.text):
                return linked
            return _saved(folder, name, resource.text.encode(errors="replace"))
    return None


def _linked(uri: str) -> Attachment | None:
    if (path := path_of(uri)) is None:
        return None
    if lines := _LINES.fullmatch(urlsplit(uri).fragment):
        first, last = sorted([int(lines[1]), int(lines[2] or lines[1])])
        return Attachment(AttachmentKind.SELECTION, path, (first, last))
    return Attachment(AttachmentKind.ATTACHED, path)


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise UsageError("An attachment isn't valid base64, so nothing was sent.") from None


def _saved(folder: Path, name: str, data: bytes) -> Attachment:
    safe = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[-80:].rstrip(".") or "attachment"
    path = Path(tempfile.mkdtemp(dir=folder)) / safe
    path.write_bytes(data)
    return Attachment(AttachmentKind.ATTACHED, path)
