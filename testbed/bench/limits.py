"""The limits that `run` and `compare` can put on a scheme: `--sweeps` and `--budget`."""

from numbers import Integral

from testbed.core.bench_file import change_bench
from testbed.core.config import Bench
from testbed.core.errors import InputError, bad_value

MAX_SWEEPS = 1_000_000
_BUDGET = "experiment.background_probes_per_s"


def check_sweeps(command: str, sweeps: int | None) -> None:
    """Refuse a number of sweeps that is out of range."""
    if sweeps is not None and not (isinstance(sweeps, Integral) and 0 <= sweeps <= MAX_SWEEPS):
        raise bad_value(command, "--sweeps", sweeps, f"give a whole number from 0 to {MAX_SWEEPS}")


def with_budget(command: str, bench: Bench, budget: float | None) -> Bench:
    """Return the bench with `budget` background probes a second, unless that is None."""
    if budget is None:
        return bench
    try:
        return change_bench(bench, {_BUDGET: budget})
    except InputError as error:
        message = str(error).replace(f"{bench.source}: {_BUDGET}", f"{command}: --budget")
        raise InputError(message) from None
