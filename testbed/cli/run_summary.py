"""What `run`, `demo` and `sweep` print of a result."""

import shlex
from typing import Any

import testbed
from testbed.cli.options import show


def calibration_note(result: dict[str, Any]) -> str:
    """Give a line for each node that names its calibration table."""
    return "".join(
        f"{node.upper()} calibration: {label or 'none'}\n"
        for node, label in result["calibration"].items()
    )


def _kept_note(result: dict[str, Any]) -> str:
    if not (kept := result.get("kept")):
        return ""
    option = f"--model {shlex.quote(result['run'])}"
    return f"To carry on from what {' and '.join(kept)} learnt here, give the next run {option}\n"


def show_run(result: dict[str, Any], as_json: bool, preface: str) -> None:
    """Write the run's report, and print `preface`, the scores and the report's path."""
    from testbed.cli.scores import scores_text

    result["report"] = str(testbed.write_report(result["run"]))
    scores = scores_text(result, f"Mode II, {result['origin']}")
    show(result, as_json, f"\n{preface}{scores}{_kept_note(result)}Report: {result['report']}")
