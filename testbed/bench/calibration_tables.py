"""Applies a node's calibration table to its array, if the table is that board's."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from testbed.core.board_config import Node
from testbed.core.config import Bench
from testbed.core.devices import Beamformer, Identity, Stager
from testbed.core.errors import bad_value
from testbed.core.interfaces import Complex, CorrectionAim
from testbed.phy.arrays import Geometry

if TYPE_CHECKING:
    from testbed.calibration.table import CalibrationTable


def table_of(bench: Bench, node: Node) -> "CalibrationTable | None":
    """Load the table that the bench names for a node, if it names one."""
    if (file := bench.station(node).calibration.table) is None:
        return None
    from testbed.calibration.table import load_table

    return load_table(file, bench, node)


def planned_arrays(bench: Bench, nodes: Sequence[Node]) -> dict[str, Identity]:
    """Give what each node's array will say of its calibration, before any board is opened."""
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
    """Refuse a table that was made for another board."""
    if table.serial != serial:
        remedy = f"the {node.upper()}'s board is {serial}, so calibrate that one or name its table"
        raise bad_value(bench.station(node).calibration.table, "serial", table.serial, remedy)


class CalibratedArray:
    """A `Beamformer` whose codebook is corrected by a calibration table."""

    def __init__(
        self, bench: Bench, node: Node, table: "CalibrationTable", array: Beamformer
    ) -> None:
        self._table = table
        self._array = array
        self._settings = bench.station(node).array
        self._geometry = Geometry.of(self._settings, bench.signal.carrier_hz)
        self._description = _described(bench, node, table)

    def identity(self) -> Identity:
        """Give the array's identity, and which table it has."""
        return self._array.identity() | self._description

    def load(self, codebook: Complex) -> None:
        """Correct the codebook, and store it in the array."""
        from testbed.calibration.correction import correction_for

        self._array.load(self.corrected(codebook, correction_for(self._settings)))

    def corrected(self, weights: Complex, aim: CorrectionAim) -> Complex:
        """Turn beams x elements for an ideal array into weights for its channels."""
        from testbed.calibration.correction import corrected

        return corrected(self._table, self._geometry, weights, aim)

    def select(self, beam: int) -> None:
        """Switch to a stored beam."""
        self._array.select(beam)

    def stage(self, beam: int) -> None:
        """Get a stored beam ready, if the array can."""
        if isinstance(self._array, Stager):
            self._array.stage(beam)

    def apply(self, weights: Complex) -> Complex:
        """Set the channels to these weights, with no correction."""
        return self._array.apply(weights)

    def go_safe(self) -> None:
        """Turn every element off."""
        self._array.go_safe()

    def check(self) -> None:
        """Raise DeviceError if the array has lost its settings."""
        self._array.check()

    def close(self) -> None:
        """Release the array."""
        self._array.close()
