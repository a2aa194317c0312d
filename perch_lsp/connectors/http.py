"""The HTTP client of the web tools and of MCP servers. Import it lazily: httpx2 is slow."""

import os
import socket
import ssl
from collections.abc import Mapping

import httpx2
from anyio import to_thread

import perch_lsp
from perch_lsp.errors import PerchError
from perch_lsp.network import proxy_for, ssl_context

_CONNECT_SECONDS = 10
_USER_AGENT = {"user-agent": f"perch-lsp/{perch_lsp.__version__}"}


def http_client(url: str, headers: Mapping[str, str]) -> httpx2.AsyncClient:
    """Make a client for `url`'s host. Call it in a thread, since it reads certificates.

    Only connecting has a timeout, so the caller must set a deadline for the whole request.
    """
    try:
        address, context = httpx2.URL(url), ssl_context(os.environ)
        # A redirect may upgrade HTTP to HTTPS, which can have another proxy.
        proxies = {
            f"{scheme}://": httpx2.AsyncHTTPTransport(proxy=proxy, verify=context)
            for scheme in {address.scheme, "https"}
            if (proxy := proxy_for(str(address.copy_with(scheme=scheme)), os.environ))
        }
        return httpx2.AsyncClient(
            headers={**_USER_AGENT, **headers},
            trust_env=False,
            mounts=proxies,
            verify=context,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )
    except (ValueError, ImportError, OSError, httpx2.InvalidURL):
        # httpx2's own message would quote a password.
        raise PerchError(
            "Perch can't use the address, the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, or "
            "the certificates in SSL_CERT_FILE."
        ) from None


def any_host_client() -> httpx2.AsyncClient:
    """Make a client for a few requests whose hosts aren't known yet, such as those of a sign-in."""
    return httpx2.AsyncClient(headers=_USER_AGENT, trust_env=False, transport=_ProxyPerRequest())


class _ProxyPerRequest(httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        self._opened: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        def connect() -> httpx2.AsyncHTTPTransport:
            proxy = proxy_for(str(request.url), os.environ)
            return httpx2.AsyncHTTPTransport(proxy=proxy, verify=ssl_context(os.environ))

        try:
            transport = await to_thread.run_sync(connect)
        except (ValueError, ImportError, OSError, httpx2.InvalidURL):
            raise httpx2.ConnectError("The proxy or the certificates can't be used.") from None
        self._opened.append(transport)
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._opened:
            await transport.aclose()


def explain(error: httpx2.HTTPError) -> str:
    """Describe a failed request in one sentence that doesn't quote its address."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "Its certificate is not trusted; SSL_CERT_FILE can name its authority."
        if isinstance(cause, socket.gaierror):
            return "The host's name was not found, or there is no network."
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx2.ProxyError):
        return "The proxy refused the connection."
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return "No connection could be made."
    if isinstance(error, httpx2.DecodingError):
        return "Its answer can't be decompressed."
    return f"The connection broke off ({type(error).__name__})."
