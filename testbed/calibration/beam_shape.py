"""Measures a beam's pointing error, width and side lobes from its pattern."""

import numpy as np
from scipy.interpolate import CubicSpline

from testbed.core.interfaces import Real

_FINE_DEG = 0.1
_EQUAL_LOBES = 0.8  # within 1 dB


def shape_of(azimuth_deg: Real, level_db: Real, aim_deg: float) -> dict[str, float | None]:
    """Return the pointing error, half-power width and highest side lobe of samples all round."""
    offset_deg, order = np.unique((azimuth_deg - aim_deg + 180) % 360 - 180, return_index=True)
    power = 10 ** (level_db[order] / 10)
    fine_deg = np.arange(-180, 180, _FINE_DEG)
    closed = np.append(offset_deg, offset_deg[0] + 360), np.append(power, power[0])
    curve = CubicSpline(*closed, bc_type="periodic")(fine_deg)
    # Of nearly equal lobes, such as a flat array's front and back, the one aimed at is the beam.
    is_top = (curve >= np.roll(curve, 1)) & (curve >= np.roll(curve, -1))
    is_top &= curve >= _EQUAL_LOBES * curve.max()
    peak = int(np.where(is_top, np.abs(fine_deg), np.inf).argmin())
    onward = np.roll(curve, -peak) / curve[peak]
    sides = onward, np.roll(onward[::-1], 1)
    if onward.min() > 0.5:
        return {"pointing_error_deg": None, "beamwidth_deg": None, "side_lobe_db": None}
    halves = [int((side < 0.5).argmax()) for side in sides]
    nulls = [
        half + int((np.diff(side[half:]) > 0).argmax())
        for half, side in zip(halves, sides, strict=True)
    ]
    beyond = onward[nulls[0] + 1 : len(onward) - nulls[1] - 1]
    # The middle of the half-power points is steadier than the flat top.
    centre_deg = fine_deg[peak] + (halves[0] - halves[1]) * _FINE_DEG / 2
    return {
        "pointing_error_deg": round(float((centre_deg + 180) % 360 - 180), 1) + 0.0,
        "beamwidth_deg": round(sum(halves) * _FINE_DEG, 1),
        "side_lobe_db": round(float(10 * np.log10(max(beyond.max(), 1e-6))), 1)
        if beyond.size
        else None,
    }
