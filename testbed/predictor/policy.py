"""Turns the network's outputs into decisions: whether a probe is worth it, and where to serve."""

import math

import numpy as np

from testbed.core.interfaces import Real

# Worth is in bit/s/Hz for one monitor step. Beside the data that it loses, a failure costs this.
FAILURE_COST = 10.0
GAIN_SCALE = 3.0  # the network's scores are of gains multiplied by this
MOST_A_STEP = 16  # background probes, so that the serving pair's is still among the recent readings
_WORKABLE_SNR = 3.0  # less the margin of Eq. 9, for 2 bit/s/Hz
_PRICE = 0.02  # the gain that a probe must promise, in worth
_PRICED_AT = 0.002  # the share of a step that a probe takes
_PRICE_POWER = 0.6  # below 1, because what a dear probe finds is kept for longer
_THRIFT = 2.0  # the logarithm of how much dearer the last saved probe is than the first
_ALARM = 15.0  # a risk of 1 in this many halves the price


def rate(level_db: Real) -> Real:
    """Return roughly the bit/s/Hz at levels above the workable SNR."""
    return np.log2(1 + _WORKABLE_SNR * 10 ** (level_db / 10))


def worth(level_db: Real, failure: Real, change: Real) -> Real:
    """Return what serving on a pair brings until the next step's choice.

    `failure` is the chance that it fails at the next reading, and `change` is that of its rate.
    """
    now = rate(level_db)
    return (now + (1 - failure) * (now + change)) / 2 - FAILURE_COST * failure


def least_score(probe_s: float, monitor_s: float, saved_share: float, risk: float) -> float:
    """Return the score that makes a background probe worth its time.

    It rises as the saved probes run out, so that some are left for when the link is in danger.
    It falls with the `risk` of a failure, because then a probe that misses still helps the search.
    """
    price = _PRICE * (max(probe_s, 1e-5) / monitor_s / _PRICED_AT) ** _PRICE_POWER
    price /= 1 + _ALARM * risk
    return math.log(GAIN_SCALE * price) + _THRIFT * (1 - saved_share) ** 2
