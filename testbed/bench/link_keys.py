"""Finds the CURVE keys that a node needs for an address."""

from testbed.core.addresses import is_loopback
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.link.keys import Keys, load_keys


def keys_for(bench: Bench, node: str, address: str) -> Keys | None:
    """Load the node's keys. Only a loopback address can do without them."""
    if bench.link.keys:
        return load_keys(bench.link.keys, node)
    if not is_loopback(address):
        remedy = (
            f"{address} is not loopback and the BS commands a transmitter, so make keys with "
            '`testbed keys DIR` and set keys = "DIR" under [link]'
        )
        raise bad_value(bench.source, "link.keys", None, remedy)
    return None
