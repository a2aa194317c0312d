"""Reads what a provider's error says about a rate limit or a quota."""

import re

_AFFORDABLE = re.compile(r"can only afford (\d+)")
_REQUESTED = re.compile(r"tokens per min.{0,20}Limit (\d+), Requested (\d+)")
_LASTING = re.compile(r"limit: 0\b|'quotaId': '\w*PerDay")  # Gemini's
_WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|[hms]))+)", re.I)
_AMOUNT = re.compile(r"([\d.]+) ?(ms|[hms])")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def affordable_tokens(text: str) -> int | None:
    """Return the longest reply that OpenRouter says the remaining credit covers."""
    found = _AFFORDABLE.search(text)
    return int(found[1]) if found else None


def exceeded_by_one_request(text: str) -> int | None:
    """Return the limit on tokens per minute, if this request alone is over it."""
    found = _REQUESTED.search(text)
    return int(found[1]) if found and int(found[2]) > int(found[1]) else None


def is_lasting(text: str) -> bool:
    """Return whether the model's quota is zero, or is used up for the day."""
    return bool(_LASTING.search(text))


def stated_wait_s(text: str) -> float | None:
    if (found := _WAIT.search(text)) is None:
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in _AMOUNT.findall(found[1].lower()))
