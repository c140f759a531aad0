"""Runs one trial, in whichever process it lands."""

import fcntl
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path

from testbed.campaign.plan import Trial
from testbed.campaign.results import TRIALS, is_done
from testbed.core.errors import SwitchedOffError, TestbedError
from testbed.core.garbage import collect_less_often
from testbed.procedures.calibrate import calibrate
from testbed.procedures.compare import compare
from testbed.procedures.run import run
from testbed.procedures.sweep import sweep

_COMMANDS: dict[str, Callable[..., object]] = {
    "sweep": sweep,
    "run": run,
    "compare": compare,
    "calibrate": calibrate,
}
# torch's generator and BLAS's threads belong to the process, and a Dask worker has many threads.
_ONE_TO_A_PROCESS = threading.Lock()


def run_trial(trial: Trial, campaign: Path) -> tuple[str, str | None]:
    """Run a trial unless it is done, and return its name and what went wrong, if anything."""
    folder = campaign / TRIALS / trial.name
    if not folder.parent.is_dir():
        return trial.name, f"{campaign}: a worker cannot see it; put it on a shared file system"
    with _ONE_TO_A_PROCESS, folder.with_name(f".{trial.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a worker of a killed campaign may still be at it
        if is_done(folder):
            return trial.name, None
        if folder.exists():
            spare = (folder.with_name(f"{trial.name}.unfinished-{number}") for number in count(1))
            folder.rename(next(each for each in spare if not each.exists()))
        try:
            with redirect_stdout(sys.stderr):  # a scheme may print, and stdout is for the result
                for scheme in trial.schemes:
                    scheme.require_unchanged()
                _COMMANDS[trial.command](trial.bench, out=folder, **trial.options)
        except SwitchedOffError:  # the next trial would transmit again
            raise
        except (TestbedError, OSError) as error:
            return trial.name, str(error)
        except Exception:  # a bug that one trial meets must not cost the others
            return trial.name, traceback.format_exc()
    return trial.name, None


def end_with(parent: int) -> None:
    """Make this worker exit when `parent` does, so that none outlives a killed campaign."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    collect_less_often()
    threading.Thread(target=watch, daemon=True).start()
