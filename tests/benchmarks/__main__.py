"""`make bench`: prints the tables of docs/benchmarks.md."""

import numpy as np
from threadpoolctl import threadpool_limits

from tests.benchmarks import calibration, pss

with threadpool_limits(1):
    pss.main(np.random.default_rng(31))
    calibration.main(np.random.default_rng(32))
