"""Which addresses EvalBook may call."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import quote, urlsplit

_NAT64, _GLOBAL_UNICAST = ip_network("64:ff9b::/96"), ip_network("2000::/3")
# Older Pythons call most of this block global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@lru_cache(maxsize=1024)
def split_url(url: str) -> tuple[Origin, str]:
    """Where to connect, and the path with its query. A ValueError says what is wrong, without quoting the URL."""
    if not url.isprintable() or " " in url:
        raise ValueError("A URL cannot hold spaces or control characters.")
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise ValueError("This URL's host or port is not valid.") from None
    if parts.scheme not in ("http", "https") or not host or port == 0:
        raise ValueError("Must be a URL that starts with http:// or https:// and names a host.")
    if parts.username is not None:
        raise ValueError("A URL cannot hold a user name or password. Use a header.")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    origin = Origin(parts.scheme, host, port or (443 if parts.scheme == "https" else 80))
    return origin, quote(path, safe="%/?:@!$&'()*+,;=[]")


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        translated = IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else None
        if inner := parsed.ipv4_mapped or parsed.sixtofour or translated:
            return is_public(str(inner))
        return parsed in _GLOBAL_UNICAST and parsed.is_global
    return parsed.is_global and not parsed.is_multicast and parsed not in _PROTOCOL_ASSIGNMENTS


def is_allowed(origin: Origin, allow_hosts: Sequence[str]) -> bool:
    """Whether the operator named this host, as the URL spells it."""
    spellings = {"*", origin.host, f"[{origin.host}]", str(origin)}
    return any(entry.lower() in spellings for entry in allow_hosts)


def is_plainly_private(host: str) -> bool:
    """What can be told without a look-up."""
    with suppress(ValueError):
        return not is_public(host)
    return host.rstrip(".").rpartition(".")[2] == "localhost"


def why_refused(origin: Origin) -> str:
    return f"{origin.host} is not a public address. To call it, start EvalBook with --allow-host {origin}."
