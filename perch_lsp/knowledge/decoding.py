"""Turns bytes of an unknown encoding into text, for reading only.

A file that will be written back needs `workspace.text.decode`, which loses no byte.
"""

import codecs
import json


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Only the bytes that are invalid are read as Windows-1252.

    Detection libraries choose one encoding for all the data. With them, one stray byte would
    garble every other character of a UTF-8 file, such as the path in a deny rule.
    """
    # Nobody saves text as UTF-32 without a BOM, but binary data can look like it.
    encoding = json.detect_encoding(data).replace("utf-32-", "utf-16-")
    return data.decode(encoding, "windows-1252")
