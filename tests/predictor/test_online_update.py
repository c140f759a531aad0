import subprocess
import sys

UPDATE = """
import sys
import numpy as np
from testbed.core.readings import Grid
from testbed.predictor.examples import Example
from testbed.predictor.history import CONTEXT
from testbed.predictor.network import Ranker
from testbed.predictor.online_update import update

example = Example(np.zeros((CONTEXT, 4), np.float32), np.ones((4, 4), np.float16))
slices, before = update(Ranker(Grid(4, 4)), [], [example] * 8, 0), set(sys.modules)
next(slices), next(slices)
print([name for name in set(sys.modules) - before if name.startswith("torch")])
"""


def test_an_update_between_readings_never_waits_for_torch_to_import_anything():
    done = subprocess.run([sys.executable, "-c", UPDATE], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
