"""Parses JSON with comments and trailing commas, as people write it in settings files."""

import json
import re
from typing import Any

# An unclosed string or comment matches to the end of the text, to avoid quadratic searching.
_STRING = r'("(?:\\.|[^"\\])*"?)'
_STRING_OR_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])", re.DOTALL)


def loads(text: str, **options: Any) -> Any:
    """Return the value, or an empty object for an empty text. `options` go to `json.loads`."""
    for pattern in (_STRING_OR_COMMENT, _STRING_OR_LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return json.loads(text, **options) if text.strip() else {}
