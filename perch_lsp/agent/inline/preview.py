"""Works out the lines that a tool call will write, while its arguments are still arriving."""

import jiter

from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.replace import made_unique
from perch_lsp.workspace.text import view


def preview(text: str, selection: Lines, arguments: str) -> tuple[Lines, str] | None:
    """Return the lines of `text` that will be replaced, and their new text so far."""
    try:
        given = jiter.from_json(arguments.encode(), partial_mode="trailing-strings")
    except ValueError:
        return None
    if not isinstance(given, dict):
        return None
    old, new = given.get("old_text"), given.get("new_text", given.get("content"))
    if not isinstance(new, str):
        return None
    text = view(text)
    if not isinstance(old, str) or not old or old not in text:
        return selection, new
    # Replace it with a mark, to learn how much context `made_unique` has put before it.
    context, marked = made_unique(text, old, "\0", range(selection.start, selection.end))
    start = text.find(context) + marked.find("\0")
    first = text.count("\n", 0, start)
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    lines = Lines(first, first + old.removesuffix("\n").count("\n") + 1)
    return lines, indent + new
