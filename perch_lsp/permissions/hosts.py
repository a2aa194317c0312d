"""Normalizes URLs, classifies hosts as local, private or public, and matches rules on hosts."""

import contextlib
import enum
import fnmatch
import ipaddress
import re
import socket
from urllib.parse import quote, urlsplit

from attrs import frozen

from perch_lsp.errors import PerchError

_PORTS = {"http": 80, "https": 443}
_LONGEST = 4000
_KEPT_AS_IS = "%/:=&?~+!$,;'@()*[]"
_PRIVATE_ENDINGS = (".local", ".internal", ".lan", ".home", ".corp", ".intranet", ".home.arpa")
_METADATA = {"metadata", "metadata.google.internal", "[fd00:ec2::254]", "100.100.100.200"}


class Reach(enum.StrEnum):
    PUBLIC = "public"
    LOCAL = "this machine"
    PRIVATE = "on a private network"
    METADATA = "where cloud machines get their credentials"


@frozen
class Site:
    host: str  # ASCII, in lower case; an IPv6 address has its brackets
    port: int | None = None  # None for the scheme's own

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


def parse_url(text: str) -> tuple[str, Site]:
    """Return the normalized URL and its site. Use only this form, so no two parsers disagree."""
    text = text.strip()
    if len(text) > _LONGEST:
        raise PerchError(f"The address is over {_LONGEST:,} characters.")
    try:
        url = urlsplit(text)
        if url.scheme not in _PORTS or not url.hostname:
            raise PerchError("Give a whole address that starts with https:// or http://.")
        if "@" in url.netloc:
            raise PerchError("An address can't hold a user's name or a password.")
        if url.port == 0:
            raise ValueError("there is no port 0")
        site = Site(_normalized(url.hostname), None if url.port == _PORTS[url.scheme] else url.port)
        rest = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), _KEPT_AS_IS)
    except ValueError as error:
        raise PerchError(f"{text[:200]!a} is not an address: {error}.") from None
    return f"{url.scheme}://{site}{rest}", site


def _normalized(host: str) -> str:
    if ":" in host and "%" not in host:
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or f"[{address}]")
    if not host.isascii():
        import idna

        host = idna.encode(host, uts46=True).decode()
    host = host.lower().removesuffix(".")
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*", host):
        raise ValueError("no host has such a name")
    with contextlib.suppress(OSError):  # `2130706433` and `0x7f.1` are addresses too
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


def reach(host: str) -> Reach:
    """Classify a host from its text alone, since a DNS lookup would already leak the name."""
    if host in _METADATA:
        return Reach.METADATA
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        if host == "localhost" or host.endswith(".localhost"):
            return Reach.LOCAL
        return Reach.PRIVATE if "." not in host or host.endswith(_PRIVATE_ENDINGS) else Reach.PUBLIC
    if address.is_loopback or address.is_unspecified:
        return Reach.LOCAL
    if address.is_link_local and address.version == 4:
        return Reach.METADATA
    return Reach.PUBLIC if address.is_global else Reach.PRIVATE


def reach_of_peer(address: str) -> Reach:
    """Classify the IP address that a name resolved to."""
    return reach(_normalized(address))


def parse_site(pattern: str) -> Site:
    """Parse a rule's `host[:port]`. The host may be `*`, or start with `*.`."""
    shape = re.fullmatch(r"(?:domain:)?(\*\.|\*(?=:|$))?([^/*]*?)(?::(\d{1,5}))?", pattern)
    if shape is None or not (shape[2] or shape[1] == "*"):
        raise ValueError("name a host, such as docs.python.org, *.python.org or localhost:3000")
    host = shape[2] and _normalized(shape[2].strip("[]"))
    port = int(shape[3]) if shape[3] else None
    return Site((shape[1] or "") + host, None if port in _PORTS.values() else port)


def allows(pattern: Site, site: Site) -> bool:
    """Whether an allow rule matches. The port must be equal: another port is another service."""
    return _host_matches(pattern.host, site.host) and pattern.port == site.port


def forbids(pattern: Site, site: Site) -> bool:
    """Whether a deny or ask rule matches: subdomains too, and any alias of this machine."""
    named = _host_matches(pattern.host, site.host) or site.host.endswith(f".{pattern.host}")
    local = reach(pattern.host) is reach(site.host) is Reach.LOCAL
    return (named or local) and pattern.port in (None, site.port)


def _host_matches(pattern: str, host: str) -> bool:
    return fnmatch.fnmatchcase(host, pattern) if "*" in pattern else host == pattern
