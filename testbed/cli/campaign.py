"""The `campaign` command."""

from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, number, show, table
from testbed.cli.scheme_options import prints_aside


def campaign(
    file: Annotated[Path, typer.Argument(help="A campaign file.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="New, or one to resume. Default: runs/campaign-NAME."),
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Trials at once. Default: one a core.")] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a grid of settings and seeds. Given again, it does only the trials that are missing."""
    from testbed.cli.progress import Display

    with prints_aside(as_json), Display() as display:
        result = testbed.run_campaign(file, out=out, jobs=jobs, dask=dask, on_event=display)
    result["report"] = str(testbed.write_report(result["campaign"]))
    lines = [f"{result['trials']} trials, of which {result['resumed']} were already done."]
    for summary in filter(None, (result["summary"], result["differences"])):
        rows = [
            [
                number(v, ".4g") if v is None or isinstance(v, float) else str(v)
                for v in row.values()
            ]
            for row in summary
        ]
        lines += [table([list(summary[0]), *rows]), ""]
    if result["summary"] and "scheme" in result["summary"][0]:
        lines.append("mean_probes and first_probe_rate are of successful recoveries only.")
    lines += [f"FAIL  {name}: {failure}" for name, failure in result["failures"].items()]
    show(result, as_json, "\n".join([*lines, f"Report: {result['report']}"]))
    raise typer.Exit(0 if result["ok"] else 1)
