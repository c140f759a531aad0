"""The `watch` command."""

from collections import deque
from pathlib import Path
from typing import Annotated

import typer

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

    from testbed.report.follower import Follower, follow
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
