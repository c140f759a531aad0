"""Commands that show a run, or take it to other programs."""

from collections import deque
from pathlib import Path
from typing import Annotated

import typer

import testbed
from testbed.cli.options import Json, show

_EVERY_S = 0.25  # little enough to send over a slow SSH link


def watch(
    run: Annotated[
        Path, typer.Argument(help="A run, or a folder of runs, of which the newest is shown.")
    ] = Path("runs"),
    once: Annotated[bool, typer.Option("--once", help="Show it as it is now, and end.")] = False,
    as_json: Json = False,
) -> None:
    """Follow a run from another terminal until it ends. Ctrl-C stops only the view."""
    from rich.console import Console, RenderableType
    from rich.live import Live

    from testbed.report.following import Follower, follow
    from testbed.report.screen import screen

    console = Console()
    followers = follow(run, _EVERY_S)
    if as_json:
        show(next(followers).state(), as_json, "")
        return

    def drawn(follower: Follower) -> RenderableType:
        return screen(follower, *console.size, plain=console.options.ascii_only)

    if once or not console.is_terminal:
        console.print(drawn(next(followers) if once else deque(followers, maxlen=1)[0]))
        return
    with Live(console=console, auto_refresh=False) as live:
        for follower in followers:
            live.update(drawn(follower), refresh=True)


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs or campaigns.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html in a lone run.")
    ] = None,
    pdf: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the figures as PDF.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write one HTML report, with several runs side by side. They need not have finished."""
    from testbed.cli.progress import Display

    with Display() as display:
        file = testbed.write_report(runs, out, pdf=pdf, on_event=display)
    result = {"report": str(file), "pdf": pdf and str(pdf)}
    show(result, as_json, f"Report: {file}" + (f"\nFigures: {pdf}" if pdf else ""))


def export(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    formats: Annotated[str, typer.Option(help="Any of these, with commas.")] = "csv,mat,sweeps",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Default: export/ in the run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a run as CSV tables, a MATLAB file and sweep logs."""
    from testbed.cli.progress import Display

    with Display() as display:
        result = testbed.export(run, formats=formats, out=out, on_event=display)
    show(result, as_json, "\n".join(result["files"]) or "The run holds no whole sweep.")
