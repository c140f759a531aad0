"""How register writes reach ADAR1000s: through a Linux host's IIO driver, or the serial bridge."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple, Protocol

from typing_extensions import override

from testbed.core.board_config import ChipWiring
from testbed.core.devices import Identity
from testbed.core.errors import bad_value
from testbed.drivers import libiio
from testbed.drivers.bridge import Bridge

_READ, _ADDRESS_SHIFT = 0x8000, 13
_INTERFACE, _SDO_ACTIVE = 0x00, 0x18
_LANES = 8  # further connections to one host


class Write(NamedTuple):
    """A value for one register of one chip."""

    chip: ChipWiring
    register: int
    value: int
    # A fetch from beam RAM completes only after six more SPI clocks.
    then_clock: bool = False


class Bus(Protocol):
    """A way to reach the chips' registers and the board's pins."""

    identity: Identity

    def write(self, writes: Sequence[Write], weights: Sequence[Write] = ()) -> None:
        """Write `weights` in any order, and then `writes` in order.

        The order of weights is free because they have no effect until they are latched.
        """

    def read(self, places: Sequence[tuple[ChipWiring, int]]) -> list[int]:
        """Return the value at each (chip, register)."""

    def set_pin(self, name: str, level: int) -> None:
        """Set the board's output pin with this label to 0 or 1."""

    def close(self) -> None:
        """Release the connection."""


def open_bus(name: str, uri: str, chips: Sequence[ChipWiring], timeout_s: float) -> Bus:
    """Connect to the serial bridge if `uri` starts with `serial:`, and else to a Linux host."""
    if uri.startswith("serial:"):
        return BridgeBus(name, uri, chips, timeout_s)
    return _IioBus(name, uri, chips, timeout_s)


class _IioBus(Bus):
    """Reaches chips through a Linux host's IIO driver.

    It uses raw register access, because the kernels in the field disagree about the other
    attributes.
    """

    def __init__(self, name: str, uri: str, chips: Sequence[ChipWiring], timeout_s: float) -> None:
        self._name = name
        self._context = libiio.open_context(uri, timeout_s)
        self._uri = uri
        self._timeout_s = timeout_s
        self._lanes = dict[int, Any]()
        self._threads = ThreadPoolExecutor(_LANES, "lane")
        self.identity: Identity = {
            "origin": libiio.origin_of(self._context),
            "uri": uri,
            "serial": self._context.attrs.get("hw_serial", ""),
        }
        labelled = {}
        for device in self._context.devices:
            label = device.attrs["label"].value if "label" in device.attrs else device.label
            labelled[(label or "").lower()] = device
        for chip in chips:
            if chip.label.lower() not in labelled:
                remedy = f"{uri} has {', '.join(sorted(filter(None, labelled))) or 'no labels'}"
                raise bad_value(name, "a chip's label", chip.label, remedy)
        self._devices = {chip.label: labelled[chip.label.lower()] for chip in chips}

    @override
    def write(self, writes: Sequence[Write], weights: Sequence[Write] = ()) -> None:
        if weights and self._uri.startswith("ip:"):  # a USB device takes one client
            self._write_in_parallel(weights)
        else:
            writes = [*weights, *writes]
        # The kernel follows each access with a write to register 0, which supplies the clocks.
        for chip, register, value, _ in writes:
            self._devices[chip.label].reg_write(register, value)

    def _write_in_parallel(self, weights: Sequence[Write]) -> None:
        """Write to several chips at once, each over its own connection.

        iiod serves each connection in its own thread, so the round trips overlap. Overlapping
        accesses switch each other's SDO, which spoils reads but not writes. So only writes go this
        way, and all have ended before this returns.
        """

        def write_on(lane: int, labels: list[str]) -> None:
            if lane not in self._lanes:
                self._lanes[lane] = libiio.open_context(self._uri, self._timeout_s)
            devices = {
                each: self._lanes[lane].find_device(self._devices[each].id) for each in labels
            }
            for chip, register, value, _ in weights:
                if chip.label in devices:
                    devices[chip.label].reg_write(register, value)

        labels = list(self._devices)
        lanes = [
            self._threads.submit(write_on, lane, labels[lane::_LANES])
            for lane in range(min(len(labels), _LANES))
        ]
        for lane in wait(lanes).done:
            lane.result()

    @override
    def read(self, places: Sequence[tuple[ChipWiring, int]]) -> list[int]:
        return [self._devices[chip.label].reg_read(register) for chip, register in places]

    @override
    def set_pin(self, name: str, level: int) -> None:
        pins = {
            channel.attrs["label"].value.lower(): channel.attrs["raw"]
            for device in self._context.devices
            if device.name == "one-bit-adc-dac"
            for channel in device.channels
            if channel.output
        }
        if name.lower() not in pins:
            raise bad_value(self._name, "a pin", name, f"the board has {', '.join(pins) or 'none'}")
        pins[name.lower()].value = str(level)

    @override
    def close(self) -> None:
        self._threads.shutdown()
        self._devices = {}
        self._lanes = {}
        libiio.close_context(self._context)


