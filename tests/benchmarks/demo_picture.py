"""Redraws docs/demo.png: `python -m tests.benchmarks.demo_picture [FOLDER OF A DEMO]`."""

import sys
from pathlib import Path

import testbed
from testbed.report.sheet import sheet_of
from tests.benches import ROOT
from tests.benchmarks.timing import scratch

if __name__ == "__main__":
    folder = sys.argv[1] if sys.argv[1:] else testbed.demo(out=scratch())["run"]
    figure = sheet_of(Path(folder)).figures["throughput"]()
    figure.savefig(ROOT / "docs/demo.png", metadata={"Software": None})
