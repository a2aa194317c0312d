"""Checks on a provider's HTTP response, before an SDK sees it."""

from collections.abc import AsyncIterator
from urllib.parse import urljoin, urlsplit

import httpx2

from perch_lsp.models.errors import ModelError
from perch_lsp.models.providers import Provider
from perch_lsp.workspace.text import one_line

MAX_EVENT_BYTES = 8_000_000


async def check_response(provider: Provider, response: httpx2.Response) -> None:
    """Refuse a redirect, and limit how much of the body an SDK may buffer."""
    if response.has_redirect_location:  # following it would take the key elsewhere
        target = urlsplit(urljoin(str(response.url), response.headers["location"]))
        where = f"{target.scheme}://{target.netloc.rpartition('@')[2]}{target.path}"
        raise ModelError(
            f"{provider.label} redirects to {one_line(where, 200)}, and Perch follows no "
            f"redirect; correct providers.{provider.name}.base_url, or sign in to the network."
        )
    if "amazon.eventstream" not in response.headers.get("content-type", ""):  # it has no lines
        response.stream = _Bounded(response, provider.label)


class _Bounded(httpx2.AsyncByteStream):
    """Limits the size of one line or error body, which the SDKs buffer whole."""

    def __init__(self, response: httpx2.Response, label: str) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream, self._is_error, self._label = response.stream, response.is_error, label

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size = size + len(chunk) if self._is_error or b"\n" not in chunk else 0
            if size > MAX_EVENT_BYTES:
                raise ModelError(
                    f"{self._label} sent over {MAX_EVENT_BYTES:,} bytes in one piece, so its "
                    "reply was dropped; check its base_url, or try another model."
                )
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
