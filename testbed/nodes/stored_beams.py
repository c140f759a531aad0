"""The rules for arrays that only select stored beams, and take no weights."""

from typing import cast

from testbed.core.board_config import Node
from testbed.core.devices import BeamSelector, SteerableArray, takes_weights
from testbed.core.errors import InputError, bad_value
from testbed.core.interfaces import Complex


def load_codebook(array: SteerableArray, codebook: Complex, source: str, node: Node) -> None:
    """Give an array its codebook, or make sure that it already stores as many beams.

    `source` names the bench file in the error message.
    """
    if takes_weights(array):
        array.load(codebook)
    else:
        require_beam_count(array, len(codebook), source, node)


def require_beam_count(array: SteerableArray, count: int, source: str, node: Node) -> None:
    """Raise InputError unless a `BeamSelector` stores `count` beams."""
    if (stored := cast(BeamSelector, array).beam_count()) != count:
        remedy = (
            f"the {node.upper()}'s array stores {stored} beams and takes no others, so describe "
            f"those in [{node}.array], without the extra beams of a cascaded codebook"
        )
        raise bad_value(source, f"the number of beams in {node}.array", count, remedy)


def no_weights_error(source: str, node: Node, purpose: str) -> InputError:
    """Return the error that refuses `purpose`, such as "a calibration table", for such an array."""
    return InputError(
        f"{source}: the {node.upper()}'s array only selects stored beams, and {purpose} needs one "
        "that takes weights; it can still sweep and hold a link"
    )
