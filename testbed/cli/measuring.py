"""Commands that measure: each writes a run folder."""

from pathlib import Path
from typing import Annotated, Any

import typer

import testbed
from testbed.cli.options import BenchName, Json, Out, Seed, show, table


def demo(
    backend: Annotated[str, typer.Option(help="sim, or emulated for the real drivers.")] = "sim",
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Learn a room, then compare lstm with adjacent and exhaustive search in it."""
    _hold("room", {"backend": backend, "seed": seed}, as_json, out=out, command="demo")


def run(
    bench: BenchName,
    scheme: Annotated[
        str | None,
        typer.Option(
            help="lstm, adjacent or exhaustive; several with commas. Default: the bench's."
        ),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A trained model, which skips Mode I.")] = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Hold the link through blockage: Mode I sweeps and learns, Mode II predicts."""
    _hold(bench, {"seed": seed}, as_json, schemes=scheme, model=model, out=out)


def sweep(
    bench: BenchName,
    repeat: Annotated[int, typer.Option(help="How many sweeps.")] = 1,
    wider: Annotated[int, typer.Option(help="Stages up a cascaded codebook.")] = 0,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Measure every pair of beams with a PSS."""
    from testbed.cli.progress import Display

    loaded = testbed.load_bench(bench, {"seed": seed})
    with Display(repeat * loaded.grid.bs_beams * loaded.grid.ms_beams) as display:
        result = testbed.sweep(loaded, repeat=repeat, wider=wider, out=out, on_event=display)
    verdict = "No PSS on any pair: check the gains and the path between the arrays."
    if best := result["best"]:
        bound = "clipped, at least " if best["status"] == "clipped" else ""
        verdict = f"Best pair: BS {best['bs']}, MS {best['ms']}, SNR {bound}{best['snr_db']:.1f} dB"
    show(
        result,
        as_json,
        f"{verdict}\n{result['probes']} probes, {result['origin']}: "
        f"{result['air_s']:.3f} s of air time, {result['wall_s']:.3f} s of wall time\n"
        f"Heat map: testbed report {result['run']}",
    )
    if not best:
        raise typer.Exit(1)


def _hold(bench: str, changes: dict[str, object], as_json: bool, **options: Any) -> None:
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.run(testbed.load_bench(bench, changes), on_event=display, **options)
    result["report"] = str(testbed.write_report(result["run"]))
    rows = [["scheme", "recoveries", "mean probes", "first probe", "bit/s/Hz", "other triggers"]]
    for name, score in result["schemes"].items():
        forms = {"events": "d", "mean_probes": ".1f", "first_probe_rate": ".0%", "mean_se": ".2f"}
        cells = [
            "-" if score[key] is None else f"{score[key]:{form}}" for key, form in forms.items()
        ]
        rows.append([name, *cells, str(sum(score["outcomes"].values()) - score["events"])])
    scores = f"Mode II, {result['origin']}:\n{table(rows)}\n\n" if rows[1:] else ""
    show(result, as_json, f"\n{scores}Report: {result['report']}")
