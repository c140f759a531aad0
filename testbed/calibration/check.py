"""Checks whether an array still matches its table, from readings at one angle."""

from typing import Any

import numpy as np

from testbed.calibration.elements import fit_elements
from testbed.calibration.model import Range, mismatch_db
from testbed.calibration.signs import as_wired
from testbed.calibration.table import CalibrationTable
from testbed.core.interfaces import Complex, Real

_NOTABLE_DEG = 15
_NOTABLE_DB = 3


def compare(
    table: CalibrationTable, range_: Range, angle_deg: float, weights: Complex, power: Real
) -> dict[str, Any]:
    """Return the gain that the table now loses towards the probe, and the changed channels."""
    channels = table.channels
    signs = np.array([channel.phase_sign < 0 for channel in channels])
    known = np.array([channel.state == "ok" for channel in channels])
    measured = fit_elements(as_wired(weights, signs), power).response * known
    turned = np.array([angle_deg + (table.orientation_deg or 0)])
    coupling = [each.value for each in table.coupling]
    elements = [each.element for each in channels]
    # The room may or may not still be the one that it was calibrated in.
    rooms = (range_.field(turned, echoes, coupling)[0, elements] for echoes in (table.room(), []))
    expected = min(
        (field * table.errors() * known for field in rooms),
        key=lambda each: float(mismatch_db(measured, each)),
    )
    strong = np.flatnonzero(np.abs(expected) > 0.3 * np.abs(expected).max())
    ratios = measured[strong] / expected[strong]
    usual = ratios[np.abs(ratios[:, None] - ratios).sum(axis=1).argmin()]
    drift_db = 20 * np.log10(np.abs(ratios / usual) + 1e-6)
    drift_deg = np.angle(ratios / usual, deg=True)
    return {
        "loss_db": round(max(float(mismatch_db(measured, expected)), 0), 3),
        "seen": len(strong),
        "changed": [
            f"{channels[number].connector} has moved by {db:+.1f} dB and {deg:+.0f} degrees"
            for number, db, deg in zip(strong, drift_db, drift_deg, strict=True)
            if abs(db) > _NOTABLE_DB or abs(deg) > _NOTABLE_DEG
        ],
    }
