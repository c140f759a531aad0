"""95% confidence intervals of scores.

Each score is a ratio of two sums, such as time down over time scored. A run is cut into blocks of
time, and the interval comes from how much the blocks differ.
"""

import math
from collections.abc import Sequence

import numpy as np

from testbed.core.interfaces import Real

FEWEST_EVENTS = 10
FEWEST_BLOCKS = 5  # that hold an event
BLOCKS = 10  # of a run with too few episodes to be its blocks
Interval = list[float]
Parts = tuple[Real, Real]  # each block's share of the numerator, and of the denominator


def ratio(parts: Parts) -> float | None:
    """Return the score over all blocks, or None if its denominator is 0."""
    above, below = (float(np.sum(each)) for each in parts)
    return above / below if below else None


def in_blocks(values: Sequence[float]) -> Parts:
    """Cut values that are in order of time into blocks, as the parts of their mean."""
    blocks = np.array_split(np.array(values, float), BLOCKS)
    return np.array([each.sum() for each in blocks]), np.array([*map(len, blocks)], float)


def is_enough(events: Real) -> bool:
    """Tell whether there are enough events for an interval, given each block's count."""
    return bool(events.sum() >= FEWEST_EVENTS and np.count_nonzero(events) >= FEWEST_BLOCKS)


def interval(parts: Parts, most: float = math.inf) -> Interval | None:
    """Return a score's interval, capped at `most`, or None if the score is 0 or never varies.

    It is Student's interval on a log scale, because a few costly events skew these scores and none
    can be negative.
    """
    mean = ratio(parts)
    if not mean or (half_width := _half_width(_influence(parts))) < 1e-9 * mean:
        return None
    return [mean * math.exp(-half_width / mean), min(mean * math.exp(half_width / mean), most)]


def share_interval(parts: Parts) -> Interval:
    """Return Wilson's interval for a share of events. It has a width even at 0 or 1."""
    share = ratio(parts) or 0
    count = float(np.sum(parts[1]))
    if 0 < share < 1:  # events that come in runs tell less than as many independent ones
        half_width = _half_width(_influence(parts))
        count = min(count, share * (1 - share) * (1.96 / half_width) ** 2) if half_width else count
    pull = 1.96**2 / count  # Wilson's interval
    half_width = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return [min(max((share + pull / 2 + side * half_width) / (1 + pull), 0), 1) for side in (-1, 1)]


def difference_interval(one: Parts, other: Parts) -> Interval:
    """Return the interval of `one` minus `other`, whose blocks cover the same times."""
    difference = (ratio(one) or 0) - (ratio(other) or 0)
    half_width = _half_width(_influence(one) - _influence(other))
    return [difference - half_width, difference + half_width]


def student_half_width(values: Real) -> float:
    """Return half the width of Student's 95% interval for the mean of `values`."""
    from scipy.special import stdtrit

    count = len(values)
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(count)


def _half_width(blocks: Real) -> float:
    """Return the wider half-width of the blocks taken singly and in twos.

    Neighbouring blocks can be correlated, which single blocks would not show.
    """
    half_width = student_half_width(blocks)
    if len(blocks) < 2 * FEWEST_BLOCKS:
        return half_width
    joined = np.array([each.sum() for each in np.array_split(blocks, len(blocks) // 2)])
    return max(half_width, student_half_width(joined) * len(joined) / len(blocks))


def _influence(parts: Parts) -> Real:
    """Return how far each block pulls the ratio. To first order, its error is their mean."""
    above, below = parts
    return (above - (ratio(parts) or 0) * below) / below.mean()
