"""Makes one GET request, limited in size and time, that stays on the host which was allowed."""

import contextlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import urljoin

import anyio
import httpx2
from anyio import to_thread
from attrs import frozen

from perch_lsp.connectors import pages
from perch_lsp.connectors.content import Content
from perch_lsp.connectors.http import explain, http_client
from perch_lsp.errors import PerchError
from perch_lsp.permissions.hosts import Reach, parse_url, reach_of_peer

SECONDS = 30
MAX_BYTES = 10_000_000  # once decompressed
_MAX_REDIRECTS = 10
_DEPTHS = {Reach.PUBLIC: 0, Reach.PRIVATE: 1, Reach.LOCAL: 1, Reach.METADATA: 2}
_ACCEPT = {"accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


class CrossSiteRedirect(Exception):
    """A redirect to another host or port, or out of HTTPS. Its text is the target."""


class PrivateAddress(Exception):
    """The host resolved to a more private IP address than was allowed. Its text is that address."""


@frozen
class FetchedPage:
    url: str  # after redirects
    status: int
    media_type: str
    charset: str | None
    data: bytes
    is_cut: bool

    async def content(self) -> Content:
        arguments = (self.data, self.media_type, self.charset, self.url)
        with anyio.move_on_after(SECONDS):
            return await to_thread.run_sync(pages.read, *arguments, abandon_on_cancel=True)
        raise PerchError(f"The page is too complex to read in {SECONDS} s.")


async def get(url: str, headers: Mapping[str, str], expected: Reach | None) -> FetchedPage:
    """Fetch `url`. `expected` is how private the host was judged to be; None skips that check."""
    url, site = parse_url(url)
    peer_check = _PeerCheck(site.host, expected)
    try:
        with anyio.move_on_after(SECONDS):
            async with await to_thread.run_sync(http_client, url, {**_ACCEPT, **headers}) as http:
                for _ in range(_MAX_REDIRECTS):
                    async with http.stream("GET", url, extensions={"trace": peer_check}) as answer:
                        if not answer.has_redirect_location:
                            return await _page(url, answer)
                        url = _redirect_target(url, answer.headers["location"])
                raise PerchError(f"{site} redirected {_MAX_REDIRECTS} times, without end.")
    except httpx2.HTTPError as error:
        raise PerchError(f"Nothing came from {site}. {explain(error)}") from None
    except httpx2.InvalidURL:
        raise PerchError(f"{site} is no host, or redirects to what is no address.") from None
    raise PerchError(f"{site} gave no whole answer in {SECONDS} s.")


def _redirect_target(url: str, location: str) -> str:
    try:
        target, site = parse_url(urljoin(url, location))
    except (PerchError, ValueError):
        raise PerchError(f"It redirects to {location[:300]!a}, which can't be fetched.") from None
    if site != parse_url(url)[1] or (url.startswith("https:") and target.startswith("http:")):
        raise CrossSiteRedirect(target)
    return target


async def _page(url: str, answer: httpx2.Response) -> FetchedPage:
    data = bytearray()
    async with contextlib.aclosing(answer.aiter_bytes()) as chunks:
        async for chunk in chunks:  # httpx2 decompresses a megabyte at a time
            data += chunk
            if len(data) > MAX_BYTES:
                break
    kind = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    whole, is_cut = bytes(data[:MAX_BYTES]), len(data) > MAX_BYTES
    return FetchedPage(url, answer.status_code, kind, answer.charset_encoding, whole, is_cut)


class _PeerCheck:
    """Checks the connected IP address before anything is sent, since DNS answers can change."""

    def __init__(self, host: str, expected: Reach | None) -> None:
        self._host, self._expected = host, expected
        self._is_direct = False  # through a proxy, the peer's address is only the proxy's

    async def __call__(self, event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.started":
            self._is_direct = info["host"] == self._host
        elif event == "connection.connect_tcp.complete" and self._is_direct and self._expected:
            stream = info["return_value"]
            address = stream.get_extra_info("server_addr")[0].partition("%")[0]
            if _DEPTHS[reach_of_peer(address)] > _DEPTHS[self._expected]:
                await stream.aclose()
                raise PrivateAddress(address)
