"""The failures that adapters raise, in one form for every wire format."""

import enum
import json
import re

_HTML = re.compile(r"\s*<[!?a-z]", re.I)  # "<400> Range of input length" is a message
# Error codes and types for an account that has run out: OpenAI's, Moonshot's and Z.AI's.
_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit_reached|credit_balance_exhausted"
    r"|\w*(spend|usage)_limit_(exceeded|reached)|exceeded_current_quota_error|1113|130[89]|1310"
)


class Kind(enum.Enum):
    QUOTA = enum.auto()
    RATE_LIMIT = enum.auto()
    OVERFLOW = enum.auto()
    DENIED = enum.auto()
    NOT_FOUND = enum.auto()
    REJECTED = enum.auto()
    SERVER = enum.auto()


_BY_STATUS = {
    401: Kind.DENIED,
    402: Kind.QUOTA,
    403: Kind.DENIED,
    404: Kind.NOT_FOUND,
    408: Kind.SERVER,
    409: Kind.SERVER,
    429: Kind.RATE_LIMIT,
}
_BY_CODE = {
    "rate_limit_exceeded": Kind.RATE_LIMIT,
    "model_not_found": Kind.NOT_FOUND,
    "invalid_api_key": Kind.DENIED,
}


class Unfinished(Exception):
    """The stream ended with no finish reason."""


class ApiError(Exception):
    """An error that the provider sent, as an HTTP response or inside a stream."""

    def __init__(
        self,
        status: int | None,
        body: object,
        *,
        kind: Kind | None = None,
        wait_s: float | None = None,
        similar_model: str | None = None,
    ) -> None:
        super().__init__(status)
        self.status, self.wait_s, self.similar_model = status, wait_s, similar_model
        self.message = _message(body)
        self.whole = f"{self.message} {body or ''}"[:8000]  # other fields may have the details
        codes = _codes(body)
        is_quota = any(map(_QUOTA.fullmatch, codes))
        self.kind = Kind.QUOTA if is_quota else kind or _kind(status, codes)


def _kind(status: int | None, codes: list[str]) -> Kind:
    if known := next((_BY_CODE[code] for code in codes if code in _BY_CODE), None):
        return known
    if status is None:
        return Kind.REJECTED if "invalid_request_error" in codes else Kind.SERVER
    return _BY_STATUS.get(status, Kind.REJECTED if status < 500 else Kind.SERVER)


def _codes(body: object) -> list[str]:
    match body:
        case {"error": dict() as inner} | [inner]:
            return _codes(inner)
        case dict():
            return [str(body[key]) for key in ("code", "type") if body.get(key)]
    return []


def _message(body: object) -> str:
    match body:
        case {"message": str() as message, "metadata": {"raw": str() as raw}}:
            return f"{message}: {raw}"  # OpenRouter passes on what the model's host said
        case {"error": inner} | {"message": inner} | {"detail": inner} | [inner]:
            return _message(inner)
        case str() if not _HTML.match(body):
            return body
        case dict() | list():
            return json.dumps(body, default=str)
    return ""  # nothing, or a gateway's HTML page
