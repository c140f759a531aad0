"""The `detect` procedure."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from testbed.core.config import MAX_CFO_SUBCARRIERS
from testbed.core.errors import bad_value
from testbed.core.interfaces import Complex
from testbed.phy import ssb
from testbed.phy.cell_search import Cell, find_blocks, strongest_per_cell
from testbed.runs.recording import Recording, open_recording

# Two 25 ppm crystals at 3.8 GHz, the top of a Pluto's range, are 190 kHz apart.
DEFAULT_MAX_CFO_HZ = 200e3
_MAX_OVERSAMPLING = 256


def detect(
    capture: str | Path,
    *,
    scs_khz: int | None = None,
    offset_hz: float = 0,
    rate_hz: float | None = None,
    max_cfo_hz: float | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Find the cells in a recording. Without `scs_khz`, every spacing that fits is tried."""
    recording = open_recording(capture, rate_hz)
    spacings = _spacings(recording, scs_khz, offset_hz)
    max_cfo_hz = DEFAULT_MAX_CFO_HZ if max_cfo_hz is None else max_cfo_hz
    most_hz = MAX_CFO_SUBCARRIERS * 1e3 * spacings[0]
    if not 0 <= max_cfo_hz <= most_hz:
        raise bad_value(capture, "--max-cfo-hz", max_cfo_hz, f"allowed 0 to {most_hz:g}")

    def blocks(inverted: bool) -> Iterator[Cell]:
        for done, spacing in enumerate(spacings):

            def read(start: int, length: int, done: int = done) -> Complex:
                if on_progress:
                    on_progress((done + start / recording.count) / len(spacings))
                return recording.read(start, length)

            count, rate = recording.count, recording.rate_hz
            yield from find_blocks(read, count, rate, spacing, offset_hz, max_cfo_hz, inverted)

    # A mixer whose LO is above the carrier, or swapped I and Q, mirrors the spectrum.
    with threadpool_limits(1):
        cells = strongest_per_cell(blocks(False)) or strongest_per_cell(blocks(True))
    return {
        "cells": [asdict(cell) for cell in cells],
        "rate_hz": recording.rate_hz,
        "samples": recording.count,
        "searched_scs_khz": spacings,
    }


def _spacings(recording: Recording, scs_khz: int | None, offset_hz: float) -> list[int]:
    file, rate_hz = recording.file, recording.rate_hz
    if scs_khz is not None and scs_khz not in ssb.SPACINGS_KHZ:
        raise bad_value(file, "--scs-khz", scs_khz, "use 15, 30 or 120")
    asked = [scs_khz] if scs_khz else list(ssb.SPACINGS_KHZ)
    widths_hz = {spacing: ssb.LENGTH * 1e3 * spacing for spacing in asked}
    fitting = [each for each in asked if 1 <= rate_hz / widths_hz[each] <= 2 * _MAX_OVERSAMPLING]
    if not fitting:
        width_hz = widths_hz[asked[0]]
        remedy = (
            f"a {asked[0]} kHz PSS needs {width_hz:g} to {2 * _MAX_OVERSAMPLING * width_hz:g} "
            "samples a second, so check --scs-khz and that the rate is in hertz"
        )
        raise bad_value(file, "the sample rate", rate_hz, remedy)
    reach_hz = {each: (rate_hz - widths_hz[each]) / 2 for each in fitting}
    if not (math.isfinite(offset_hz) and abs(offset_hz) <= reach_hz[fitting[0]]):
        remedy = f"the recording holds a PSS only within {reach_hz[fitting[0]]:g} Hz of its centre"
        raise bad_value(file, "--offset-hz", offset_hz, remedy)
    return [each for each in fitting if abs(offset_hz) <= reach_hz[each]]
