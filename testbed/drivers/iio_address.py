"""The rule for addresses that are given to libiio."""

from collections.abc import Iterator

from testbed.drivers.base import Problem

_SCHEMES = ("ip", "usb", "local")


def uri_problems(field: str, uri: str | None, or_serial: bool = False) -> Iterator[Problem]:
    """Yield a problem unless `uri` names one place. `or_serial` also allows a bridge's port.

    Given no host, libiio would search the network and take whatever it found.
    """
    if uri is not None:
        scheme, _, place = uri.partition(":")
        is_known = scheme in _SCHEMES or (or_serial and scheme == "serial")
        if not (is_known and uri.isascii() and (place.strip() or scheme == "local")):
            examples = "ip:192.168.2.1" + (" or serial:/dev/ttyACM0" if or_serial else "")
            yield Problem(field, uri, f"write it as, for example, {examples}")
