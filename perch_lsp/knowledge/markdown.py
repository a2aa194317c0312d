"""The little Markdown parsing that rules and skills need, and quoting of files for a model."""

import re
from collections.abc import Iterator

from perch_lsp.workspace.text import one_line

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,6})\s(.*)")
_SPAN = re.compile(r"``.*?``|`[^`]*`")
_OUR_TAG = re.compile(r"<(?=\s*+/?\s*+(perch-note|perch-rules|perch-skill|perch-prompt))", re.I)
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s\0])+)")


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is in a fenced code block."""
    fence = ""
    for line in text.split("\n"):
        if fence:
            yield line, True
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        else:
            fence = found[1] if (found := _FENCE.match(line)) else ""
            yield line, bool(fence)


def title(text: str) -> str:
    """Return the first line of prose or heading."""
    lines = (line.strip("#-=* \t") for line, is_code in _lines(text) if not is_code)
    return one_line(next(filter(None, lines), ""), 100)


def section(text: str, *titles: str) -> str:
    """Return the text under the first heading that has one of these lower-case titles."""
    level, found = 0, []
    for line, is_code in _lines(text):
        heading = None if is_code else _HEADING.match(line)
        if level and heading and len(heading[1]) <= level:
            break
        if level:
            found.append(line)
        elif heading and heading[2].strip("#*: \t").lower() in titles:
            level = len(heading[1])
    return "\n".join(found).strip()


def imports(text: str) -> list[str]:
    """Return the words that follow an `@` outside code. Not all of them are paths."""
    prose = (_SPAN.sub(" ", line) for line, is_code in _lines(text) if "@" in line and not is_code)
    words = (word.replace("\\ ", " ") for line in prose for word in _IMPORT.findall(line))
    return list(dict.fromkeys(filter(None, (word.rstrip(".,;:!?)") for word in words))))


def size(text: str) -> int:
    """Return the size in bytes, which tracks tokens better than characters do across scripts."""
    return len(text.encode())


def head(text: str, most: int) -> str:
    """Return at most the first `most` bytes, ending at a line break if that loses little."""
    if size(text) <= most:
        return text
    start = text.encode()[:most].decode(errors="ignore")
    lines = start.rpartition("\n")[0]
    return lines if len(lines) * 2 > len(start) else start


def escape_tags(text: str) -> str:
    """Escape Perch's own tags, so that a file can't close its tag and pose as the user."""
    return _OUR_TAG.sub("&lt;", text)


def tagged(tag: str, text: str, **attributes: str) -> str:
    given = "".join(f' {key}="{escape_tags(value)}"' for key, value in attributes.items() if value)
    return f"<perch-{tag}{given}>\n{escape_tags(text)}\n</perch-{tag}>"
