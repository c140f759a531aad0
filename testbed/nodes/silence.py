"""Takes a node off the air."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from testbed.core.errors import DeviceError

_RETRY_S = 0.03


def at_once(mute: Callable[[], None], go_safe: Callable[[], None]) -> None:
    """Silence a radio and its array in parallel, so that one failing cannot hold up the other."""
    with ThreadPoolExecutor(1, "silencing") as beside:
        try:
            finish: Callable[[], None] = beside.submit(go_safe).result
        except RuntimeError:  # no thread can start once the main one has ended
            finish = go_safe
        try:
            mute()
        finally:
            finish()


def keep_trying(work: Callable[[], None], seconds: float) -> None:
    """Call `work` until it raises no DeviceError, or until `seconds` have passed."""
    give_up_s = time.monotonic() + seconds
    while True:
        try:
            return work()
        except DeviceError:
            if time.monotonic() > give_up_s:
                raise
            time.sleep(_RETRY_S)
