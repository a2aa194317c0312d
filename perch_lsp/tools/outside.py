"""Turns content from the web or an MCP server into a tool result of bounded size."""

import mimetypes
import re
from pathlib import Path

from anyio import to_thread

from perch_lsp.connectors.content import Blob, Content
from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result
from perch_lsp.tools.images import image_of
from perch_lsp.types.messages import Image
from perch_lsp.workspace.text import printable

_CHARACTERS = 24_000
_FILE_CHARACTERS = 8_000_000
_LONG_LINE = re.compile(r"(?m)^[^\n]{2000,}")  # readLocalFile would truncate it
_PIECE = re.compile(r".{1000,1900}[ ,]|.{1,1900}")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\U000e0000-\U000e007f]")
_MAX_IMAGES = 4
_MAX_FILES = 20


async def result_of(content: Content, context: Context) -> Result:
    """Return the first page of text and a few images, and save the rest to files."""
    arguments = content, context.output_file, context.model.takes_images
    return await to_thread.run_sync(_result, *arguments, abandon_on_cancel=True)


async def text_of(content: Content, file: Path) -> str:
    """Return the first page of text, and save the rest and any images as or beside `file`."""
    return (await to_thread.run_sync(_result, content, file, False, abandon_on_cancel=True)).text


def _result(content: Content, file: Path, takes_images: bool) -> Result:
    images = list[Image]()
    texts = [_first_page(_CONTROLS.sub("", printable(content.text)), file)]
    for number, blob in enumerate(content.blobs[:_MAX_FILES], 1):
        has_room = takes_images and len(images) < _MAX_IMAGES
        if has_room and (found := _image(blob)):
            image, description = found
            images.append(image)
            texts.append(f"[An image: {image.media_type}, {description}.]")
        else:
            texts.append(_save_blob(blob, file.with_name(f"{file.stem}-{number}")))
    if left := len(content.blobs[_MAX_FILES:]):
        texts.append(f"[{left:,} more files were left out.]")
    text = "\n".join(filter(None, texts)) or "(no output)"
    return Result(text, failed=content.failed, images=images)


def _image(blob: Blob) -> tuple[Image, str] | None:
    try:
        return image_of(blob.data)
    except PerchError:
        return None


def _first_page(text: str, file: Path) -> str:
    if len(text) <= _CHARACTERS:
        return text
    whole = "It is all" if len(text) <= _FILE_CHARACTERS else "Its start is"
    text = _LONG_LINE.sub(lambda line: "\n".join(_PIECE.findall(line[0])), text[:_FILE_CHARACTERS])
    page = text[:_CHARACTERS].rpartition("\n")[0]
    shown, lines = page.count("\n") + 1, text.count("\n") + 1
    where = _write(file, text.encode()) or (
        f"{whole} in {file}: go on with readLocalFile and offset={shown + 1}, or use grep."
    )
    return f"{page}\n[That was {shown:,} of {lines:,} lines. {where}]"


def _save_blob(blob: Blob, stem: Path) -> str:
    suffix = mimetypes.guess_extension(blob.media_type)
    file = stem.with_suffix(suffix or ".bin")
    kind = blob.media_type if suffix else "an unknown type"
    where = _write(file, blob.data) or f"It is in {file}, which run_sandbox_code can open."
    return f"[A file that can't be shown here: {kind}, {len(blob.data):,} bytes. {where}]"


def _write(file: Path, data: bytes) -> str | None:
    """Save a file, and return any error as text, since the call's result must not be lost."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.write_bytes(data)
    except OSError as error:
        return f"It could not be saved: {error.strerror}."
    return None
