"""How register writes reach ADAR1000s: through a Linux host's IIO driver, or the serial bridge."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple, Protocol

from testbed.core.board_config import ChipWiring
from testbed.core.devices import Identity
from testbed.core.errors import bad_value
from testbed.drivers import libiio
from testbed.drivers.bridge import Bridge

_READ, _ADDRESS_SHIFT = 0x8000, 13
_INTERFACE, _SDO_ACTIVE = 0x00, 0x18
_LANES = 8  # further connections to one host


class Write(NamedTuple):
    chip: ChipWiring
    register: int
    value: int
    # A fetch from beam RAM completes only after six more SPI clocks.
    then_clock: bool = False


class Bus(Protocol):
    identity: Identity

    def write(self, writes: Sequence[Write], weights: Sequence[Write] = ()) -> None:
        """`weights` go first. Nothing shows until they are latched, so their order is free."""

    def read(self, places: Sequence[tuple[ChipWiring, int]]) -> list[int]: ...

    def set_pin(self, name: str, level: int) -> None: ...

    def close(self) -> None: ...


def open_bus(name: str, uri: str, chips: Sequence[ChipWiring], timeout_s: float) -> Bus:
    if uri.startswith("serial:"):
        return BridgeBus(name, uri, chips, timeout_s)
    return _IioBus(name, uri, chips, timeout_s)


class _IioBus:
    """Uses raw register access: the kernels in the field disagree about the other attributes."""

    def __init__(self, name: str, uri: str, chips: Sequence[ChipWiring], timeout_s: float) -> None:
        self._name, self._context = name, libiio.open_context(uri, timeout_s)
        self._uri, self._timeout_s = uri, timeout_s
        self._lanes, self._threads = dict[int, Any](), ThreadPoolExecutor(_LANES, "lane")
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

    def write(self, writes: Sequence[Write], weights: Sequence[Write] = ()) -> None:
        if weights and self._uri.startswith("ip:"):  # a USB device takes one client
            self._write_abreast(weights)
        else:
            writes = [*weights, *writes]
        # The kernel follows each access with a write to register 0, which supplies the clocks.
        for chip, register, value, _ in writes:
            self._devices[chip.label].reg_write(register, value)

    def _write_abreast(self, weights: Sequence[Write]) -> None:
        """iiod serves each connection in its own thread, so their round trips overlap.

        Overlapping accesses switch each other's SDO, which spoils reads but not writes. So only
        writes go this way, and all have ended before this returns.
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

    def read(self, places: Sequence[tuple[ChipWiring, int]]) -> list[int]:
        return [self._devices[chip.label].reg_read(register) for chip, register in places]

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

    def close(self) -> None:
        self._threads.shutdown()
        self._devices, self._lanes = {}, {}
        libiio.close_context(self._context)


class BridgeBus:
    def __init__(self, name: str, uri: str, chips: Sequence[ChipWiring], timeout_s: float) -> None:
        self._name, self._bridge = name, Bridge(name, uri.removeprefix("serial:"), timeout_s)
        self.identity: Identity = {**self._bridge.identity, "uri": uri}
        if (highest := max(chip.select for chip in chips)) >= self._bridge.selects:
            self.close()
            remedy = f"the bridge has lines 0 to {self._bridge.selects - 1}"
            raise bad_value(name, "a chip's select", highest, remedy)

    def write(self, writes: Sequence[Write], weights: Sequence[Write] = ()) -> None:
        frames = []
        for chip, register, value, then_clock in (*weights, *writes):
            frames.append(_frame(chip.select, chip.address, register, value))
            if then_clock:
                frames.append(_frame(chip.select, 0, _INTERFACE, 0))
        self._bridge.transfer(frames)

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
        """Every select line in `off` gets the same frames."""
        frames = [
            _frame(0, 0, write.register, write.value)[1:]
            for write in (off[0], latch[0], on[0], *fetches)
        ]
        self._bridge.start_list(times_s, [write.chip.select for write in off], frames)

    def finish_list(self) -> list[float]:
        return self._bridge.finish_list()

    def set_pin(self, name: str, level: int) -> None:
        if name.lower() not in self._bridge.pins:
            raise bad_value(self._name, "a pin", name, f"use {', '.join(self._bridge.pins)}")
        self._bridge.set_pin(name.lower(), level)

    def close(self) -> None:
        self._bridge.close()


def _frame(select: int, address: int, register: int, value: int) -> bytes:
    return bytes([select, *(address << _ADDRESS_SHIFT | register).to_bytes(2), value])
