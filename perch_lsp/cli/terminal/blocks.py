"""Finds where the complete blocks of streaming Markdown end."""

import re

_FENCE_OR_BREAK = re.compile(r"^[ \t]*(`{3,}|~{3,})(.*)|\n\n(?=\S)", re.MULTILINE)


def finished(text: str) -> int:
    """Return the length of the part of a streaming text that consists of complete blocks."""
    end, fence = 0, ""
    for found in _FENCE_OR_BREAK.finditer(text):
        if not found[1]:
            end = end if fence else found.end()
        elif not fence:
            fence = "" if "`" in found[2] else found[1]
        elif found[1].startswith(fence) and not found[2].strip():
            fence = ""
    return end
