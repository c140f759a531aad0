"""The order in which schemes hold the link in Mode II."""

import math
from collections.abc import Sequence

from testbed.core.config import Bench

_FEWEST_STEPS = 20  # in a turn


def take_turns(bench: Bench, names: Sequence[str], hold_s: float) -> list[tuple[str, float]]:
    """Give each turn's scheme and length, for a real room, which cannot be played again for each.

    Every second round runs backwards, so that a steady drift favours no scheme. A turn is long
    enough for a rail to go there and back.
    """
    shortest_s = _FEWEST_STEPS * bench.experiment.monitor_s
    if bench.rail:
        shortest_s = max(shortest_s, 2 * bench.rail.leg_s)
    rounds = min(bench.experiment.turns, math.floor(hold_s / shortest_s + 1e-9))
    rounds = max(rounds - rounds % 2, 1) if len(names) > 1 else 1
    return [
        (name, hold_s / rounds)
        for number in range(rounds)
        for name in (names[::-1] if number % 2 else names)
    ]
