"""The HTTP client: proxies, certificates, timeouts, and which credentials leave the machine."""

import functools
import ipaddress
import os
import ssl
import sys
import urllib.request
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx2

from perch_lsp.models.adapters.incoming import check_response
from perch_lsp.models.errors import ModelError
from perch_lsp.models.providers import Key, Provider
from perch_lsp.settings import Api

_CONNECT_TIMEOUT_S = 5
# Longer than most tool calls, so that the next step needs no new handshake.
_KEEP_ALIVE_S = 90


def http_client(
    provider: Provider, key: Key | None, environ: Mapping[str, str]
) -> httpx2.AsyncClient:
    unwanted = _foreign_headers(provider)
    timeout = httpx2.Timeout(provider.silence_timeout_s, connect=_CONNECT_TIMEOUT_S)

    async def prepare(request: httpx2.Request) -> None:
        request.extensions["timeout"] = timeout.as_dict()  # Google's SDK puts in its own
        for name in unwanted:
            request.headers.pop(name, None)
        if provider.signs_itself:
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
            proxy=proxy_for(provider, environ),
            verify=certificates(provider, environ),
            timeout=timeout,
            limits=httpx2.Limits(max_connections=100, keepalive_expiry=_KEEP_ALIVE_S),
            event_hooks={
                "request": [prepare],
                "response": [functools.partial(check_response, provider)],
            },
        )
    except (ValueError, ImportError, httpx2.InvalidURL):
        # The library's own words would quote the proxy's password.
        raise ModelError(
            "Perch can't use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY; "
            "give an http:// or https:// address, or for SOCKS install the socksio package."
        ) from None


def _foreign_headers(provider: Provider) -> list[str]:
    """The SDKs add these from the process's environment, whichever server they are pointed at."""
    names = [] if provider.name == "openai" else ["openai-organization", "openai-project"]
    for vendor in {"openai", "anthropic"} - {provider.name}:
        lines = os.environ.get(f"{vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
        names += [line.partition(":")[0].strip() for line in lines]
    return names


def proxy_for(provider: Provider, environ: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return (environ.get(name) or environ.get(name.upper()) or "").strip()

    url = urlsplit(provider.base_url)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    exceptions = setting("no_proxy").lower().replace(",", " ").split()
    if provider.is_loopback or any(_covers(entry, host, port) for entry in exceptions):
        return None
    proxy = setting(f"{url.scheme}_proxy") or setting("all_proxy")
    if not proxy and sys.platform in ("darwin", "win32") and not urllib.request.proxy_bypass(host):
        proxy = urllib.request.getproxies().get(url.scheme, "")  # the system's settings
    if not proxy:
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.removesuffix(f":{port}").lstrip("*.")
        return entry == "*" or host == domain or host.endswith(f".{domain}")


def certificates(provider: Provider, environ: Mapping[str, str]) -> ssl.SSLContext:
    if provider.base_url.startswith("http://") and not proxy_for(provider, environ):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it trusts nobody, and takes no time
    file, folder = environ.get("SSL_CERT_FILE") or None, environ.get("SSL_CERT_DIR") or None
    if not file and not folder:
        return _system_store()
    try:
        return ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise ModelError(
            f"Perch can't load the certificates in {file or folder} ({error.strerror}); "
            "correct or unset SSL_CERT_FILE."
        ) from error


@functools.cache
def _system_store() -> ssl.SSLContext:
    return httpx2.create_ssl_context(trust_env=False)