class BridgeBus(Bus):
    """Reaches chips through the serial bridge, by making their SPI frames here."""

    def __init__(self, name: str, uri: str, chips: Sequence[ChipWiring], timeout_s: float) -> None:
        self._name = name
        self._bridge = Bridge(name, uri.removeprefix("serial:"), timeout_s)
        self.identity: Identity = {**self._bridge.identity, "uri": uri}
        if (highest := max(chip.select for chip in chips)) >= self._bridge.selects:
            self.close()
            remedy = f"the bridge has lines 0 to {self._bridge.selects - 1}"
            raise bad_value(name, "a chip's select", highest, remedy)

    @override
    def write(self, writes: Sequence[Write], weights: Sequence[Write] = ()) -> None:
        frames = []
        for chip, register, value, then_clock in (*weights, *writes):
            frames.append(_frame(chip.select, chip.address, register, value))
            if then_clock:
                frames.append(_frame(chip.select, 0, _INTERFACE, 0))
        self._bridge.transfer(frames)

    @override
    def read(self, places: Sequence[tuple[ChipWiring, int]]) -> list[int]:
        frames = []
        for chip, register in places:
            # Only one chip may drive the data line, and a write to chip 0's register 0 reaches all.
            frames.append(_frame(chip.select, 0, _INTERFACE, 0 if chip.address else _SDO_ACTIVE))
            for address in (1, 2, 3):
                active = _SDO_ACTIVE if address == chip.address else 0
                frames.append(_frame(chip.select, address, _INTERFACE, active))
            frames.append(_frame(chip.select, chip.address, _READ | register, 0))
            frames.append(_frame(chip.select, 0, _INTERFACE, 0))
        return list(self._bridge.transfer(frames)[4::6])

    def start_list(
        self,
        times_s: Sequence[float],
        off: Sequence[Write],
        latch: Sequence[Write],
        on: Sequence[Write],
        fetches: Sequence[Write],
    ) -> None:
        """Have the bridge play a timed list. `times_s` are its lead, gap and dwell.

        Every select line in `off` gets the same frames.
        """
        frames = [
            _frame(0, 0, write.register, write.value)[1:]
            for write in (off[0], latch[0], on[0], *fetches)
        ]
        self._bridge.start_list(times_s, [write.chip.select for write in off], frames)

    def finish_list(self) -> list[float]:
        """Wait for the list to end, and return the times at which the array went off and on."""
        return self._bridge.finish_list()

    @override
    def set_pin(self, name: str, level: int) -> None:
        if name.lower() not in self._bridge.pins:
            raise bad_value(self._name, "a pin", name, f"use {', '.join(self._bridge.pins)}")
        self._bridge.set_pin(name.lower(), level)

    @override
    def close(self) -> None:
        self._bridge.close()


def _frame(select: int, address: int, register: int, value: int) -> bytes:
    return bytes([select, *(address << _ADDRESS_SHIFT | register).to_bytes(2), value])
