"""Reads a cell's id from the SSS that follows its PSS."""

from functools import cache

import numpy as np

from testbed.core.interfaces import Complex
from testbed.phy import ssb
from testbed.phy.acquisition import Peak
from testbed.phy.matching import (
    delay_ramps,
    derotation,
    match_scores,
    score_threshold,
    subcarriers,
)

_GROUPS = 336


def cell_id_of(sss_window: Complex, pss: Peak, early: float, false_alarm: float) -> int | None:
    """Decode the cell id from the SSS after a PSS, or return None if no SSS is there.

    `sss_window` opens `early` samples before where the SSS would start.
    """
    received = subcarriers(sss_window * derotation(pss.cfo_subcarriers))
    aligned = received * delay_ramps(np.array([early]))[:, 0]
    scores = match_scores(aligned, _sss_table(pss.n_id_2))
    if scores.max() < score_threshold(false_alarm, _GROUPS):
        return None
    return 3 * int(scores.argmax()) + pss.n_id_2


@cache
def _sss_table(n_id_2: int) -> Complex:
    return np.stack([ssb.sss(3 * group + n_id_2) for group in range(_GROUPS)], axis=1) + 0j
