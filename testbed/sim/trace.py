"""Path trace files: a channel that someone else computed. See docs/files.md for the format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.core.errors import InputError, bad_value
from testbed.core.interfaces import Real
from testbed.core.npz import read_arrays
from testbed.core.units import TURN_RAD
from testbed.sim.scene import Paths

MAX_PATHS = 1024
_PER_PATH = ("gain", "delay_s", "aod_az_deg", "aod_el_deg", "aoa_az_deg", "aoa_el_deg")
_ARRAYS = ("carrier_hz", "time_s", "episode", *_PER_PATH)


class TraceScene:
    """A scene that plays a path trace file, and refuses one in the wrong shape or units.

    Episodes play back to back from time 0, and the channel holds still within a step.
    """

    def __init__(self, file: Path) -> None:
        arrays = read_arrays(file, "path trace", _ARRAYS)
        _check(file, arrays)
        self.carrier_hz = float(arrays["carrier_hz"].item())
        joined = np.diff(arrays["episode"]) == 0
        edges_s = _edges_s(file, arrays["time_s"].astype(float), joined)
        self.duration_s = float(edges_s[-1])
        self._cuts_s = edges_s[1:-1][~joined]
        real: dict[str, Any] = {name: arrays[name].astype(np.float32) for name in _PER_PATH[1:]}
        self._paths = Paths(edges_s, arrays["gain"], **real)

    def paths(self, time_s: float) -> Paths:
        """Return the whole trace, whatever the time."""
        return self._paths

    def cuts_s(self, start_s: float, end_s: float) -> Iterator[float]:
        """Yield the times, strictly between these two, at which the trace's episode changes."""
        return (cut for cut in self._cuts_s.tolist() if start_s < cut < end_s)


def _check(file: Path, arrays: dict[str, NDArray[Any]]) -> None:
    shape = arrays["gain"].shape
    if len(shape) != 2 or shape[0] < 2 or not 0 < shape[1] <= MAX_PATHS:
        remedy = f"make it steps x paths, with at least 2 steps and at most {MAX_PATHS} paths"
        raise bad_value(file, "the shape of gain", shape, remedy)
    for name, array in arrays.items():
        wanted = shape if name in _PER_PATH else () if name == "carrier_hz" else shape[:1]
        if array.shape != wanted and not (name == "carrier_hz" and array.size == 1):
            raise bad_value(file, f"the shape of {name}", array.shape, f"make it {wanted}")
        if array.dtype.kind not in ("fiuc" if name == "gain" else "fiu"):
            raise bad_value(
                file, f"the type of {name}", str(array.dtype), "save it as real numbers"
            )
        _refuse_where(file, name, array, ~np.isfinite(array), "use 0 where there is no path")
    gain = arrays["gain"]
    delay_s = arrays["delay_s"]
    _refuse_where(file, "gain", gain, np.abs(gain) > 1, "give a linear amplitude, not dB")
    _refuse_where(file, "delay_s", delay_s, np.abs(delay_s) > 1e-2, "give it in seconds")
    _check_angles(file, arrays)


def _check_angles(file: Path, arrays: dict[str, NDArray[Any]]) -> None:
    """Refuse radians and zenith angles, which would otherwise pass for a strange scene."""
    exists = arrays["gain"] != 0
    if not exists.any():
        return
    remedy = "give the elevation above the horizon, which is 90 minus a zenith angle"
    for name in ("aod_el_deg", "aoa_el_deg"):
        _refuse_where(file, name, arrays[name], exists & (np.abs(arrays[name]) > 90), remedy)
    # If one end looks up at the other, that one looks down.
    departure, arrival = (np.median(arrays[name][exists]) for name in ("aod_el_deg", "aoa_el_deg"))
    if min(departure, arrival) > 45:
        raise bad_value(file, "the median of aoa_el_deg", round(float(arrival), 1), remedy)
    azimuths = {name: arrays[name][exists] for name in ("aod_az_deg", "aoa_az_deg")}
    widest = {name: float(np.abs(each).max()) for name, each in azimuths.items()}
    for name, each in azimuths.items():
        # A lone path may well stay near azimuth 0 at one end. Reflections do not.
        is_spread = exists.sum(axis=1).max() > 2 and np.ptp(each) > 1
        if 0 < widest[name] <= TURN_RAD and (is_spread or max(widest.values()) <= TURN_RAD):
            remedy = "that looks like radians, so give degrees; if these are degrees, add 360"
            raise bad_value(file, f"the largest of {name}", round(widest[name], 3), remedy)


def _refuse_where(
    file: Path, name: str, array: NDArray[Any], wrong: NDArray[np.bool_], remedy: str
) -> None:
    if wrong.any():
        place = [int(at) for at in np.unravel_index(wrong.argmax(), array.shape)]
        raise bad_value(file, f"{name}{place or ''}", array[tuple(place)].item(), remedy)


def _edges_s(file: Path, time_s: Real, joined: NDArray[np.bool_]) -> Real:
    steps_s = np.diff(time_s)
    if not joined.any():
        raise InputError(f"{file}: episode changes at every step; give each at least 2 steps")
    backwards = np.concatenate([[False], joined & (steps_s <= 0)])
    _refuse_where(file, "time_s", time_s, backwards, "it must rise within an episode")
    usual_s = np.median(steps_s[joined])
    lengths_s = np.append(np.where(joined, steps_s, usual_s), usual_s)
    return np.concatenate([[0], lengths_s.cumsum()]).round(7)
