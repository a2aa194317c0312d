"""Recognizes images and checks their size. One bad image makes a provider refuse a whole chat."""

import base64
import re
import struct

from perch_lsp.types.messages import Image

_MAX_BYTES = 3_750_000  # 5 MB as base64, the lowest limit among the providers
_MAX_PIXELS = 8000  # on a side
_SIGNATURES = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
}


def image_of(data: bytes) -> Image | None:
    """Return the data as an `Image`, or None if it isn't a PNG, JPEG, GIF or WebP."""
    kinds = (kind for mark, kind in _SIGNATURES.items() if re.match(mark, data, re.DOTALL))
    return next((Image(kind, base64.b64encode(data).decode()) for kind in kinds), None)


def image_problem(data: bytes) -> str | None:
    """Return why the image can't be sent, or None. A full-page screenshot is often too tall."""
    if len(data) > _MAX_BYTES:
        return f"over {_MAX_BYTES:,} bytes"
    try:
        return f"over {_MAX_PIXELS:,} pixels on a side" if _side(data) > _MAX_PIXELS else None
    except (struct.error, IndexError):
        return "damaged"


def _side(data: bytes) -> int:
    """Return the longer side of a PNG or a JPEG in pixels, or 0 for another format."""
    if data.startswith(b"\x89PNG"):
        return int(max(struct.unpack_from(">II", data, 16)))
    if data.startswith(b"\xff\xd8"):
        at = 2
        while data[at + 1] not in (0xC0, 0xC1, 0xC2):  # the segments before the frame's header
            at += 2 + struct.unpack_from(">H", data, at + 2)[0]
        return int(max(struct.unpack_from(">HH", data, at + 5)))
    return 0
