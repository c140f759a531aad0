"""Calibrates an array from power readings alone."""

from testbed.calibration.elements import ElementFit, fit_elements

__all__ = ["ElementFit", "fit_elements"]
