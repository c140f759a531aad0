"""The `testbed` command: exit status 0 is done, 1 the work failed, 2 bad input."""

import signal
import sys

import typer

from testbed.cli import analysing, measuring, operating
from testbed.core.errors import InputError, TestbedError

app = typer.Typer(
    help="Sweep beams with 5G PSS bursts, and hold a link through blockage. Start with: demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    measuring.demo,
    operating.init,
    measuring.sweep,
    measuring.run,
    analysing.train,
    analysing.report,
    analysing.detect,
    operating.bs,
    operating.keys,
):
    app.command()(command)


def main() -> None:
    # By default these signals end Python without unwinding, which would skip the mute.
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(number, signal.default_int_handler)
    try:
        app()
    except (TestbedError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
