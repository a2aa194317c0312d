"""Converts bytes to text and back without loss, and formats text for models and people."""

import codecs
import hashlib
import re
from collections.abc import Iterable

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Encoding
from perch_lsp.workspace.notebooks import nbformat

REPLACEMENT = "\ufffd"
STRAY_BYTE = re.compile("[\ud800-\udfff]")

_BOMS = [  # UTF-32's little-endian mark begins with UTF-16's, so it goes first
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
]
_MULTIBYTE = re.compile("[^\x00-\x7f\ud800-\udfff]")


class NotText(PerchError):
    pass


def decode(data: bytes, name: str = "The file") -> tuple[str, Encoding]:
    """Decode `data` so that `encode` gives back exactly the same bytes. See also `Files.decode`."""
    bom, codec = next((pair for pair in _BOMS if data.startswith(pair[0])), (b"", "utf-8"))
    body = data[len(bom) :]
    binary = NotText(f"{name} is not text ({len(data):,} bytes).")
    if codec == "utf-8" and b"\0" in body:
        raise binary
    try:
        return body.decode(codec), Encoding(codec, bom)
    except UnicodeDecodeError:
        if codec != "utf-8":
            raise binary from None
    escaped = body.decode(codec, "surrogateescape")
    if bom or _MULTIBYTE.search(escaped):
        return escaped, Encoding(codec, bom, stray_bytes=True, unknown=not bom)
    # Latin-1 maps every byte, so a file in any legacy encoding comes back unchanged.
    return body.decode("latin-1"), Encoding("latin-1", unknown=True)


def decode_as(data: bytes, codec: str) -> tuple[str, Encoding] | None:
    """Decode `data` in that codec. Return None unless `encode` would give back the same bytes."""
    if codec == "utf-8":
        return data.decode(codec, "surrogateescape"), Encoding(stray_bytes=True)
    try:
        text = data.decode(codec)
        return (text, Encoding(codec)) if text.encode(codec) == data else None
    except UnicodeError:
        return None


def encode(text: str, encoding: Encoding, name: str = "The file") -> bytes:
    if encoding.notebook:
        text = nbformat.to_json(text, encoding.notebook)
    try:
        errors = "surrogateescape" if encoding.stray_bytes else "strict"
        return encoding.bom + text.encode(encoding.codec, errors)
    except UnicodeEncodeError as error:
        raise PerchError(
            f"{name} is in {encoding.codec}, which can't hold {text[error.start]!a}. "
            "Write an escape or another character."
        ) from None


def _breaks_at_cr(text: str) -> bool:
    return "\r" in text and "\n" not in text


def split_lines(text: str) -> list[str]:
    """Split into lines, keeping their endings. Unlike `str.splitlines`, ignore form feeds etc."""
    separator = "\r" if _breaks_at_cr(text) else "\n"
    lines = text.splitlines(keepends=True)
    if len(lines) == text.count(separator) + (not text.endswith(separator)):
        return lines  # no other separators occur, and this way is three times as fast
    *lines, last = text.split(separator)
    return [line + separator for line in lines] + ([last] if last else [])


def ending(line: str) -> str:
    return next((end for end in ("\r\n", "\n", "\r") if line.endswith(end)), "")


def usual_ending(text: str) -> str:
    if _breaks_at_cr(text):
        return "\r"
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def endings_differ(one: str, other: str) -> bool:
    """Whether both texts have lines, and mostly end them differently."""
    return "\n" in one and "\n" in other and usual_ending(one) != usual_ending(other)


def has_mixed_endings(text: str) -> bool:
    """Whether there is a lone CR, or both CRLF and LF. An editor may change those on saving."""
    return "\r" in text and not text.count("\r") == text.count("\r\n") == text.count("\n")


def printable(text: str) -> str:
    """Replace undecodable bytes by U+FFFD, so that the text can be sent or stored as UTF-8."""
    return text if text.isascii() else STRAY_BYTE.sub(REPLACEMENT, text)


def view(text: str) -> str:
    """Return the text as a model sees it: printable, and with LF endings."""
    return printable(text.replace("\r" if _breaks_at_cr(text) else "\r\n", "\n"))


def gist(text: str) -> str:
    """Normalize what editors report differently from the file: CRLF, a BOM, a final newline."""
    plain = text.replace("\r\n", "\n") if "\r" in text else text  # the check is far faster
    return plain.removeprefix("\ufeff").removesuffix("\n")


def digest(text: str) -> str:
    """Hash the text's `gist`."""
    return hashlib.sha256(gist(text).encode("utf-8", "surrogatepass")).hexdigest()


def numbered(lines: list[str], first: int) -> str:
    bodies = (view(line).removesuffix("\n") for line in lines)
    return "\n".join(f"{n}\t{body}" for n, body in enumerate(bodies, first))


def plain_spaces(text: str) -> str:
    """Replace each no-break, thin or other such space by a plain one."""
    return re.sub("[\u00a0\u2000-\u200a\u202f\u205f\u3000]", " ", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 20) -> str:
    """Join the first names in order, and count the others."""
    ordered = sorted(set(names))
    more = f" and {count(len(ordered) - most, 'other')}" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def clipped(text: str, most: int) -> str:
    """Shorten a text to about `most` characters by cutting out its middle."""
    if len(text) <= most:
        return text
    head, tail = most * 2 // 3, most // 3
    gap = f"[{len(text) - head - tail:,} characters left out]"
    return f"{text[:head]}\n{gap}\n{text[len(text) - tail :]}"


def one_line(text: str, width: int = 60) -> str:
    line = " ".join(text[: 10 * width].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def code_fence(text: str) -> str:
    """Return the backticks for a Markdown code block that nothing in the text can close."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def code_block(text: str, language: str = "") -> str:
    """Quote a text, so that rendered Markdown hides no part of it."""
    fence = code_fence(text)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def numbered_list(rows: Iterable[str]) -> str:
    return "\n".join(f"{number}. {row}" for number, row in enumerate(rows, 1))
