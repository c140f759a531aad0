"""Applies a node's calibration table to its array, if the table is that board's."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Beamformer, Identity, Stager
from testbed.core.errors import bad_value
from testbed.core.interfaces import Complex
from testbed.phy.arrays import Geometry

if TYPE_CHECKING:
    from testbed.calibration.table import CalibrationTable


def table_of(bench: Bench, node: Node) -> "CalibrationTable | None":
    if (file := bench.station(node).calibration.table) is None:
        return None
    from testbed.calibration.table import load_table

    return load_table(file, bench, node)


def planned_arrays(bench: Bench, nodes: Sequence[Node]) -> dict[str, Identity]:
    """What each node's array will say of its calibration, before any board is opened."""
    tables = {node: table_of(bench, node) for node in nodes}
    return {
        f"{node}_array": _described(bench, node, table) if table else {}
        for node, table in tables.items()
    }


def _described(bench: Bench, node: Node, table: "CalibrationTable") -> Identity:
    file = bench.station(node).calibration.table
    assert file
    digest = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    label = f"{file} (made {table.date}, sha256 {digest})"
    if unusable := sum(channel.state != "ok" for channel in table.channels):
        label += f", with {unusable} channels dead or unobserved"
    miswired = (
        f"{number}: element {channel.element}, sign {channel.phase_sign}"
        for number, channel in enumerate(table.channels)
        if channel.element != number or channel.phase_sign < 0
    )
    return {
        "calibration": label,
        "calibration_phase_deg": [channel.phase_deg or 0 for channel in table.channels],
        "calibration_wiring": "; ".join(miswired),
    }


def require_serial(bench: Bench, node: Node, table: "CalibrationTable", serial: str) -> None:
    if table.serial != serial:
        remedy = f"the {node.upper()}'s board is {serial}, so calibrate that one or name its table"
        raise bad_value(bench.station(node).calibration.table, "serial", table.serial, remedy)


class CalibratedArray:
    """Corrects codebooks. Arbitrary weights go to the channels as they are."""

    def __init__(
        self, bench: Bench, node: Node, table: "CalibrationTable", array: Beamformer
    ) -> None:
        self._table, self._array = table, array
        self._geometry = Geometry.of(bench.station(node).array, bench.signal.carrier_hz)
        self._description = _described(bench, node, table)

    def identity(self) -> Identity:
        return self._array.identity() | self._description

    def load(self, codebook: Complex) -> None:
        from testbed.calibration.correction import corrected

        self._array.load(corrected(self._table, self._geometry, codebook))

    def corrected(self, weights: Complex) -> Complex:
        from testbed.calibration.correction import corrected

        return corrected(self._table, self._geometry, weights[None])[0]

    def select(self, beam: int) -> None:
        self._array.select(beam)

    def stage(self, beam: int) -> None:
        if isinstance(self._array, Stager):
            self._array.stage(beam)

    def apply(self, weights: Complex) -> Complex:
        return self._array.apply(weights)

    def go_safe(self) -> None:
        self._array.go_safe()

    def check(self) -> None:
        self._array.check()

    def close(self) -> None:
        self._array.close()
