"""Tunes Python's garbage collector for the processes that the testbed itself starts."""

import atexit
import gc


def collect_less_often() -> None:
    """Spare the collector from scanning the objects that imports leave behind.

    By default it scans them many times while they are made, and again at exit. That costs a tenth
    of a second with numpy and pydantic, and a whole second with torch.
    """
    gc.set_threshold(20_000, 100)
    atexit.register(gc.freeze)
