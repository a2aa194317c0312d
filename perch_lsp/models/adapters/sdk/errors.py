"""Converts pydantic-ai's exceptions to those that every adapter raises."""

import contextlib
from collections.abc import Iterator

import httpx2
from pydantic_ai import exceptions as ai

from perch_lsp.models.adapters.api_errors import ApiError, Kind, Unfinished

_KINDS = {  # a subclass comes before its base
    ai.ModelQuotaExceededError: Kind.QUOTA,
    ai.ModelRateLimitError: Kind.RATE_LIMIT,
    ai.ModelContextWindowExceededError: Kind.OVERFLOW,
    ai.ModelAuthenticationError: Kind.DENIED,
    ai.ModelNotFoundError: Kind.NOT_FOUND,
    ai.ModelRequestRejectedError: Kind.REJECTED,
}


@contextlib.contextmanager
def as_api_errors() -> Iterator[None]:
    try:
        yield
    except ai.ModelHTTPError as error:
        raise _converted(error, error.status_code, error.body) from error
    except ai.ModelConnectionError as error:
        raise httpx2.TransportError(error.message) from error
    except ai.ModelEmptyResponseError as error:
        raise Unfinished from error
    except ai.ModelInvalidResponseError:
        raise
    except ai.ModelAPIError as error:
        raise _converted(error, None, error.body or error.message) from error
    except ai.UserError as error:
        raise ApiError(None, str(error), kind=Kind.REJECTED) from error


def _converted(error: ai.ModelAPIError, status: int | None, body: object) -> ApiError:
    kind = next((kind for base, kind in _KINDS.items() if isinstance(error, base)), None)
    if status == 413 and kind is Kind.OVERFLOW:
        kind = None  # it is about bytes, unless its text says otherwise
    close = getattr(error, "suggested_model_id", None)
    similar = close and (close.partition(":")[2] or close)
    return ApiError(status, body, kind=kind, wait_s=error.retry_after, similar_model=similar)
