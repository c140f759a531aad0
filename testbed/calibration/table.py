"""Calibration tables: TOML files of each channel's error, and of the board that they are for."""

import cmath
import math
from pathlib import Path
from typing import Final, Literal, Self

import numpy as np
import tomli_w
from pydantic import Field, model_validator

from testbed.calibration.model import Echo
from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.core.files import write_atomically
from testbed.core.interfaces import Complex
from testbed.core.section import Section, between, refuse
from testbed.core.toml_file import read_toml, validate
from testbed.phy.codebook import geometry_id

FORMAT_VERSION: Final = 2
TABLE_FILE = "table.toml"  # in a calibration's run folder
AZIMUTH = "degrees counter-clockwise from element 0"
DIRECTIONS: dict[Node, Literal["tx", "rx"]] = {"bs": "tx", "ms": "rx"}
# A metre of cable mismatch would turn by 1.5 degrees over this at 10 GHz.
_FREQUENCY_TOLERANCE = 1e-4


class Phasor(Section):
    """A complex factor, written as a gain and a phase."""

    gain_db: float = Field(ge=-200, le=60)
    phase_deg: float

    @classmethod
    def fields_of(cls, value: complex) -> dict[str, float]:
        """Return the rounded `gain_db` and `phase_deg` of a complex number."""
        gain_db = 20 * math.log10(max(abs(value), 1e-9))
        return {
            "gain_db": round(gain_db, 3),
            "phase_deg": round(math.degrees(cmath.phase(value)), 2),
        }

    @property
    def value(self) -> complex:
        """The factor as a complex number."""
        return cmath.rect(10 ** (self.gain_db / 20), math.radians(self.phase_deg))


class RoomEcho(Phasor):
    """An echo that the calibration found, `offset_deg` in azimuth from the probe."""

    offset_deg: float


class GainPoint(Section):
    """What the gain control really gives when it is asked for `asked_db`."""

    asked_db: float = Field(ge=-100, le=0)
    made_db: float = Field(ge=-120, le=20)
    phase_deg: float


class Channel(Section):
    """One channel of the beamformer and its error. Channel n should lead to element n."""

    connector: str
    state: Literal["ok", "dead", "unobserved"]
    element: int
    phase_sign: Literal[1, -1] = 1
    gain_db: float | None = between(None, -200, 60)
    gain_std_db: float | None = None
    phase_deg: float | None = None
    phase_std_deg: float | None = None

    @model_validator(mode="after")
    def _has_numbers(self) -> Self:
        for field in ("gain_db", "phase_deg"):
            if self.state == "ok" and getattr(self, field) is None:
                raise refuse(field, None, 'a channel whose state is "ok" needs it')
        return self

    @property
    def error(self) -> complex:
        """The channel's complex gain. It is 0 if the channel is dead, and 1 if it is unobserved."""
        if self.state != "ok" or self.gain_db is None or self.phase_deg is None:
            return complex(self.state != "dead")
        return Phasor(gain_db=self.gain_db, phase_deg=self.phase_deg).value


