"""The `off` command."""

import typer

import testbed
from testbed.cli.options import BenchName, Json, OnlyNode, show


def off(bench: BenchName, node: OnlyNode = None, as_json: Json = False) -> None:
    """Silence every transmitter, and abort any command that is using one."""
    result = testbed.off(testbed.load_bench(bench), node=node)
    silenced = f"Silenced: {', '.join(result['silenced']) or 'no boards'}"
    show(result, as_json, "\n".join([silenced, *(f"FAIL  {each}" for each in result["failures"])]))
    raise typer.Exit(0 if result["ok"] else 1)
