"""The `bs` command."""

import logging
from typing import Annotated

import typer

import testbed
from testbed.cli.options import BenchName, Json, show


def bs(
    bench: BenchName,
    listen: Annotated[
        str | None,
        typer.Option(help="tcp://HOST:PORT. Default: link.address, or tcp://127.0.0.1:5570."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve the base station until stopped. It transmits only while an MS is talking to it."""

    def announce(address: str) -> None:
        text = f"Listening on {address}. An MS whose bench has it as link.address will join."
        show({"address": address}, as_json, text)

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("testbed").setLevel(logging.INFO)
    testbed.serve_bs(testbed.load_bench(bench), listen, announce)
