"""Builds a provider's HTTP client, and controls which credentials it sends."""

import functools
import os
import ssl
from collections.abc import Mapping

import httpx2

from perch_lsp.models.adapters.incoming import check_response
from perch_lsp.models.errors import ModelError
from perch_lsp.models.providers import Key, Provider
from perch_lsp.network import is_loopback, proxy_for, ssl_context
from perch_lsp.settings import Api

_CONNECT_TIMEOUT_S = 5
# Longer than most tool calls, so that the next step needs no new handshake.
_KEEP_ALIVE_S = 90


def http_client(
    provider: Provider, key: Key | None, environ: Mapping[str, str]
) -> httpx2.AsyncClient:
    unwanted = _foreign_headers(provider)
    timeout = httpx2.Timeout(silence_timeout_s(provider), connect=_CONNECT_TIMEOUT_S)

    async def prepare(request: httpx2.Request) -> None:
        request.extensions["timeout"] = timeout.as_dict()  # Google's SDK puts in its own
        for name in unwanted:
            request.headers.pop(name, None)
        if provider.sdk_authenticates:
            return
        header, prefix = ("authorization", "Bearer ")
        if provider.api is Api.GEMINI:
            header, prefix = ("x-goog-api-key", "")
        if request.headers.get(header, "").startswith("Basic "):
            return  # from a password in the base URL
        if key:
            request.headers[header] = prefix + key.secret
        else:
            request.headers.pop(header, None)

    try:
        return httpx2.AsyncClient(
            trust_env=False,
            proxy=proxy_for(provider.base_url, environ),
            verify=certificates(provider, environ),
            timeout=timeout,
            limits=httpx2.Limits(max_connections=100, keepalive_expiry=_KEEP_ALIVE_S),
            event_hooks={
                "request": [prepare],
                "response": [functools.partial(check_response, provider)],
            },
        )
    except (ValueError, ImportError, httpx2.InvalidURL):
        # httpx2's own message would quote the proxy's password.
        raise ModelError(
            "Perch can't use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY; "
            "give an http:// or https:// address, or for SOCKS install the socksio package."
        ) from None


def _foreign_headers(provider: Provider) -> list[str]:
    """Name other vendors' headers, which the SDKs add from the environment for any server."""
    names = [] if provider.name == "openai" else ["openai-organization", "openai-project"]
    for vendor in {"openai", "anthropic"} - {provider.name}:
        lines = os.environ.get(f"{vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
        names += [line.partition(":")[0].strip() for line in lines]
    return names


def silence_timeout_s(provider: Provider) -> float:
    # A model on this machine can take minutes to read a long prompt.
    return provider.options.silence_timeout_s or (600 if is_loopback(provider.base_url) else 300)


def certificates(provider: Provider, environ: Mapping[str, str]) -> ssl.SSLContext:
    """Return the provider's TLS context. Direct HTTP loads none, as no redirect is followed."""
    if provider.base_url.startswith("http://") and not proxy_for(provider.base_url, environ):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nothing, and is instant
    try:
        return ssl_context(environ)
    except OSError as error:
        place = environ.get("SSL_CERT_FILE") or environ.get("SSL_CERT_DIR")
        raise ModelError(
            f"Perch can't load the certificates in {place} ({error.strerror}); "
            "correct or unset SSL_CERT_FILE."
        ) from error
