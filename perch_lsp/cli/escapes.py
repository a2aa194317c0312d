"""Makes a model's or a command's text safe to print."""

import re
import unicodedata

_NOT_PLAIN = re.compile(r"[^\n\t -~]")
_JOINERS = "\u200c\u200d"  # some scripts and emoji need them


def visible(text: str) -> str:
    """Escape control and bidirectional characters, so that text can't drive the terminal."""

    def show(found: re.Match[str]) -> str:
        hidden = unicodedata.category(found[0]) in ("Cc", "Cf", "Cs") and found[0] not in _JOINERS
        return ascii(found[0])[1:-1] if hidden else found[0]

    return _NOT_PLAIN.sub(show, text)
