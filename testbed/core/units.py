"""Recognises numbers that a file gives in the wrong unit."""

import numpy as np

from testbed.core.interfaces import Real

TURN_RAD = 6.2832  # angles that all lie within this of 0 are likely in radians
LINEAR_REMEDY = (
    "that looks like linear power, so give 10 log10 of it; if it is dB, subtract 100 from all of it"
)
_WIDEST_SPAN_DB = 90  # more than a sweep can measure


def looks_linear(powers_db: Real) -> bool:
    """Tell whether powers that should be in dB look like linear powers.

    Linear powers are never negative, and are mostly small or differ by large factors.
    """
    least, most = float(powers_db.min()), float(powers_db.max())
    if least < 0 or least == most:
        return False
    usual = float(np.median(powers_db[powers_db > 0]))  # a log in dB may have its floor at 0
    hugs_zero = usual < 6 and most > 50 * least > 0  # levels in dB that low would cross it
    return most < 3 or hugs_zero or most > 6 * usual or most - least > _WIDEST_SPAN_DB
