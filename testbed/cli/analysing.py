"""Commands that work on files."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import testbed
from testbed.cli.options import Json, Out, Seed, number, show, table

_COMPARED = {
    "events": ("events", "d"),
    "mean_probes": ("mean probes", ".1f"),
    "median_probes": ("median", ".0f"),
    "p95_probes": ("p95", ".0f"),
    "first_probe_rate": ("first", ".0%"),
    "probes_with_upkeep": ("with upkeep", ".1f"),
    "mean_se": ("bit/s/Hz", ".2f"),
}


def train(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new model file.")],
    seed: int = 0,
    steps: Annotated[int | None, typer.Option(help="Default: the first run's bench's.")] = None,
    as_json: Json = False,
) -> None:
    """Train the LSTM on the Mode I sweeps of recorded runs."""
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.train(runs, out, seed=seed, steps=steps, on_event=display)
    show(result, as_json, f"Model: {result['model']}, from {result['examples']} failures")


def compare(
    source: Annotated[str, typer.Argument(help="A path trace (.npz), a bench or a run folder.")],
    schemes: Annotated[
        str | None, typer.Option(help="Names with commas. Default: all but paper-lstm.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A trained model for lstm.")] = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Replay the same blockages to each recovery scheme, and score them."""
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.compare(
            source, schemes=schemes, model=model, seed=seed, out=out, on_event=display
        )
    result["report"] = str(testbed.write_report(result["run"]))
    rows = [["scheme", *(title for title, _ in _COMPARED.values())]]
    rows += [[name, *_cells(score)] for name, score in result["schemes"].items()]
    heading = f"Replayed from {result['origin']} SNR maps:"
    show(result, as_json, f"\n{heading}\n{table(rows)}\n\nReport: {result['report']}")


def _cells(score: dict[str, Any]) -> list[str]:
    return [number(score[key], form) for key, (_, form) in _COMPARED.items()]


def detect(
    capture: Annotated[Path, typer.Argument(help="SigMF, or raw samples such as .cf32.")],
    scs_khz: Annotated[int | None, typer.Option(help="15, 30 or 120. Default: try each.")] = None,
    offset_hz: Annotated[float, typer.Option(help="The SSB's offset from the centre.")] = 0,
    rate_hz: Annotated[float | None, typer.Option(help="The sample rate of a raw file.")] = None,
    max_cfo_hz: Annotated[
        float | None, typer.Option(help="The largest frequency error. Default: 200 kHz.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find NR cells in an IQ recording."""
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.detect(
            capture,
            scs_khz=scs_khz,
            offset_hz=offset_hz,
            rate_hz=rate_hz,
            max_cfo_hz=max_cfo_hz,
            on_progress=partial(display.advance, "Searching"),
        )
    text = "No cell found. If the SSB is not at the centre frequency, give --offset-hz."
    if cells := result["cells"]:
        text = table([list(cells[0]), *([str(value) for value in each.values()] for each in cells)])
    show(result, as_json, text)


def report(
    run: Annotated[Path, typer.Argument(help="A run folder.")], as_json: Json = False
) -> None:
    """Write a run's report.html. The run need not have finished."""
    file = testbed.write_report(run)
    show({"report": str(file)}, as_json, f"Report: {file}")