class CalibrationTable(Section):
    """One array's calibration. docs/calibration.md describes the fields."""

    format_version: Literal[1, 2]
    serial: str
    carrier_hz: float
    direction: Literal["tx", "rx"]
    geometry: str
    wiring: str | None = None  # version 1 has only each channel's connector
    gain_db: float
    temperature_c: tuple[float, ...] = ()
    date: str
    origin: str
    method: str
    readings: int
    azimuth: str
    angles_deg: tuple[float, ...]
    orientation_deg: float | None = None
    check_loss_db: float | None = None
    coupling: tuple[Phasor, ...] = ()
    echoes: tuple[RoomEcho, ...] = ()
    gain_curve: tuple[GainPoint, ...] = ()
    channels: tuple[Channel, ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        elements = [channel.element for channel in self.channels]
        if sorted(elements) != list(range(len(elements))):
            raise refuse("channels.element", elements, "each element must appear once")
        if self.azimuth != AZIMUTH:
            raise refuse("azimuth", self.azimuth, f"tables are in {AZIMUTH}")
        return self

    @property
    def is_reversed(self) -> bool:
        """Whether the phase of every working channel runs backwards."""
        return all(each.phase_sign < 0 for each in self.channels if each.state == "ok")

    def errors(self) -> Complex:
        """Return each channel's complex gain."""
        return np.array([channel.error for channel in self.channels])

    def room(self) -> list[Echo]:
        """Return the echoes of the room in which the array was calibrated."""
        return [Echo(echo.offset_deg, echo.value) for echo in self.echoes]

    def problems(self) -> list[str]:
        """Describe each channel that is dead, unobserved, swapped or sign-reversed."""
        found = []
        if all_reversed := self.is_reversed:
            found.append(
                "every channel's phase runs backwards: this table corrects that, so if you change "
                "the board's phase_sign, calibrate again"
            )
        for number, channel in enumerate(self.channels):
            if channel.state != "ok":
                found.append(f"{channel.connector} is {channel.state}")
            elif channel.phase_sign < 0 and not all_reversed:
                found.append(f"{channel.connector} is sign-reversed: its phase runs backwards")
            if channel.element != number:
                found.append(
                    f"{channel.connector} is swapped: it leads to element {channel.element}"
                )
        return found


def save_table(file: Path, table: CalibrationTable) -> None:
    """Write a table as TOML, so that a crash cannot leave half of it."""
    heading = "# Each channel's gain and phase are its own error, against the array's mean.\n"
    write_atomically(
        file, (heading + tomli_w.dumps(table.model_dump(mode="json", exclude_none=True))).encode()
    )


def load_table(file: Path, bench: Bench, node: Node) -> CalibrationTable:
    """Read a table, and refuse it unless it suits the node's carrier, geometry and wiring.

    The caller checks the serial number, which is known only once the board is open.
    """
    again = f"make one with `testbed calibrate BENCH --node {node}`"
    remedy = f"{again}, or remove {node}.calibration.table"
    table = validate(CalibrationTable, file, read_toml(file, file, remedy, FORMAT_VERSION))
    station = bench.station(node)
    carrier_hz = bench.signal.carrier_hz
    if not math.isclose(table.carrier_hz, carrier_hz, rel_tol=_FREQUENCY_TOLERANCE):
        raise bad_value(
            file, "carrier_hz", table.carrier_hz, f"{bench.source} is at {carrier_hz:g}, so {again}"
        )
    for field, found, wanted in (
        ("direction", table.direction, DIRECTIONS[node]),
        ("the number of channels", len(table.channels), station.array.elements),
        ("geometry", table.geometry, geometry_id(station.array, table.carrier_hz)),
        ("wiring", table.wiring or station.wiring, station.wiring),
    ):
        if found != wanted:
            raise bad_value(file, field, found, f"the {node.upper()} has {wanted}, so {again}")
    if table.wiring is None:
        _check_version_1_wiring(file, table, bench, node, again)
    return table


def connectors(bench: Bench, node: Node) -> list[str]:
    """Name each element's connector as ADI's boards print it, with channels counted from 1."""
    station = bench.station(node)
    side = "TX" if node == "bs" else "RX"
    if not station.has_board or station.board.driver != "adar1000":
        return [f"{side}{number + 1}" for number in range(station.array.elements)]
    named = {
        element: f"{chip.label} {side}{channel + 1}"
        for chip in station.board.wiring(station.array.elements)
        for channel, element in enumerate(chip.elements)
    }
    return [named[element] for element in range(station.array.elements)]


def _check_version_1_wiring(
    file: Path, table: CalibrationTable, bench: Bench, node: Node, again: str
) -> None:
    for at, (channel, wanted) in enumerate(
        zip(table.channels, connectors(bench, node), strict=True)
    ):
        if channel.connector.lower() != wanted.lower():
            remedy = f"{node}.board.chips now has {wanted} there, so {again}"
            raise bad_value(file, f"channels.{at}.connector", channel.connector, remedy)
    # Such a table came with the advice to change phase_sign, after which it corrects twice.
    if table.is_reversed and bench.station(node).board.phase_sign < 0:
        remedy = f"{node}.board.phase_sign now reverses them too, so {again}"
        raise bad_value(file, "every channel's phase_sign", -1, remedy)
