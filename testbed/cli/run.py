"""The `run` command."""

import testbed
from testbed.cli.options import BenchName, Json, Out, Seed
from testbed.cli.run_summary import calibration_note, show_run
from testbed.cli.scheme_options import (
    Budget,
    Models,
    SchemeOptions,
    Schemes,
    Sweeps,
    parse_options,
    prints_aside,
)


def run(
    bench: BenchName,
    schemes: Schemes = None,
    option: SchemeOptions = None,
    model: Models = None,
    sweeps: Sweeps = None,
    budget: Budget = None,
    out: Out = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Hold the link through blockage, by default with the bench's schemes, and score them."""
    from testbed.cli.progress import Display

    loaded = testbed.load_bench(bench, {"seed": seed})
    with prints_aside(as_json), Display() as display:
        result = testbed.run(
            loaded,
            schemes=",".join(schemes or ()) or None,
            options=parse_options(option),
            model=model,
            sweeps=sweeps,
            budget=budget,
            out=out,
            on_event=display,
        )
    show_run(result, as_json, calibration_note(result))
