import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def data():
    """Recordings that others made, which their licences keep out of this repository."""
    if not os.environ.get("TESTBED_DATA"):
        pytest.skip("TESTBED_DATA does not name the folder of third-party recordings")
    return Path(os.environ["TESTBED_DATA"])
