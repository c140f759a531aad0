"""Asks whoever is at the bench to turn an array by hand."""

import sys
from typing import TYPE_CHECKING

from testbed.core.errors import TestbedError

if TYPE_CHECKING:
    from testbed.cli.progress import Display


def ask_to_turn(display: "Display", sentence: str) -> None:
    """Print the request, and wait for Enter."""
    with display.paused():
        print(f"{sentence}. Then press Enter. ", end="", file=sys.stderr, flush=True)
        if not sys.stdin.readline():
            raise TestbedError(
                "nobody is there to turn the array; describe a [turntable], or calibrate with "
                "--recipe one-angle"
            )
