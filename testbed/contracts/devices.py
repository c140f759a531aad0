"""The contract tests that radios and arrays share. docs/own-driver.md shows how to run them."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, ClassVar

import pytest

from testbed.bench.hardware import claim_addresses
from testbed.bench.preflight import driver_problems
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Device
from testbed.core.errors import DeviceError, InputError
from testbed.drivers.base import Driver
from testbed.drivers.locks import Claims

_ORIGINS = ("measured", "emulated", "simulated")


class DeviceContract:
    """What every device must do. A subclass is given a `bench` fixture that describes the device.

    `driver` is the class to test. By default it is the one that the bench names for `node`.
    """

    driver: ClassVar[Any] = None
    node: ClassVar[Node] = "ms"

    @pytest.fixture
    def restart(self) -> Callable[[], None]:
        """Override this to give a function that makes the device forget its settings."""
        pytest.skip("define a `restart` fixture to test recovery")

    @pytest.fixture
    def claimed_bench(self, bench: Bench) -> Iterator[Bench]:
        """Lock the node as a command does, so that the tests cannot disturb a running one."""
        with closing(Claims()) as claims:
            claim_addresses(bench, self.node, claims)
            yield bench

    def test_its_identity_can_be_stored(self, device: Device) -> None:
        """A run keeps the identity as JSON, and calibration tables are tied to its serial."""
        identity = device.identity()
        assert isinstance(identity, dict), "identity() must return a dictionary"
        for key, value in identity.items():
            numbers = value if isinstance(value, list) else [value]
            is_storable = isinstance(value, str) or all(isinstance(n, int | float) for n in numbers)
            assert is_storable, f"identity()[{key!r}] must be text, a number or a list of numbers"
        json.dumps(identity, allow_nan=False)
        assert identity.get("origin", "measured") in _ORIGINS, f"origin must be one of {_ORIGINS}"
        assert device.identity().get("serial") == identity.get("serial"), "its serial changes"

    def test_it_reconnects_after_it_is_closed(self, device: Device) -> None:
        """After `testbed off`, a BS closes its boards, perhaps twice, and later serves again."""
        device.identity()
        device.close()
        device.close()
        device.identity()

    def _require_valid_settings(self, bench: Bench, table: str, driver: type[Driver]) -> None:
        """No device is opened with settings that a command would refuse."""
        if found := driver_problems(bench, self.node, table, driver):
            raise InputError("\n".join(found))


def require_fault_is_noticed(device: Device) -> None:
    """Fail unless `check` raises DeviceError, as it must once the device has restarted."""
    try:
        device.check()
    except DeviceError:
        return
    pytest.fail("check() must raise DeviceError once the device has lost its settings")
