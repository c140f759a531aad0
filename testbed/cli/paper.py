"""The `paper` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, Out, number, show, table


def paper(
    milan: Annotated[
        list[Path] | None, typer.Argument(help="Milan files. Default: a synthetic series.")
    ] = None,
    square: Annotated[int | None, typer.Option(help="Default: the first in the files.")] = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Reproduce the paper's Figures 6 to 9, beside its claims. It takes several minutes."""
    from testbed.cli.progress import Display
    from testbed.cli.scores import scores_text

    with Display() as display:
        result = testbed.paper(milan or (), square=square, out=out, on_event=display)
    result["report"] = str(testbed.write_report(result["run"]))
    beams, schemes = list(result["recovery"].items())[-1]
    rows = [["scheme", "time (ms)", "claimed", "energy (mJ)", "claimed"]]
    for name, ours in schemes.items():
        claim = result["claims"].get(name, {})
        values = [each.get(key) for key in ("time_s", "energy_j") for each in (ours, claim)]
        rows.append([name, *(number(each and 1000 * each, ".1f") for each in values)])
    heading = f"Simulated, with {beams} beams at each end"
    scores = scores_text({"schemes": schemes, "differences": []}, heading)
    show(
        result,
        as_json,
        f"\n{scores}Probing for one trigger:\n{table(rows)}\n\nReport: {result['report']}",
    )
