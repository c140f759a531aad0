"""What `run`, `demo` and `sweep` print of a result."""

from typing import Any

import testbed
from testbed.cli.options import show


def calibration_note(result: dict[str, Any]) -> str:
    """Give a line for each node that names its calibration table."""
    return "".join(
        f"{node.upper()} calibration: {label or 'none'}\n"
        for node, label in result["calibration"].items()
    )


def show_run(result: dict[str, Any], as_json: bool, preface: str) -> None:
    """Write the run's report, and print `preface`, the scores and the report's path."""
    from testbed.cli.scores import scores_text

    result["report"] = str(testbed.write_report(result["run"]))
    scores = scores_text(result, f"Mode II, {result['origin']}")
    show(result, as_json, f"\n{preface}{scores}Report: {result['report']}")
