"""Parses ZMQ addresses, and tells which of them stay on this machine."""

import re
from ipaddress import ip_address

DEFAULT_ADDRESS = "tcp://127.0.0.1:5570"
_TCP = re.compile(r"tcp://(?P<host>[\w.*-]+):(?P<port>\d{1,5})", re.ASCII)


def host_of(address: str) -> str:
    """Return the host in `tcp://HOST:PORT`. Any other form raises ValueError."""
    parts = _TCP.fullmatch(address)
    if not parts or int(parts["port"]) > 65_535:
        raise ValueError(f"write it as tcp://HOST:PORT, for example {DEFAULT_ADDRESS}")
    return parts["host"]


def is_loopback(address: str) -> bool:
    """Tell whether an address can be reached only from this machine."""
    host = host_of(address)
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
