import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from testbed.core.garbage import collect_less_often

collect_less_often()
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Start the longest test first, or it would end up running alone."""
    items.sort(key=lambda item: item.name != "test_the_first_week")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def data():
    """Recordings that others made, which their licences keep out of this repository."""
    if not os.environ.get("TESTBED_DATA"):
        pytest.skip("TESTBED_DATA does not name the folder of third-party recordings")
    return Path(os.environ["TESTBED_DATA"])
