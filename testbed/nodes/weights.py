"""Turns the weights that a user asks of a node's elements into those for its channels."""

from typing import Protocol, runtime_checkable

from testbed.core.interfaces import Complex


@runtime_checkable
class HasCalibration(Protocol):
    """An array that has a calibration table."""

    def corrected(self, weights: Complex) -> Complex:
        """Give the channel weights that make the elements act as `weights` ask."""


def for_channels(array: object, weights: Complex, calibrated: bool) -> Complex:
    """Correct `weights` by the array's table, if it has one and `calibrated` asks for that."""
    return array.corrected(weights) if calibrated and isinstance(array, HasCalibration) else weights
