"""The `compare` command."""

from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, Out, Seed, show
from testbed.cli.scheme_options import (
    Budget,
    Models,
    SchemeOptions,
    Schemes,
    Sweeps,
    parse_options,
    prints_aside,
)


def compare(
    source: Annotated[str, typer.Argument(help="A path trace (.npz), a bench or a run folder.")],
    schemes: Schemes = None,
    option: SchemeOptions = None,
    model: Models = None,
    sweeps: Sweeps = None,
    budget: Budget = None,
    probe_s: Annotated[
        float | None,
        typer.Option(help="Seconds a probe. Default: 200e-6, or the source's."),
    ] = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Replay the same blockages to each scheme, by default all but paper-lstm, and score them."""
    from testbed.cli.progress import Display
    from testbed.cli.scores import scores_text

    with prints_aside(as_json), Display() as display:
        result = testbed.compare(
            source,
            schemes=",".join(schemes or ()) or None,
            options=parse_options(option),
            model=model,
            sweeps=sweeps,
            budget=budget,
            probe_s=probe_s,
            seed=seed,
            out=out,
            on_event=display,
        )
    result["report"] = str(testbed.write_report(result["run"]))
    scores = scores_text(result, f"Replayed from {result['origin']} SNR maps")
    show(result, as_json, f"\n{scores}Report: {result['report']}")
