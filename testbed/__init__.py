"""A beam-management testbed controller. The names here are the Python API: see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from testbed.bench.calibrating import calibrate as calibrate
    from testbed.bench.checking import check_calibration as check_calibration
    from testbed.bench.comparing import compare as compare
    from testbed.bench.demonstrating import demo as demo
    from testbed.bench.detecting import detect as detect
    from testbed.bench.doctoring import doctor as doctor
    from testbed.bench.emulating import emulate as emulate
    from testbed.bench.forecasting import forecast as forecast
    from testbed.bench.holding import run as run
    from testbed.bench.moving import move as move
    from testbed.bench.patterning import pattern as pattern
    from testbed.bench.reproducing import paper as paper
    from testbed.bench.serving import serve_bs as serve_bs
    from testbed.bench.silencing import off as off
    from testbed.bench.sweeping import sweep as sweep
    from testbed.bench.training import train as train
    from testbed.campaign.results import open_campaign as open_campaign
    from testbed.campaign.running import run_campaign as run_campaign
    from testbed.core.bench_file import load_bench as load_bench
    from testbed.core.bench_file import write_profile as write_profile
    from testbed.core.errors import InputError as InputError
    from testbed.core.errors import TestbedError as TestbedError
    from testbed.emulator.boards import EmulatedBoards as EmulatedBoards
    from testbed.link.keys import make_keys as make_keys
    from testbed.report.page import write_report as write_report
    from testbed.runs.exporting import export as export
    from testbed.runs.reader import open_run as open_run

# Imported on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "calibrate": "bench.calibrating",
    "check_calibration": "bench.checking",
    "compare": "bench.comparing",
    "demo": "bench.demonstrating",
    "pattern": "bench.patterning",
    "detect": "bench.detecting",
    "doctor": "bench.doctoring",
    "emulate": "bench.emulating",
    "forecast": "bench.forecasting",
    "paper": "bench.reproducing",
    "move": "bench.moving",
    "off": "bench.silencing",
    "EmulatedBoards": "emulator.boards",
    "run": "bench.holding",
    "serve_bs": "bench.serving",
    "sweep": "bench.sweeping",
    "train": "bench.training",
    "load_bench": "core.bench_file",
    "write_profile": "core.bench_file",
    "InputError": "core.errors",
    "TestbedError": "core.errors",
    "make_keys": "link.keys",
    "write_report": "report.page",
    "open_run": "runs.reader",
    "export": "runs.exporting",
    "run_campaign": "campaign.running",
    "open_campaign": "campaign.results",
}
__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "calibration":
            return import_module("testbed.calibration")
        if name not in _HOMES:
            raise AttributeError(f"module 'testbed' has no attribute {name!r}")
        return getattr(import_module(f"testbed.{_HOMES[name]}"), name)
