"""The `paper` procedure: the data behind its Figures 6 to 9, beside what it claims."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from testbed.bench.limits import MAX_SWEEPS
from testbed.core.bench_file import change_bench, load_bench
from testbed.core.board_config import NODES
from testbed.core.config import Bench
from testbed.core.events import Emit, Event, TrainingStep, ignore
from testbed.core.interfaces import Real
from testbed.phy.budget import front_end_w
from testbed.predictor.history import PAPER_STEPS
from testbed.predictor.milan import read_activity, synthetic_activity
from testbed.procedures.compare import compare
from testbed.recovery.registry import BUILT_IN
from testbed.runs.writer import RunWriter

_INDICES = 8
# The paper gives no count. Much larger rings keep a blocked line of sight above every cluster,
# which leaves nothing to recover to.
_ELEMENTS = 16
CLAIMS = {
    "paper-lstm": {"time_s": 200e-6, "energy_j": 4e-3},
    "adjacent": {"time_s": 500e-6, "energy_j": 8e-3},
    "metaheuristic": {"time_s": 7100e-6, "energy_j": 48e-3},
    "iterative": {"time_s": 9600e-6, "energy_j": 60e-3},
}


def paper(
    milan: str | Path | Sequence[str | Path] = (),
    *,
    square: int | None = None,
    beams: Sequence[int] = (16, 32, 64),
    bench: Bench | None = None,
    out: str | Path | None = None,
    on_event: Emit = ignore,
) -> dict[str, Any]:
    """Reproduce the data behind the paper's Figures 6 to 9.

    `beams` are the codebook sizes to try at each end, and `bench` replaces the `paper` profile.
    """
    started_s = time.perf_counter()
    bench = bench or load_bench("paper", {f"{node}.array.elements": _ELEMENTS for node in NODES})
    files = [Path(each) for each in ([milan] if isinstance(milan, str | Path) else milan)]
    label, activity = read_activity(files, square) if files else synthetic_activity(bench.seed)
    benches = {
        count: change_bench(bench, {f"{node}.array.beams": count for node in NODES})
        for count in sorted(beams)
    }
    with RunWriter(out, "paper", change_bench(bench, {"backend": "replay"})) as journal:
        journal.set_origin("simulated")
        prediction = {"series": label, **_predict(activity, bench, on_event)}
        recovery = {
            str(count): _recover(each, journal.folder / f"beams-{count}", on_event)
            for count, each in benches.items()
        }
        journal.result = {
            **journal.labels(),
            "prediction": prediction,
            "recovery": recovery,
            "claims": CLAIMS,
            "wall_s": time.perf_counter() - started_s,
        }
    return journal.result


def _predict(activity: Real, bench: Bench, emit: Emit) -> dict[str, Any]:
    """The first 80% of the windows train. The paper does not say how activity becomes a beam."""
    from testbed.predictor.paper_network import fit_windows  # torch takes a second to import

    split, losses = PAPER_STEPS + (len(activity) - PAPER_STEPS) * 4 // 5, []
    edges = np.linspace(activity[:split].min(), activity[:split].max(), _INDICES + 1)[1:-1]
    index = np.digitize(activity, edges)
    windows = np.lib.stride_tricks.sliding_window_view(index[:-1], PAPER_STEPS)[..., None]

    def note(event: Event) -> None:
        losses.extend([event.loss] if isinstance(event, TrainingStep) else [])
        emit(event)

    learned, later = windows[: split - PAPER_STEPS], index[PAPER_STEPS:split, None]
    epochs = bench.experiment.paper_epochs
    network = fit_windows(learned, later, (_INDICES,), epochs, bench.seed, note)
    predicted = network.predict(windows[split - PAPER_STEPS :])[:, 0].clip(0, _INDICES - 1)
    true = index[split:]
    return {
        "true": true.tolist(),
        "predicted": predicted.tolist(),
        "loss": losses,
        "methods": {
            name: {"top1": np.mean(each == true).item(), "mse": np.mean((each - true) ** 2).item()}
            for name, each in (("paper-lstm", predicted), ("repeat-last", index[split - 1 : -1]))
        },
    }


def _recover(bench: Bench, out: Path, emit: Emit) -> dict[str, Any]:
    """The paper's loop has no background probes, and all that is learnt comes from Mode I."""
    result = compare(
        bench, schemes=list(BUILT_IN), sweeps=MAX_SWEEPS, budget=0, out=out, on_event=emit
    )
    return with_trigger_costs(result["schemes"], bench)


def with_trigger_costs(scores: dict[str, Any], bench: Bench) -> dict[str, Any]:
    """Adds to each scheme's scores the time and energy of all the probes that one trigger costs."""
    probe_s = bench.sim.probe_s
    power_w = front_end_w(bench.ms.array.elements, bench.experiment.pa_mw)
    for score in scores.values():
        score["time_s"] = score["energy_j"] = None
        if triggers := score["triggers"]:
            background = score["background_probes_per_s"] * score["scored_s"] / triggers
            score["time_s"] = score["probes_to_settle"] * probe_s
            score["energy_j"] = (score["probes_per_trigger"] + background) * probe_s * power_w
            score["intervals"].pop("energy_j", None)
    return scores
