"""The `demo` command."""

from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, Out, Seed
from testbed.cli.run_summary import show_run


def demo(
    backend: Annotated[str, typer.Option(help="sim, or emulated for the real drivers.")] = "sim",
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Calibrate two arrays, find a link, and hold it in a new room with lstm and its rivals."""
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.demo(backend=backend, seed=seed, out=out, on_event=display)
    gain, access = result["calibration_gain"], result["first_access"]
    preface = (
        f"Calibration took {gain['bs_readings'] + gain['ms_readings']} readings, and raised the "
        f"best pair's SNR from {gain['snr_before_db']:.1f} to {gain['snr_after_db']:.1f} dB.\n"
        f"First access found a pair of {access['snr_db']:.1f} dB with {access['probes']} probes, "
        f"where that sweep took {access['sweep_probes']}.\n"
        "Each scheme then held the link through the same walk, with no training in this room.\n\n"
    )
    show_run(result, as_json, preface)
