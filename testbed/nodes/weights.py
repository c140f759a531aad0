"""Turns the weights that a user asks of a node's elements into those for its channels."""

from typing import Protocol, runtime_checkable

from testbed.core.interfaces import Complex, CorrectionAim


@runtime_checkable
class HasCalibration(Protocol):
    """An array that has a calibration table."""

    def corrected(self, weights: Complex, aim: CorrectionAim) -> Complex:
        """Turn beams x elements for an ideal array into weights for its channels."""


def for_channels(array: object, weights: Complex, aim: CorrectionAim | None) -> Complex:
    """Correct one beam's weights by the array's table, if it has one and there is an `aim`."""
    if aim and isinstance(array, HasCalibration):
        return array.corrected(weights[None], aim)[0]
    return weights
