"""The `calibrate` command."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, NodeName, Out, Seed, show
from testbed.cli.prompts import ask_to_turn
from testbed.core.errors import InputError

if TYPE_CHECKING:
    pass


def calibrate(
    bench: BenchName,
    node: NodeName,
    recipe: Annotated[
        str | None,
        typer.Option(
            help="A file, or standard (default), one-angle, rotating-element or null-search."
        ),
    ] = None,
    table: Annotated[
        Path | None, typer.Option(help="Also write the table to this new file.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="RUN", help="Go on from this run.")] = None,
    readings: Annotated[
        Path | None, typer.Option(help="Fit this run or CSV, with no boards.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only test the bench's table.")] = False,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Find an array's errors from power readings, with the other node as the probe."""
    from testbed.cli.progress import Display

    loaded = testbed.load_bench(bench, {"seed": seed})
    if check:
        if recipe or table or resume or readings:
            raise InputError("--check: tests the bench's own table; leave out the other options")
        with Display() as display:
            result = testbed.check_calibration(loaded, node, out=out, on_event=display)
        verdict = "still matches" if result["ok"] else "no longer matches, so calibrate again"
        summary = (
            f"The array {verdict}: {result['loss_db']:.2f} dB lost, over {result['seen']} elements."
        )
        show(result, as_json, "\n".join([summary, *result["changed"]]))
        raise typer.Exit(0 if result["ok"] else 1)
    with Display() as display:
        result = testbed.calibrate(
            loaded,
            node,
            recipe=recipe,
            resume=resume,
            readings=readings,
            table=table,
            out=out,
            on_event=display,
            ask=partial(ask_to_turn, display),
        )
    checked = "It was not checked at another angle, so an echo could have spoilt it unseen."
    if result["check_loss_db"] is not None:
        checked = f"At an angle it was not fitted on, it loses {result['check_loss_db']:.2f} dB."
    lines = [
        f"{result['readings']} readings, {result['origin']}: each phase is known to "
        f"{result['phase_std_deg']:.1f} degrees or better.",
        checked,
        *(f"Problem: {each}" for each in result["problems"]),
        f"Plots: testbed report {result['run']}",
        f"To use it, add to the bench:\n\n[{result['node']}.calibration]\n"
        f"table = {json.dumps(str(Path(result['table']).resolve()), ensure_ascii=False)}",
    ]
    show(result, as_json, "\n".join(lines))
