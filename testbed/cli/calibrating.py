"""Commands that measure one node's array."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, Out, Seed, number, show, table
from testbed.core.errors import InputError, TestbedError, bad_value

if TYPE_CHECKING:
    from testbed.cli.progress import Display

NodeName = Annotated[str, typer.Option(help="Whose array: bs or ms.")]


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
            ask=partial(_ask, display),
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


def pattern(
    bench: BenchName,
    node: NodeName,
    beams: Annotated[
        str | None, typer.Option(help="Such as 0,4. Default: four, spread out.")
    ] = None,
    step_deg: Annotated[
        int | None, typer.Option(help="Default: 5, or less for large arrays.")
    ] = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Measure beam patterns by turning the array, and draw them."""
    from testbed.cli.progress import Display

    try:
        chosen = [int(word) for word in beams.split(",")] if beams else None
    except ValueError:
        raise bad_value("pattern", "--beams", beams, "give beam numbers, such as 0,4") from None
    loaded = testbed.load_bench(bench, {"seed": seed})
    with Display() as display:
        ask = partial(_ask, display)
        result = testbed.pattern(
            loaded, node, beams=chosen, step_deg=step_deg, out=out, on_event=display, ask=ask
        )
    result["report"] = str(testbed.write_report(result["run"]))
    figures = ("peak_db", "beamwidth_deg", "side_lobe_db", "pointing_error_deg")
    rows = [
        [
            f"{beam['beam']} {name}",
            *(number(beam[name][key], "z.1f") for key in figures),
        ]
        for beam in result["beams"]
        for name in ("predicted", "before", "after")
        if name in beam
    ]
    note = (
        "" if result["table"] else "The array has no calibration table, so there is no 'after'.\n"
    )
    show(
        result,
        as_json,
        f"{table([['beam', *figures], *rows])}\n{note}Plots: {result['report']}",
    )


def _ask(display: "Display", sentence: str) -> None:
    with display.paused():
        print(f"{sentence}. Then press Enter. ", end="", file=sys.stderr, flush=True)
        if not sys.stdin.readline():
            raise TestbedError(
                "nobody is there to turn the array; describe a [turntable], or calibrate with "
                "--recipe one-angle"
            )
