"""Chooses the proxy and the certificates for every HTTP client that Perch makes.

Clients pass `trust_env=False`, so that httpx2 doesn't apply rules of its own. Import this module
lazily, because httpx2 is slow to import.
"""

import functools
import ipaddress
import ssl
import sys
import urllib.request
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx2


def proxy_for(url: str, environ: Mapping[str, str]) -> str | None:
    """Return the proxy for `url`, from the environment or the system, or None to go direct."""

    def variable(name: str) -> str:
        return (environ.get(name) or environ.get(name.upper()) or "").strip()

    parts = urlsplit(url)
    scheme, host = parts.scheme, parts.hostname or ""
    port = parts.port or (443 if scheme == "https" else 80)
    no_proxy = variable("no_proxy").lower().replace(",", " ").split()
    if is_loopback(url) or any(_matches(entry, scheme, host, port) for entry in no_proxy):
        return None
    proxy = variable(f"{scheme}_proxy") or variable("all_proxy")
    if not proxy and sys.platform in ("darwin", "win32") and not urllib.request.proxy_bypass(host):
        proxy = urllib.request.getproxies().get(scheme, "")  # the system's settings
    if not proxy:
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _matches(entry: str, scheme: str, host: str, port: int) -> bool:
    """Return whether a NO_PROXY entry covers the address. It may have a scheme and a port."""
    entry = entry.removeprefix("all://").removeprefix(f"{scheme}://").removesuffix("/")
    name = entry.removesuffix(f":{port}") if "]:" in entry or entry.count(":") == 1 else entry
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False)
    except ValueError:
        domain = name.lstrip("*.")
        return entry == "*" or host == domain or host.endswith(f".{domain}")


def ssl_context(environ: Mapping[str, str]) -> ssl.SSLContext:
    """Return a context that trusts SSL_CERT_FILE and SSL_CERT_DIR if set, else the system's store.

    The first call reads files, so it blocks, and raises `OSError` if they can't be loaded.
    """
    return _load(environ.get("SSL_CERT_FILE") or None, environ.get("SSL_CERT_DIR") or None)


@functools.cache
def _load(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    return httpx2.create_ssl_context(trust_env=False)
