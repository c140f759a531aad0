"""The `detect` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, show, table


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
