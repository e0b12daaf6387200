"""Keeps other sites' pages from driving the server through the user's browser."""

import ipaddress
import re
from collections.abc import Collection, Mapping
from functools import lru_cache

_HOST = re.compile(r"(?:\[(?P<ipv6>[\da-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


@lru_cache(maxsize=64)
def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def is_own_machine(headers: Mapping[str, str]) -> bool:
    """A proxy also connects from loopback, but it speaks for others."""
    return is_loopback(_host_name(headers)) and not any(name in headers for name in _PROXY_HEADERS)


def wrong_host(headers: Mapping[str, str], names: Collection[str]) -> str | None:
    """A page whose own name has been pointed at this machine still sends that name."""
    name = _host_name(headers)
    if is_loopback(name) or name in map(str.lower, names):
        return None
    return "The server does not go by the name in the Host header. Add it to `server.names`."


def wrong_origin(headers: Mapping[str, str], names: Collection[str]) -> str | None:
    if origin := headers.get("origin"):
        site = origin.lower().partition("://")[2]
        # A proxy may have replaced the Host header.
        is_own = site == headers.get("host", "").lower() or site in map(str.lower, names)
    else:
        is_own = headers.get("sec-fetch-site") in (None, "same-origin", "none")
    return None if is_own else "Pages of other sites may not call this server."


def _host_name(headers: Mapping[str, str]) -> str:
    match = _HOST.fullmatch(headers.get("host", "").lower())
    return (match["ipv6"] or match["name"]) if match else ""
