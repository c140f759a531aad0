"""The `campaign` procedure."""

import os
import time
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config

from testbed.bench.lineup import AskedSchemes
from testbed.campaign.plan import Trial, read_trials
from testbed.campaign.results import RECORD, TRIALS, Record, is_campaign, is_done, open_campaign
from testbed.campaign.trial import end_with, run_trial
from testbed.core.board_config import NODES
from testbed.core.csv_text import write_rows
from testbed.core.errors import InputError, TestbedError, bad_value
from testbed.core.events import Emit, Progress, ignore
from testbed.core.files import make_folder, write_atomically
from testbed.drivers.locks import claimed_for_campaign

MAX_JOBS = 1024
_CONNECT_S = 10


def run_campaign(
    file: str | Path,
    *,
    schemes: AskedSchemes | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Run the trials of a campaign file that `out` does not hold yet.

    `schemes` replace the file's, and may be classes. `dask` is a scheduler's address.
    """
    started_s = time.perf_counter()
    trials = read_trials(Path(file), schemes)
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise bad_value(file, "--jobs", jobs, f"allowed 1 to {MAX_JOBS}")
    if any(trial.needs_the_bench_alone for trial in trials):
        if dask:
            raise bad_value(file, "--dask", dask, "trials on one bench run here, so leave it out")
        jobs = 1
    folder = Path("runs", f"campaign-{Path(file).stem}") if out is None else Path(out)
    _open_folder(folder, Path(file).stem, trials)
    waiting = [trial for trial in trials if not is_done(folder / TRIALS / trial.name)]
    finished = len(trials) - len(waiting)
    failures: dict[str, str] = {}
    try:
        on_event(Progress(title="Trials", share=finished / len(trials)))
        for name, failure in _run(waiting, folder.resolve(), jobs, dask) if waiting else ():
            finished += 1
            failures |= {name: failure} if failure else {}
            on_event(Progress(title="Trials", share=finished / len(trials)))
    finally:
        opened = open_campaign(folder)
        write_rows(folder / "trials.csv", opened.rows())
        write_rows(folder / "summary.csv", summary := opened.summary())
        write_rows(folder / "differences.csv", differences := opened.differences())
    return {
        "campaign": str(folder),
        "ok": not failures,
        "trials": len(trials),
        "resumed": len(trials) - len(waiting),
        "failures": dict(sorted(failures.items())),
        "summary": summary,
        "differences": differences,
        "wall_s": time.perf_counter() - started_s,
    }


def _open_folder(folder: Path, name: str, trials: list[Trial]) -> None:
    make_folder(folder)
    if is_campaign(folder):
        open_campaign(folder)  # a later release's is refused, not replaced
    elif any(not each.name.startswith(f".{RECORD}.") for each in folder.iterdir()):
        raise InputError(f"{folder}: is not empty, and holds no campaign; give --out a new folder")
    points = {trial.name: trial.point for trial in trials}
    record = Record(name=name, command=trials[0].command, trials=points)
    write_atomically(folder / RECORD, record.model_dump_json(indent=1).encode())
    make_folder(folder / TRIALS)


def _run(
    trials: list[Trial], folder: Path, jobs: int | None, dask: str | None
) -> Iterator[tuple[str, str | None]]:
    with ExitStack() as stack:
        if benches := [trial.bench for trial in trials if trial.needs_the_bench_alone]:
            from testbed.bench.hardware import radio_keys

            keys = (key for bench in benches for node in NODES for key in radio_keys(bench, node))
            stack.enter_context(claimed_for_campaign(f"{benches[0].source}: the bench", keys))
        if dask:
            stack.enter_context(_client(dask))
            stack.enter_context(parallel_config("dask", n_jobs=jobs or -1))
        else:
            jobs = min(jobs or cpu_count(), len(trials))
            workers = parallel_config(
                "loky", n_jobs=jobs, initializer=end_with, initargs=(os.getpid(),)
            )
            stack.enter_context(workers)
        yield from _outliving_crashes(trials, folder)


def _outliving_crashes(trials: list[Trial], folder: Path) -> Iterator[tuple[str, str | None]]:
    """A local worker that dies takes the others with it. Their trials are then run one by one."""
    waiting = {trial.name: trial for trial in trials}
    suspects: list[Trial] = []
    while waiting:
        batch = [suspects.pop()] if suspects else list(waiting.values())
        parallel = Parallel(return_as="generator_unordered", batch_size=1)
        try:
            for name, failure in parallel(delayed(run_trial)(trial, folder) for trial in batch):
                del waiting[name]
                yield name, failure
        except BrokenProcessPool as error:
            if len(batch) == 1:
                yield waiting.pop(batch[0].name).name, f"its process died: {error}"
            else:
                begun = [
                    each for each in waiting.values() if (folder / TRIALS / each.name).exists()
                ]
                suspects = begun or list(waiting.values())[:1]


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise TestbedError("--dask needs Dask; run pip install '.[dask]' in the clone") from None
    try:
        return Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        remedy = f"give a running scheduler's address, such as tcp://HOST:8786 ({error})"
        raise bad_value("campaign", "--dask", address, remedy) from None
