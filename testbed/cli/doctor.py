"""The `doctor` command."""

import typer

import testbed
from testbed.cli.options import BenchName, Json, OnlyNode, show


def doctor(bench: BenchName, node: OnlyNode = None, as_json: Json = False) -> None:
    """Check libraries, boards and the frequency plan, without transmitting."""
    result = testbed.doctor(testbed.load_bench(bench), node=node)
    lines = [
        f"{'ok  ' if check['ok'] else 'FAIL'}  {check['name']:<10}  {_words(check['detail'])}"
        for check in result["checks"]
    ]
    show(result, as_json, "\n".join(lines))
    raise typer.Exit(0 if result["ok"] else 1)


def _words(detail: object) -> str:
    if isinstance(detail, dict):
        return "; ".join(f"{key}: {value}" for key, value in detail.items() if value != "")
    return str(detail)
