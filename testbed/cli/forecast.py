"""The `forecast` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, number, show, table


def forecast(
    log: Annotated[Path, typer.Argument(help="A sweep log: .npz or CSV.")],
    seed: int = 0,
    steps: Annotated[int | None, typer.Option(help="Training batches. Default: 1200.")] = None,
    as_json: Json = False,
) -> None:
    """Train and score next-beam prediction on a sweep log."""
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.forecast(log, seed=seed, steps=steps, on_event=display)
    forms = {"n": "d", "top1": ".1%", "top3": ".1%", "loss_db": ".2f"}
    rows = [["method", "steps ahead", "scored", "top-1", "top-3", "loss (dB)"]]
    for name, horizons in result["methods"].items():
        for ahead, score in horizons.items():
            rows.append([name, ahead, *(number(score[key], form) for key, form in forms.items())])
    show(result, as_json, table(rows))
