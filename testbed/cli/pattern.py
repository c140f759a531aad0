"""The `pattern` command."""

from functools import partial
from typing import Annotated, Literal

import typer

import testbed
from testbed.cli.options import BenchName, Json, NodeName, Out, Seed, number, show, table
from testbed.cli.prompts import ask_to_turn
from testbed.core.errors import bad_value


def pattern(
    bench: BenchName,
    node: NodeName,
    beams: Annotated[
        str | None, typer.Option(help="Such as 0,4, or all. Default: four, spread out.")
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

    chosen: list[int] | Literal["all"] = "all"
    try:
        if (beams or "").strip().lower() != "all":
            chosen = [int(word) for word in beams.split(",")] if beams else []
    except ValueError:
        raise bad_value("pattern", "--beams", beams, "give all, or numbers such as 0,4") from None
    loaded = testbed.load_bench(bench, {"seed": seed})
    with Display() as display:
        ask = partial(ask_to_turn, display)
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
