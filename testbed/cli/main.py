"""The `testbed` command: exit status 0 is done, 1 the work failed, 2 bad input."""

import signal
import sys

import typer

from testbed.cli.bs import bs
from testbed.cli.calibrate import calibrate
from testbed.cli.campaign import campaign
from testbed.cli.compare import compare
from testbed.cli.demo import demo
from testbed.cli.detect import detect
from testbed.cli.doctor import doctor
from testbed.cli.emulate import emulate
from testbed.cli.export import export
from testbed.cli.forecast import forecast
from testbed.cli.init import init
from testbed.cli.keys import keys
from testbed.cli.move import move
from testbed.cli.off import off
from testbed.cli.paper import paper
from testbed.cli.pattern import pattern
from testbed.cli.report import report
from testbed.cli.run import run
from testbed.cli.sweep import sweep
from testbed.cli.train import train
from testbed.cli.watch import watch
from testbed.core.errors import InputError, TestbedError
from testbed.core.garbage import collect_less_often
from testbed.core.text import printable

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

app = typer.Typer(
    help="Sweep beams with 5G PSS bursts, and hold a link through blockage. Start with: demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo,
    init,
    sweep,
    run,
    calibrate,
    pattern,
    train,
    compare,
    forecast,
    paper,
    campaign,
    watch,
    report,
    export,
    detect,
    doctor,
    off,
    emulate,
    move,
    bs,
    keys,
):
    # A negative position must not be taken for an option.
    app.command(context_settings={"ignore_unknown_options": command is move})(command)


def _unwind(*_: object) -> None:
    """Only once: a second signal must not cut the silencing short."""
    for number in _ENDING:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _interrupt_again(ignored: "sys.UnraisableHookArgs") -> None:
    """Python drops what a finaliser raises, and each capture finalises a libiio buffer."""
    if not isinstance(ignored.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(ignored)
        return
    signal.signal(signal.SIGALRM, _unwind)
    signal.setitimer(signal.ITIMER_REAL, 0.01)


def main() -> None:
    """Run the command line. Errors become one line on stderr, and signals unwind in order."""
    collect_less_often()
    sys.unraisablehook = _interrupt_again
    # By default SIGTERM and SIGHUP end Python without unwinding, which would skip the mute.
    for number in _ENDING:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _unwind)
    try:
        app()
    except (TestbedError, OSError) as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
