"""Recognizes providers' errors for a prompt that is too long, and the limit that they state."""

import re

_OVERFLOW = re.compile(
    r"context[ _-](length|window|size|limit)[ _]exceeded|exceed_context_size|context overflow"
    r"|(exceed|longer than|greater than|larger than|more than|too long for|overflow|not fit).{0,60}"
    r"(context(?! (cancel|deadline))|max(imum)?[ _](model|sequence|prompt|input)[ _]len)"
    r"|maximum (context|prompt) length|context (length|size|window) (of only|has been|is only)"
    r"|(prompt|input|request|conversation) (is )?too long"
    r"|too many (input |total text )?tokens\b(?!,| per)"
    r"|input token count.{0,40}exceeds|(prompt|input) token.{0,30}exceeds? the (configured )?limit"
    r"|reduce the length of the (messages|input|prompt)|exceeded model token limit"
    r"|max_new_tokens. must be <=|prompt exceeds max length|range of input length",
    re.I | re.S,
)
_PROMPT_ALONE = re.compile("prompt is too long|input token count", re.I)  # Anthropic, Gemini
_N = r"(\d[\d,]*\d)"
_LIMITS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"n_ctx\W+{_N}",
        rf"\d(?: tokens)? > {_N}",  # Anthropic's, with or without "+ max_tokens"
        rf"must be <= {_N}",
        rf"input length should be \[1, {_N}",
        rf"(?:context|model|prompt|sequence)[ _](?:length|size|window|limit|len)"
        rf"(?: is| of| only|[ :=(])+{_N}",
        rf"(?:tokens allowed|limit of|token limit)[ :(]+{_N}",
        rf"{_N} maximum context",
    )
]
_SMALLEST = 256


def is_overflow(message: str) -> bool:
    return bool(_OVERFLOW.search(message))


def blames_prompt(message: str) -> bool:
    """Return whether the message says that the prompt is too long even without a reply."""
    return bool(_PROMPT_ALONE.search(message))


def stated_limit(message: str) -> int | None:
    numbers = (int(found[1].replace(",", "")) for one in _LIMITS if (found := one.search(message)))
    return next((number for number in numbers if number >= _SMALLEST), None)
