"""The `sweep` command."""

from typing import Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, Out, Seed, show
from testbed.cli.run_summary import calibration_note


def sweep(
    bench: BenchName,
    repeat: Annotated[int, typer.Option(help="How many sweeps.")] = 1,
    wider: Annotated[int, typer.Option(help="Stages up a cascaded codebook.")] = 0,
    probes: Annotated[
        int | None,
        typer.Option(metavar="N", help="Find the best pair with only N probes, by first access."),
    ] = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Measure every pair of beams with a PSS, or find the best pair with a few probes."""
    from testbed.cli.progress import Display

    loaded = testbed.load_bench(bench, {"seed": seed})
    pairs = loaded.grid.size
    read = min(probes or pairs, pairs)
    with Display(repeat * read) as display:
        result = testbed.sweep(
            loaded, repeat=repeat, wider=wider, probes=probes, out=out, on_event=display
        )
    among = "" if read == pairs else f" of the {read} probed"
    verdict = f"No PSS on any pair{among}: {result['remedy']}."
    if best := result["best"]:
        bound = "clipped, at least " if best["status"] == "clipped" else ""
        verdict = f"Best pair{among}: BS {best['bs']}, MS {best['ms']}, "
        verdict += f"SNR {bound}{best['snr_db']:.1f} dB"
        if best["power_dbfs"] is not None:  # a replay has no receiver
            verdict += f", power {best['power_dbfs']:.1f} dBFS"
    show(
        result,
        as_json,
        f"{verdict}\n{result['probes']} probes, {result['origin']}: "
        f"{result['air_s']:.3f} s of air time, {result['wall_s']:.3f} s of wall time\n"
        f"{calibration_note(result)}Heat map: testbed report {result['run']}",
    )
    if not best:
        raise typer.Exit(1)
