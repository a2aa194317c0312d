"""Turns bytes of an unknown encoding into text, for reading only.

A file that will be written back needs `workspace.text.decode`, which loses no byte.
"""

import json
import logging

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns about every empty file
_UTF32_WITHOUT_BOM = ["utf-32-be", "utf-32-le"]  # nobody saves text so, but binary can look like it


def decode_text(data: bytes) -> str:
    """Decode by the BOM. Without one, as UTF-8 or UTF-16, or else as Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import

    # `detect_encoding` recognizes UTF-16 without a BOM. Latin-1 accepts any bytes, so the library
    # never goes on to ask chardet or charset_normalizer, which may or may not be installed.
    encodings = [json.detect_encoding(data), "cp1252", "latin-1"]
    decoded = UnicodeDammit(data, user_encodings=encodings, exclude_encodings=_UTF32_WITHOUT_BOM)
    return decoded.unicode_markup or ""


def truncate(data: bytes, limit: int) -> bytes:
    """Cut to about `limit` bytes. Half a UTF-8 character would make all of it read as 1252."""
    if len(data) <= limit:
        return data
    # Steps of 4 keep UTF-16's and UTF-32's units whole. 0x80 to 0xBF continue a UTF-8 character.
    ends = range(limit - limit % 4, 0, -4)[:100]
    return data[: next((end for end in ends if not 0x80 <= data[end] < 0xC0), limit)]
